// Package expr holds typed scalar expressions, as plans store them, and
// evaluates them over batches.
package expr

import (
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Op says what an expression node does. The names are stored in plans.
type Op string

// The operations. And, Or, Case and Coalesce guard what they skip: an error in
// an argument that does not decide a row's result is no error. For And and Or
// that holds whichever side the deciding argument is on.
const (
	OpColumn   Op = "column"   // column Index of the input
	OpConstant Op = "constant" // Value
	OpParam    Op = "param"    // parameter Index, from 0
	OpCall     Op = "call"     // the function with ID Func, over Args
	OpAnd      Op = "and"
	OpOr       Op = "or"
	OpCase     Op = "case" // Args are condition, result, condition, result, ..., else
	OpCoalesce Op = "coalesce"

	// OpAny and OpAll apply the comparison Func to Args[0] and each element of
	// the array Args[1].
	OpAny Op = "any"
	OpAll Op = "all"
)

// Expr is a typed expression. It is immutable, so trees share nodes.
type Expr struct {
	Op    Op
	Type  types.Type
	Index int     `json:",omitzero"`
	Value []byte  `json:",omitzero"` // in the exact row form of package vec
	Func  string  `json:",omitzero"`
	Args  []*Expr `json:",omitzero"`
}

// Column returns a reference to a column of the input.
func Column(index int, t types.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Index: index} }

// Constant returns row i of v as an expression.
func Constant(v *vec.Vector, i int) *Expr {
	return &Expr{Op: OpConstant, Type: v.Type, Value: v.AppendValue(nil, i)}
}

// Null returns the NULL of type t.
func Null(t types.Type) *Expr {
	v := vec.New(t)
	v.AppendNull()
	return Constant(v, 0)
}

// Int returns a constant of a type of KindInt.
func Int(n int64, t types.Type) *Expr { return Constant(&vec.Vector{Type: t, Ints: []int64{n}}, 0) }

// String returns a constant of a type of KindBytes.
func String(s string, t types.Type) *Expr {
	v := vec.New(t)
	v.AppendString(s)
	return Constant(v, 0)
}

// Vector returns the value of a constant as a vector of one row.
func (e *Expr) Vector() *vec.Vector {
	v := vec.New(e.Type)
	v.DecodeValue(e.Value)
	return v
}
