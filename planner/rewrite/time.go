package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// requireTime simplifies the outer joins that pad the time of a window above them.
// A row without a time is in no window, and a padded column has no watermark.
func requireTime(n logical.Node) {
	w, ok := n.(*logical.Windows)
	if sessions, isSession := n.(*logical.Sessions); isSession {
		w = &sessions.Windows
	} else if !ok {
		return
	}
	for n, time := w.Input, w.Time.Ref(); logical.Size(time) <= maxInlinedNodes; n = *n.Inputs()[0] {
		switch n := n.(type) {
		case *logical.Filter:
		case *logical.Project:
			time = n.Definitions().Inline(time)
		default:
			rejectNulls(n, []*expr.Expr{logical.Call("is not null", time)})
			return
		}
	}
}

// pushTemporalFilter moves a temporal filter below the ordinary joins, which then
// store only the rows that it holds.
func pushTemporalFilter(n logical.Node) logical.Node {
	f, ok := n.(*logical.TemporalFilter)
	if !ok {
		return n
	}
	input, moved := f.Input, *f
	if sinkTemporalFilter(input, &moved) {
		return input
	}
	return f
}

// sinkTemporalFilter puts f, which reads the columns of n, below a join in n if it can.
func sinkTemporalFilter(n logical.Node, f *logical.TemporalFilter) bool {
	every := func(test func(*expr.Expr) bool) bool {
		return !slices.ContainsFunc(f.Exprs(), func(e **expr.Expr) bool { return !test(*e) })
	}
	switch n := n.(type) {
	case *logical.Filter: // it may guard f
		return every(func(e *expr.Expr) bool { return !expr.CanFail(e) }) && sinkTemporalFilter(n.Input, f)
	case *logical.TemporalFilter:
		return every(func(e *expr.Expr) bool { return !expr.CanFail(e) }) && sinkTemporalFilter(n.Input, f)
	case *logical.Project:
		for _, e := range f.Exprs() {
			*e = n.Definitions().Inline(*e)
		}
		return every(func(e *expr.Expr) bool { return logical.Size(e) <= maxInlinedNodes }) && sinkTemporalFilter(n.Input, f)
	case *logical.Join:
		var side *logical.Node
		switch sides := n.Sides(); {
		case n.Kind == plan.FullJoin, boundsTime(n), n.Pairwise && !every(func(e *expr.Expr) bool { return !expr.CanFail(e) }):
			return false
		case every(sides.Left.Covers):
			side = &n.Left
		case every(sides.Right.Covers) && n.Kind == plan.InnerJoin && n.Nearest == nil:
			side = &n.Right
		default:
			return false
		}
		f.Input = *side
		*side = pushTemporalFilter(f)
		return true
	}
	return false
}

// boundsTime reports whether j may be an interval join. That needs the watermarks
// which a temporal filter does not pass on.
func boundsTime(j *logical.Join) bool {
	return slices.ContainsFunc(conjuncts(j.Condition), func(term *expr.Expr) bool {
		_, ok := logical.Calendar{Loosen: true}.TimeBound(term)
		return ok
	})
}
