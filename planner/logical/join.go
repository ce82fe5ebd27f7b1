package logical

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/expr"
)

// Join matches the rows of two inputs.
type Join struct {
	Kind        plan.JoinKind
	Left, Right Node
	Condition   *expr.Expr // may be nil
	Mark        Column     // the result of a mark join

	// Nearest is the inequality of an ASOF join, or nil.
	Nearest *expr.Expr

	// Lateral says that Right reads columns of Left. If there is a Guard, the
	// result matters only for the left rows that satisfy it.
	Lateral bool
	Guard   *expr.Expr

	// Pairwise says that a term of Condition that can fail may meet only the
	// pairs of rows that agree on the equalities that cannot.
	Pairwise bool

	// Kept, unless it is nil, limits the output to the columns that are read.
	Kept Set
}

func (n *Join) Columns() []Column {
	var columns []Column
	if left, ok := n.Left.(*Join); ok {
		columns = left.Columns() // a fresh slice, so a chain of joins copies each column once
	} else {
		columns = slices.Clone(n.Left.Columns())
	}
	if n.Kind == plan.MarkJoin {
		columns = append(columns, n.Mark)
	} else if n.Pairs() {
		columns = append(columns, n.Right.Columns()...)
	}
	if n.Kept == nil {
		return columns
	}
	return slices.DeleteFunc(columns, func(c Column) bool { return !n.Kept[c.ID] })
}

func (n *Join) Inputs() []*Node      { return []*Node{&n.Left, &n.Right} }
func (n *Join) Exprs() []**expr.Expr { return present(&n.Condition, &n.Nearest, &n.Guard) }

// Pairs reports whether the join emits the columns of both sides.
func (n *Join) Pairs() bool {
	return n.Kind == plan.InnerJoin || n.Kind == plan.LeftJoin || n.Kind == plan.FullJoin
}

// Sides returns the columns of the two inputs.
func (n *Join) Sides() Sides { return Sides{SetOf(n.Left.Columns()...), SetOf(n.Right.Columns()...)} }

// Sides are the columns of the inputs of a join.
type Sides struct{ Left, Right Set }

// Comparison recognises a term that compares a value of one side with a value
// of the other, and puts the left one first.
func (s Sides) Comparison(term *expr.Expr) (Comparison, bool) {
	c, ok := AsComparison(term)
	if !ok {
		return c, false
	}
	if !s.Left.Touches(c.Left) {
		c = c.Flipped()
	}
	return c, s.Left.Touches(c.Left) && !s.Right.Touches(c.Left) && s.Right.Touches(c.Right) && !s.Left.Touches(c.Right)
}

// Equated returns the columns of each side that a condition equates with values
// of the other.
func (s Sides) Equated(terms []*expr.Expr) Sides {
	equated := Sides{Set{}, Set{}}
	for _, term := range terms {
		if c, ok := s.Comparison(term); ok && c.Equates() {
			equated.Left.addBare(c.Left)
			equated.Right.addBare(c.Right)
		}
	}
	return equated
}

// addBare adds the column whose key e has, if there is one.
func (s Set) addBare(e *expr.Expr) {
	if e = Unwidened(e); e.Op == expr.OpColumn {
		s[ID(e.Index)] = true
	}
}
