package rewrite

import (
	"maps"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
)

// pruner holds what the readers of each common tree need of it.
type pruner map[*logical.Common]logical.Set

// pruneTree prunes a tree, and each common tree after all of its readers.
func pruneTree(root logical.Node, columns []logical.Column) {
	p := pruner{}
	var commons []*logical.Common
	logical.Walk(root, func(n logical.Node) {
		if shared, ok := n.(*logical.Shared); ok && p[shared.Common] == nil {
			p[shared.Common], commons = logical.Set{}, append(commons, shared.Common)
		}
	})
	p.prune(root, logical.SetOf(columns...))
	for _, common := range slices.Backward(commons) {
		p.prune(common.Root, p[common])
	}
}

// prune drops the columns of n that are not needed, where n computes or reads
// them, and goes on with what n needs of its inputs.
func (p pruner) prune(n logical.Node, needed logical.Set) {
	below := logical.Set{}
	switch n := n.(type) {
	case *logical.Scan:
		n.Ordinals = keep(n.Ordinals, n.Output, needed)
		n.Output = keep(n.Output, n.Output, needed)
		return
	case *logical.Values:
		pruneValues(n, needed)
		return
	case *logical.Shared:
		n.Sources = keep(n.Sources, n.Output, needed)
		n.Output = keep(n.Output, n.Output, needed)
		p[n.Common].Add(n.Sources...)
		return
	case *logical.Join:
		p.pruneJoin(n, needed)
		return
	case *logical.SystemTimeJoin:
		n.Kept = logical.SetOf(keep(n.Columns(), n.Columns(), needed)...)
		maps.Copy(below, n.Kept)
	case *logical.TopN:
		if n.Number != nil && !needed[n.Number.ID] {
			n.Number = nil
		}
		maps.Copy(below, needed)
		addOrdering(below, n.Input, n.Ordering, n.Ranking == plan.RowNumber)
	case *logical.Over:
		pruneOver(n, needed, below)
	case *logical.Union:
		for b, branch := range n.Branches {
			n.Sources[b] = keep(n.Sources[b], n.Output, needed)
			p.prune(branch, logical.SetOf(n.Sources[b]...))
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
	case *logical.Sessions:
		maps.Copy(below, needed)
		below.Add(n.Time)
		below.Add(n.Partition...)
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
		p.prune(*input, below)
	}
}

func (p pruner) pruneJoin(n *logical.Join, needed logical.Set) {
	n.Kept = logical.SetOf(keep(n.Columns(), n.Columns(), needed)...)
	below := maps.Clone(n.Kept)
	for _, e := range n.Exprs() {
		below.AddUsed(*e)
	}
	if n.Nearest != nil {
		addTieBreakers(below, n.Right, logical.Set{})
	}
	p.prune(n.Left, below)
	p.prune(n.Right, below)
}

func pruneOver(n *logical.Over, needed, below logical.Set) {
	n.Calls = slices.DeleteFunc(n.Calls, func(call logical.WindowCall) bool { return !needed[call.Output.ID] })
	maps.Copy(below, needed)
	seesTies := false
	for _, call := range n.Calls {
		below.Add(call.Reads()...)
		seesTies = seesTies || !ignoresTies(call)
	}
	if len(n.Calls) > 0 {
		addOrdering(below, n.Input, n.Ordering, seesTies)
	}
}

// ignoresTies reports whether a call is known to give peers the same result,
// whatever their order.
func ignoresTies(call logical.WindowCall) bool {
	switch call.Func {
	case "rank", "dense_rank", "percent_rank", "cume_dist":
		return true
	case "count", "sum", "avg", "min", "max", "bool_and", "bool_or":
		return call.Frame.Unit != plan.Rows || call.Frame.Start.Unbounded && call.Frame.End.Unbounded
	}
	return false
}

// addOrdering adds the columns that put the rows of input in order.
func addOrdering(needed logical.Set, input logical.Node, o logical.Ordering, seesTies bool) {
	needed.Add(o.Reads()...)
	if seesTies {
		addTieBreakers(needed, input, logical.SetOf(o.Reads()...))
	}
}

// addTieBreakers adds the columns that decide between rows that agree on the
// columns of tied. Those after the last needed one, or after a key, decide nothing.
func addTieBreakers(needed logical.Set, input logical.Node, tied logical.Set) {
	columns, keys := input.Columns(), logical.KeysOf(input)
	for len(columns) > 0 && (!needed[columns[len(columns)-1].ID] || tied[columns[len(columns)-1].ID]) {
		columns = columns[:len(columns)-1]
	}
	for _, c := range columns {
		if keys.Within(tied) {
			return
		}
		needed.Add(c)
		tied.Add(c)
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
