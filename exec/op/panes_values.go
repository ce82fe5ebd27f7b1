package op

import (
	"encoding/binary"
	"math"
	"slices"

	"freshet/exec/op/agg"
	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// paneValues serves the calls of a paneAggregate that keep values. It stores a
// value under its pane, and once more in its group's running set, which holds the
// panes that the last closed window shares with the next. So a value is added once
// and subtracted once, however many windows hold it. Its pane's last window frees it.
type paneValues struct {
	grid    *grid
	panes   storedPanes
	running *state.Keyed // of each group, the states that follow from its running set
	applier *agg.Applier
	one     *agg.Set // the group at hand, in slot 0

	window     *agg.Set // some groups of the closing window, with all of their calls
	slots      []uint32
	scope, buf []byte
}

// runningScope is the scope of no pane.
var runningScope = paneScope(nil, math.MinInt64)

func paneScope(dst []byte, pane int64) []byte {
	return binary.BigEndian.AppendUint64(dst[:0], uint64(pane))
}

func newPaneValues(w *windowAggregate) (*paneValues, error) {
	ids, err := w.tables(plan.ValuesTable, plan.GroupsTable)
	if err != nil {
		return nil, err
	}
	spec := &w.Node.Aggregate.Combine
	v := &paneValues{
		grid: &w.slider.grid, panes: storedPanes{w.table},
		applier: agg.NewApplier(spec, w.Store.Ordered(ids[0], w.Owner)), running: w.Store.Keyed(ids[1], w.Owner),
	}
	v.applier.Defer = true
	if v.one, err = agg.NewTotal(spec, groupTypes(w.Node)); err == nil {
		v.window, err = agg.NewTotal(spec, groupTypes(w.Node))
	}
	return v, err
}

// revise lets change work on the state of a key, in v.one. A state without rows goes.
func (v *paneValues) revise(table *state.Keyed, key []byte, change func() error) error {
	entry, err := table.Find(key)
	if err != nil {
		return err
	}
	v.one.Reset()
	v.one.Grow(1)
	if old, ok := table.Value(entry); ok {
		v.one.Merge(0, old)
	}
	if err := change(); err != nil || v.one.Rows(0) == 0 {
		table.Delete(entry)
		return err
	}
	v.buf = v.one.AppendState(v.buf[:0], 0)
	table.Set(entry, v.buf)
	return nil
}

// add merges an epoch's changes into the panes.
func (v *paneValues) add(changes *paneChanges) error {
	slices.Sort(changes.panes)
	for _, pane := range changes.panes {
		bucket, err := v.panes.table.Bucket(pane)
		if err != nil {
			return err
		}
		v.scope = paneScope(v.scope, pane)
		for _, slot := range changes.slots[pane] {
			key := changes.key(slot)
			if err := v.revise(bucket, key, func() error { return v.applier.Stash(key, v.scope, v.one, 0, changes.states, slot) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// enter adds the panes that no earlier window holds.
func (v *paneValues) enter(w period) error {
	return v.include(max(w.start, w.end-v.grid.stride()), w.end, 1)
}

// leave subtracts and frees those that no later window holds.
func (v *paneValues) leave(w period) error { return v.include(w.start, v.grid.following(w), -1) }

func (v *paneValues) include(from, end, sign int64) error {
	for {
		pane, ok, err := v.panes.next(from)
		if err != nil || !ok || pane >= end {
			return err
		}
		v.scope, from = paneScope(v.scope, pane), pane+1
		err = v.panes.scan(pane, func(key, _ []byte) error {
			err := v.revise(v.running, key, func() error { return v.applier.Include(key, v.scope, runningScope, v.one, 0, sign) })
			if err != nil || sign > 0 {
				return err
			}
			return v.applier.Forget(key, v.scope)
		})
		if err != nil {
			return err
		}
	}
}

// emit emits some groups of a window that was entered, given their other calls.
func (v *paneValues) emit(others *groups, slots []uint32, bounds period, r *results, out Emitter) error {
	for len(slots) > 0 {
		v.window.Reset()
		v.window.Grow(len(slots))
		v.slots = v.slots[:0]
		for bytes := 0; len(v.slots) < len(slots) && bytes < vec.BatchBytes; bytes += len(v.buf) {
			to := uint32(len(v.slots))
			v.buf, v.slots = others.states.AppendState(v.buf[:0], slots[to]), append(v.slots, to)
			v.window.Merge(to, v.buf)
			key := others.keys.Key(slots[to])
			running, _, err := v.running.Get(key)
			if err != nil {
				return err
			}
			v.window.Merge(to, running)
			if err := v.applier.Finish(key, runningScope, v.window, to); err != nil {
				return err
			}
			v.buf = v.window.AppendState(v.buf[:0], to)
		}
		r.compute(v.window, func(i uint32) []byte { return others.keys.Key(slots[i]) }, v.slots, bounds, 1)
		if err := r.emit(nil, out); err != nil {
			return err
		}
		slots = slots[len(v.slots):]
	}
	return nil
}
