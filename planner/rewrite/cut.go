package rewrite

import (
	"math"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// numberCuts restates LIMIT and OFFSET by numbering rows, wherever a Sort cannot
// apply them: in a view, in a correlated subquery, and if they are read from rows.
func (r *rewriter) numberCuts(n logical.Node) logical.Node {
	s, ok := n.(*logical.Sort)
	if !ok {
		return n
	}
	if s.Limit == nil && s.Offset == nil {
		if r.streaming {
			return s.Input // a view is a set of rows: as in PostgreSQL, reading it promises no order
		}
		return n
	}
	if !r.streaming && len(expr.Columns(s.Limit, s.Offset)) == 0 && len(logical.Outer(s)) == 0 {
		return n
	}
	limit, fixedLimit := r.rowCount(s.Limit, fn.CheckedLimit, math.MaxInt64)
	offset, fixedOffset := r.rowCount(s.Offset, fn.CheckedOffset, 0)
	var cut logical.Node
	if fixedLimit && fixedOffset {
		cut = keepRows(&logical.TopN{
			Input: s.Input, Ordering: logical.Ordering{By: s.By}, Ranking: plan.RowNumber, Offset: offset, Limit: limit, WithTies: s.WithTies,
		})
	} else {
		cut = r.cutByFilter(s)
	}
	if r.streaming || len(s.By) == 0 {
		return cut
	}
	return &logical.Sort{Input: cut, By: s.By}
}

// rowCount returns the value of a LIMIT or OFFSET if it is a constant.
func (r *rewriter) rowCount(e *expr.Expr, check *fn.Function, absent int64) (int64, bool) {
	if e == nil || e.IsNull() {
		return absent, true
	}
	if e.Op != expr.OpConstant {
		return 0, false
	}
	if _, err := expr.Eval(invoke(check, e.Type, e), r.env); err != nil {
		r.fail(err)
	}
	return e.Vector().Ints[0], true
}

// keepRows returns t, or what is simpler if it keeps no row or all.
func keepRows(t *logical.TopN) logical.Node {
	if t.Limit > math.MaxInt64-t.Offset {
		t.Limit = math.MaxInt64
	}
	switch {
	case t.Limit <= 0:
		return filtered(t.Input, expr.Bool(false))
	case t.Limit == math.MaxInt64 && t.Offset == 0:
		return t.Input
	}
	return t
}

// cutByFilter compares the number of each row with the bounds of s.
func (r *rewriter) cutByFilter(s *logical.Sort) logical.Node {
	over := &logical.Over{Input: s.Input, Ordering: logical.Ordering{By: s.By}}
	number := func(ranking plan.Ranking) *expr.Expr {
		c := r.NewColumn(string(ranking), types.Of(types.Int8))
		over.Calls = append(over.Calls, logical.WindowCall{AggregateCall: logical.AggregateCall{Output: c, Func: string(ranking)}})
		return c.Ref()
	}
	bound := func(e *expr.Expr, check *fn.Function, absent int64) *expr.Expr {
		if e == nil {
			return logical.Bigint(absent)
		}
		return logical.Coalesce(invoke(check, e.Type, e), logical.Bigint(absent))
	}
	limit, offset := bound(s.Limit, fn.CheckedLimit, math.MaxInt64), bound(s.Offset, fn.CheckedOffset, 0)
	place := number(plan.RowNumber)
	terms := []*expr.Expr{logical.Call(">", place, offset)}
	if s.WithTies {
		place, terms = number(plan.Rank), append(terms, logical.Call(">", limit, logical.Bigint(0)))
	}
	return filtered(over, append(terms, logical.Call("<=", logical.Call("-", place, offset), limit))...)
}

// invoke calls a function that queries cannot name.
func invoke(f *fn.Function, result types.Type, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Type: result, Func: f.ID(), Args: args}
}
