package logical

import (
	"slices"

	"freshet/sql/expr"
)

// Aggregate yields one row for each value of the input columns Group, which it
// passes on, followed by the results of Calls. Without Group it has one row.
type Aggregate struct {
	Input Node
	Group []Column
	Calls []AggregateCall
}

// AggregateCall is an aggregate function over columns of the input. Its fields
// are as in plan.AggregateCall.
type AggregateCall struct {
	Output   Column
	Func     string
	Args     []Column
	Distinct bool
	Filter   *Column // may be nil
	OrderBy  []SortKey
	Fraction *expr.Expr // may be nil; it reads no column, so it is not among the node's Exprs
}

// Reads returns the input columns that the call reads.
func (c AggregateCall) Reads() []Column {
	columns := slices.Clip(c.Args)
	for _, key := range c.OrderBy {
		columns = append(columns, key.Column)
	}
	if c.Filter != nil {
		columns = append(columns, *c.Filter)
	}
	return columns
}

// SameAs reports whether two calls compute the same result.
func (c AggregateCall) SameAs(d AggregateCall) bool {
	sameFraction := c.Fraction == d.Fraction || c.Fraction != nil && d.Fraction != nil && expr.Equal(c.Fraction, d.Fraction)
	return c.Func == d.Func && c.Distinct == d.Distinct && sameFraction &&
		slices.Equal(c.Args, d.Args) && slices.Equal(c.OrderBy, d.OrderBy) && slices.Equal(c.Reads(), d.Reads())
}

func (n *Aggregate) Columns() []Column {
	columns := slices.Clone(n.Group)
	for _, call := range n.Calls {
		columns = append(columns, call.Output)
	}
	return columns
}

func (n *Aggregate) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *Aggregate) Exprs() []**expr.Expr { return nil }
