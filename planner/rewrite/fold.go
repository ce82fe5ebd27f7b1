package rewrite

import (
	"freshet/planner/logical"
	"freshet/sql/expr"
)

// foldConstants computes the constant parts of the expressions of n.
func (r *rewriter) foldConstants(n logical.Node) {
	r.fail(r.env.Err())
	for _, e := range n.Exprs() {
		if r.err != nil || len((*e).Args) == 0 {
			continue
		}
		if folded, err := expr.Fold(*e, r.env); err != nil {
			r.fail(err)
		} else {
			*e = folded
		}
	}
}

// dropTrueFilter removes a filter that keeps every row. One that keeps none
// stays, since the rows below it still move the watermark.
func dropTrueFilter(n logical.Node) logical.Node {
	if f, ok := n.(*logical.Filter); ok && len(expr.Conjuncts(f.Condition)) == 0 {
		return f.Input
	}
	return n
}
