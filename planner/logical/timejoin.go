package logical

import (
	"slices"

	"freshet/sql/expr"
)

// SystemTimeJoin is an inner or left join FOR SYSTEM_TIME AS OF, in a view. It is
// no Join to the rewrites, since no condition may move into its right side.
type SystemTimeJoin struct {
	Join

	// These are nil in a lookup join. In a temporal join the equalities of Keys
	// and the left value Time choose a version, which the Condition then tests.
	Time *expr.Expr
	Keys []*expr.Expr
	// Version refers to the columns that a Versions node has added to the right side.
	Version []*expr.Expr

	// If the right side is the Scan of a lookup table, Key refers to the columns of
	// its primary key, and Asked has the left value for each.
	Key, Asked []*expr.Expr
}

func (n *SystemTimeJoin) Exprs() []**expr.Expr {
	places := appendPlaces(appendPlaces(present(&n.Condition, &n.Time), n.Keys), n.Version)
	return appendPlaces(appendPlaces(places, n.Key), n.Asked)
}

// Versions makes its input, which is a Scan, read as plan.Versions says.
type Versions struct {
	Input Node
	Time  *expr.Expr // a column
	Added []Column
}

func (n *Versions) Columns() []Column    { return slices.Concat(n.Input.Columns(), n.Added) }
func (n *Versions) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *Versions) Exprs() []**expr.Expr { return present(&n.Time) }

// TemporalFilter holds a row while the clock is at or after From plus FromMicros,
// and before Until plus UntilMicros. One of the two may be nil.
type TemporalFilter struct {
	Input                   Node
	From, Until             *expr.Expr
	FromMicros, UntilMicros int64
}

func (n *TemporalFilter) Columns() []Column    { return n.Input.Columns() }
func (n *TemporalFilter) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *TemporalFilter) Exprs() []**expr.Expr { return present(&n.From, &n.Until) }
