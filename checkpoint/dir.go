// Package checkpoint makes epochs durable. It owns the data directory: the
// journal of every epoch since the last checkpoint, and the store that holds
// that checkpoint.
package checkpoint

import (
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/state"
)

// Config describes a data directory.
type Config struct {
	FS          vfs.FS
	Path        string
	MemoryBytes int64 // the budget of the store
	Log         zerolog.Logger

	// Fail is called, from any goroutine, when durability can no longer be
	// promised. Nothing is reported as synced afterwards, and Close still returns.
	Fail func(error)
}

// ErrDiskFull says that the journal cannot grow.
var ErrDiskFull = errors.New("no space left for the journal")

// Dir is an open data directory. One goroutine, the one that runs epochs, calls
// its methods.
type Dir struct{}

// Open creates or opens a data directory and locks it against other servers.
func Open(c Config) (*Dir, error) { panic("pending") }

// Store returns the store, which holds the last checkpoint at first.
func (d *Dir) Store() *state.Store { panic("pending") }

// Epoch returns the epoch of the last complete checkpoint, or 0.
func (d *Dir) Epoch() uint64 { panic("pending") }

// Replay calls apply for the record of each epoch after the last checkpoint, in
// order. Apply may keep the record. Replay is called once, before any Append,
// and what it has replayed is durable when it returns.
func (d *Dir) Replay(apply func(epoch uint64, record []byte) error) error { panic("pending") }

// Reserve makes sure that a record of that size can be appended. It returns
// ErrDiskFull if not, and may be tried again.
func (d *Dir) Reserve(recordBytes int) error { panic("pending") }

// Append journals the next epoch, whose record is the concatenation of parts.
// It returns at once, unless too many bytes wait for the disk. Records that wait
// together share a sync. Then done is called for each, in order and on another
// goroutine, with nil if the record is durable; until then parts must not change.
func (d *Dir) Append(epoch uint64, parts [][]byte, done func(error)) { panic("pending") }

// Pressing reports whether a checkpoint should be taken early, because the
// journal is long or much memory is dirty.
func (d *Dir) Pressing() bool { panic("pending") }

// Overloaded reports whether so much memory is dirty or in flight that intake
// should wait for the running checkpoint.
func (d *Dir) Overloaded() bool { panic("pending") }

// Result describes a checkpoint that has ended.
type Result struct {
	Epoch      uint64
	Duration   time.Duration
	NewBytes   int64
	TotalBytes int64
	Err        error // if set, the changes stay in memory for the next checkpoint
}

// Begin starts a checkpoint of the store, which is as the last appended epoch
// left it. It copies what is dirty, and does the rest in the background. The
// channel is closed when that has ended, and Finish must then be called before
// the next Begin.
func (d *Dir) Begin() <-chan struct{} { panic("pending") }

// Finish ends a checkpoint between two epochs: the store starts to read what
// was ingested, and frees what it no longer needs to hold.
func (d *Dir) Finish() Result { panic("pending") }

// Tidy evicts clean state if the store is over its budget, and reclaims the
// memory of dead entries. It is called between epochs, and is cheap when there
// is nothing to do.
func (d *Dir) Tidy() { panic("pending") }

// Close waits for the journal and a running checkpoint, and unlocks the
// directory. All snapshots must have been released.
func (d *Dir) Close() error { panic("pending") }
