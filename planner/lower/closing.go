package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
)

// settles reports whether no row of o changes below the watermark of a column.
func (l *lowering) settles(o *operator, column int) bool { return l.Streaming && o.marked(column) }

// soonest returns the position of the column whose watermark trails the least, or
// -1 if none settles. Of equals it takes the last, as an end follows its start.
func (l *lowering) soonest(o *operator, columns []int) int {
	best := -1
	for i, column := range columns {
		if l.settles(o, column) && (best < 0 || l.lead(o.Node, column) >= l.lead(o.Node, columns[best])) {
			best = i
		}
	}
	return best
}

// lead returns about how far a column's watermark is ahead of that of a scan.
func (l *lowering) lead(n *plan.Node, column int) int64 {
	mark := n.Marks[slices.IndexFunc(n.Marks, func(m plan.Mark) bool { return m.Column == column })]
	if len(mark.Terms) == 0 {
		return 0
	}
	term := mark.Terms[0]
	if term.StartOf != nil {
		term.ShiftMicros -= term.StartOf.SizeMicros
	}
	return term.ShiftMicros + l.lead(l.plan.Nodes[n.Inputs[term.Input]], term.Column)
}

// closing returns what completes the partitions of an input, if anything does.
func (l *lowering) closing(in *operator, partition []int) *plan.Closing {
	if i := l.soonest(in, partition); i >= 0 {
		return &plan.Closing{Column: partition[i], Final: l.OnClose && in.AppendOnly}
	}
	return nil
}

// inTimeOrder lowers the input of a TopN or an Over. Under EMIT ON WINDOW CLOSE,
// if only an order by event time can make its rows final, it holds them back so
// that they come in that order.
func (l *lowering) inTimeOrder(n logical.Node, o logical.Ordering) (in stream, held bool) {
	columns := n.Columns()
	in = streamOf(l.exactly(l.lower(n), columns), columns)
	partition := in.indexes(o.Partition)
	if held = l.OnClose && len(o.By) > 0 && !o.By[0].Desc && in.closes(o.By[0].Column) && l.closing(in.operator, partition) == nil; held {
		in = l.extend(in, &plan.Node{Hold: &plan.Hold{TimeColumn: in.index(o.By[0].Column.ID)}})
	}
	return stream{l.partition(in.operator, partition), in.at}, held
}

// first lowers a deduplication by order of arrival.
func (l *lowering) first(n *logical.TopN) stream {
	columns := n.Input.Columns()
	in := streamOf(l.exactly(l.lower(n.Input), columns), columns)
	first := &plan.First{Partition: in.indexes(n.Partition)}
	if first.Closing = l.closing(in.operator, first.Partition); first.Closing != nil {
		first.Closing.Final = false
	}
	arrival := plan.Column{Name: "arrival", Type: types.Of(types.Int8)}
	numbered := l.add(&plan.Node{Columns: append(slices.Clip(in.Columns), arrival), Arrival: &plan.Arrival{}}, in.operator)
	return stream{l.add(&plan.Node{Columns: in.Columns, First: first}, l.exchange(numbered, first.Partition)), in.at}
}

func (o *operator) deriveFirst(in *operator) {
	o.inherit(in)
	o.keys = slices.Concat([][]int{o.First.Partition}, o.keys)
	switch {
	case o.First.Closing != nil:
		o.keep(plan.SeenTable, plan.ByWatermark)
		o.keepAlarms()
	case len(o.First.Partition) == 0:
		o.keep(plan.SeenTable, plan.ByLimit)
	default:
		o.keep(plan.SeenTable, plan.Unbounded)
	}
}

func (l *lowering) deriveHold(o, in *operator) {
	o.AppendOnly, o.keys = true, in.keys
	l.followWithTwins(o, in, o.Hold.TimeColumn, 0)
	o.keep(plan.HeldTable, plan.ByWatermark)
}

// deriveClosing adds to a TopN or an Over what follows from its partitions closing.
func (l *lowering) deriveClosing(o, in *operator, c *plan.Closing) {
	if c == nil {
		return
	}
	o.AppendOnly = c.Final
	l.followWithTwins(o, in, c.Column, 0)
	l.followWindow(o, in, c.Column)
	o.freeByWatermark()
	o.keepAlarms()
}

func (l *lowering) deriveTopNInOrder(o, in *operator) {
	if o.TopN.InOrder {
		o.AppendOnly = true
		l.followWithTwins(o, in, o.TopN.By[0].Column, 0)
	}
}

func (l *lowering) deriveOverInOrder(o, in *operator) {
	if !o.Over.InOrder {
		return
	}
	o.AppendOnly = true
	if micros, bounded := longestWait(o.Over.Calls); bounded {
		l.followWithTwins(o, in, o.Over.By[0].Column, -micros)
	}
	countsRows := func(c plan.WindowCall) bool { return c.Frame.Unit != plan.Range || c.Frame.Start.Unbounded }
	if !slices.ContainsFunc(o.Over.Calls, countsRows) {
		o.freeByWatermark()
	}
	o.keepAlarms()
}

// seesLastRow reports whether a call depends on the end of its partition.
func seesLastRow(c logical.WindowCall) bool {
	return c.Frame.End.Unbounded || slices.Contains([]string{"percent_rank", "cume_dist", "ntile"}, c.Func)
}

// longestWait returns how far past a row's time the watermark must be for its
// results to be final, unless that depends on further rows or on a calendar.
func longestWait(calls []plan.WindowCall) (micros int64, bounded bool) {
	for _, c := range calls {
		if c.Func == "lag" || c.Func == "lead" {
			if c.Step.Op != expr.OpConstant {
				return 0, false
			}
			if step := c.Step.Vector().Ints[0]; c.Func == "lag" && step < 0 || c.Func == "lead" && step > 0 {
				return 0, false
			}
		}
		for _, bound := range []plan.FrameBound{c.Frame.Start, c.Frame.End} {
			if !bound.Following || bound.Offset == nil {
				continue
			}
			if c.Frame.Unit != plan.Range || bound.Offset.Op != expr.OpConstant {
				return 0, false
			}
			span := bound.Offset.Vector().Spans[0]
			length, fixed := logical.FixedMicros(span)
			if !fixed || span.Days != 0 {
				return 0, false
			}
			micros = max(micros, length)
		}
	}
	return micros, true
}

func (o *operator) freeByWatermark() {
	for i := range o.State {
		o.State[i].Retention = plan.ByWatermark
	}
}

func (o *operator) keepAlarms() {
	o.keep(plan.AlarmsTable, plan.ByWatermark)
	o.keep(plan.DueTable, plan.ByWatermark)
}

// followWithTwins passes on the watermark of one input column, to it and to the
// columns that lie a fixed time from it in every row, as a window's bounds do.
func (l *lowering) followWithTwins(o, in *operator, column int, shiftMicros int64) {
	origin, from := l.origin(in.Node, column)
	for twin := range in.Columns {
		if other, to := l.origin(in.Node, twin); other == origin {
			o.follow(twin, in, column, shiftMicros+to-from)
		}
	}
}

// followInstant passes on the watermark of an aggregation by instant to the group
// columns that lie a fixed time from that instant.
func (l *lowering) followInstant(o, in *operator) {
	if o.Aggregate.Window == nil {
		return
	}
	instant := len(o.Aggregate.Group)
	line, from := l.timelineOf(in.index, instant)
	for column := range instant {
		if other, to := l.timelineOf(in.index, column); other == line {
			o.follow(column, in, instant, to-from)
		}
	}
	slices.SortFunc(o.Marks, func(a, b plan.Mark) int { return a.Column - b.Column })
}

// followWindow passes on the watermark of a window's bound to those of its columns
// that are no twins of it. The end is after the start, and neither the start nor
// the time of a row is more than the size before the end.
func (l *lowering) followWindow(o, in *operator, column int) {
	bound, from := l.origin(in.Node, column)
	w, start := windowOf(bound.node)
	if w == nil || w.Session || bound.column != start && bound.column != start+1 {
		return
	}
	var time place
	var timeShift int64
	if bound.node.Windows != nil {
		time, timeShift = l.origin(bound.node, w.TimeColumn)
	}
	for other := range in.Columns {
		origin, to := l.origin(in.Node, other)
		switch shift := to - from; {
		case origin == bound:
		case origin == place{bound.node, start + 1}:
			o.follow(other, in, column, shift+1)
		case origin == time && bound.column == start:
			o.follow(other, in, column, shift-timeShift)
		case origin == time:
			o.follow(other, in, column, shift-timeShift-w.SizeMicros)
		case origin == place{bound.node, start} && to == 0:
			o.followStart(other, in, column, shift-1, w)
		case origin == place{bound.node, start}:
			o.follow(other, in, column, shift-w.SizeMicros)
		}
	}
	slices.SortFunc(o.Marks, func(a, b plan.Mark) int { return a.Column - b.Column })
}

// followStart is follow, to the start of the first window that is open at the
// shifted watermark.
func (o *operator) followStart(column int, in *operator, from int, shiftMicros int64, w *plan.Window) {
	if w.Calendar == nil {
		o.follow(column, in, from, shiftMicros+1-w.SizeMicros)
	} else if in.marked(from) {
		o.Marks = append(o.Marks, plan.Mark{Column: column, Terms: []plan.MarkTerm{{Column: from, ShiftMicros: shiftMicros, StartOf: w}}})
	}
}

// place is an output column of a node.
type place struct {
	node   *plan.Node
	column int
}

// origin traces a column back to one from which it lies a fixed time.
func (l *lowering) origin(n *plan.Node, column int) (p place, shiftMicros int64) {
	for ; len(n.Inputs) > 0; n = l.plan.Nodes[n.Inputs[0]] {
		w, start := windowOf(n)
		extends := n.Filter != nil || n.Exchange != nil || n.Hold != nil || n.TopN != nil || n.Over != nil || n.Windows != nil
		switch {
		case w != nil && w.Uniform() && column == start:
			return place{n, start + 1}, shiftMicros - w.SizeMicros
		case n.Project != nil:
			from, micros, ok := logical.Shift(n.Project.Exprs[column], l.FixedDays)
			if !ok {
				return place{n, column}, shiftMicros
			}
			column, shiftMicros = from, shiftMicros+micros
		case !extends || column >= len(l.plan.Nodes[n.Inputs[0]].Columns):
			return place{n, column}, shiftMicros
		}
	}
	return place{n, column}, shiftMicros
}

// windowOf returns the windows that n makes, if any, and where window_start is.
func windowOf(n *plan.Node) (w *plan.Window, start int) {
	switch {
	case n.Windows != nil:
		return &n.Windows.Window, len(n.Columns) - 2
	case n.Aggregate != nil:
		return n.Aggregate.Window, len(n.Aggregate.Group)
	}
	return nil, 0
}
