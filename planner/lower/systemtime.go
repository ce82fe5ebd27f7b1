package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// lowerEarlier lowers a tree whose scans catch up before the others do. It shares
// no operator with the rest of the plan.
func (l *lowering) lowerEarlier(n logical.Node) {
	lowered := l.lowered
	l.lowered, l.precedence = map[logical.Node]stream{}, l.precedence+1
	lowered[n] = l.lower(n)
	l.lowered, l.precedence = lowered, l.precedence-1
}

func (l *lowering) systemTimeJoin(n *logical.SystemTimeJoin) stream {
	if n.Key != nil {
		return l.externalLookup(n)
	}
	l.lowerEarlier(n.Right)
	if n.Time == nil {
		return l.assemble(&n.Join, splitCondition(&n.Join, false), func(join *plan.Join, _ [2][]int) *plan.Node {
			return &plan.Node{LookupJoin: &plan.LookupJoin{Join: *join}}
		})
	}
	m, sides := matching{residual: expr.Conjuncts(n.Condition), carried: [2][]*expr.Expr{{n.Time}, n.Version}}, n.Sides()
	for _, term := range n.Keys {
		key, _ := logical.AsComparison(term)
		if sides.Right.Touches(key.Left) {
			key = key.Flipped()
		}
		m.keys = append(m.keys, key)
	}
	return l.assemble(&n.Join, m, func(join *plan.Join, at [2][]int) *plan.Node {
		return &plan.Node{TemporalJoin: &plan.TemporalJoin{Join: *join, Time: at[0][0], Effective: at[1][0], Arrival: at[1][1], Change: at[1][2]}}
	})
}

func (l *lowering) versions(n *logical.Versions) stream {
	input, _ := n.Input.(*logical.Scan)
	node, at := l.scanNode(input)
	node.Scan.Versions = &plan.Versions{Time: at[logical.ID(n.Time.Index)]}
	node.AppendOnly, node.Keyed, node.Key, node.Marks = true, false, nil, []plan.Mark{{Column: len(node.Columns)}}
	for i, c := range n.Added {
		at[c.ID] = len(node.Columns) + i
	}
	node.Columns = append(node.Columns, planColumns(n.Added)...)
	return stream{l.add(node), at}
}

// deriveTemporalJoin holds the left time's watermark back to that of the
// versions, for which rows wait.
func (l *lowering) deriveTemporalJoin(o *operator, inputs []*operator) {
	j, left := o.TemporalJoin, inputs[0]
	single := j.Join
	single.Nearest = true
	o.placeLike(single, inputs)
	o.AppendOnly = left.AppendOnly
	retention := plan.Unbounded
	if left.marked(j.Time) {
		retention = plan.ByWatermark
		l.markTimeline(o, j.Output, inputs, plan.MarkTerm{Column: j.Time}, plan.MarkTerm{Input: 1, Column: j.Effective})
	}
	for _, name := range j.Tables() {
		if name == plan.WaitingTable {
			o.keep(name, plan.ByWatermark)
		} else {
			o.keep(name, retention)
		}
	}
}

// deriveLookupJoin promises no key of the right side, whose rows change unseen.
func (o *operator) deriveLookupJoin(inputs []*operator) {
	j, left, right := o.LookupJoin, inputs[0], inputs[1]
	single := j.Join
	single.Nearest = true
	if o.placeLike(single, inputs); j.External == nil && !right.uniqueOn(j.RightKey) {
		o.keys = nil
	}
	o.AppendOnly = left.AppendOnly
	for i, column := range j.Output {
		o.follow(i, left, column, 0)
	}
	if j.External != nil {
		o.keep(plan.WaitingTable, plan.ByLimit)
		return
	}
	o.keep(plan.CurrentTable, right.retention())
}

func (l *lowering) temporalFilter(n *logical.TemporalFilter) stream {
	p, filter := logical.Passing(nil, n.Columns()), &plan.TemporalFilter{}
	instant := func(time *expr.Expr, micros int64) *plan.Instant {
		if time == nil {
			return nil
		}
		i := slices.IndexFunc(p.Values, func(value *expr.Expr) bool { return expr.Equal(value, time) })
		if i < 0 {
			i = len(p.Values)
			p.Add(logical.Column{ID: logical.ID(-1 - i), Name: "time", Type: time.Type}, time)
		}
		return &plan.Instant{Column: i, ShiftMicros: micros}
	}
	filter.From, filter.Until = instant(n.From, n.FromMicros), instant(n.Until, n.UntilMicros)
	in := l.exactly(l.project(l.lower(n.Input), p.Output, p.Values), p.Output)
	if !in.AppendOnly {
		if filter.Key = in.Key; !in.Keyed {
			filter.Key = firstColumns(len(in.Columns))
		}
		in = l.partition(in, filter.Key)
	}
	return l.extend(streamOf(in, p.Output), &plan.Node{TemporalFilter: filter})
}

// deriveTemporalFilter passes no watermark on, since old rows enter and leave.
func (o *operator) deriveTemporalFilter(in *operator) {
	f := o.TemporalFilter
	o.AppendOnly, o.keys = in.AppendOnly && f.Until == nil, in.keys
	if !in.AppendOnly {
		o.placed, o.placement = true, f.Key
	}
	o.keep(plan.WaitingTable, plan.ByInterval)
}
