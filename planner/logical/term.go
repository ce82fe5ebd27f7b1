package logical

import (
	"fmt"
	"slices"

	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// Call is expr.Call for a function that is known to accept its arguments.
func Call(name string, args ...*expr.Expr) *expr.Expr {
	return must(expr.Call(name, args...))
}

// Cast is expr.Cast for a conversion that is known to exist.
func Cast(e *expr.Expr, to types.Type) *expr.Expr { return must(expr.Cast(e, to, fn.Explicit)) }

func must(e *expr.Expr, err error) *expr.Expr {
	if err != nil {
		panic(fmt.Sprintf("logical: %v", err))
	}
	return e
}

// Bigint returns a constant.
func Bigint(n int64) *expr.Expr { return expr.Int(n, types.Of(types.Int8)) }

// Not negates a condition.
func Not(e *expr.Expr) *expr.Expr {
	if e.Name() == "not" {
		return e.Args[0]
	}
	return Call("not", e)
}

// Same returns a IS NOT DISTINCT FROM b.
func Same(a, b *expr.Expr) *expr.Expr { return Not(Call("is distinct from", a, b)) }

// Coalesce returns the first of two values of one type that is not NULL.
func Coalesce(a, b *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCoalesce, Type: a.Type, Args: []*expr.Expr{a, b}}
}

// If returns CASE WHEN condition THEN then ELSE otherwise END.
func If(condition, then, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: then.Type, Args: []*expr.Expr{condition, then, otherwise}}
}

// NullSafeEqual is the Op of a Comparison by IS NOT DISTINCT FROM.
const NullSafeEqual = "<=>"

// Comparison is the term Left Op Right.
type Comparison struct {
	Op          string
	Left, Right *expr.Expr
}

// AsComparison recognises the six comparisons and IS NOT DISTINCT FROM.
func AsComparison(e *expr.Expr) (Comparison, bool) {
	switch name := e.Name(); {
	case fn.IsComparison(name):
		return Comparison{name, e.Args[0], e.Args[1]}, true
	case name == "not" && e.Args[0].Name() == "is distinct from":
		return Comparison{NullSafeEqual, e.Args[0].Args[0], e.Args[0].Args[1]}, true
	}
	return Comparison{}, false
}

var (
	mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", NullSafeEqual: NullSafeEqual}
	opposite = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
)

// Flipped returns the same comparison with its operands swapped.
func (c Comparison) Flipped() Comparison { return Comparison{mirrored[c.Op], c.Right, c.Left} }

// Equates reports whether c is an equality, of either kind.
func (c Comparison) Equates() bool { return c.Op == "=" || c.Op == NullSafeEqual }

// Orders reports whether c is <, <=, > or >=.
func (c Comparison) Orders() bool { return !c.Equates() && c.Op != "<>" }

// Negate returns NOT e, with the negation moved through AND, OR and comparisons.
func Negate(e *expr.Expr) *expr.Expr {
	if name, ok := opposite[e.Name()]; ok {
		return Call(name, e.Args...)
	}
	if e.Op != expr.OpAnd && e.Op != expr.OpOr {
		return Not(e)
	}
	terms := slices.Clone(e.Args)
	for i, term := range terms {
		terms[i] = Negate(term)
	}
	if e.Op == expr.OpAnd {
		return expr.Or(terms...)
	}
	return expr.And(terms...)
}

// KeyFamily is the same for types whose equal values have the same key.
func KeyFamily(t types.Type) types.Type {
	switch {
	case t.Is(types.Int2), t.Is(types.Int4):
		return types.Of(types.Int8)
	case t.Is(types.Varchar), t.Is(types.Name):
		return types.Of(types.Text)
	}
	return t.Unsized()
}

// Unwidened returns e without the casts that leave the key of each value as it is.
func Unwidened(e *expr.Expr) *expr.Expr {
	for e.Name() == fn.CastName && !e.Type.Sized && e.Function().Total && KeyFamily(e.Args[0].Type) == KeyFamily(e.Type) {
		e = e.Args[0]
	}
	return e
}

// NullWith reports whether e is NULL wherever all columns of s are.
func (s Set) NullWith(e *expr.Expr) bool {
	switch e.Op {
	case expr.OpColumn:
		return s[ID(e.Index)]
	case expr.OpCall:
		return !e.Function().SeesNulls && slices.ContainsFunc(e.Args, s.NullWith)
	}
	return false
}

// RejectedBy reports whether a condition is not true wherever all columns of s
// are NULL.
func (s Set) RejectedBy(e *expr.Expr) bool {
	switch {
	case e.Op == expr.OpAnd:
		return slices.ContainsFunc(e.Args, s.RejectedBy)
	case e.Op == expr.OpOr:
		return !slices.ContainsFunc(e.Args, func(term *expr.Expr) bool { return !s.RejectedBy(term) })
	case e.Op == expr.OpAny, e.Name() == "is not null", e.Name() == "is true", e.Name() == "is false":
		return s.NullWith(e.Args[0])
	case e.Name() == "not" && e.Args[0].Name() == "is null":
		return s.NullWith(e.Args[0].Args[0])
	}
	return s.NullWith(e)
}
