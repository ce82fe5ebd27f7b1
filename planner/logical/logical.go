// Package logical defines the tree that the binder builds, the rewrites change
// in place, and lowering turns into a physical plan.
//
// A column is known by an ID that is unique within its statement, and the Index
// of a column reference in an expression holds that ID. So a rewrite can add,
// drop or reorder columns without renumbering, and a subquery can name a column
// of an outer query. A node that passes a column on unchanged keeps its ID.
//
// No node has two parents. What several places read is either bound again for
// each, or is a Common tree behind Shared leaves. In a view, lowering also shares
// the subplans that come out equal.
package logical

import (
	"freshet/sql/expr"
	"freshet/sql/types"
)

// ID identifies a column within one statement.
type ID int

// Column is one output column of a node.
type Column struct {
	ID   ID
	Name string // for people; it need not be unique
	Type types.Type
}

// Ref returns a reference to c.
func (c Column) Ref() *expr.Expr { return expr.Column(int(c.ID), c.Type) }

// Node is a relational operation. Inputs and Exprs return the places where the
// node keeps them, so a pass can replace them without knowing the node's kind.
type Node interface {
	Columns() []Column // the caller does not change the result
	Inputs() []*Node
	Exprs() []**expr.Expr // none of them nil
}

// Set is a set of columns.
type Set map[ID]bool

// SetOf returns the set of the given columns.
func SetOf(columns ...Column) Set {
	s := make(Set, len(columns))
	s.Add(columns...)
	return s
}

// Add adds columns to s.
func (s Set) Add(columns ...Column) {
	for _, c := range columns {
		s[c.ID] = true
	}
}

// AddUsed adds the columns that e reads.
func (s Set) AddUsed(e *expr.Expr) {
	for _, id := range expr.Columns(e) {
		s[ID(id)] = true
	}
}

// Covers reports whether e reads only columns of s.
func (s Set) Covers(e *expr.Expr) bool {
	for _, id := range expr.Columns(e) {
		if !s[ID(id)] {
			return false
		}
	}
	return true
}

// Touches reports whether e reads any column of s.
func (s Set) Touches(e *expr.Expr) bool {
	for _, id := range expr.Columns(e) {
		if s[ID(id)] {
			return true
		}
	}
	return false
}

// Definitions maps columns to the expressions that compute them.
type Definitions map[ID]*expr.Expr

// Inline returns e with each column that d defines replaced by its definition.
func (d Definitions) Inline(e *expr.Expr) *expr.Expr {
	return expr.Rewrite(e, func(e *expr.Expr) *expr.Expr {
		if definition, ok := d[ID(e.Index)]; ok && e.Op == expr.OpColumn {
			return definition
		}
		return e
	})
}

// Size returns the number of nodes in e, counting a shared one for each use.
func Size(e *expr.Expr) int {
	size := 1
	for _, arg := range e.Args {
		size += Size(arg)
	}
	return size
}
