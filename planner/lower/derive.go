package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// derive fills in the properties of o from those of its inputs: whether it is
// append-only, its keys, its watermarks, where its rows are, and its state.
func (l *lowering) derive(o *operator, inputs []*operator) {
	o.finite = o.Scan == nil && !slices.ContainsFunc(inputs, func(in *operator) bool { return !in.finite })
	o.sticks = slices.ContainsFunc(inputs, func(in *operator) bool { return in.sticks && !in.finite })
	switch {
	case o.Scan != nil: // it has its relation's
		if o.Keyed {
			o.keys = [][]int{o.Key}
		}
	case o.Values != nil:
		o.AppendOnly = true
	case o.Filter != nil, o.Sort != nil, o.Arrival != nil:
		o.inherit(inputs[0])
	case o.Exchange != nil:
		o.inherit(inputs[0])
		o.placed, o.shifted, o.placement = true, false, o.Exchange.Key
	case o.Series != nil:
		o.inherit(inputs[0])
		o.keys = nil
		if o.Series.Ordinality && inputs[0].Keyed {
			o.keys = [][]int{append(slices.Clip(inputs[0].Key), len(o.Columns)-1)}
		}
	case o.Windows != nil:
		o.inherit(inputs[0])
		o.deriveWindow(&o.Windows.Window, inputs[0], o.Windows.TimeColumn, len(inputs[0].Columns))
	case o.Project != nil:
		o.deriveProject(inputs[0], l.FixedDays)
	case o.Union != nil:
		o.deriveUnion(inputs)
	case o.Combine != nil:
		o.deriveCombine(inputs[0])
	case o.Aggregate != nil:
		o.deriveAggregate(inputs[0])
		l.followInstant(o, inputs[0])
	case o.Distinct != nil:
		o.deriveDistinct(inputs[0])
	case o.Join != nil:
		o.deriveJoin(inputs[0], inputs[1])
	case o.IntervalJoin != nil:
		l.deriveIntervalJoin(o, inputs)
	case o.TemporalJoin != nil:
		l.deriveTemporalJoin(o, inputs)
	case o.LookupJoin != nil:
		o.deriveLookupJoin(inputs)
	case o.TemporalFilter != nil:
		o.deriveTemporalFilter(inputs[0])
	case o.TopN != nil:
		o.deriveTopN(inputs[0])
		l.deriveClosing(o, inputs[0], o.TopN.Closing)
		l.deriveTopNInOrder(o, inputs[0])
	case o.Over != nil:
		o.deriveOver(inputs[0])
		l.deriveClosing(o, inputs[0], o.Over.Closing)
		l.deriveOverInOrder(o, inputs[0])
	case o.Sessions != nil:
		o.deriveSessions(inputs[0])
	case o.Hold != nil:
		l.deriveHold(o, inputs[0])
	case o.First != nil:
		o.deriveFirst(inputs[0])
	}
	o.AppendOnly = o.AppendOnly || !l.Streaming
	if o.Keyed = len(o.keys) > 0; o.Keyed {
		o.keys = o.keys[:min(len(o.keys), logical.MaxKeys)]
		o.Key = o.keys[0]
	}
	o.finite = o.finite || o.uniqueOn(nil)
}

// keep gives o a state table.
func (o *operator) keep(name string, retention plan.Retention) {
	o.State = append(o.State, plan.State{Name: name, Retention: retention, Signature: o.signature})
}

// retention says what frees state that holds the rows of o.
func (o *operator) retention() plan.Retention {
	switch {
	case o.finite:
		return plan.ByLimit
	case o.AppendOnly, o.sticks:
		return plan.Unbounded
	}
	return plan.ByInput
}

// inherit gives o the properties of an input whose columns lead its own.
func (o *operator) inherit(in *operator) {
	o.AppendOnly, o.keys, o.placed, o.placement = in.AppendOnly, in.keys, in.placed, in.placement
	o.shifted = in.shifted
	for _, mark := range in.Marks {
		o.follow(mark.Column, in, mark.Column, 0)
	}
}

func (o *operator) marked(column int) bool {
	return slices.ContainsFunc(o.Marks, func(m plan.Mark) bool { return m.Column == column })
}

// follow gives a column the watermark of a column of the only input, if it has one.
func (o *operator) follow(column int, in *operator, from int, shiftMicros int64) {
	if in.marked(from) {
		o.Marks = append(o.Marks, plan.Mark{Column: column, Terms: []plan.MarkTerm{{Column: from, ShiftMicros: shiftMicros}}})
	}
}

// deriveWindow adds what follows from window_start at start and window_end after
// it. Either identifies the window, but for the start of CUMULATE. A later row is
// at or above the watermark of its time, and its windows end strictly after that.
// A session that ends at the watermark is open, and may have started at any time.
func (o *operator) deriveWindow(w *plan.Window, in *operator, time, start int) {
	end := start + 1
	identifying := [][]int{{start, end}, {start}, {end}}
	if w.StepMicros != 0 {
		identifying = slices.Delete(identifying, 1, 2)
	}
	if w.Session {
		o.follow(end, in, time, 0)
	} else {
		o.followStart(start, in, time, 0, w)
		o.follow(end, in, time, 1)
	}
	var keys [][]int
	for _, key := range o.keys {
		for _, bounds := range identifying {
			keys = append(keys, slices.Concat(key, bounds))
		}
	}
	if !w.Overlaps() && o.Windows != nil {
		keys = slices.Concat(o.keys, keys) // no row is repeated
	}
	o.keys = keys
}

func (o *operator) deriveProject(in *operator, fixedDays bool) {
	o.AppendOnly = in.AppendOnly
	copies := map[int]int{} // where each input column is, perhaps shifted
	for i, e := range slices.Backward(o.Project.Exprs) {
		if from, micros, ok := logical.Shift(e, fixedDays); ok {
			copies[from] = i
			o.follow(i, in, from, micros)
		}
	}
	slices.Reverse(o.Marks)
	find := func(column int) int {
		if i, ok := copies[column]; ok {
			return i
		}
		return -1
	}
	o.keys = translateKeys(in.keys, find)
	if in.placed {
		o.placement, o.placed = translate(in.placement, find)
		o.shifted = in.shifted || slices.ContainsFunc(o.placement, func(i int) bool { return o.Project.Exprs[i].Op == expr.OpCall })
	}
}

func (o *operator) deriveUnion(inputs []*operator) {
	o.AppendOnly = !slices.ContainsFunc(inputs, func(in *operator) bool { return !in.AppendOnly })
	for column := range o.Columns {
		mark := plan.Mark{Column: column}
		for i, in := range inputs {
			if in.marked(column) {
				mark.Terms = append(mark.Terms, plan.MarkTerm{Input: i, Column: column})
			}
		}
		if len(mark.Terms) == len(inputs) {
			o.Marks = append(o.Marks, mark)
		}
	}
}

// translate maps each column through find, and fails if one comes back negative.
func translate(columns []int, find func(int) int) ([]int, bool) {
	var found []int
	for _, column := range columns {
		i := find(column)
		if i < 0 {
			return nil, false
		}
		found = append(found, i)
	}
	return found, true
}

// translateKeys returns the keys that translate.
func translateKeys(keys [][]int, find func(int) int) [][]int {
	var found [][]int
	for _, key := range keys {
		if key, ok := translate(key, find); ok {
			found = append(found, key)
		}
	}
	return found
}
