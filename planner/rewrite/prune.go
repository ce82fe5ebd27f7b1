package rewrite

import (
	"maps"
	"slices"

	"freshet/planner/logical"
)

// prune drops the columns of n that are not needed, where n computes or reads
// them, and goes on with what n needs of its inputs.
func prune(n logical.Node, needed logical.Set) {
	below := logical.Set{}
	switch n := n.(type) {
	case *logical.Scan:
		n.Ordinals = keep(n.Ordinals, n.Output, needed)
		n.Output = keep(n.Output, n.Output, needed)
		return
	case *logical.Values:
		pruneValues(n, needed)
		return
	case *logical.Union:
		for b, branch := range n.Branches {
			n.Sources[b] = keep(n.Sources[b], n.Output, needed)
			prune(branch, logical.SetOf(n.Sources[b]...))
		}
		n.Output = keep(n.Output, n.Output, needed)
		return
	case *logical.Project:
		n.Values = keep(n.Values, n.Output, needed)
		n.Output = keep(n.Output, n.Output, needed)
	case *logical.Aggregate:
		n.Calls = slices.DeleteFunc(n.Calls, func(call logical.AggregateCall) bool { return !needed[call.Output.ID] })
		below.Add(n.Group...)
		for _, call := range n.Calls {
			below.Add(call.Reads()...)
		}
	case *logical.Windows:
		maps.Copy(below, needed)
		below.Add(n.Time)
	case *logical.Sort:
		maps.Copy(below, needed)
		if len(n.By) > 0 {
			below.Add(n.Columns()...) // the whole row breaks ties
		}
	default: // passes on the columns of its inputs, and reads only by expressions
		maps.Copy(below, needed)
	}
	for _, e := range n.Exprs() {
		below.AddUsed(*e)
	}
	for _, input := range n.Inputs() {
		prune(*input, below)
	}
}

func pruneValues(n *logical.Values, needed logical.Set) {
	output := keep(n.Output, n.Output, needed)
	if len(output) == len(n.Output) {
		return
	}
	for i, row := range n.Rows {
		n.Rows[i] = keep(row, n.Output, needed)
	}
	n.Output = output
}

// keep returns the items that stand for needed columns.
func keep[T any](items []T, columns []logical.Column, needed logical.Set) []T {
	kept := make([]T, 0, len(items))
	for i, c := range columns {
		if needed[c.ID] {
			kept = append(kept, items[i])
		}
	}
	return kept
}
