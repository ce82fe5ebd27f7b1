// Package connector defines how Freshet reads from and writes to the outside.
// Each transport is one sub-package.
package connector

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/sql/catalog"
	"freshet/sql/vec"
)

// Env is what connectors know of the server.
type Env struct {
	FilesDir string // file connectors reach only below it,
	DataDir  string // and never into this one
	Now      func() time.Time
	FS       vfs.FS // of what sinks write; nil means the real one
	Reign    *Reign

	// Access holds the secrets. Only package registry reads it.
	Access func() *catalog.Access
}

// Sink writes a changelog to one target, exactly once. It belongs to one
// goroutine. After an error it is closed and opened again.
type Sink interface {
	// Open prepares the target, discards whatever was written to it and not
	// committed, and returns the last epoch that it holds, or 0. Once ctx has
	// ended, neither this call nor a later one waits for the target.
	//
	// It fences every earlier opener: wherever that one was frozen, it neither holds
	// this one up, nor can it commit, or undo a commit, afterwards. See Reign.
	Open(ctx context.Context) (delivered uint64, err error)

	// Write adds the next batch of an epoch's changes. Epochs ascend, and within
	// one all retractions come first.
	Write(epoch uint64, changes *vec.Batch) error

	// EndEpoch follows the last Write of an epoch, which may have none.
	EndEpoch(epoch uint64) error

	// Due returns when the epochs that have ended since the last Commit should be
	// committed. A time that is not in the future means at once.
	Due() time.Time

	// Commit makes the epochs that have ended visible and records the last of
	// them, in one atomic step.
	Commit() error

	// Close releases the target without committing.
	Close()
}

// RemoteSink is a Sink whose target is another server.
type RemoteSink interface {
	Sink

	// Check reports what would keep a sink that is being created from writing.
	// The sink is not open, and stays so.
	Check(ctx context.Context) error
}

// Forgetful is a Sink whose target may know of fewer epochs than it holds. It
// goes on after the last that either the target or the server knows of.
type Forgetful interface {
	Sink

	// Forgets only marks the type.
	Forgets()
}

// Discarder is a Sink that keeps nothing. Its caller need not read or decode
// changes for it, and may leave out every call but Open and Close.
type Discarder interface {
	Sink

	// Discards only marks the type.
	Discards()
}
