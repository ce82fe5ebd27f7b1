package lower

import (
	"math"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
)

func (l *lowering) sort(n *logical.Sort) stream {
	in := l.ordered(n.Input, nil)
	sort := &plan.Sort{By: in.sortKeys(n.By), Limit: n.Limit, Offset: n.Offset, WithTies: n.WithTies}
	return l.extend(in, &plan.Node{Sort: sort})
}

// ordered lowers the input of an operator that breaks ties by the whole row.
// Only that of a Sort, which runs on one worker, may lack a partition.
func (l *lowering) ordered(n logical.Node, partition []logical.Column) stream {
	columns := n.Columns()
	in := streamOf(l.exactly(l.lower(n), columns), columns)
	return stream{l.partition(in.operator, in.indexes(partition)), in.at}
}

func (s stream) sortKeys(keys []logical.SortKey) []plan.SortKey {
	var by []plan.SortKey
	for _, key := range keys {
		by = append(by, plan.SortKey{Column: s.index(key.Column.ID), Order: key.Order})
	}
	return by
}

func (l *lowering) topN(n *logical.TopN) stream {
	if n.Arrival {
		return l.first(n)
	}
	in, held := l.inTimeOrder(n.Input, n.Ordering)
	node := &plan.Node{TopN: &plan.TopN{
		Partition: in.indexes(n.Partition), By: in.sortKeys(n.By),
		Ranking: n.Ranking, Offset: n.Offset, Limit: n.Limit, WithTies: n.WithTies, Numbered: n.Number != nil,
		Closing: l.closing(in.operator, in.indexes(n.Partition)), InOrder: held,
	}}
	if n.Number == nil {
		return l.extend(in, node)
	}
	return l.extend(in, node, *n.Number)
}

func (l *lowering) over(n *logical.Over) stream {
	if len(n.Calls) == 0 {
		return l.lower(n.Input)
	}
	in, held := l.inTimeOrder(n.Input, n.Ordering)
	over := &plan.Over{
		Partition: in.indexes(n.Partition), By: in.sortKeys(n.By),
		Closing: l.closing(in.operator, in.indexes(n.Partition)), InOrder: held && !slices.ContainsFunc(n.Calls, seesLastRow),
	}
	var results []logical.Column
	for _, call := range n.Calls {
		over.Calls = append(over.Calls, plan.WindowCall{AggregateCall: in.call(call.AggregateCall), Step: call.Step, Frame: call.Frame})
		results = append(results, call.Output)
	}
	return l.extend(in, &plan.Node{Over: over}, results...)
}

func (o *operator) deriveTopN(in *operator) {
	t := o.TopN
	o.placed, o.placement, o.keys = true, t.Partition, in.keys
	counted := t.Ranking == plan.RowNumber && !t.WithTies
	if counted && t.Limit == 1 {
		o.keys = slices.Concat([][]int{t.Partition}, o.keys)
	} else if counted && t.Numbered {
		o.keys = append(slices.Clip(o.keys), append(slices.Clip(t.Partition), len(in.Columns)))
	}
	retention := in.retention()
	if counted && len(t.Partition) == 0 && t.Limit != math.MaxInt64 {
		if o.finite = true; in.AppendOnly { // a row that falls out never comes back
			retention = plan.ByLimit
		}
	}
	for _, name := range t.Tables() {
		o.keep(name, retention)
	}
}

func (o *operator) deriveOver(in *operator) {
	o.placed, o.placement, o.keys = true, o.Over.Partition, in.keys
	for _, name := range o.Over.Tables() {
		o.keep(name, in.retention())
	}
}
