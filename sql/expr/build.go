package expr

import (
	"freshet/sql/fn"
	"freshet/sql/types"
)

// Cast returns e converted to type to and fitted to its modifier. It fails with
// 42846 if the context allows no such cast. A constant or parameter of type
// unknown converts to anything: the constant by a cast from text, which Fold
// turns into a value, and the parameter by taking the type.
func Cast(e *Expr, to types.Type, context fn.CastContext) (*Expr, error) { panic("pending") }

// Call resolves a function or operator and casts its arguments. Besides
// PostgreSQL's names it knows "not", "is null", "is not null", "is true",
// "is false", "is distinct from", "nullif", "greatest", "least", "array" (the
// constructor), "subscript" (array, index) and "slice" (array, low, high).
func Call(name string, args ...*Expr) (*Expr, error) { panic("pending") }

// Fold replaces each part of e that reads no column or parameter, and calls
// only immutable or zoned functions, by its value. A part that fails stays,
// unless it is the cast of an untyped literal: that error is returned.
func Fold(e *Expr, env *fn.Env) (*Expr, error) { panic("pending") }
