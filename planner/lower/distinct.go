package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/types"
)

// saltable reports whether a call can take its distinct values from a Distinct,
// which knows one spelling of each, and windows only if they are panes or overlap.
func saltable(call plan.AggregateCall, c *plan.Combine) bool {
	if !call.Distinct || len(call.Args) != 1 || call.Extreme() || call.Ordered() || !c.KeepsValues(call) {
		return false
	}
	if w := c.Window; w != nil && !w.Overlaps() && (w.SlideMicros != w.SizeMicros || !w.Uniform()) {
		return false
	}
	return call.Func == "count" || call.ArgTypes[0].Canonical()
}

// splitCalls deals the calls of an aggregation to its inputs, as in Aggregate.Split:
// the DISTINCT calls over each column share one.
func splitCalls(c *plan.Combine) [][]int {
	split := [][]int{{}}
	for i, call := range c.Calls {
		input := 0
		if saltable(call, c) {
			input = 1 + slices.IndexFunc(split[1:], func(calls []int) bool { return c.Calls[calls[0]].Args[0] == call.Args[0] })
			if input == 0 {
				input, split = len(split), append(split, nil)
			}
		}
		split[input] = append(split[input], i)
	}
	return split
}

// salted returns the partial results of DISTINCT calls over one column. The rows
// meet by group and value, so the values of one group spread over all workers.
func (l *lowering) salted(in *operator, c plan.Combine) *operator {
	value, keys := c.Calls[0].Args[0], len(c.Group)+1
	counting, folding := c, c
	counting.Group, counting.Calls = append(slices.Clip(c.Group), value), nil
	folding.Group, folding.Calls = firstColumns(len(c.Group)), nil
	distinct, firstFlag := &plan.Distinct{Keys: keys, Retracts: c.Retracts}, keys
	if c.Window != nil {
		folding.Window = new(*c.Window)
		if folding.Window.TimeColumn, firstFlag = keys, keys+1; c.Window.Overlaps() {
			distinct.Overlapping = folding.Window
		} else {
			distinct.WindowMicros = c.Window.SizeMicros
		}
	}

	var flags []plan.Column
	for _, call := range c.Calls {
		flag := slices.IndexFunc(counting.Calls, func(count plan.AggregateCall) bool { return sameFilter(count.Filter, call.Filter) })
		if flag < 0 {
			flag = len(flags)
			counting.Calls = append(counting.Calls, plan.AggregateCall{
				Func: "count", Args: call.Args, ArgTypes: call.ArgTypes, Result: types.Of(types.Int8), Filter: call.Filter,
			})
			flags = append(flags, plan.Column{Name: "true", Type: types.Of(types.Bool)})
			if call.Filter != nil {
				flags[flag].Name = in.Columns[*call.Filter].Name
			}
		}
		call.Args, call.Filter, call.Distinct = []int{keys - 1}, new(firstFlag+flag), false
		folding.Calls = append(folding.Calls, call)
	}
	distinct.Filters = len(flags)

	counts := l.combine(in, counting)
	return l.combine(l.add(&plan.Node{Columns: slices.Concat(counts.Columns[:firstFlag], flags), Distinct: distinct}, counts), folding)
}

func sameFilter(a, b *int) bool { return a == b || a != nil && b != nil && *a == *b }

func (o *operator) deriveDistinct(in *operator) {
	d := o.Distinct
	o.AppendOnly = !d.Retracts && d.Overlapping == nil
	for _, mark := range in.Marks {
		o.follow(mark.Column, in, mark.Column, 0)
	}
	o.State = []plan.State{{Name: plan.ValuesTable, Retention: groupRetention(d.WindowMicros > 0 || d.Overlapping != nil, d.Retracts), Signature: o.signature}}
	if d.Overlapping != nil {
		o.keep(plan.DueTable, plan.ByWatermark)
	}
}

// updates reports whether a view of n might retract rows. It serves a one-off
// query, whose own streams never do.
func updates(n logical.Node) bool {
	switch n := n.(type) {
	case *logical.Scan:
		return !n.Relation.AppendOnly && !n.Changes
	case *logical.Values, *logical.Filter, *logical.Project, *logical.Union, *logical.Windows, *logical.Sessions, *logical.Series:
		return slices.ContainsFunc(n.Inputs(), func(input *logical.Node) bool { return updates(*input) })
	}
	return true
}

// countExactly replaces approx_count_distinct, whose sketch cannot retract.
func countExactly(calls []logical.AggregateCall) []logical.AggregateCall {
	calls = slices.Clone(calls)
	for i, call := range calls {
		if call.Func == "approx_count_distinct" {
			calls[i].Func, calls[i].Distinct = "count", true
		}
	}
	return calls
}
