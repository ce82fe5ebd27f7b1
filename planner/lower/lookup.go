package lower

import (
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
)

// externalLookup lowers a join with a lookup table. All such joins of a view with
// one table share the scan of its answers.
func (l *lowering) externalLookup(n *logical.SystemTimeJoin) stream {
	scan, _ := n.Right.(*logical.Scan)
	node, at := l.scanNode(scan)
	outcome := logical.Column{ID: -1, Name: "outcome", Type: types.Of(types.Int8)}
	at[outcome.ID], node.Columns = len(node.Columns), append(node.Columns, plan.Column{Name: outcome.Name, Type: outcome.Type})
	node.AppendOnly, node.Keyed, node.Key, node.Scan.Precedence = true, false, nil, l.precedence+1
	l.lowered[scan] = stream{l.add(node), at}

	m := matching{residual: expr.Conjuncts(n.Condition), carried: [2][]*expr.Expr{nil, {outcome.Ref()}}}
	for i, column := range n.Key {
		m.keys = append(m.keys, logical.Comparison{Op: "=", Left: n.Asked[i], Right: column})
	}
	return l.assemble(&n.Join, m, func(join *plan.Join, at [2][]int) *plan.Node {
		return &plan.Node{LookupJoin: &plan.LookupJoin{Join: *join, External: &plan.ExternalLookup{Outcome: at[1][0]}}}
	})
}
