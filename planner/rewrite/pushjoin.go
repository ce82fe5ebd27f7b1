package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// pushIntoJoin returns j filtered by the terms where, with these and the terms
// of its own condition moved into its inputs where they can be.
func pushIntoJoin(j *logical.Join, where []*expr.Expr) logical.Node {
	rejectNulls(j, where)
	if j.Kind == plan.MarkJoin {
		if i := slices.IndexFunc(where, func(term *expr.Expr) bool { return testsMark(j, term) }); i >= 0 {
			return decideMark(j, where, i)
		}
	}
	sides, on := j.Sides(), conjuncts(j.Condition)
	var left, right, above, kept []*expr.Expr
	for _, term := range where {
		switch {
		case volatile(term), j.Kind == plan.FullJoin, logical.SetOf(j.Mark).Touches(term):
			above = append(above, term)
		case j.Kind == plan.InnerJoin && j.Nearest == nil:
			on = append(on, term)
		case !sides.Right.Touches(term) && (!j.Pairwise || !expr.CanFail(term)):
			left = append(left, term)
		default:
			above = append(above, term)
		}
	}
	dropsUnmatched := j.Kind == plan.InnerJoin || j.Kind == plan.SemiJoin
	for _, term := range on {
		switch {
		case volatile(term), j.Kind == plan.FullJoin, j.Pairwise && expr.CanFail(term):
			kept = append(kept, term)
		case !sides.Right.Touches(term) && dropsUnmatched:
			left = append(left, term)
		case !sides.Left.Touches(term):
			right = append(right, term)
		default:
			kept = append(kept, term)
		}
	}
	toLeft, toRight := acrossEqualities(sides, kept, slices.Concat(left, right))
	if dropsUnmatched {
		left = append(left, toLeft...)
		rejectNulls(j.Left, kept)
	}
	if j.Kind != plan.FullJoin {
		right = append(right, toRight...)
		rejectNulls(j.Right, kept)
	}
	j.Left, j.Right, j.Condition = pushTerms(j.Left, left), pushTerms(j.Right, right), all(kept...)
	return filtered(j, above...)
}

func pushTerms(n logical.Node, terms []*expr.Expr) logical.Node {
	if len(terms) == 0 {
		return n
	}
	return push(n, expr.And(terms...))
}

// rejectNulls simplifies the outer joins whose padded rows the terms rule out.
func rejectNulls(n logical.Node, terms []*expr.Expr) {
	j, ok := n.(*logical.Join)
	if !ok || len(terms) == 0 {
		return
	}
	if j.Kind == plan.LeftJoin || j.Kind == plan.FullJoin {
		before, sides := j.Kind, j.Sides()
		needsLeft := j.Kind == plan.LeftJoin || slices.ContainsFunc(terms, sides.Left.RejectedBy)
		switch needsRight := slices.ContainsFunc(terms, sides.Right.RejectedBy); {
		case needsLeft && needsRight:
			j.Kind = plan.InnerJoin
		case needsLeft:
			j.Kind = plan.LeftJoin
		case needsRight:
			j.Kind, j.Left, j.Right = plan.LeftJoin, j.Right, j.Left
		}
		if j.Kind == before && before == plan.FullJoin {
			return
		}
	}
	if j.Nearest == nil {
		rejectNulls(j.Left, terms)
	}
}

func testsMark(j *logical.Join, term *expr.Expr) bool {
	if term.Name() == "not" {
		term = term.Args[0]
	}
	return expr.Equal(term, j.Mark.Ref())
}

// decideMark makes a semi or anti join of a mark join, whose mark where[i] fixes.
func decideMark(j *logical.Join, where []*expr.Expr, i int) logical.Node {
	mark, matched := j.Mark, where[i].Op == expr.OpColumn
	if j.Kind, j.Mark = plan.AntiJoin, (logical.Column{}); matched {
		j.Kind = plan.SemiJoin
	}
	result := logical.Passing(pushIntoJoin(j, nil), j.Columns())
	result.Add(mark, expr.Bool(matched))
	return pushTerms(result, slices.Delete(slices.Clone(where), i, i+1))
}

// acrossEqualities restates the filters on one column for the columns of the
// other side that a join equates with it.
func acrossEqualities(sides logical.Sides, on, filters []*expr.Expr) (left, right []*expr.Expr) {
	for _, term := range on {
		c, ok := sides.Comparison(term)
		if !ok || c.Op != "=" || !c.Left.Type.Canonical() {
			continue
		}
		for _, filter := range filters {
			if e := restated(filter, c.Left, c.Right); e != nil && !has(filters, e) {
				right = append(right, e)
			} else if e := restated(filter, c.Right, c.Left); e != nil && !has(filters, e) {
				left = append(left, e)
			}
		}
	}
	return left, right
}

// restated returns a comparison of from with constants as one of to, or nil.
func restated(filter, from, to *expr.Expr) *expr.Expr {
	_, compares := logical.AsComparison(filter)
	if !compares && filter.Op != expr.OpAny || logical.Unwidened(to).Op != expr.OpColumn || expr.CanFail(filter) || len(filter.Args) != 2 {
		return nil
	}
	for i, arg := range filter.Args {
		if !expr.Equal(logical.Unwidened(arg), logical.Unwidened(from)) || len(expr.Columns(filter.Args[1-i])) > 0 {
			continue
		}
		args := slices.Clone(filter.Args)
		if args[i] = to; filter.Op != expr.OpAny {
			return logical.Call(filter.Name(), args...)
		}
		if arg.Type.Unsized() == to.Type.Unsized() {
			return filter.WithArgs(args)
		}
	}
	return nil
}
