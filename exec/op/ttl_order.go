package op

import (
	"bytes"
	"cmp"
	"slices"

	"freshet/exec/op/expiry"
	"freshet/exec/op/sorted"
	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// forgetRows deletes a partition, a bounded number of rows at a time.
func forgetRows(table *state.Ordered, key []byte, rows *sorted.List) (fate expiry.Fate, err error) {
	for more := true; more && err == nil; {
		rows.Reset()
		err = table.Ascend(key, nil, func(name, _ []byte) bool {
			rows.Add(name, 0)
			return len(rows.Rows) < vec.BatchRows
		})
		more, fate.Lost = len(rows.Rows) == vec.BatchRows, fate.Lost || len(rows.Rows) > 0
		err = cmp.Or(err, deleteRows(table, key, rows.Rows))
	}
	return fate, err
}

// partitions frees each partition as a whole, since any row may bear on any other.
func (e *expiring) partitions(table *state.Ordered, partition []int, again func([]byte, Emitter) error) {
	var rows sorted.List
	e.byKey(0, partition, func(key []byte, _ Emitter) (expiry.Fate, error) { return forgetRows(table, key, &rows) }, again)
}

// pruning returns what bounds a partition that never goes quiet, or nil. If rows only
// arrive, in order of time, it frees those that no later one can look back to.
func pruning(o *over) func([]byte, Emitter) error {
	spec, in := o.Node.Over, o.Inputs[0]
	if !in.AppendOnly || len(spec.By) == 0 || spec.By[0].Desc ||
		!slices.ContainsFunc(in.Marks, func(m plan.Mark) bool { return m.Column == spec.By[0].Column }) {
		return nil
	}
	f := &finalOver{over: o, times: newNameTimes()}
	return func(key []byte, _ Emitter) error {
		o.loaded.Reset()
		err := o.table.Ascend(key, nil, func(name, value []byte) bool {
			settled := f.times.of(name) < int64(f.watermark())
			if settled {
				o.loaded.Add(name, storedCount(value))
			}
			return settled
		})
		rows := o.loaded.Rows
		final := f.reached(o.evaluator.Ahead, rows, len(rows))
		kept := max(min(f.reached(o.evaluator.Back, rows, final), final-1), 0) // one row has the carry
		return cmp.Or(err, deleteRows(o.table, key, rows[:kept]))
	}
}

// forget ends a partition, unless a frame is still open in time. Rows that wait
// for further rows are emitted without them.
func (o *finalOver) forget(key []byte, out Emitter) (expiry.Fate, error) {
	o.out, o.key = out, append(o.key[:0], key...)
	emitted, err := o.loadAll()
	rows := o.loaded.Rows
	if err != nil || len(rows) == 0 {
		return expiry.Fate{}, cmp.Or(err, deleteKey(o.alarms.due, key))
	}
	if until := o.evaluator.Ahead.Until(o.times.of(rows[len(rows)-1].Name)); emitted < len(rows) && !passed(o.watermark(), until) {
		return o.waitFor(o.watermark(), until), nil
	}
	err = o.emitFinal(rows, emitted, len(rows), len(rows))
	return expiry.Fate{Lost: true}, cmp.Or(err, deleteRows(o.table, key, rows), deleteKey(o.alarms.due, key))
}

// renewing returns what touches the top of a partition, given what emits it.
func (t *topOutput) renewing(emitTop func() error) func(key []byte, out Emitter) error {
	if t.Node.AppendOnly {
		return nil
	}
	return func(key []byte, out Emitter) error {
		t.out, t.key = touching(out), append(t.key[:0], key...)
		return cmp.Or(emitTop(), t.err)
	}
}

func (e *expiring) shortlists(s *shortlist) {
	forget := func(key []byte, _ Emitter) (expiry.Fate, error) { return forgetKey(s.table, key) }
	e.byKey(0, s.spec.Partition, forget, s.renewing(func() error {
		entry, err := s.table.Find(s.key)
		if err == nil {
			s.emitChanges(nil, s.stored(entry))
		}
		return err
	})).Lean(s.table)
	e.thenFlush(s.flush)
}

// tops frees the partitions of a topN that no row touches. Over updating input, of
// which it holds all rows, it also frees those one by one.
func (e *expiring) tops(t *topN) {
	var rows *expiringRanks
	if !t.appendOnly {
		rows = &expiringRanks{topN: t, stamps: e.openStamps(0, expiry.Rows), retracts: e.Node.Expiry.Retracts}
		t.ttl = rows
		e.sweeps = append(e.sweeps, func(out Emitter) error { return rows.expire(&e.Config, out) })
	}
	if e.Node.Expiry.Retracts {
		e.watchers[0] = rows.touch
		return
	}
	e.byKey(1, t.spec.Partition, func(key []byte, _ Emitter) (expiry.Fate, error) {
		fate, err := forgetRows(t.rows, key, &t.list)
		return fate, cmp.Or(err, deleteKey(t.cuts, key))
	}, t.renewing(t.emitTop))
	e.thenFlush(t.flush)
	if touch := e.watchers[0]; rows != nil {
		e.watchers[0] = func(in *vec.Batch) error { return cmp.Or(touch(in), rows.touch(in)) }
	}
}

func (t *topN) loadCut() error {
	stored, _, err := t.cuts.Get(t.key)
	t.high.decode(stored)
	return err
}

func (t *topN) emitTop() error {
	t.list.Reset()
	if err := t.loadCut(); err != nil {
		return err
	}
	err := t.rows.Ascend(t.key, nil, func(name, value []byte) bool {
		within := t.high.holds(name)
		if within {
			t.list.Add(name, storedCount(value))
		}
		return within
	})
	top := t.upper.trim(t.list.Rows)
	t.renumber(top, top)
	return err
}

// expiringRanks frees the rows of a topN over updating input. One below the top goes
// in silence, and is missed only if the top later reaches further down. One within
// it is retracted if the operator retracts, and otherwise stays with its partition.
type expiringRanks struct {
	*topN
	stamps   *expiry.Set
	retracts bool

	step []byte
	due  sorted.Buffer
}

func (r *expiringRanks) touch(in *vec.Batch) error {
	for i := range in.Len() {
		r.key = r.codec.AppendKey(r.key[:0], in.Cols, i)
		r.name = r.codec.FinishName(r.codec.AppendPeerKey(r.name[:0], in.Cols, i), in.Cols, i)
		if _, err := r.stamps.Touch(r.key, r.name); err != nil {
			return err
		}
	}
	return nil
}

// revise is topN.revise, and counts the partition as revived if it misses a row.
func (r *expiringRanks) revise(changes []sorted.Row) error {
	lacks := false
	for _, change := range changes {
		if change.Weight > 0 {
			continue
		}
		value, _, err := r.rows.Get(r.key, change.Name)
		left := storedCount(value) + change.Weight
		if lacks = lacks || left < 0; left <= 0 && err == nil {
			err = r.stamps.Drop(r.key, change.Name)
		}
		if err != nil {
			return err
		}
	}
	if err := r.loadCut(); err != nil {
		return err
	}
	wasFull := r.high.size >= r.high.n
	r.step = append(r.step[:0], r.high.step...)
	switch err := r.topN.revise(changes); {
	case err != nil:
		return err
	case lacks:
		return r.stamps.Lacks(r.key, nil)
	case wasFull && r.high.size >= r.high.n && bytes.Compare(r.high.step, r.step) <= 0:
		return nil
	}
	_, err := r.stamps.Returns(r.key)
	return err
}

func (r *expiringRanks) expire(c *Config, out Emitter) error {
	err := c.expire(r.stamps, func(key, name []byte) (expiry.Fate, error) {
		r.key = append(r.key[:0], key...)
		value, held, err := r.rows.Get(key, name)
		copies := storedCount(value)
		switch err = cmp.Or(err, r.loadCut()); {
		case err != nil || !held:
			return expiry.Fate{}, err
		case !r.high.holds(name):
			err = r.rows.Delete(key, name)
		case r.retracts:
			r.due.Add(key, name, -copies)
		default:
			return expiry.Fate{WaitMicros: c.Node.Expiry.Micros}, nil
		}
		return expiry.Fate{Lost: true}, err
	})
	if err != nil {
		return err
	}
	defer r.due.Reset()
	r.out = out
	for key, changes := range r.due.Partitions() {
		if err := r.retract(key, changes); err != nil {
			return err
		}
	}
	return r.flush()
}

// retract takes rows out of a top. Any that are left then have ranks which they
// would not have without a TTL, so the partition counts as revived.
func (r *expiringRanks) retract(key []byte, changes []sorted.Row) error {
	r.key = append(r.key[:0], key...)
	if err := r.loadCut(); err != nil {
		return err
	}
	r.step = append(r.step[:0], r.high.step...)
	if err := cmp.Or(r.topN.revise(changes), r.err); err != nil || r.high.size == 0 {
		return err
	}
	reached := bytes.Compare(r.high.step, r.step) > 0
	shifted := (r.spec.Numbered || r.spec.Offset > 0) && bytes.Compare(r.high.step, changes[0].Name) > 0
	if reached || shifted {
		r.stamps.Alters()
	}
	return nil
}
