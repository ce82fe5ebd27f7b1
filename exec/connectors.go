package exec

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/exec/deliver"
	"freshet/exec/flow"
	"freshet/exec/intake"
	"freshet/exec/machine"
	"freshet/sql/catalog"
)

// connectors are the running readers and deliveries. Only the loop changes the
// lists, by replacing them under the lock.
type connectors struct {
	pool    *intake.Pool
	catalog atomic.Pointer[catalog.Catalog] // whose options and secrets they have

	captures captures

	mu      sync.Mutex
	readers []*reader
	sinks   map[catalog.ID]*deliver.Delivery
}

// reader reads a source for one scan of a view, or the connector of a table.
type reader struct {
	*intake.Reader
	owner  catalog.ID
	scan   int
	source *catalog.Relation

	held *intake.Slice // taken, and not yet in an epoch; the loop's alone

	heirs atomic.Pointer[[]*reader] // set once other options or another plan have replaced it
}

func (c *connectors) running() ([]*reader, map[catalog.ID]*deliver.Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.readers, c.sinks
}

// reconcileConnectors runs exactly the connectors that the latest version needs.
func (l *loop) reconcileConnectors() {
	l.stopDeliveries(func(id catalog.ID) bool { return l.latest.Relation(id) == nil })
	l.renewConnectors()
	l.reconcileLookups()
	readers, sinks := l.connectors.running()
	readers, sinks = l.renewReplaced(slices.Clone(readers)), maps.Clone(sinks)
	readers = slices.DeleteFunc(readers, func(r *reader) bool {
		_, err := l.latest.Usable(r.owner)
		if err != nil {
			r.Close()
		}
		return err != nil
	})
	for id, delivery := range sinks {
		if l.latest.Relation(id) == nil {
			delivery.Close()
			delete(sinks, id)
		}
	}
	for _, r := range l.latest.Relations {
		if r.ID <= l.connected {
			continue
		}
		l.connected = r.ID
		if r.Failure == "" {
			readers = append(readers, l.startReaders(r)...)
		}
		if r.Kind == catalog.Sink {
			if sinks == nil {
				sinks = map[catalog.ID]*deliver.Delivery{}
			}
			sinks[r.ID] = l.startDelivery(r)
		}
	}
	for _, r := range readers {
		r.SetPaused(l.latest.Relation(r.source.ID).Paused != "")
	}
	l.connectors.mu.Lock()
	defer l.connectors.mu.Unlock()
	l.connectors.readers, l.connectors.sinks = readers, sinks
}

func (l *loop) startReaders(r *machine.Relation) (readers []*reader) {
	team := new(intake.Team)
	defer team.Form()()
	start := func(scan int, c intake.Config) {
		c.Team, c.Spread = team, l.config.Spread
		c.Env, c.Progress, c.Pool, c.Wake = l.env, *r.Feeds[scan].Progress, l.connectors.pool, l.nudge
		c.Log = l.config.Log.With().Str("relation", r.DisplayName()).Logger()
		readers = append(readers, &reader{Reader: l.startReader(r, c), owner: r.ID, scan: scan, source: c.Relation})
	}
	if r.Kind == catalog.Table && r.Connector != nil {
		start(0, intake.Config{Relation: r.Relation, Columns: sequence(len(r.Columns))})
	}
	if r.Plan == nil {
		return readers
	}
	for i, node := range flow.Scans(r.Plan) {
		if source := l.latest.Relation(node.Scan.Relation); source.Kind == catalog.Source && !r.Dormant(i) {
			start(i, intake.Config{Relation: source.Relation, Columns: node.Scan.Columns, Filter: node.Scan.Filter, Zone: r.Zone, Output: r.ReaderOutput()})
		}
	}
	return readers
}

// sequence returns 0, 1, ..., n-1.
func sequence(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func (l *loop) startDelivery(r *machine.Relation) *deliver.Delivery {
	return deliver.Start(deliver.Config{
		ID: r.ID, Epoch: l.latest.Epoch, Reign: l.env.Reign, Now: l.config.Now, Log: l.config.Log.With().Str("relation", r.DisplayName()).Logger(),
		NewSink: func() (connector.Sink, error) { return registry.NewSink(l.env, r.Relation, r.Token) },
		Latest: func() *machine.Version {
			version, _ := l.versions.acquire()
			return version
		},
		Conceal: func(err error) error { return registry.Conceal(l.env, r.Relation, err) },
		Changed: l.progress.notify,
	})
}

// stopDeliveries precedes closing them one by one.
func (l *loop) stopDeliveries(ends func(catalog.ID) bool) {
	_, sinks := l.connectors.running()
	for id, delivery := range sinks {
		if ends(id) {
			delivery.Stop()
		}
	}
}

func (l *loop) closeConnectors() {
	l.stopDeliveries(func(catalog.ID) bool { return true })
	l.lookups.close()
	readers, sinks := l.connectors.running()
	for _, r := range readers {
		r.Close()
	}
	for _, delivery := range sinks {
		delivery.Close()
	}
}

// noteDeliveries adds what the sinks have delivered since the latest epoch, and
// fails those that can never go on.
func (l *loop) noteDeliveries(record *machine.Record) {
	_, sinks := l.connectors.running()
	for id, delivery := range sinks {
		status, sink := delivery.Status(), l.latest.Relation(id)
		if status.Delivered > sink.Delivered {
			record.Delivered = append(record.Delivered, machine.Delivery{Sink: id, Epoch: status.Delivered})
		}
		if status.Diverged && sink.Failure == "" {
			record.Diverged = append(record.Diverged, machine.Divergence{Sink: id, Cause: status.Err.Error()})
		}
	}
}

// fedSinks returns the deliveries for which the latest epoch has work.
func (l *loop) fedSinks() (fed []*deliver.Delivery) {
	_, sinks := l.connectors.running()
	for id, delivery := range sinks {
		if l.latest.Relation(id).End() == l.latest.Epoch {
			fed = append(fed, delivery)
		}
	}
	return fed
}

// congested returns a sink whose backlog is over limit and that reads a
// relation, or nil.
func (c *connectors) congested(v *machine.Version, id catalog.ID, limit int64) *machine.Relation {
	for _, r := range v.Relations {
		if r.Backlog() <= limit || r.Failure != "" || !r.Reads(id) {
			continue
		}
		// The backlog shrinks only with the epoch after a delivery.
		if _, sinks := c.running(); sinks[r.ID] != nil && sinks[r.ID].Status().Delivered < r.End() {
			return r
		}
	}
	return nil
}

// paused reports whether a reader waits for RESUME, for a sink to catch up, or for the
// right side of a join in time to load.
func (e *Engine) paused(v *machine.Version, r *reader) bool {
	if owner := v.Relation(r.owner); owner != nil && (owner.Waits(r.scan) || v.Relation(r.source.ID).Paused != "") {
		return true
	}
	return e.connectors.congested(v, r.owner, e.config.Limits.SinkBytes/4) != nil || e.heldUp(v, r.owner) || e.awaitsLookups(v, r.owner)
}

func (l *loop) readiness() (most intake.Readiness) {
	most = l.lookups.readiness()
	readers, _ := l.connectors.running()
	for _, r := range readers {
		readiness, _ := r.Ready()
		if r.held != nil {
			readiness = intake.Ripe
		}
		if readiness > most && !l.paused(l.latest, r) {
			most = readiness
		}
	}
	return most
}

// takeSlices adds what the readers have queued to a draft.
func (l *loop) takeSlices(d *draft) error {
	l.lookups.takeAnswers(d.record)
	readers, _ := l.connectors.running()
	// After a refused epoch nothing new is taken, or the tables of a capture would drift apart.
	refused := slices.ContainsFunc(readers, func(r *reader) bool { return r.held != nil })
	l.connectors.pool.Still(func() {
		for _, r := range readers {
			if readiness, _ := r.Ready(); readiness != intake.Empty && !refused && !l.paused(l.latest, r) {
				r.held = r.Take()
			}
		}
	})
	for _, r := range readers {
		switch {
		case r.held == nil:
		case r.source.ID == r.owner:
			if err := d.Ingest(r.owner, r.held); err != nil {
				return err
			}
		default:
			d.record.Inputs = append(d.record.Inputs, machine.Input{Relation: r.owner, Scan: r.scan, Slice: *r.held})
		}
	}
	return nil
}

// forgetSlices lets go of the slices that are in an epoch, and returns the bytes
// of the largest and of all.
func (l *loop) forgetSlices(record *machine.Record) (largest, all int64) {
	l.lookups.forgetAnswers(record)
	readers, _ := l.connectors.running()
	for _, r := range readers {
		if r.held != nil && slices.ContainsFunc(record.Inputs, func(in machine.Input) bool { return in.Relation == r.owner }) {
			size := int64(r.held.Bytes())
			largest, all, r.held = max(largest, size), all+size, nil
		}
	}
	return largest, all
}

// silence is how long nobody has written to a table with an idle timeout. It
// starts anew with the server, since time spent stopped is not idleness.
type silence struct {
	changed uint64    // the table's last epoch
	since   time.Time // when that was first seen
	counted time.Time // how far the watermark has followed the clock
}

// noteSilence lets the watermarks of idle tables follow the clock. Readers do
// the same for their partitions.
func (l *loop) noteSilence(d *draft, now time.Time) error {
	if !l.ticked {
		return nil
	}
	watched := map[catalog.ID]*silence{}
	for _, r := range l.latest.Relations {
		if r.Kind != catalog.Table || r.Connector != nil || r.Watermark == nil || r.Watermark.IdleTimeout == 0 {
			continue
		}
		s := l.silence[r.ID]
		if s == nil || s.changed != r.Changed || d.Writes()[r.ID] != nil {
			s = &silence{changed: r.Changed, since: now, counted: now}
		}
		if now.Sub(s.since) >= r.Watermark.IdleTimeout {
			if err := d.Idle(r.ID, now.Sub(s.counted)); err != nil {
				return err
			}
		}
		s.counted, watched[r.ID] = now, s
	}
	l.silence = watched
	return nil
}
