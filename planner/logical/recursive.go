package logical

import (
	"slices"

	"freshet/sql/expr"
)

// Recursive yields the rows of Seed, and then those of Step over the rows that
// it yielded last, until there are none.
type Recursive struct {
	Name       ID // by which the Working leaves of Step know it
	Seed, Step Node
	Distinct   bool // a row that was yielded before is dropped

	// Output[i] is SeedValues[i] or StepValues[i], which are column references.
	Output                 []Column
	SeedValues, StepValues []*expr.Expr
}

func (n *Recursive) Columns() []Column { return n.Output }
func (n *Recursive) Inputs() []*Node   { return []*Node{&n.Seed, &n.Step} }

func (n *Recursive) Exprs() []**expr.Expr {
	return appendPlaces(appendPlaces(nil, n.SeedValues), n.StepValues)
}

// Working is a leaf that reads the rows that a Recursive around it yielded last.
type Working struct {
	Of     ID
	Output []Column
}

func (n *Working) Columns() []Column    { return n.Output }
func (n *Working) Inputs() []*Node      { return nil }
func (n *Working) Exprs() []**expr.Expr { return nil }

// Recurs reports whether a tree, with its common trees, reads the rows of a Recursive.
func Recurs(n Node, name ID) (found bool) {
	Walk(n, func(n Node) {
		w, ok := n.(*Working)
		found = found || ok && w.Of == name
	})
	return found
}

// Refs returns references to columns.
func Refs(columns []Column) []*expr.Expr { return slices.Clip(Passing(nil, columns).Values) }
