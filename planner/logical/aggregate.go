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

// AggregateCall is an aggregate function over columns of the input.
type AggregateCall struct {
	Output   Column
	Func     string
	Args     []Column
	Distinct bool
	Filter   *Column // may be nil
}

// Reads returns the input columns that the call reads.
func (c AggregateCall) Reads() []Column {
	if c.Filter == nil {
		return c.Args
	}
	return append(slices.Clip(c.Args), *c.Filter)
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
