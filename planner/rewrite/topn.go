package rewrite

import (
	"math"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// findTopN turns a filter that bounds a ranking into a TopN, which need not
// number the rows that the filter drops.
func findTopN(n logical.Node) logical.Node {
	f, ok := n.(*logical.Filter)
	if !ok {
		return n
	}
	over, ok := f.Input.(*logical.Over)
	if !ok || slices.ContainsFunc(over.Calls, func(c logical.WindowCall) bool { return !c.Ranks() }) {
		return n
	}
	for _, call := range over.Calls {
		kept, rest := anyPlace, []*expr.Expr(nil)
		for _, term := range conjuncts(f.Condition) {
			p := placesFor(term, call.Output)
			if kept = kept.and(p); !p.exact {
				rest = append(rest, term)
			}
		}
		if kept.last == math.MaxInt64 {
			continue
		}
		top := &logical.TopN{Input: over.Input, Ordering: over.Ordering, Ranking: plan.Ranking(call.Func), Limit: kept.last}
		if len(over.Calls) > 1 { // a ranking depends only on the rows before
			over.Input = keepRows(top)
			return f
		}
		top.Offset, top.Limit = kept.first-1, kept.last-kept.first+1
		if top.Limit > 1 {
			top.Number = &call.Output
			return filtered(top, rest...)
		}
		constant := logical.Passing(keepRows(top), top.Columns())
		constant.Add(call.Output, logical.Bigint(kept.last))
		return filtered(constant, rest...)
	}
	return n
}

// places is the range of numbers for which a condition can be true. If exact,
// the condition is true for all of them.
type places struct {
	first, last int64
	exact       bool
}

var anyPlace = places{first: 1, last: math.MaxInt64}

func (p places) and(q places) places {
	return places{max(p.first, q.first), min(p.last, q.last), p.exact && q.exact}
}

func (p places) or(q places) places {
	return places{first: min(p.first, q.first), last: max(p.last, q.last)}
}

func placesFor(term *expr.Expr, number logical.Column) places {
	switch {
	case term.Op == expr.OpAnd, term.Op == expr.OpOr:
		p := placesFor(term.Args[0], number)
		for _, arg := range term.Args[1:] {
			if q := placesFor(arg, number); term.Op == expr.OpAnd {
				p = p.and(q)
			} else {
				p = p.or(q)
			}
		}
		return p
	case term.Op == expr.OpAny && term.Function().Name == "=" && expr.Equal(term.Args[0], number.Ref()):
		return placesAmong(term.Args[1])
	case term.Name() == "not":
		if negated := logical.Negate(term.Args[0]); negated.Name() != "not" {
			return placesFor(negated, number)
		}
	}
	c, ok := logical.AsComparison(term)
	if ok && c.Left.Op == expr.OpConstant {
		c = c.Flipped()
	}
	if !ok || c.Right.Op != expr.OpConstant || c.Right.IsNull() {
		return anyPlace
	}
	if expr.Equal(c.Left, number.Ref()) {
		return placesBy(c.Op, c.Right.Vector().Ints[0])
	}
	// A comparison with a fraction stays, but its rounded value bounds the number.
	fraction := c.Left.Type.Is(types.Numeric) || c.Left.Type.Is(types.Float8)
	if fraction && c.Left.Name() == fn.CastName && expr.Equal(c.Left.Args[0], number.Ref()) && (c.Op[0] == '<' && c.Op != "<>" || c.Op == "=") {
		if rounded, err := expr.Eval(logical.Cast(c.Right, number.Type), nil); err == nil {
			return places{first: 1, last: max(rounded.Ints[0], 0)}
		}
	}
	return anyPlace
}

func placesBy(op string, n int64) places {
	n = min(max(n, 0), math.MaxInt64-1)
	switch op {
	case "<":
		return places{1, n - 1, true}
	case "<=":
		return places{1, n, true}
	case "=", logical.NullSafeEqual:
		return places{max(n, 1), n, true}
	case ">=":
		return places{max(n, 1), math.MaxInt64, true}
	case ">":
		return places{n + 1, math.MaxInt64, true}
	}
	return anyPlace
}

func placesAmong(array *expr.Expr) places {
	if array.Op != expr.OpConstant || array.IsNull() {
		return anyPlace
	}
	elements := vec.New(array.Type.Elem())
	elements.AppendElements(array.Vector().Bytes(0))
	return places{first: 1, last: slices.Max(append(elements.Ints, 0))}
}
