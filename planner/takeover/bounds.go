package takeover

import (
	"reflect"
	"slices"

	"freshet/planner/plan"
)

// bound is what decides when a watermark makes a row final.
type bound struct {
	window       plan.Window
	lower, upper *int64 // of an interval join
}

func boundsOf(p *plan.Plan) (bounds []bound) {
	add := func(w *plan.Window) {
		if w == nil {
			return
		}
		grid := *w
		if grid.TimeColumn = 0; w.Session {
			grid = plan.Window{Session: true, SizeMicros: w.SizeMicros}
		}
		bounds = append(bounds, bound{window: grid})
	}
	for _, n := range p.Nodes {
		switch j := n.IntervalJoin; {
		case n.Windows != nil:
			add(&n.Windows.Window)
		case n.Aggregate != nil:
			add(n.Aggregate.Window)
		case n.Sessions != nil:
			add(&plan.Window{Session: true, SizeMicros: n.Sessions.GapMicros})
		case j != nil && j.Kind != plan.InnerJoin:
			bounds = append(bounds, bound{lower: j.LowerMicros, upper: j.UpperMicros})
		}
	}
	return bounds
}

// MovesBounds reports whether next lacks a window, or the bounds of an outer
// interval join, by which old holds rows. If final rows stay, input from just before
// the switch may then be in the rows of neither definition, or in those of both.
func MovesBounds(old, next *plan.Plan) bool {
	holds := slices.ContainsFunc(old.Nodes, func(n *plan.Node) bool {
		return n.IntervalJoin != nil || slices.ContainsFunc(n.State, func(s plan.State) bool { return s.Retention == plan.ByWatermark })
	})
	kept := boundsOf(next)
	return holds && slices.ContainsFunc(boundsOf(old), func(b bound) bool {
		return !slices.ContainsFunc(kept, func(k bound) bool { return reflect.DeepEqual(b, k) })
	})
}
