package lower

import (
	"freshet/planner/logical"
	"freshet/planner/plan"
)

func (l *lowering) sort(n *logical.Sort) stream {
	columns := n.Columns()
	in := streamOf(l.exactly(l.lower(n.Input), columns), columns)
	sort := &plan.Sort{Limit: n.Limit, Offset: n.Offset, WithTies: n.WithTies}
	for _, key := range n.By {
		sort.By = append(sort.By, plan.SortKey{Column: in.index(key.Column.ID), Order: key.Order})
	}
	return stream{l.add(&plan.Node{Columns: planColumns(columns), Sort: sort}, in.operator), in.at}
}
