package exec

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"freshet/exec/machine"
	"freshet/sql"
)

var errSnapshotTooOld = sql.Errorf(sql.SnapshotTooOld, sql.NoPos, "snapshot too old").
	WithDetail("Readers of old epochs kept too much memory from being freed, and this was the oldest.").
	WithHint("Read results without pausing, and keep cursors and REPEATABLE READ transactions short. A subscription can resume AFTER its last complete epoch.")

// pin is a reference to a version, by a reader that may keep it for as long as
// its client likes. A version keeps the memory that later checkpoints would free,
// so beyond a limit the oldest pins are revoked.
type pin struct {
	version *machine.Version // nil once it is dropped or revoked
	abort   func(error)      // stops the statement that reads the version; may be nil
}

// pin takes over a reference to v.
func (p *versions) pin(v *machine.Version, abort func(error)) *pin {
	pinned := &pin{v, abort}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pins == nil {
		p.pins = map[*pin]struct{}{}
	}
	p.pins[pinned] = struct{}{}
	return pinned
}

// unpin drops the reference, unless it was revoked. Abort is not called afterwards.
func (p *versions) unpin(pinned *pin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(pinned)
}

func (p *versions) drop(pinned *pin) {
	if pinned.version != nil {
		pinned.version.Release()
		pinned.version = nil
		delete(p.pins, pinned)
	}
}

// retain returns another reference to a pinned version, or nil if it was revoked.
func (p *versions) retain(pinned *pin) *machine.Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pinned.version != nil {
		pinned.version.Retain()
	}
	return pinned.version
}

// revokePins follows a checkpoint, under the lock. The versions of one
// checkpoint share their layers, so the newest stands for all. Those that have only
// now become old are spared, or a checkpoint could fail the quickest query.
func (p *versions) revokePins(previous *machine.Version) {
	newestFirst := slices.SortedFunc(maps.Keys(p.pins), func(a, b *pin) int { return cmp.Compare(b.version.Epoch, a.version.Epoch) })
	bytes, counted := int64(0), p.current.Snapshot
	for _, pinned := range newestFirst {
		if v := pinned.version; !v.SameCheckpoint(counted) {
			bytes, counted = bytes+v.LayerBytes(), v.Snapshot
		}
		if bytes > p.maxPinnedBytes && !pinned.version.SameCheckpoint(previous.Snapshot) {
			if p.drop(pinned); pinned.abort != nil {
				pinned.abort(errSnapshotTooOld)
			}
		}
	}
}

// abortable returns the context of a statement whose Call has an Abort.
func abortable(ctx context.Context, c *Call) (context.Context, func()) {
	if c.Abort != nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	c.Abort = cancel
	return ctx, func() { cancel(nil) }
}

// pinning runs read, which uses v and takes over the reference. If the version
// is revoked meanwhile, abort makes it return.
func (p *versions) pinning(v *machine.Version, abort func(error), read func() error) error {
	defer v.Release()
	v.Retain()
	defer p.unpin(p.pin(v, abort))
	return read()
}
