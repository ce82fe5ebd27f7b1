package lower

import (
	"maps"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

func (l *lowering) sessions(n *logical.Sessions) stream {
	in := l.ordered(n.Input, n.Partition)
	s := &plan.Sessions{Partition: in.indexes(n.Partition), TimeColumn: in.index(n.Time.ID), GapMicros: n.Shape.SizeMicros}
	s.Closes = l.settles(in.operator, s.TimeColumn)
	s.OnClose = s.Closes && l.OnClose && in.AppendOnly
	return l.extend(in, &plan.Node{Sessions: s}, n.Start, n.End)
}

func (o *operator) deriveSessions(in *operator) {
	s := o.Sessions
	o.AppendOnly, o.placed, o.placement, o.keys = s.OnClose, true, s.Partition, in.keys
	if !s.Closes {
		o.keep(plan.OrderedRowsTable, in.retention())
		return
	}
	o.follow(len(in.Columns)+1, in, s.TimeColumn, 0)
	o.keep(plan.OrderedRowsTable, plan.ByWatermark)
	o.keepAlarms()
}

// groupsAreSessions reports whether a chain over sessions passes on each row once,
// and the group columns that are not bounds are just those of the partition.
func (c *paneChain) groupsAreSessions(group []logical.Column) bool {
	grouped := logical.SetOf(slices.DeleteFunc(slices.Clone(group), c.isBound)...)
	for _, step := range slices.Backward(c.steps) {
		p, ok := step.(*logical.Project)
		if !ok {
			return false
		}
		below, definitions := logical.Set{}, p.Definitions()
		for id := range grouped {
			if definitions[id].Op != expr.OpColumn {
				return false
			}
			below.AddUsed(definitions[id])
		}
		grouped = below
	}
	return maps.Equal(grouped, logical.SetOf(c.partition...))
}
