package checkpoint

import (
	"fmt"
	"strconv"
	"time"

	"freshet/checkpoint/backup"
	"freshet/state/durable"
)

const (
	restoreName = "restore" // holds a plan, and the parts of the journal that it names
	planName    = "PLAN"
)

// Leap is the start of a timeline. The epochs between its two were lost, if they
// ever happened, and are never used again.
type Leap struct{ From, To uint64 }

// NewLeap jumps to the clock in microseconds, which no counter of epochs keeps up
// with. So it passes those of other restores of the same checkpoint as well.
func NewLeap(from uint64, clock time.Time) Leap {
	if now := clock.UnixMicro(); now > int64(from) {
		return Leap{from, uint64(now)}
	}
	return Leap{from, from + 1<<32}
}

// restorePlan is what a restore has left for the first start to do.
type restorePlan struct {
	Leap
	Checkpoint uint64 // the epoch of the store
	Journal    []backup.Part
	Sums       []uint32 // the checksums of those parts
}

func (c Config) partPath(p backup.Part) string {
	return c.FS.PathJoin(c.Path, restoreName, strconv.FormatUint(p.Last, 10))
}

// openPlan returns the epoch after which the journal starts.
func (d *Dir) openPlan() (uint64, error) {
	if d.plan == nil || d.store.Epoch() >= d.plan.To {
		d.plan = nil
		return d.store.Epoch(), d.config.FS.RemoveAll(d.config.path(restoreName))
	}
	d.restored = d.store.Epoch()
	return d.plan.To, nil
}

// Restore precedes Replay, and does nothing unless the directory was just
// restored. It calls apply as Replay does, for the epochs that came with the
// checkpoint. Then leap must run the epoch Leap.To, and leave the store ready for
// a checkpoint, which starts the timeline. After a crash all this happens again.
func (d *Dir) Restore(apply func(epoch uint64, record []byte) error, leap func(Leap) error) error {
	if d.plan == nil {
		return nil
	}
	for i, part := range d.plan.Journal {
		if err := d.replayPart(part, d.plan.Sums[i], apply); err != nil {
			return err
		}
	}
	if err := leap(d.plan.Leap); err != nil {
		return err
	}
	d.plan = nil
	d.Begin()
	if err := d.Finish().Err; err != nil {
		return err
	}
	return d.config.FS.RemoveAll(d.config.path(restoreName))
}

func (d *Dir) replayPart(part backup.Part, sum uint32, apply func(epoch uint64, record []byte) error) error {
	data, err := durable.ReadFile(d.config.FS, d.config.partPath(part))
	if err != nil {
		return err
	}
	records, ok := part.Records(data)
	if !ok || durable.Checksum(data) != sum {
		return fmt.Errorf("%s is damaged: restore again, into an empty directory", d.config.partPath(part))
	}
	for i, record := range records {
		if epoch := part.First + uint64(i); epoch > d.restored {
			d.restored = epoch
			if err := apply(epoch, record); err != nil {
				return err
			}
		}
	}
	return nil
}

// last returns the epoch that the store is at.
func (d *Dir) last() uint64 {
	if d.plan != nil {
		return d.restored
	}
	return d.journal.Last()
}
