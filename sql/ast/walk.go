package ast

import (
	"iter"

	"freshet/sql"
)

// Children yields the expressions directly below e, those of a call's ORDER BY,
// FILTER and OVER included. It does not enter subqueries, which have their own scope.
func Children(e Expr) iter.Seq[Expr] {
	return func(yield func(Expr) bool) { visitor(yield).children(e) }
}

// Inspect calls f for e, unless e is nil, and if f returns true inspects each
// of e's Children.
func Inspect(e Expr, f func(Expr) bool) {
	if e == nil || !f(e) {
		return
	}
	for c := range Children(e) {
		Inspect(c, f)
	}
}

// Start returns the leftmost position in e, which is where PostgreSQL points
// when it blames a whole expression.
func Start(e Expr) sql.Pos {
	start := e.Position()
	Inspect(e, func(c Expr) bool {
		if pos := c.Position(); pos != sql.NoPos {
			start = min(start, pos)
		}
		return true
	})
	return start
}

// A visitor returns false to stop the walk, as do its methods once it has.
type visitor func(Expr) bool

func (v visitor) children(e Expr) bool {
	switch e := e.(type) {
	case *Op:
		return v.each(e.Left, e.Right)
	case *Logical:
		return v.each(e.Args...)
	case *Not:
		return v(e.Arg)
	case *Is:
		return v(e.Arg)
	case *IsDistinct:
		return v.each(e.Left, e.Right)
	case *Between:
		return v.each(e.Arg, e.Low, e.High)
	case *InList:
		return v(e.Arg) && v.each(e.List...)
	case *Quantified:
		return v.each(e.Left, e.Array)
	case *Case:
		return v.each(e.Operand) && v.whens(e.Whens) && v.each(e.Else)
	case *Cast:
		return v(e.Arg)
	case *Collate:
		return v(e.Arg)
	case *Call:
		return v.each(e.Args...) && v.order(e.OrderBy) && v.each(e.Filter) && v.window(e.Over)
	case *NamedArg:
		return v(e.Value)
	case *Array:
		return v.each(e.Elems...)
	case *Row:
		return v.each(e.Fields...)
	case *Subscript:
		return v.each(e.Arg, e.Index)
	case *Slice:
		return v.each(e.Arg, e.Low, e.High)
	case *Field:
		return v(e.Arg)
	}
	return true
}

func (v visitor) each(list ...Expr) bool {
	for _, e := range list {
		if e != nil && !v(e) {
			return false
		}
	}
	return true
}

func (v visitor) whens(list []When) bool {
	for _, w := range list {
		if !v.each(w.Cond, w.Result) {
			return false
		}
	}
	return true
}

func (v visitor) order(list []OrderItem) bool {
	for _, o := range list {
		if !v(o.Expr) {
			return false
		}
	}
	return true
}

func (v visitor) window(w *Window) bool {
	if w == nil {
		return true
	}
	return v.each(w.PartitionBy...) && v.order(w.OrderBy) &&
		(w.Frame == nil || v.each(w.Frame.Start.Offset, w.Frame.End.Offset))
}
