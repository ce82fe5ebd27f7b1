package checkpoint

import (
	"context"
	"time"

	"freshet/checkpoint/backup"
	"freshet/state"
)

// Home is where an engine keeps its epochs: a Dir, or the archive of a cluster. The
// methods of Dir say what each does.
type Home interface {
	Store() *state.Store
	Epoch() uint64
	Restore(apply func(epoch uint64, record []byte) error, leap func(Leap) error) error
	Replay(apply func(epoch uint64, record []byte) error) error

	Reserve(recordBytes int) error
	Append(epoch uint64, parts [][]byte, done func(error))
	Tidy()

	// Computed says how long an epoch took on that many workers, and what its record is.
	Computed(took time.Duration, workers int, record ...[]byte)
	// Pressing reports whether a checkpoint should be taken early, because a replay or its
	// pause would be long, or much memory is dirty. It is false from Begin to Finish.
	Pressing() bool
	// Strain is Easy unless a checkpoint is running and late.
	Strain() Strain
	Overloaded() bool
	Begin() <-chan struct{}
	Finish() Result
	Close() error

	// These may be called from any goroutine. Uploads is nil without a backup.
	Shelved() Shelved
	Uploads() Uploads
	UnfetchedBytes() int64
}

// Shelved is the named checkpoints of a Home, as on a Shelf.
type Shelved interface {
	Images() []backup.Image
	Keep(name string, now time.Time) error
	Drop(name string) error
}

// Uploads is the backup of a Home, as on a backup.Writer.
type Uploads interface {
	Status() backup.Status
	Sync(context.Context) error
}

// Shelved implements Home.
func (d *Dir) Shelved() Shelved { return d.shelf }

// Uploads implements Home.
func (d *Dir) Uploads() Uploads {
	if d.backup == nil {
		return nil
	}
	return d.backup
}

// Images is List without the paths.
func (s *Shelf) Images() (images []backup.Image) {
	for _, local := range s.List() {
		images = append(images, local.Image)
	}
	return images
}
