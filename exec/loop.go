package exec

import (
	"context"
	"errors"
	"time"

	"freshet/checkpoint"
	"freshet/exec/edit"
	"freshet/exec/intake"
	"freshet/exec/machine"
	"freshet/sql"
	"freshet/sql/catalog"
)

const (
	// maxEpochRequests bounds the requests that wait, and those of one epoch.
	maxEpochRequests = 1024
	// fillDelay is how long source input may wait to make a larger epoch.
	fillDelay = 50 * time.Millisecond
	// tickInterval paces what depends on the clock alone.
	tickInterval = 250 * time.Millisecond

	// Source input is sized so that this many epochs would fill the memory budget,
	// since an epoch needs a few times what it leaves behind, and so that one adds
	// at most maxEpochBytes, since commits wait for it.
	epochsInMemory = 16
	maxEpochBytes  = 128 << 20
)

// request is work for the loop.
type request struct {
	// run adds to the epoch being drafted, or fails and leaves it as it was.
	run func(*draft) error
	// alone asks for an epoch without other input, as DDL needs.
	alone bool

	done  chan struct{}
	err   error
	epoch uint64 // the answer holds once this epoch is durable
}

// draft is the epoch that the loop is putting together.
type draft struct {
	*edit.Draft
	loop   *loop
	base   *machine.Version
	record *machine.Record
}

// submit has the loop serve a request, and waits until the answer is durable. An
// error waits too, since it may reveal a commit. Nothing cancels it, or the
// outcome would be unknown.
func (e *Engine) submit(r *request) error {
	r.done = make(chan struct{})
	select {
	case e.requests <- r:
	case <-e.failed:
		return e.errFailed()
	}
	if err := e.waitFor(context.Background(), r.done); err != nil {
		return err
	}
	if err := e.awaitEpoch(context.Background(), r.epoch); err != nil {
		return err
	}
	return r.err
}

// loop owns the machine and the data directory.
type loop struct {
	*Engine
	machine *machine.Machine
	latest  *machine.Version // computed, and perhaps not yet durable

	waiting      []*request
	ticked       bool
	fillingSince time.Time // when source input began to wait; zero if none does
	checkpoints  checkpoints
	silence      map[catalog.ID]*silence
	connected    catalog.ID // the last relation whose connectors were started
}

func newLoop(e *Engine, m *machine.Machine) *loop {
	l := &loop{Engine: e, machine: m, latest: m.Version(), silence: map[catalog.ID]*silence{}}
	l.checkpoints.began = e.config.Now()
	l.latest.Retain()
	e.versions.publish(l.latest)
	l.reconcileConnectors()
	return l
}

func (l *loop) unborn() (ids []catalog.ID) {
	for _, r := range l.latest.Relations {
		if r.Born == 0 {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func (l *loop) run() {
	defer close(l.stopped)
	l.dir.Store().Throttle(true)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for l.wait(ticker.C) {
		if err := l.step(); err != nil {
			l.fail(err)
			break
		}
		l.progress.notify()
	}
	<-l.stop
	l.shutDown()
}

// wait returns when there may be something to do, or false when it is time to stop.
func (l *loop) wait(tick <-chan time.Time) bool {
	requests, ready := l.requests, l.patience()
	if strain := l.dir.Strain(); l.held(strain) {
		if ready = nil; strain == checkpoint.Stalled {
			requests = nil
		}
	}
	select {
	case r := <-requests:
		l.waiting = append(l.waiting, r)
	case <-ready:
	case <-l.wake:
	case <-tick:
		l.ticked = true
	case <-l.checkpoints.running:
		l.finishCheckpoint()
	case <-l.stop:
		return false
	case <-l.failed:
		return false
	}
	return true
}

// patience returns a channel that is ready when the work at hand is due, or nil
// if there is none.
func (l *loop) patience() <-chan time.Time {
	switch {
	case len(l.waiting) > 0, l.machine.Busy() && !l.refusing():
		return time.After(0)
	case !l.fillingSince.IsZero() && !l.refusing():
		return time.After(fillDelay - time.Since(l.fillingSince))
	}
	return nil
}

// held reports whether the work at hand must wait for the running checkpoint.
func (l *loop) held(strain checkpoint.Strain) bool {
	return strain == checkpoint.Stalled || strain == checkpoint.Behind && len(l.waiting) == 0
}

func (l *loop) step() error {
	if l.held(l.dir.Strain()) {
		return nil
	}
	// Commits cannot reach the disk before the running sync ends, so those that come
	// until then share an epoch. Sources and backfills do compute meanwhile.
	if len(l.waiting) > 0 && l.readiness() == intake.Empty && !l.machine.Busy() {
		if err := l.awaitEpoch(context.Background(), l.latest.Epoch); err != nil {
			return err
		}
	}
	for len(l.waiting) < maxEpochRequests && len(l.requests) > 0 {
		l.waiting = append(l.waiting, <-l.requests)
	}
	if ripe := l.inputIsRipe(); len(l.waiting) > 0 || l.ticked || !l.refusing() && (ripe || l.machine.Busy()) {
		if err := l.epoch(); err != nil {
			return err
		}
	}
	return l.scheduleCheckpoint()
}

// inputIsRipe reports whether the readers have had enough, or waited enough.
func (l *loop) inputIsRipe() bool {
	readiness := l.readiness()
	switch {
	case readiness == intake.Empty:
		l.fillingSince = time.Time{}
		return false
	case l.fillingSince.IsZero():
		l.fillingSince = time.Now()
	}
	return readiness == intake.Ripe || time.Since(l.fillingSince) >= fillDelay
}

// nextRequests removes the requests that can share an epoch from those that wait.
func (l *loop) nextRequests() (requests []*request, alone bool) {
	n := 0
	for n < len(l.waiting) && !l.waiting[n].alone {
		n++
	}
	if alone = n == 0 && len(l.waiting) > 0; alone {
		n = 1
	}
	requests, l.waiting = l.waiting[:n:n], append([]*request(nil), l.waiting[n:]...)
	return requests, alone
}

// epoch drafts the next epoch, and runs it unless nothing came of it.
func (l *loop) epoch() error {
	now := l.config.Now()
	d := &draft{edit.NewDraft(l.latest, now), l, l.latest, &machine.Record{Epoch: l.latest.Epoch + 1, ClockMicros: now.UnixMicro()}}
	requests, alone := l.nextRequests()
	for _, r := range requests {
		r.err = r.run(d)
	}
	err := l.complete(d, alone, now)
	d.Close()
	if err != nil {
		return err
	}
	chores := l.ticked && (len(d.record.Delivered)+len(d.record.Diverged) > 0 || l.machine.Expiring(d.record.ClockMicros))
	if l.ticked && d.record.Empty() && !l.machine.Busy() {
		l.refusal.Store(nil) // nothing waits for room any more
	}
	l.ticked = false
	if !d.record.Empty() || chores || l.machine.Busy() {
		if err := l.commitOrRefuse(d.record, requests); err != nil {
			return err
		}
	}
	for _, r := range requests {
		r.epoch = l.latest.Epoch
		close(r.done)
	}
	return nil
}

// complete adds to a draft what has not come through requests.
func (l *loop) complete(d *draft, alone bool, now time.Time) error {
	l.noteDeliveries(d.record)
	if !alone && l.dir.Strain() == checkpoint.Easy {
		if err := errors.Join(l.takeSlices(d), l.noteSilence(d, now)); err != nil {
			return err
		}
	}
	tables, err := d.Inputs()
	for _, table := range tables {
		table.Serials = l.serials.drawn(table.Relation)
		d.record.Inputs = append(d.record.Inputs, table)
	}
	return err
}

// commitOrRefuse commits an epoch if the journal and memory have room for it.
func (l *loop) commitOrRefuse(record *machine.Record, requests []*request) error {
	switch err := l.dir.Reserve(record.Size()); {
	case errors.Is(err, checkpoint.ErrDiskFull):
		l.refuse(requests, sql.Errorf(sql.DiskFull, sql.NoPos, "the disk of the data directory is full").
			WithHint("Free some space. Nothing was written, and reads go on."))
	case err != nil:
		return err
	case l.checkpoints.err != nil && len(record.Inputs) > 0 && l.dir.Overloaded():
		l.refuse(requests, sql.Errorf(sql.IOError, sql.NoPos, "memory is full of changes, because checkpoints fail: %v", l.checkpoints.err).
			WithHint("Repair the disk of the data directory, or free some space. Nothing was written, and reads go on."))
	default:
		l.refusal.Store(nil)
		return l.commit(record)
	}
	return nil
}

// commit computes an epoch and hands it to the journal, which publishes it.
func (l *loop) commit(record *machine.Record) error {
	l.fillingSince = time.Time{}
	began := time.Now()
	if err := l.apply(record); err != nil {
		return err
	}
	parts, err := record.Encode()
	if err != nil {
		return err
	}
	l.dir.Computed(time.Since(began), l.config.Workers, parts...)
	version := l.refresh()
	l.reconcileConnectors()
	fed := l.fedSinks()
	l.dir.Append(record.Epoch, parts, func(err error) {
		if err != nil {
			version.Release()
			l.fail(err)
			return
		}
		l.versions.publish(version)
		for _, delivery := range fed {
			delivery.Wake()
		}
	})
	l.dir.Store().Lend(l.memory.used.Load())
	l.dir.Tidy()
	return nil
}

// apply computes an epoch, and tells the readers what their input has cost.
func (l *loop) apply(record *machine.Record) error {
	largest, all := l.forgetSlices(record)
	if largest == 0 {
		return l.machine.Apply(record)
	}
	before, began := l.dir.Store().MemoryBytes(), time.Now()
	err := l.machine.Apply(record)
	l.connectors.pool.Observe(largest, all+max(0, l.dir.Store().MemoryBytes()-before), time.Since(began))
	return err
}

// refresh makes the machine's present version the latest, and returns one more
// reference to it.
func (l *loop) refresh() *machine.Version {
	l.latest.Release()
	l.latest, l.checkpoints.stale = l.machine.Version(), false
	l.latest.Retain()
	return l.latest
}

// refuse fails the requests of an epoch for which there is no room. Even an error
// may depend on an earlier request of the epoch, so all get this one.
func (l *loop) refuse(requests []*request, cause *sql.Error) {
	if l.refusal.Swap(cause) == nil {
		l.config.Log.Error().Err(cause).Msg("writes are refused and sources paused")
	}
	for _, r := range requests {
		r.err = cause
	}
}

func (e *Engine) refusing() bool { return e.refusal.Load() != nil }

func (l *loop) shutDown() {
	l.dir.Store().Throttle(false)
	l.closeConnectors()
	if l.checkpoints.running != nil {
		<-l.checkpoints.running
		l.finishCheckpoint()
	}
	select {
	case <-l.failed:
	default:
		l.lastCheckpoint()
	}
	// Each record that was appended is published, or fails the engine, which Close reports.
	_ = l.awaitEpoch(context.Background(), l.latest.Epoch)
	l.latest.Release()
	l.versions.publish(nil)
	if err := l.dir.Close(); err != nil {
		l.fail(err)
	}
}
