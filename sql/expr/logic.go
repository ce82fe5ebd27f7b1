package expr

import "freshet/sql/types"

// Bool returns a boolean constant.
func Bool(b bool) *Expr {
	if b {
		return Int(1, types.Of(types.Bool))
	}
	return Int(0, types.Of(types.Bool))
}

// And returns the flat conjunction of terms, which is true if there are none.
// It skips nil terms.
func And(terms ...*Expr) *Expr { return connect(OpAnd, terms) }

// Or returns the flat disjunction of terms, which is false if there are none.
// It skips nil terms.
func Or(terms ...*Expr) *Expr { return connect(OpOr, terms) }

// Conjuncts returns the terms whose And is e: none if e is nil or true.
func Conjuncts(e *Expr) []*Expr { return appendTerms(nil, OpAnd, e) }

// Disjuncts returns the terms whose Or is e: none if e is nil or false.
func Disjuncts(e *Expr) []*Expr { return appendTerms(nil, OpOr, e) }

func connect(op Op, terms []*Expr) *Expr {
	flat := appendTerms(nil, op, terms...)
	switch len(flat) {
	case 0:
		return Bool(op == OpAnd)
	case 1:
		return flat[0]
	}
	return &Expr{Op: op, Type: types.Of(types.Bool), Args: flat}
}

func appendTerms(dst []*Expr, op Op, terms ...*Expr) []*Expr {
	for _, t := range terms {
		switch {
		case t == nil || t.IsBool(op == OpAnd):
		case t.Op == op:
			dst = appendTerms(dst, op, t.Args...)
		default:
			dst = append(dst, t)
		}
	}
	return dst
}
