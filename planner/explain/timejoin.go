package explain

import (
	"fmt"

	"freshet/planner/plan"
)

// timeJoin names a join in time, and how it reads the time.
func (pr *printer) timeJoin(n *plan.Node) string {
	left, right := names(pr.input(n)), names(pr.plan.Nodes[n.Inputs[1]])
	switch {
	case n.LookupJoin != nil:
		return "Lookup" + join(&n.LookupJoin.Join, left, right)
	case n.TemporalJoin != nil:
		return "Temporal" + join(&n.TemporalJoin.Join, left, right) + ", as of " + left[n.TemporalJoin.Time]
	}
	j := n.IntervalJoin
	return fmt.Sprintf("Interval%s, right %s %s", join(&j.Join, left, right), right[j.RightTime],
		bounds(left[j.LeftTime], left[j.LeftTime], j.LowerMicros, j.UpperMicros))
}

func temporalFilter(f *plan.TemporalFilter, in []string) string {
	var from, until string
	var lower, upper *int64
	if f.From != nil {
		from, lower = in[f.From.Column], &f.From.ShiftMicros
	}
	if f.Until != nil {
		until, upper = in[f.Until.Column], new(f.Until.ShiftMicros-1)
	}
	return "TemporalFilter now() " + bounds(from, until, lower, upper)
}

// bounds prints inclusive bounds on two columns, of which one may be nil.
func bounds(from, to string, lower, upper *int64) string {
	switch {
	case upper == nil:
		return bound(">", from, *lower, -1)
	case lower == nil:
		return bound("<", to, *upper, 1)
	case from == to && *lower == *upper:
		return "= " + shifted(from, *lower)
	}
	return bound(">", from, *lower, -1) + " and " + bound("<", to, *upper, 1)
}

// bound prints an inclusive bound, or the strict one a step further out if that
// is rounder.
func bound(op, column string, micros, outward int64) string {
	if (micros+outward)%1000 == 0 {
		return op + " " + shifted(column, micros+outward)
	}
	return op + "= " + shifted(column, micros)
}

func shifted(column string, micros int64) string {
	switch {
	case micros > 0:
		return column + " + " + length(micros)
	case micros < 0:
		return column + " - " + length(-micros)
	}
	return column
}
