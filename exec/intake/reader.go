// Package intake reads sources ahead of the epoch loop. A Reader decodes its
// partitions in parallel, judges each row against its own partition's watermark,
// filters, and queues the rest in stored form. A full queue is the backpressure.
package intake

import (
	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/vec"
)

// Config describes one reader of a source, or of a table with a connector.
type Config struct {
	Env      connector.Env
	Relation *catalog.Relation
	Columns  []int      // the columns to deliver, generated ones included
	Filter   *expr.Expr // over the relation's columns; may be nil
	Progress Progress   // where to go on from; the reader keeps a copy

	// Slots bounds the goroutines that decode at once, over all readers: each
	// sends to it before a piece of work and receives afterwards.
	Slots chan struct{}

	// Wake tells the epoch loop that Ready may have changed. It does not block.
	Wake func()
}

// Reader reads one source for one consumer. Its methods are safe for concurrent
// use, and none but Close waits for the outside.
type Reader struct{}

// Start starts a reader. Failures, also to open the source, are retried and
// shown by Status.
func Start(c Config) *Reader { panic("pending") }

// Readiness says how much a reader wants an epoch.
type Readiness uint8

// The degrees of readiness.
const (
	Empty   Readiness = iota // nothing is queued
	Filling                  // more is on its way, so a short wait makes a better epoch
	Ripe                     // half of the queue is full, or the source is read to its end
)

// Ready says whether Take would return something, and how many bytes of rows.
func (r *Reader) Ready() (readiness Readiness, bytes int) { panic("pending") }

// Slice is a reader's input to one epoch.
type Slice struct {
	// Chunks hold the rows, in order within each partition.
	Chunks []vec.Chunk `json:"-"`

	// Progress is the change that the slice makes. Its watermark follows the rows.
	Progress Progress

	// Rejects lists rows that were left out, up to a bound; Counts counts them all.
	Rejects    []Reject         `json:",omitzero"`
	Counts     map[Reason]int64 `json:",omitzero"`
	LostRanges int64            `json:",omitzero"`
}

// Take removes and returns all that is queued, or nil.
func (r *Reader) Take() *Slice { panic("pending") }

// Barrier asks the reader to look at the source again now. It returns a ticket
// for Passed.
func (r *Reader) Barrier() (ticket uint64) { panic("pending") }

// Passed reports whether all that the source held when the ticket was issued has
// been taken, with the watermark that follows from it. The error is set if a
// fresh try since then has failed. Wake is called when the answer changes other
// than by Take.
func (r *Reader) Passed(ticket uint64) (bool, error) { panic("pending") }

// Status is the health of a reader.
type Status struct {
	Lag int64 // bytes or records that are known and not yet read
	Err error // why it is failing
}

// Status returns the reader's health.
func (r *Reader) Status() Status { panic("pending") }

// Close stops the reader and waits for its goroutines.
func (r *Reader) Close() { panic("pending") }
