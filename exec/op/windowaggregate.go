package op

import (
	"cmp"
	"math"
	"slices"

	"freshet/exec/op/agg"
	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// windowAggregate is what the aggregates over windows share. Each emits one
// row for each window and group that has rows, and the watermark frees its state.
type windowAggregate struct {
	Config
	table    *state.Buckets
	changes  *paneChanges
	slider   *slider
	reserved reservation
}

func newWindowAggregate(c Config) (Operator, error) {
	spec := c.Node.Aggregate
	name := spec.Tables()[0]
	id, err := c.table(name)
	if err != nil {
		return nil, err
	}
	w := windowAggregate{Config: c, table: c.Store.Buckets(id, c.Owner), changes: &paneChanges{slots: map[int64][]uint32{}}}
	if w.changes.states, err = agg.NewPartial(&spec.Combine, groupTypes(c.Node)); err != nil {
		return nil, err
	}
	if name == plan.PanesTable && spec.OnClose {
		p := &paneAggregate{windowAggregate: w, results: newResults(c)}
		if p.slider, err = newSlider(c, storedPanes{w.table}, agg.NewTotal); err == nil && keepsValues(spec) {
			p.values, err = newPaneValues(&p.windowAggregate)
		}
		return p, err
	}
	if w.slider, err = newSlider(c, w.changes, agg.NewPartial); err != nil {
		return nil, err
	}
	reviser, err := newReviser(c)
	if err != nil || name == plan.WindowsTable {
		return &openAggregate{w, reviser}, err
	}
	return newProvisionalAggregate(w, reviser)
}

func (w *windowAggregate) Push(input int, in *vec.Batch, _ Emitter) error {
	w.changes.add(w.Node.Aggregate, input, in)
	return w.reserve()
}

func (w *windowAggregate) reserve() error {
	return w.reserved.cover(&w.Config, w.changes.size()+w.slider.size())
}

// watermarks returns that of the pane column before and after this epoch.
func (w *windowAggregate) watermarks() (before, after int64) {
	column := len(w.Node.Aggregate.Group)
	return int64(w.Epoch.Before[0][column]), int64(w.Epoch.After[0][column])
}

// paneAggregate emits a window once, when the watermark reaches its end. It
// stores one state per pane and group, until the pane's last window closes.
type paneAggregate struct {
	windowAggregate
	results *results
	values  *paneValues // nil unless a call keeps values
}

func (p *paneAggregate) EndEpoch(out Emitter) error {
	if len(p.changes.panes) > 0 {
		if err := p.addChanges(); err != nil {
			return err
		}
		p.changes.reset()
	}
	before, after := p.watermarks()
	if after == before {
		return nil
	}
	needed, err := p.slider.each(before, after, func(w period) error { return p.emit(w, out) })
	if err != nil || needed == math.MinInt64 {
		return err
	}
	return p.table.DropBefore(needed)
}

func (p *paneAggregate) addChanges() error {
	if p.values != nil {
		return p.values.add(p.changes)
	}
	return p.changes.addTo(p.table)
}

func (p *paneAggregate) emit(bounds period, out Emitter) error {
	err := cmp.Or(p.interrupted(), p.reserve())
	if err == nil && p.values != nil {
		err = p.values.enter(bounds)
	}
	window := &p.slider.window
	for slots := range slices.Chunk(p.slider.live, min(vec.BatchRows, 1+vec.BatchBytes/p.slider.widest)) {
		switch {
		case err != nil:
		case p.values != nil:
			err = p.values.emit(window, slots, bounds, p.results, out)
		default:
			p.results.compute(window.states, window.keys.Key, slots, bounds, 1)
			err = p.results.emit(nil, out)
		}
	}
	if err != nil || p.values == nil {
		return err
	}
	return p.values.leave(bounds)
}

// openAggregate stores one state per open window and group. That suffices for
// windows that do not overlap, and provisional calls that keep values need it. It
// slides over the epoch's changes alone, so it visits each window and group that
// they touch once, and no other.
type openAggregate struct {
	windowAggregate
	reviser *reviser
}

func (o *openAggregate) EndEpoch(out Emitter) error {
	before, after := o.watermarks()
	if len(o.changes.panes) > 0 {
		slices.Sort(o.changes.panes)
		if _, err := o.slider.each(before, math.MaxInt64, func(w period) error { return o.revise(w, after, out) }); err != nil {
			return err
		}
		o.changes.reset()
	}
	return o.closeThrough(after, out)
}

// revise applies the slider's window. It closes what it can as it goes, so that
// an epoch that spans many windows does not hold them all.
func (o *openAggregate) revise(window period, watermark int64, out Emitter) error {
	if err := cmp.Or(o.interrupted(), o.reserve()); err != nil {
		return err
	}
	bucket, err := o.table.Bucket(window.end)
	if err != nil {
		return err
	}
	o.reviser.enter(window)
	for _, slot := range o.slider.live {
		if err := o.reviser.apply(bucket, &o.slider.window, slot, out); err != nil {
			return err
		}
	}
	if err := o.reviser.flush(out); err != nil {
		return err
	}
	return o.closeThrough(min(watermark, window.end), out)
}

// closeThrough finishes and frees the windows that end no later than watermark.
func (o *openAggregate) closeThrough(watermark int64, out Emitter) error {
	from := int64(math.MinInt64)
	for {
		end, ok, err := o.table.Next(from)
		switch {
		case err != nil:
			return err
		case ok && end <= watermark:
		case from == math.MinInt64:
			return nil
		default:
			return o.table.DropBefore(from)
		}
		if err := o.finish(end, out); err != nil {
			return err
		}
		from = end + 1
	}
}

// finish emits a window if it has waited, and frees its values.
func (o *openAggregate) finish(end int64, out Emitter) error {
	r := o.reviser
	if !keepsValues(o.Node.Aggregate) { // then its rows were provisional
		return nil
	}
	r.enter(o.slider.grid.endingAt(end))
	err := storedPanes{o.table}.scan(end, func(key, stored []byte) error {
		if r.silent {
			if err := r.reveal(key, stored, out); err != nil {
				return err
			}
		}
		return r.applier.Forget(key, r.scope)
	})
	if err != nil {
		return err
	}
	return r.flush(out)
}
