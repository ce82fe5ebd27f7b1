package agg

import "freshet/planner/plan"

// New returns the accumulator of one call, for a caller that keeps no Set. The
// caller applies FILTER and DISTINCT, and leaves out the rows with a NULL among
// the first strict arguments.
func New(call plan.AggregateCall) (a Accumulator, strict int, err error) {
	a, err = newAccumulator(call)
	return a, strictArgs(call), err
}
