package logical

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/expr"
)

// Ordering divides rows into partitions, and orders each. Where By leaves a
// tie, the columns of the input break it, from first to last.
type Ordering struct {
	Partition []Column
	By        []SortKey
	Arrival   bool // in place of By: the order in which rows arrive
}

// Reads returns the columns that the ordering names.
func (o Ordering) Reads() []Column {
	columns := slices.Clone(o.Partition)
	for _, key := range o.By {
		columns = append(columns, key.Column)
	}
	return columns
}

// TopN keeps some rows of each partition, as plan.TopN does.
type TopN struct {
	Input Node
	Ordering
	Ranking       plan.Ranking
	Offset, Limit int64
	WithTies      bool
	Number        *Column // may be nil
}

func (n *TopN) Columns() []Column {
	if n.Number == nil {
		return n.Input.Columns()
	}
	return append(slices.Clip(n.Input.Columns()), *n.Number)
}

func (n *TopN) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *TopN) Exprs() []**expr.Expr { return nil }

// Over follows each row with the results of window functions.
type Over struct {
	Input Node
	Ordering
	Calls []WindowCall
}

// WindowCall is a window function, as in plan.WindowCall.
type WindowCall struct {
	AggregateCall
	Step  *expr.Expr
	Frame plan.Frame
}

// Ranks reports whether the call is one of the rankings.
func (c WindowCall) Ranks() bool {
	return slices.Contains([]plan.Ranking{plan.RowNumber, plan.Rank, plan.DenseRank}, plan.Ranking(c.Func))
}

func (n *Over) Columns() []Column {
	columns := slices.Clip(n.Input.Columns())
	for _, call := range n.Calls {
		columns = append(columns, call.Output)
	}
	return columns
}

func (n *Over) Inputs() []*Node { return []*Node{&n.Input} }

func (n *Over) Exprs() []**expr.Expr {
	var places []**expr.Expr
	for i := range n.Calls {
		call := &n.Calls[i]
		places = append(places, present(&call.Step, &call.Frame.Start.Offset, &call.Frame.End.Offset)...)
	}
	return places
}
