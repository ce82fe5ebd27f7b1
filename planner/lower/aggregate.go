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
	timed := slices.IndexFunc(n.Group, func(c logical.Column) bool { return in.closes(c) })
	if timed < 0 {
		return l.twoPhases(in, n.Group, n.Calls, nil)
	}
	// A group that has a watermarked key is final once the watermark passes it:
	// it is a window of one instant. Nothing refers to that window's end.
	time := n.Group[timed]
	instant := &windowing{
		shape: plan.Window{SizeMicros: 1, SlideMicros: 1},
		time:  time, start: time, end: logical.Column{Name: "instant_end", Type: time.Type},
	}
	return l.twoPhases(in, slices.Delete(slices.Clone(n.Group), timed, timed+1), n.Calls, instant)
}

// closes reports whether windows over a column of s ever become final.
func (s stream) closes(time logical.Column) bool { return s.AppendOnly && s.marked(s.index(time.ID)) }

// twoPhases adds a Combine, an Exchange and an Aggregate. The window may be nil.
func (l *lowering) twoPhases(in stream, group []logical.Column, calls []logical.AggregateCall, w *windowing) stream {
	combine := plan.Combine{Group: in.indexes(group), Retracts: !in.AppendOnly}
	partials, results := planColumns(group), slices.Clone(group)
	if w != nil {
		combine.Window = new(w.shape)
		combine.Window.TimeColumn = in.index(w.time.ID)
		partials = append(partials, plan.Column{Name: "pane", Type: w.start.Type})
		results = append(results, w.start, w.end)
	}
	for _, call := range calls {
		combine.Calls = append(combine.Calls, in.call(call))
		results = append(results, call.Output)
	}
	partials = append(partials, plan.Column{Name: "partial", Type: types.Of(types.Bytea)})

	first := l.add(&plan.Node{Columns: partials, Combine: &combine}, in.operator)
	second := &plan.Aggregate{Combine: combine, OnClose: w != nil && l.OnClose}
	return streamOf(l.add(&plan.Node{Columns: planColumns(results), Aggregate: second}, l.exchange(first, firstColumns(len(group)))), results)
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
	o.AppendOnly = a.OnClose || fixed
	for _, name := range a.Tables() {
		o.State = append(o.State, plan.State{Name: name, Retention: aggregateRetention(a, name), Signature: o.signature})
	}
}

func aggregateRetention(a *plan.Aggregate, table string) plan.Retention {
	switch {
	case a.Window != nil:
		return plan.ByWatermark
	case len(a.Group) == 0 && table == plan.GroupsTable:
		return plan.ByLimit
	case a.Retracts:
		return plan.ByInput
	}
	return plan.Unbounded
}
