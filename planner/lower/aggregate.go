package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/types"
)

// windowing is the window of an aggregation, and the columns that receive its bounds.
type windowing struct {
	shape      plan.Window
	time       logical.Column
	start, end logical.Column
}

func (l *lowering) aggregate(n *logical.Aggregate) stream {
	if s, ok := l.overPanes(n); ok {
		return s
	}
	in := l.lower(n.Input)
	calls := n.Calls
	if !in.AppendOnly || !l.Streaming && updates(n.Input) {
		calls = countExactly(calls)
	}
	timed := l.soonest(in.operator, in.indexes(n.Group))
	if timed < 0 || !in.AppendOnly {
		return l.twoPhases(in, n.Group, calls, nil)
	}
	// A group that has a watermarked key is final once the watermark passes it:
	// it is a window of one instant. Nothing refers to that window's end.
	time := n.Group[timed]
	instant := &windowing{
		shape: plan.Window{SizeMicros: 1, SlideMicros: 1},
		time:  time, start: time, end: logical.Column{Name: "instant_end", Type: time.Type},
	}
	return l.twoPhases(in, slices.Delete(slices.Clone(n.Group), timed, timed+1), calls, instant)
}

// closes reports whether windows over a column of s ever become final.
func (s stream) closes(time logical.Column) bool { return s.AppendOnly && s.marked(s.index(time.ID)) }

// twoPhases adds a Combine, an Exchange and an Aggregate, and beside the first two
// what DISTINCT needs. The window may be nil.
func (l *lowering) twoPhases(in stream, group []logical.Column, calls []logical.AggregateCall, w *windowing) stream {
	all := plan.Combine{Group: in.indexes(group), Retracts: !in.AppendOnly}
	results := slices.Clone(group)
	if w != nil {
		all.Window = new(w.shape)
		all.Window.TimeColumn = in.index(w.time.ID)
		results = append(results, w.start, w.end)
	}
	for _, call := range calls {
		all.Calls = append(all.Calls, in.call(call))
		results = append(results, call.Output)
	}

	second := &plan.Aggregate{Combine: all, OnClose: w != nil && l.OnClose}
	split := splitCalls(&all)
	if settled := l.soonest(in.operator, all.Group); w == nil && settled >= 0 {
		second.Closing, split = &plan.Closing{Column: settled}, [][]int{firstColumns(len(calls))}
	}
	var inputs []*operator
	for input, positions := range split {
		part := all
		part.Calls = nil
		for _, i := range positions {
			part.Calls = append(part.Calls, all.Calls[i])
			second.Calls[i].Distinct = all.Calls[i].Distinct && input == 0
		}
		if input == 0 {
			inputs = append(inputs, l.combine(in.operator, part))
		} else {
			inputs, second.Split = append(inputs, l.salted(in.operator, part)), split
		}
	}
	return streamOf(l.add(&plan.Node{Columns: planColumns(results), Aggregate: second}, inputs...), results)
}

// combine adds a Combine, and the Exchange that brings each group together.
func (l *lowering) combine(in *operator, c plan.Combine) *operator {
	var columns []plan.Column
	for _, key := range c.Group {
		columns = append(columns, in.Columns[key])
	}
	if c.Window != nil {
		columns = append(columns, plan.Column{Name: "pane", Type: in.Columns[c.Window.TimeColumn].Type})
	}
	columns = append(columns, plan.Column{Name: "partial", Type: types.Of(types.Bytea)})
	return l.exchange(l.add(&plan.Node{Columns: columns, Combine: &c}, in), firstColumns(len(c.Group)))
}

func (s stream) call(c logical.AggregateCall) plan.AggregateCall {
	call := plan.AggregateCall{Func: c.Func, Args: s.indexes(c.Args), Result: c.Output.Type, Distinct: c.Distinct, Fraction: c.Fraction}
	for _, arg := range c.Args {
		call.ArgTypes = append(call.ArgTypes, arg.Type)
	}
	for _, key := range c.OrderBy {
		call.OrderBy = append(call.OrderBy, plan.SortKey{Column: s.index(key.Column.ID), Order: key.Order})
	}
	if c.Filter != nil {
		call.Filter = new(s.index(c.Filter.ID))
	}
	return call
}

func (o *operator) deriveCombine(in *operator) {
	o.AppendOnly = true // a partial result stands for retractions too
	if w := o.Combine.Window; w != nil {
		o.follow(len(o.Combine.Group), in, w.TimeColumn, 0)
		return
	}
	for i, column := range o.Combine.Group {
		o.follow(i, in, column, 0)
	}
}

func (o *operator) deriveAggregate(in *operator) {
	a := o.Aggregate
	groups := len(a.Group)
	o.placed, o.placement = true, firstColumns(groups)
	o.keys = [][]int{o.placement}
	if a.Window != nil {
		o.deriveWindow(a.Window, in, groups, groups)
	} else {
		for i := range groups {
			o.follow(i, in, i, 0)
		}
	}
	// Without calls a group's row never changes, unless it has several spellings.
	fixed := len(a.Calls) == 0 && !a.Retracts && !slices.ContainsFunc(o.Types(), func(t types.Type) bool { return !t.Canonical() })
	o.AppendOnly = a.OnClose || fixed && (a.Window == nil || !a.Window.Session)
	for _, name := range a.Tables() {
		o.State = append(o.State, plan.State{Name: name, Retention: aggregateRetention(a, name), Signature: o.signature})
	}
	if a.Closing != nil {
		o.freeByWatermark()
		o.keepAlarms()
	}
}

func aggregateRetention(a *plan.Aggregate, table string) plan.Retention {
	if a.Window == nil && len(a.Group) == 0 && table == plan.GroupsTable {
		return plan.ByLimit
	}
	return groupRetention(a.Window != nil, a.Retracts)
}

func groupRetention(windowed, retracts bool) plan.Retention {
	switch {
	case windowed:
		return plan.ByWatermark
	case retracts:
		return plan.ByInput
	}
	return plan.Unbounded
}
