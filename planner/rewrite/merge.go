package rewrite

import (
	"freshet/planner/logical"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

// maxMergedNodes bounds a value that moves into another, so that a stack of
// projections cannot become an expression too deep to store.
const maxMergedNodes = 256

// mergeProjects makes one projection of two, unless that would repeat a
// computation or move a volatile one.
func mergeProjects(n logical.Node) logical.Node {
	upper, ok := n.(*logical.Project)
	if !ok {
		return n
	}
	lower, ok := upper.Input.(*logical.Project)
	if !ok {
		return n
	}
	uses := map[logical.ID]int{}
	for _, value := range upper.Values {
		countUses(value, uses)
	}
	for i, value := range lower.Values {
		repeated := len(value.Args) > 0 && uses[lower.Output[i].ID] > 1
		if repeated || logical.Size(value) > maxMergedNodes || expr.Volatility(value) == fn.Volatile {
			return n
		}
	}
	definitions := lower.Definitions()
	for i, value := range upper.Values {
		upper.Values[i] = definitions.Inline(value)
	}
	upper.Input = lower.Input
	return upper
}

func countUses(e *expr.Expr, uses map[logical.ID]int) {
	if e.Op == expr.OpColumn {
		uses[logical.ID(e.Index)]++
	}
	for _, arg := range e.Args {
		countUses(arg, uses)
	}
}
