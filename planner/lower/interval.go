package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// timeline is the columns of one operator that lie a fixed time apart in every
// row, named by the column from which they all derive.
type timeline struct{ node, column int }

// timelineOf returns the timeline of a column, and how much later it is than the
// column that names the timeline.
func (l *lowering) timelineOf(node, column int) (line timeline, micros int64) {
	for {
		n := l.plan.Nodes[node]
		if start, w := windowStart(n); w != nil && column == start+1 {
			column, micros = start, micros+w.SizeMicros
		}
		from, shift, ok := l.copiedFrom(n, column)
		if !ok {
			return timeline{node, column}, micros
		}
		node, column, micros = n.Inputs[0], from, micros+shift
	}
}

// windowStart returns where a node puts the start of a window of fixed size, which
// its end follows. The window is nil if there is none.
func windowStart(n *plan.Node) (column int, w *plan.Window) {
	switch {
	case n.Windows != nil:
		column, w = len(n.Columns)-2, &n.Windows.Window
	case n.Aggregate != nil:
		column, w = len(n.Aggregate.Group), n.Aggregate.Window
	}
	if w == nil || !w.Uniform() {
		return 0, nil
	}
	return column, w
}

// copiedFrom returns the column of its first input that a column of n repeats, shifted.
func (l *lowering) copiedFrom(n *plan.Node, column int) (from int, micros int64, ok bool) {
	instant := func(c *plan.Combine) bool {
		return column == len(c.Group) && c.Window != nil && c.Window.Uniform() && c.Window.SizeMicros == 1
	}
	switch {
	case n.Project != nil:
		return logical.Shift(n.Project.Exprs[column], l.FixedDays)
	case n.Filter != nil, n.Exchange != nil, n.Windows != nil, n.Series != nil, n.TopN != nil, n.Over != nil, n.Hold != nil, n.First != nil, n.Arrival != nil:
		return column, 0, column < len(l.plan.Nodes[n.Inputs[0]].Columns)
	case n.Aggregate != nil:
		return column, 0, column < len(n.Aggregate.Group) || instant(&n.Aggregate.Combine)
	case n.Combine != nil && column < len(n.Combine.Group):
		return n.Combine.Group[column], 0, true
	case n.Combine != nil && instant(n.Combine):
		return n.Combine.Window.TimeColumn, 0, true
	}
	return 0, 0, false
}

// timeTerm is a term of a join that bounds a right column less a left one.
type timeTerm struct {
	logical.TimeBound
	term    *expr.Expr
	columns [2]*expr.Expr
	lines   [2]timeline
	micros  [2]int64 // where the columns lie on their timelines
}

func (l *lowering) timeTerms(n *logical.Join, inputs [2]stream) (found []timeTerm) {
	sides := n.Sides()
	for _, term := range expr.Conjuncts(n.Condition) {
		bound, ok := logical.Calendar{FixedDays: l.FixedDays, Loosen: true}.TimeBound(term)
		if !ok || bound.Plus.Op != expr.OpColumn || bound.Minus.Op != expr.OpColumn {
			continue
		}
		if sides.Left.Covers(bound.Plus) {
			bound = bound.Negated()
		}
		if !sides.Left.Covers(bound.Minus) || !sides.Right.Covers(bound.Plus) {
			continue
		}
		t := timeTerm{TimeBound: bound, term: term, columns: [2]*expr.Expr{bound.Minus, bound.Plus}}
		for side, in := range inputs {
			t.lines[side], t.micros[side] = l.timelineOf(in.operator.index, in.expr(t.columns[side]).Index)
		}
		found = append(found, t)
	}
	return found
}

// interval is what the terms on one pair of timelines say together.
type interval struct {
	times        [2]*expr.Expr // with watermarks
	lower, upper *int64
	implied      []*expr.Expr // the terms that need no other test
}

// intervalOf combines terms, and fails if a side has no watermarked column among them.
func intervalOf(terms []timeTerm, inputs [2]stream) (v interval, ok bool) {
	var micros [2]int64
	for side, in := range inputs {
		i := slices.IndexFunc(terms, func(t timeTerm) bool { return in.marked(in.expr(t.columns[side]).Index) })
		if i < 0 {
			return v, false
		}
		v.times[side], micros[side] = terms[i].columns[side], terms[i].micros[side]
	}
	for _, t := range terms {
		shift := (micros[1] - t.micros[1]) - (micros[0] - t.micros[0])
		if t.LowerMicros != nil && (v.lower == nil || *t.LowerMicros+shift > *v.lower) {
			v.lower = new(*t.LowerMicros + shift)
		}
		if t.UpperMicros != nil && (v.upper == nil || *t.UpperMicros+shift < *v.upper) {
			v.upper = new(*t.UpperMicros + shift)
		}
		if !t.Loose {
			v.implied = append(v.implied, t.term)
		}
	}
	return v, true
}

// narrower reports whether v frees more state than other.
func (v *interval) narrower(other *interval) bool {
	if v.lower == nil || v.upper == nil {
		return false
	}
	return other.lower == nil || other.upper == nil || *v.upper-*v.lower < *other.upper-*other.lower
}

// findInterval returns the narrowest bounds between watermarked columns, or nil.
func (l *lowering) findInterval(n *logical.Join, inputs [2]stream) (best *interval) {
	terms := l.timeTerms(n, inputs)
	for _, first := range terms {
		together := slices.DeleteFunc(slices.Clone(terms), func(t timeTerm) bool { return t.lines != first.lines })
		if v, ok := intervalOf(together, inputs); ok && (best == nil || v.narrower(best)) {
			best = &v
		}
	}
	return best
}

// intervalJoin lowers a join whose condition bounds two watermarked columns, or declines.
func (l *lowering) intervalJoin(n *logical.Join) (stream, bool) {
	if !l.Streaming || n.Nearest != nil {
		return stream{}, false
	}
	right := l.lower(n.Right)
	inputs := [2]stream{l.lower(n.Left), right}
	v := l.findInterval(n, inputs)
	if v == nil || n.Kind != plan.InnerJoin && (!inputs[0].AppendOnly || !inputs[1].AppendOnly) {
		return stream{}, false
	}
	rest := *n
	rest.Condition = expr.And(slices.DeleteFunc(expr.Conjuncts(n.Condition), func(term *expr.Expr) bool { return slices.Contains(v.implied, term) })...)
	m := splitCondition(&rest, false)
	if v.lower != nil && v.upper != nil && *v.lower == 0 && *v.upper == 0 && len(m.keys) == 0 {
		m.keys = []logical.Comparison{{Op: "=", Left: v.times[0], Right: v.times[1]}} // spreads windows over the workers
	}
	m.carried = [2][]*expr.Expr{{v.times[0]}, {v.times[1]}}
	return l.assemble(n, m, func(join *plan.Join, at [2][]int) *plan.Node {
		return &plan.Node{IntervalJoin: &plan.IntervalJoin{Join: *join, LeftTime: at[0][0], RightTime: at[1][0], LowerMicros: v.lower, UpperMicros: v.upper}}
	}), true
}

// deriveIntervalJoin gives a time column the least of its own watermark and of the
// times that the other side can still match, or has yet to leave unmatched. A side
// that is padded passes no watermark on, since a NULL belongs to no time.
func (l *lowering) deriveIntervalJoin(o *operator, inputs []*operator) {
	j := o.IntervalJoin
	o.placeLike(j.Join, inputs)
	o.AppendOnly = inputs[0].AppendOnly && inputs[1].AppendOnly
	times := []int{j.LeftTime, j.RightTime}
	for side, in := range inputs {
		retention := in.retention()
		if _, upper := j.Reach(side); upper != nil {
			retention = plan.ByInterval
			if j.Kind == plan.InnerJoin || side == 0 && j.Kind != plan.FullJoin {
				l.markTimeline(o, j.Output, inputs, plan.MarkTerm{Input: side, Column: times[side]},
					plan.MarkTerm{Input: 1 - side, Column: times[1-side], ShiftMicros: -*upper})
			}
		}
		for _, name := range j.Tables(side) {
			o.keep(name, retention)
		}
	}
	if o.AppendOnly && j.CanMiss() {
		o.keep(plan.SkewTable, plan.ByLimit)
		o.State[len(o.State)-1].Audit = true
	}
	slices.SortFunc(o.Marks, func(a, b plan.Mark) int { return a.Column - b.Column })
}

// placeLike gives o the keys and the placement of an ordinary join.
func (o *operator) placeLike(j plan.Join, inputs []*operator) {
	plain := operator{Node: &plan.Node{Join: &j}}
	plain.deriveJoin(inputs[0], inputs[1])
	o.keys, o.placed, o.placement = plain.keys, plain.placed, plain.placement
}

// markTimeline gives a watermark to each output column of a join that lies on the
// timeline of own, which is the least of own and other.
func (l *lowering) markTimeline(o *operator, output []int, inputs []*operator, own, other plan.MarkTerm) {
	in := inputs[own.Input]
	line, ownMicros := l.timelineOf(in.index, own.Column)
	for i, column := range output {
		if column -= own.Input * len(inputs[0].Columns); column < 0 || column >= len(in.Columns) {
			continue
		}
		if on, micros := l.timelineOf(in.index, column); on == line {
			terms := []plan.MarkTerm{own, other}
			terms[0].ShiftMicros += micros - ownMicros
			terms[1].ShiftMicros += micros - ownMicros
			o.Marks = append(o.Marks, plan.Mark{Column: i, Terms: terms})
		}
	}
}
