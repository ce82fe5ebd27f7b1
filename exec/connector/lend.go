package connector

import (
	"context"
	"fmt"
)

// Lender is a Scan whose Reads can run on another machine. There a second Scan of the
// same source, opened without positions and never polled, borrows partitions. It keeps
// nothing that matters: until Adopt, the lender stands where it stood.
//
// These calls may overlap any that concern other partitions. Loans and receipts pass
// only between equal releases, and are never stored.
type Lender interface {
	Scan

	// Lend takes the place of a Read. It returns nil if that must run here.
	Lend(id string) (loan []byte)

	// Adopt moves a partition past what the borrower has emitted. If it fails, as when
	// the borrower has seen other data, that must be dropped.
	Adopt(ctx context.Context, id string, receipt []byte) (Partition, error)

	// Borrow precedes each Read or Split of the borrower. What that has read ahead is
	// used only with continues, which says that its last receipt was adopted.
	Borrow(ctx context.Context, id string, loan []byte, continues bool) error

	// Receipt follows such a Read, unless it has failed other than with ErrWaiting.
	Receipt(id string) []byte

	// Forget frees what the borrower keeps of a partition.
	Forget(id string)
}

// ErrWaiting is the ErrStale of a Read whose records are still on their way.
var ErrWaiting error = waiting{}

type waiting struct{}

func (waiting) Error() string { return "no records have arrived" }
func (waiting) Unwrap() error { return ErrStale }

// Waiting returns ErrWaiting with its cause, which may be nil.
func Waiting(cause error) error {
	if cause == nil {
		return ErrWaiting
	}
	return fmt.Errorf("%w: %w", ErrWaiting, cause)
}
