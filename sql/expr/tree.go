package expr

import (
	"bytes"
	"slices"

	"freshet/sql/fn"
	"freshet/sql/types"
)

// Function returns the function that e calls or compares with, or nil.
func (e *Expr) Function() *fn.Function { return fn.ByID(e.Func) }

// Name returns the name of the function or operator that e calls. It is
// fn.CastName for a cast, and "" if e is no OpCall.
func (e *Expr) Name() string {
	if f := e.Function(); f != nil && e.Op == OpCall {
		return f.Name
	}
	return ""
}

// IsNull reports whether e is the constant NULL.
func (e *Expr) IsNull() bool { return e.Op == OpConstant && e.Value[0] == 0 }

// IsBool reports whether e is the boolean constant b.
func (e *Expr) IsBool(b bool) bool {
	return e.Op == OpConstant && e.Type.Is(types.Bool) && bytes.Equal(e.Value, Bool(b).Value)
}

// Equal reports whether a and b are the same tree. Either may be nil.
func Equal(a, b *Expr) bool {
	return a == b || a != nil && b != nil && a.Op == b.Op && a.Type == b.Type && a.Index == b.Index &&
		a.Func == b.Func && bytes.Equal(a.Value, b.Value) && slices.EqualFunc(a.Args, b.Args, Equal)
}

// Walk visits e, which may be nil, and then its arguments if visit returns true.
// A node with arguments that the tree shares is visited once.
func Walk(e *Expr, visit func(*Expr) bool) {
	seen := map[*Expr]bool{}
	var walk func(*Expr)
	walk = func(e *Expr) {
		if e == nil || seen[e] {
			return
		}
		if len(e.Args) > 0 {
			seen[e] = true
		}
		if visit(e) {
			for _, a := range e.Args {
				walk(a)
			}
		}
	}
	walk(e)
}

// Contains reports whether any node of e matches.
func Contains(e *Expr, match func(*Expr) bool) bool {
	found := false
	Walk(e, func(n *Expr) bool {
		found = found || match(n)
		return !found
	})
	return found
}

// Rewrite returns e with each node replaced by what replace returns for it,
// arguments first. Unchanged and shared nodes stay shared, and nil stays nil.
func Rewrite(e *Expr, replace func(*Expr) *Expr) *Expr {
	done := map[*Expr]*Expr{nil: nil}
	var rewrite func(*Expr) *Expr
	rewrite = func(e *Expr) *Expr {
		result, ok := done[e]
		if !ok {
			args := make([]*Expr, len(e.Args))
			for i, a := range e.Args {
				args[i] = rewrite(a)
			}
			result = replace(e.WithArgs(args))
			done[e] = result
		}
		return result
	}
	return rewrite(e)
}

// WithArgs returns e over other arguments of the same types.
func (e *Expr) WithArgs(args []*Expr) *Expr {
	if slices.Equal(args, e.Args) {
		return e
	}
	c := *e
	c.Args = args
	return &c
}

// Remap returns e reading column to(i) wherever it read column i.
func Remap(e *Expr, to func(int) int) *Expr {
	return Rewrite(e, func(n *Expr) *Expr {
		if n.Op == OpColumn {
			return Column(to(n.Index), n.Type)
		}
		return n
	})
}

// Substitute returns e with columns[i] in place of each column i.
func Substitute(e *Expr, columns []*Expr) *Expr {
	return Rewrite(e, func(n *Expr) *Expr {
		if n.Op == OpColumn {
			return columns[n.Index]
		}
		return n
	})
}

// Columns returns the columns that exprs read, ascending and without repeats.
func Columns(exprs ...*Expr) []int {
	var columns []int
	Walk(&Expr{Args: exprs}, func(n *Expr) bool {
		if n.Op == OpColumn {
			columns = append(columns, n.Index)
		}
		return true
	})
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Volatility returns the highest volatility of the functions in e.
func Volatility(e *Expr) fn.Volatility {
	highest := fn.Immutable
	Walk(e, func(n *Expr) bool {
		if f := n.Function(); f != nil {
			highest = max(highest, f.Volatility)
		}
		return true
	})
	return highest
}

// CanFail returns false only if no row can make e fail.
func CanFail(e *Expr) bool {
	return Contains(e, func(n *Expr) bool {
		f := n.Function()
		return f != nil && !f.Total && !dividesSafely(n)
	})
}

// dividesSafely reports whether e divides integers by a positive constant.
func dividesSafely(e *Expr) bool {
	if !slices.Contains([]string{"/", "%", "mod"}, e.Name()) || e.Type.Kind() != types.KindInt {
		return false
	}
	divisor := e.Args[1]
	return divisor.Op == OpConstant && divisor.Type.Kind() == types.KindInt && divisor.Vector().Ints[0] > 0
}
