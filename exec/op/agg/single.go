package agg

import "freshet/planner/plan"

// New returns the accumulator of one call, for a caller that keeps no Set. The
// caller leaves out the rows that the call skips, and applies DISTINCT.
func New(call plan.AggregateCall) (Accumulator, error) { return newAccumulator(call) }
