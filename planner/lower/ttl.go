package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// TTL is that of a view or sink.
type TTL struct {
	Micros int64 // zero if it has none
	Stores bool  // the relation stores its rows
	Logged bool  // and has them in a log already, where no duplicate can renew them
}

// applyTTL bounds the state and the result of a finished plan. It only adds to the
// plan's end, so all state tables keep their numbers and signatures.
func (l *lowering) applyTTL(root *operator) {
	var expiring []*plan.Node
	forgetful := map[*plan.Node]bool{} // it may never retract a row whose key has expired
	open := map[*plan.Node]int64{}     // for how long a window may revise one of its rows
	for _, n := range l.plan.Nodes {
		for _, in := range l.inputsOf(n) {
			forgetful[n], open[n] = forgetful[n] || forgetful[in], max(open[n], open[in])
		}
		if forgets := l.freeByTTL(n, forgetful); forgets || forgetful[n] && len(n.State) > 0 {
			n.Expiry, expiring = plan.Expiry{Micros: max(l.TTL.Micros, open[n])}, append(expiring, n)
			forgetful[n] = !isGlobal(n)
		}
		if w, _ := windowOf(n); w != nil && n.Aggregate != nil {
			open[n] = max(open[n], w.SizeMicros+1)
		} else if n.Sessions != nil && n.Sessions.Closes {
			open[n] = max(open[n], n.Sessions.GapMicros+1)
		}
		if n.AppendOnly && n.Combine == nil && n.Exchange == nil {
			open[n] = 0
		}
	}
	if root.AppendOnly {
		l.renewResult(root)
	} else if !root.finite || forgetful[root.Node] {
		l.expireResult(root, open[root.Node])
	}
	if last := l.plan.Root(); last.Expire != nil {
		expiring = append(expiring, last)
	}
	for turn, n := range expiring {
		n.Expiry.Turn, n.Expiry.Turns = turn, len(expiring)
	}
}

func (l *lowering) inputsOf(n *plan.Node) (inputs []*plan.Node) {
	for _, index := range n.Inputs {
		inputs = append(inputs, l.plan.Nodes[index])
	}
	return inputs
}

// isGlobal reports whether n is an aggregation that always has its one row.
func isGlobal(n *plan.Node) bool {
	return n.Aggregate != nil && n.Aggregate.Window == nil && len(n.Aggregate.Group) == 0
}

// freeByTTL gives the TTL those tables of a node that neither time nor a limit
// bounds, and reports whether there are any.
func (l *lowering) freeByTTL(n *plan.Node, forgetful map[*plan.Node]bool) (freed bool) {
	inputs := l.inputsOf(n)
	for i := range n.State {
		s, in := &n.State[i], inputs[0]
		if s.Audit || s.Name == plan.WaitingTable { // rows that wait are never given up
			continue
		}
		if n.LookupJoin != nil || n.Join != nil && i == 1 {
			in = inputs[1]
		}
		expires := s.Retention == plan.Unbounded || s.Retention == plan.ByInput
		switch {
		case isGlobal(n):
			if expires = false; s.Retention == plan.ByInput && forgetful[in] {
				s.Retention = plan.Unbounded
			}
		case s.Retention == plan.ByLimit:
			expires = forgetful[in] || n.First != nil || n.TopN != nil && in.AppendOnly
		case n.LookupJoin != nil: // a copy of a stored relation is bounded as that is
			expires = s.Retention == plan.Unbounded || forgetful[in]
		case n.IntervalJoin != nil: // a row that may yet be unmatched waits for the end
			expires = expires && slices.ContainsFunc([]int{0, 1}, func(side int) bool { return slices.Equal(n.IntervalJoin.Tables(side), []string{s.Name}) })
		}
		if expires {
			s.Retention, freed = plan.ByTTL, true
		}
	}
	return freed
}

// tail returns the stateless operators at the end of a plan, last first, the one
// that makes their rows, and whether the TTL frees state of that.
func (l *lowering) tail(root *operator) (chain []*plan.Node, maker *plan.Node, expires bool) {
	for maker = root.Node; maker.Project != nil || maker.Filter != nil || maker.Exchange != nil; maker = l.plan.Nodes[maker.Inputs[0]] {
		chain = append(chain, maker)
	}
	return chain, maker, slices.ContainsFunc(maker.State, func(s plan.State) bool { return s.Retention == plan.ByTTL })
}

// newExpire returns an Expire whose output is what that of root is now.
func (l *lowering) newExpire(root *operator, spec *plan.Expire) *plan.Node {
	node := &plan.Node{
		Columns: slices.Clone(root.Columns), AppendOnly: root.AppendOnly, Keyed: root.Keyed, Key: root.Key, Expire: spec,
		State:  []plan.State{{Name: plan.ResultsTable, Retention: plan.ByTTL, Signature: root.signature}},
		Expiry: plan.Expiry{Micros: l.TTL.Micros},
	}
	for _, mark := range root.Marks {
		node.Marks = append(node.Marks, plan.Mark{Column: mark.Column, Terms: []plan.MarkTerm{{Column: mark.Column}}})
	}
	return node
}

// expireResult arranges for the rows of an updating result to leave it.
func (l *lowering) expireResult(root *operator, openMicros int64) {
	chain, maker, expires := l.tail(root)
	if expires && maker.Aggregate != nil {
		maker.Expiry.Retracts = true
		return
	}
	spec := &plan.Expire{Key: root.Key, Waits: len(maker.Marks) > 0}
	if !root.Keyed {
		spec.Key = root.placement
	}
	if t := maker.TopN; expires && t != nil && !l.plan.Nodes[maker.Inputs[0]].AppendOnly && (t.Limit > 1 || len(t.Partition) == 0) {
		maker.Expiry.Retracts, spec.Passive = true, true
	}
	node := l.newExpire(root, spec)
	if column := l.settling(maker); column >= 0 {
		spec.Time = new(carry(maker, column, chain))
	} else {
		node.Expiry.Micros = max(l.TTL.Micros, openMicros)
	}
	node.Inputs = []int{l.partition(root, spec.Key).index}
	l.plan.Nodes = append(l.plan.Nodes, node)
}

// renewResult keeps the stored rows of an append-only deduplication for as long as
// their keys. Other append-only rows are never touched again, and expire in their log.
func (l *lowering) renewResult(root *operator) {
	_, maker, expires := l.tail(root)
	single := maker.Aggregate != nil || maker.First != nil || maker.TopN != nil && maker.TopN.Limit == 1 && maker.Keyed
	if !l.TTL.Stores || l.TTL.Logged || !expires || !single || !root.Keyed || !root.placed || root.shifted || !slices.Equal(root.placement, root.Key) {
		return
	}
	node := l.newExpire(root, &plan.Expire{Key: root.Key, Touched: maker.Key})
	node.Inputs = []int{root.index, maker.Inputs[0]}
	l.plan.Nodes = append(l.plan.Nodes, node)
}

// settling returns the column by whose watermark the rows of n become final, or -1.
// It gives that watermark to an ordering by event time.
func (l *lowering) settling(n *plan.Node) int {
	if len(n.Marks) > 0 {
		return l.soonest(&operator{Node: n}, firstColumns(len(n.Columns)))
	}
	var by []plan.SortKey
	var waitMicros int64
	switch {
	case n.TopN != nil:
		by = n.TopN.By
	case n.Over != nil:
		seesEnd := func(c plan.WindowCall) bool {
			return seesLastRow(logical.WindowCall{AggregateCall: logical.AggregateCall{Func: c.Func}, Frame: c.Frame})
		}
		if micros, bounded := longestWait(n.Over.Calls); bounded && !slices.ContainsFunc(n.Over.Calls, seesEnd) {
			by, waitMicros = n.Over.By, micros
		}
	}
	if len(by) == 0 || by[0].Desc {
		return -1
	}
	o := operator{Node: n}
	if o.follow(by[0].Column, &operator{Node: l.plan.Nodes[n.Inputs[0]]}, by[0].Column, -waitMicros); len(n.Marks) == 0 {
		return -1
	}
	return by[0].Column
}

// carry passes a column of from, with its watermark, through a chain of stateless
// operators, and returns where the last has it.
func carry(from *plan.Node, column int, chain []*plan.Node) int {
	for _, n := range slices.Backward(chain) {
		mark, carried := plan.Mark{Column: column, Terms: []plan.MarkTerm{{Column: column}}}, from.Columns[column]
		if n.Project == nil {
			n.Columns = slices.Concat(n.Columns, from.Columns[len(n.Columns):])
		} else {
			value := expr.Column(column, carried.Type)
			if column = slices.IndexFunc(n.Project.Exprs, func(e *expr.Expr) bool { return expr.Equal(e, value) }); column < 0 {
				column = len(n.Columns)
				n.Columns, n.Project.Exprs = append(slices.Clip(n.Columns), carried), append(slices.Clip(n.Project.Exprs), value)
			}
		}
		if mark.Column, from = column, n; !(&operator{Node: n}).marked(column) {
			n.Marks = append(n.Marks, mark)
		}
	}
	return column
}
