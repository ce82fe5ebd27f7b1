package rewrite

import (
	"freshet/planner/logical"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

// foldConstants computes the constant parts of all expressions.
func foldConstants(root logical.Node, env *fn.Env) (err error) {
	logical.Walk(root, func(n logical.Node) {
		for _, e := range n.Exprs() {
			if err == nil && len((*e).Args) > 0 {
				*e, err = expr.Fold(*e, env)
			}
		}
	})
	return err
}

// dropTrueFilter removes a filter that keeps every row. One that keeps none
// stays, since the rows below it still move the watermark.
func dropTrueFilter(n logical.Node) logical.Node {
	if f, ok := n.(*logical.Filter); ok && len(expr.Conjuncts(f.Condition)) == 0 {
		return f.Input
	}
	return n
}
