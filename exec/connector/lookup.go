package connector

import (
	"context"
	"time"

	"freshet/sql/option"
	"freshet/sql/vec"
)

// Lookup asks a service for the rows of a lookup table. It is safe for concurrent use.
type Lookup interface {
	// Check reports what would keep a table that is being created from being asked.
	Check(ctx context.Context) error

	// Limits returns what a caller of Fetch must keep to.
	Limits() LookupLimits

	// Fetch tries once, and for a bounded time, to answer each of some distinct
	// keys, whose columns are those of the primary key. It answers all, in order, or none.
	Fetch(ctx context.Context, keys *vec.Batch) ([]Answer, error)

	// Close drops the connections. No Fetch may be running.
	Close()
}

// LookupLimits bound the keys of one Fetch, and how many run at once.
type LookupLimits struct{ BatchKeys, InFlight int }

// ReadLookupLimits reads the options batch_keys and max_in_flight.
func ReadLookupLimits(options *option.Reader, defaults LookupLimits) LookupLimits {
	return LookupLimits{
		BatchKeys: int(options.Int("batch_keys", int64(defaults.BatchKeys), 1, 10_000)),
		InFlight:  int(options.Int("max_in_flight", int64(defaults.InFlight), 1, 1024)),
	}
}

// Answer is what a service says of one key. The zero value means that it has no such row.
type Answer struct {
	Row []byte  // the exact form of all columns
	Bad *BadRow // set instead if what came makes no row
}

// Throttled is a failure after which a service wants no request for a while.
type Throttled struct {
	Cause error
	Pause time.Duration
}

func (t *Throttled) Error() string { return t.Cause.Error() }
func (t *Throttled) Unwrap() error { return t.Cause }

// SeveralRows is the detail of a bad answer that holds too much.
const SeveralRows = "the answer has more than one row for the key"
