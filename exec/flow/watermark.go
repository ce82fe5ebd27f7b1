package flow

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/types"
)

// watermarks holds the watermark of each column of each node around an epoch.
// They follow from those of the scans by the plan's marks alone, so they are
// derived once for all workers and need no state. See Wait for the one exception.
type watermarks struct {
	before, after [][]types.EventTime
}

func newWatermarks(p *plan.Plan) watermarks {
	var w watermarks
	for _, node := range p.Nodes {
		w.before = append(w.before, NoMarks(len(node.Columns)))
		w.after = append(w.after, NoMarks(len(node.Columns)))
	}
	return w
}

// NoMarks returns the watermarks of columns that promise nothing.
func NoMarks(columns int) []types.EventTime {
	return slices.Repeat([]types.EventTime{types.NoWatermark}, columns)
}

// derive sets the watermarks of node n, after those of its inputs.
func (w *watermarks) derive(n int, node *plan.Node, scanned *Input) {
	if scanned != nil {
		copy(w.before[n], scanned.Before)
		copy(w.after[n], scanned.After)
		return
	}
	for _, marks := range [][][]types.EventTime{w.before, w.after} {
		for _, mark := range node.Marks {
			least := types.EndOfTime
			for _, term := range mark.Terms {
				least = min(least, term.Of(marks[node.Inputs[term.Input]][term.Column]))
			}
			marks[n][mark.Column] = least
		}
	}
}
