// Package deliver carries a sink's changelog to its target, outside the epoch
// loop and at the target's pace.
//
// The target records the last epoch that it holds in the same atomic step as the
// data, and epochs replay identically, so delivery is exactly once without
// waiting for a checkpoint. Only durable epochs are ever read.
//
// A target that does not fit the sink's history gets nothing, since going on would
// hide a gap. One that has lost epochs can be put back. One that is ahead holds
// epochs that this server has lost, and will never fit again.
//
// In a cluster only the leader delivers. One that has been deposed begins nothing
// more, and what it was in the midst of is fenced by its successor's Open.
package deliver

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"freshet/checkpoint/retry"
	"freshet/exec/connector"
	"freshet/exec/machine"
	"freshet/exec/stored"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/vec"
)

// Config describes the delivery of one sink.
type Config struct {
	// Conceal, unless nil, takes credentials out of an error.
	Conceal func(error) error

	ID      catalog.ID
	Epoch   uint64 // the newest so far
	Reign   *connector.Reign
	NewSink func() (connector.Sink, error)
	Now     func() time.Time
	Log     zerolog.Logger

	// Latest returns the newest durable version, which the caller releases.
	Latest func() *machine.Version
	// Changed is called after the Status has changed. It does not block.
	Changed func()
}

// Status is the progress of a delivery.
type Status struct {
	Delivered uint64 // the target holds all of the sink's epochs up to this one
	Err       error  // why the last attempt failed, until one succeeds
	Attempt   uint64 // the number of the last attempt that failed
	Diverged  bool   // the target is ahead, and Err is final
}

// Delivery is a running delivery. It is safe for concurrent use.
type Delivery struct {
	config Config
	stop   context.CancelFunc
	done   chan struct{}
	hurry  chan struct{}
	fed    chan struct{}

	// ceiling is the last epoch that the target can rightly hold. It belongs to
	// the delivery's goroutine.
	ceiling uint64

	mu       sync.Mutex
	status   Status
	attempts uint64
	wanted   uint64 // commit at once when this epoch is written
}

var backoff = retry.Backoff{First: 100 * time.Millisecond, Longest: 10 * time.Second}

// lastCommitGrace is how long Close waits for a target that does not answer.
const lastCommitGrace = time.Second

// Start starts delivering.
func Start(c Config) *Delivery {
	ctx, stop := context.WithCancel(context.Background())
	d := &Delivery{
		config: c, stop: stop, ceiling: c.Epoch,
		done: make(chan struct{}), hurry: make(chan struct{}, 1), fed: make(chan struct{}, 1),
	}
	go d.retry(ctx)
	return d
}

// Stop begins to Close, and does not block. So many deliveries can share one wait
// for targets that do not answer.
func (d *Delivery) Stop() { d.stop() }

// Close commits the whole epochs that were written, and ends the delivery.
func (d *Delivery) Close() {
	d.stop()
	<-d.done
}

// Status returns the delivery's progress.
func (d *Delivery) Status() Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.status
}

// Wake says that Latest has more for the sink. It does not block.
func (d *Delivery) Wake() { signal(d.fed) }

func signal(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

// Hurry asks for the epochs up to one to be committed without delay. A failure
// whose Attempt is at least the returned one has happened since.
func (d *Delivery) Hurry(epoch uint64) (attempt uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = max(d.wanted, epoch)
	signal(d.hurry)
	if d.status.Attempt == d.attempts {
		return d.attempts + 1
	}
	return d.attempts
}

func (d *Delivery) update(change func()) {
	d.mu.Lock()
	change()
	d.mu.Unlock()
	d.config.Changed()
}

func (d *Delivery) retry(ctx context.Context) {
	defer close(d.done)
	for pause := backoff.First; d.awaitResume(ctx); pause = backoff.Next(pause) {
		d.update(func() { d.attempts++ })
		err := d.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errPaused) {
			continue
		}
		if deposed := d.config.Reign.Check(); deposed != nil {
			err = deposed // being fenced is no fault of the target
		} else if d.config.Conceal != nil {
			err = d.config.Conceal(err)
		}
		if d.Status().Err == nil {
			d.config.Log.Warn().Err(err).Msg("a sink is failing")
			pause = backoff.First
		}
		d.update(func() { d.status.Err, d.status.Attempt = err, d.attempts })
		select {
		case <-time.After(pause):
		case <-d.hurry:
		case <-ctx.Done():
			return
		}
	}
}

// attempt delivers until something fails or ctx ends.
func (d *Delivery) attempt(ctx context.Context) error {
	if status := d.Status(); status.Diverged {
		return status.Err
	}
	if err := d.config.Reign.Check(); err != nil {
		return err
	}
	sink, err := d.config.NewSink()
	if err != nil {
		return err
	}
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastCommitGrace, giveUp) })()
	defer sink.Close()
	w := &writer{Delivery: d, ctx: ctx, sink: sink}
	if w.written, err = sink.Open(patient); err != nil {
		return err
	}
	// Else this Open may have come after a successor's, and have found that one's epochs.
	if err := d.config.Reign.Check(); err != nil {
		return err
	}
	if w.written > d.ceiling {
		return d.diverge("its target holds epoch %d, but this data directory had only reached %d, so it is an older copy", w.written, d.ceiling)
	}
	version := d.config.Latest()
	gap, lost := version.Lost(w.written)
	version.Release()
	if lost {
		return d.diverge("its target holds epoch %d, which was lost in a restore to epoch %d", w.written, gap.From)
	}
	for {
		version := d.config.Latest()
		err := w.catchUp(version)
		version.Release()
		if err != nil {
			return err
		}
		var due <-chan time.Time
		if w.uncommitted {
			due = time.After(sink.Due().Sub(d.config.Now()))
		}
		select {
		case <-d.fed:
		case <-due:
		case <-d.hurry:
		case <-ctx.Done():
			return w.commit()
		}
	}
}

func (d *Delivery) diverge(format string, held, reached uint64) error {
	err := sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, format, held, reached).
		WithHint("Create the sink again with a new target.")
	d.config.Log.Error().Err(err).Msg("a sink has failed")
	d.update(func() { d.status.Err, d.status.Diverged = err, true })
	return err
}

// writer is one attempt.
type writer struct {
	*Delivery
	ctx         context.Context
	sink        connector.Sink
	written     uint64 // the last epoch that has ended
	open        uint64 // the epoch being written, or 0
	uncommitted bool
}

func (w *writer) catchUp(v *machine.Version) error {
	r := v.Relation(w.config.ID)
	if r == nil || r.Born == 0 {
		return nil
	}
	_, discards := w.sink.(connector.Discarder)
	delivered := max(r.Delivered, w.Status().Delivered)
	if _, forgets := w.sink.(connector.Forgetful); forgets {
		w.written = max(w.written, delivered)
	}
	switch {
	case r.Failure != "":
		return w.commit()
	case r.Paused != "":
		return cmp.Or(w.commit(), errPaused)
	case discards:
		w.written = r.End()
	case w.written < delivered:
		return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos,
			"its target was given the epochs up to %d but knows only of those up to %d, so it was removed or replaced", delivered, w.written).
			WithHint("Put the target back as it was, or create the sink again with a new one.")
	case w.written < r.End():
		if err := w.writeAll(v, r); err != nil {
			return err
		}
	}
	w.mu.Lock()
	wanted := w.wanted > w.status.Delivered
	w.mu.Unlock()
	if wanted || !w.uncommitted || w.due() {
		return w.commit()
	}
	return nil
}

func (w *writer) writeAll(v *machine.Version, r *machine.Relation) error {
	if !r.AppendOnly && w.written < r.Born {
		if err := stored.ScanContents(v.Snapshot, r.Relation, func(b *vec.Batch) error { return w.write(r.Born, b) }); err != nil {
			return err
		}
	}
	if err := stored.ScanChanges(v.Snapshot, r.Relation, w.written, w.write); err != nil {
		return err
	}
	if err := w.endEpoch(); err != nil || w.written >= r.End() {
		return err
	}
	w.open = r.End() // it has no changes, but the target must know of all that counts as delivered
	return w.endEpoch()
}

func (w *writer) write(epoch uint64, changes *vec.Batch) error {
	if err := cmp.Or(w.ctx.Err(), w.config.Reign.Check()); err != nil {
		return err
	}
	if w.open != 0 && w.open != epoch {
		err := w.endEpoch()
		if err == nil && w.due() {
			err = w.commit()
		}
		if err != nil {
			return err
		}
	}
	w.open = epoch
	return w.sink.Write(epoch, changes)
}

func (w *writer) endEpoch() error {
	if w.open == 0 {
		return nil
	}
	if err := w.config.Reign.Check(); err != nil {
		return err
	}
	w.written, w.open, w.uncommitted = w.open, 0, true
	w.ceiling = max(w.ceiling, w.written)
	return w.sink.EndEpoch(w.written)
}

func (w *writer) due() bool { return !w.sink.Due().After(w.config.Now()) }

func (w *writer) commit() error {
	if w.uncommitted {
		if err := w.config.Reign.Check(); err != nil {
			return err
		}
		if err := w.sink.Commit(); err != nil {
			return err
		}
		w.uncommitted = false
	}
	if status := w.Status(); status.Delivered < w.written || status.Err != nil {
		w.update(func() { w.status.Delivered, w.status.Err = max(w.status.Delivered, w.written), nil })
		if status.Err != nil {
			w.config.Log.Info().Msg("a sink works again")
		}
	}
	return nil
}
