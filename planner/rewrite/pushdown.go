package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql/expr"
)

// maxInlinedNodes bounds what a condition may grow by when it moves below a
// projection, which computes the same values again.
const maxInlinedNodes = 32

// pushFilter moves a filter as far toward the scans as it can go.
func pushFilter(n logical.Node) logical.Node {
	switch n := n.(type) {
	case *logical.Filter:
		return push(n.Input, n.Condition)
	case *logical.Join:
		return pushIntoJoin(n, nil)
	}
	return n
}

// push returns n filtered by condition.
func push(n logical.Node, condition *expr.Expr) logical.Node {
	switch n := n.(type) {
	case *logical.Filter:
		return pushIntoFilter(n, condition)
	case *logical.Project:
		definitions := n.Definitions()
		return split(n, condition, sameRows, func(term *expr.Expr) *expr.Expr {
			if inlined := definitions.Inline(term); logical.Size(inlined) <= logical.Size(term)+maxInlinedNodes {
				return inlined
			}
			return nil
		})
	case *logical.Union:
		return pushIntoUnion(n, condition)
	case *logical.Windows:
		return split(n, condition, moreRows, over(n.Input.Columns()))
	case *logical.Series:
		return split(n, condition, moreRows, over(n.Input.Columns()))
	case *logical.Join:
		return pushIntoJoin(n, conjuncts(condition))
	case *logical.SystemTimeJoin:
		return split(n, condition, moreRows, over(n.Left.Columns()))
	case *logical.TemporalFilter:
		return split(n, condition, moreRows, over(n.Columns()))
	case *logical.Aggregate:
		return pushIntoGroups(n, n.Group, condition)
	case *logical.TopN:
		return pushIntoGroups(n, n.Partition, condition)
	case *logical.Sessions:
		return pushIntoGroups(n, n.Partition, condition)
	case *logical.Over:
		return pushIntoGroups(n, n.Partition, condition)
	case *logical.Sort:
		if n.Limit == nil && n.Offset == nil {
			return split(n, condition, sameRows, func(term *expr.Expr) *expr.Expr { return term })
		}
	}
	return filtered(n, condition)
}

// pushIntoGroups moves below n the terms that keep or drop whole groups.
func pushIntoGroups(n logical.Node, keys []logical.Column, condition *expr.Expr) logical.Node {
	// Values that are equal but not identical, such as 1.0 and 1.00, share a
	// group, and a condition could tell them apart.
	keys = slices.DeleteFunc(slices.Clone(keys), func(c logical.Column) bool { return !c.Type.Canonical() })
	if len(keys) == 0 {
		return filtered(n, condition)
	}
	return split(n, condition, moreRows, over(keys))
}

// exposure says which rows a condition meets below a node.
type exposure bool

const (
	sameRows exposure = true  // one for each that it would meet above
	moreRows exposure = false // perhaps others too
)

// split moves terms of condition below n, which has one input. Restate returns a
// term over that input, or nil if there is none. A term that can fail may be
// guarded by any other, so it moves only with all of them.
func split(n logical.Node, condition *expr.Expr, meets exposure, restate func(*expr.Expr) *expr.Expr) logical.Node {
	terms := conjuncts(condition)
	restated := make([]*expr.Expr, len(terms))
	for i, term := range terms {
		if e := restate(term); e != nil && !volatile(e) {
			restated[i] = e
		}
	}
	whole := meets == sameRows && !slices.Contains(restated, nil)
	var below, above []*expr.Expr
	for i, e := range restated {
		if whole || e != nil && !expr.CanFail(e) {
			below = append(below, e)
		} else {
			above = append(above, terms[i])
		}
	}
	if input := n.Inputs()[0]; len(below) > 0 {
		*input = push(*input, expr.And(below...))
	}
	return filtered(n, above...)
}

// over restates the terms that read only some columns, which pass unchanged.
func over(columns []logical.Column) func(*expr.Expr) *expr.Expr {
	available := logical.SetOf(columns...)
	return func(term *expr.Expr) *expr.Expr {
		if available.Covers(term) {
			return term
		}
		return nil
	}
}

// pushIntoFilter joins two filters. AND does not guard a term against another
// that is NULL, so the upper one's terms that can fail stay in a filter of their own.
func pushIntoFilter(lower *logical.Filter, condition *expr.Expr) logical.Node {
	joined, above, present := []*expr.Expr{lower.Condition}, []*expr.Expr(nil), expr.Conjuncts(lower.Condition)
	for _, term := range conjuncts(condition) {
		if expr.CanFail(term) || volatile(term) {
			above = append(above, term)
		} else if !has(present, term) {
			joined = append(joined, term)
		}
	}
	if len(joined) == 1 {
		return filtered(lower, above...)
	}
	return filtered(push(lower.Input, expr.And(joined...)), above...)
}

func pushIntoUnion(u *logical.Union, condition *expr.Expr) logical.Node {
	for b, sources := range u.Sources {
		definitions := logical.Definitions{}
		for i, c := range u.Output {
			definitions[c.ID] = sources[i].Ref()
		}
		u.Branches[b] = push(u.Branches[b], definitions.Inline(condition))
	}
	return u
}

func filtered(n logical.Node, terms ...*expr.Expr) logical.Node {
	if len(terms) == 0 {
		return n
	}
	return &logical.Filter{Input: n, Condition: expr.And(terms...)}
}
