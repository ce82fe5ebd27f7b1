package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql/expr"
)

// paneChain is an aggregation by window, taken apart so that its filters and
// projections see each row once, and not once for every window.
type paneChain struct {
	windows   *logical.Windows
	partition []logical.Column // of sessions
	steps     []logical.Node   // from the bottom up, without the window's columns

	// bounds defines the columns that depend on the window alone, by its start
	// and end. They are computed after the aggregation.
	bounds logical.Definitions
}

// overPanes lowers an aggregation by window so that a row updates one pane. It
// declines unless the window's columns are used only as group keys, and the
// input is append-only and watermarked.
func (l *lowering) overPanes(n *logical.Aggregate) (stream, bool) {
	if !l.Streaming {
		return stream{}, false
	}
	chain := findPaneChain(n.Input)
	if chain == nil || !chain.serves(n, l.FixedDays) {
		return stream{}, false
	}
	w := chain.windows
	in := l.lower(w.Input)
	if !in.closes(w.Time) {
		return stream{}, false
	}
	for _, step := range chain.steps {
		switch step := step.(type) {
		case *logical.Filter:
			in = l.filter(in, step.Condition)
		case *logical.Project:
			in = l.project(in, step.Output, step.Values)
		case *logical.Series:
			in = l.series(in, step)
		}
	}
	group := slices.DeleteFunc(slices.Clone(n.Group), chain.isBound)
	out := l.twoPhases(in, group, n.Calls, &windowing{shape: w.Shape, time: w.Time, start: w.Start, end: w.End})

	var result logical.Project
	for _, c := range n.Columns() {
		result.Add(c, chain.bounds.Inline(c.Ref()))
	}
	return l.project(out, result.Output, result.Values), true
}

// findPaneChain takes n apart if it is filters, projections and series over windows.
func findPaneChain(n logical.Node) *paneChain {
	switch n := n.(type) {
	case *logical.Windows:
		// A row between two windows must not reach an expression that can fail.
		// Such windows do not overlap, so panes would save nothing anyway.
		if n.Shape.SlideMicros <= n.Shape.SizeMicros {
			return &paneChain{windows: n, bounds: logical.Definitions{n.Start.ID: n.Start.Ref(), n.End.ID: n.End.Ref()}}
		}
	case *logical.Sessions:
		chain := findPaneChain(&n.Windows)
		chain.partition = n.Partition
		return chain
	case *logical.Filter:
		if chain := findPaneChain(n.Input); chain != nil && chain.boundsRead(n.Condition) == 0 {
			chain.steps = append(chain.steps, n)
			return chain
		}
	case *logical.Project:
		if chain := findPaneChain(n.Input); chain != nil && chain.addProject(n) {
			return chain
		}
	case *logical.Series: // as grouping sets have
		chain := findPaneChain(n.Input)
		if chain != nil && !slices.ContainsFunc(n.Args(), func(arg *expr.Expr) bool { return chain.boundsRead(arg) > 0 }) {
			chain.steps = append(chain.steps, n)
			return chain
		}
	}
	return nil
}

// addProject fails if a value mixes the window with the row.
func (c *paneChain) addProject(p *logical.Project) bool {
	step := &logical.Project{}
	for i, value := range p.Values {
		switch c.boundsRead(value) {
		case 0:
			step.Add(p.Output[i], value)
		case len(expr.Columns(value)):
			bound := c.bounds.Inline(value)
			if logical.Size(bound) > maxBoundNodes {
				return false
			}
			c.bounds[p.Output[i].ID] = bound
		default:
			return false
		}
	}
	if time := c.windows.Time; !logical.SetOf(step.Output...)[time.ID] {
		step.Pass(time)
	}
	c.steps = append(c.steps, step)
	return true
}

// maxBoundNodes keeps stacked projections from doubling a bound again and again.
const maxBoundNodes = 1000

func (c *paneChain) boundsRead(e *expr.Expr) int {
	count := 0
	for _, id := range expr.Columns(e) {
		if c.bounds[logical.ID(id)] != nil {
			count++
		}
	}
	return count
}

func (c *paneChain) isBound(column logical.Column) bool { return c.bounds[column.ID] != nil }

// serves reports whether n has one group for each window and other key, and
// aggregates nothing of the window.
func (c *paneChain) serves(n *logical.Aggregate, fixedDays bool) bool {
	for _, call := range n.Calls {
		if slices.ContainsFunc(call.Reads(), c.isBound) {
			return false
		}
	}
	shape := c.windows.Shape
	if shape.Session && !c.groupsAreSessions(n.Group) {
		return false
	}
	return slices.ContainsFunc(n.Group, func(key logical.Column) bool {
		if !c.isBound(key) {
			return false
		}
		bound, _, shifted := logical.Shift(c.bounds[key.ID], fixedDays)
		return shifted && (shape.StepMicros == 0 || logical.ID(bound) == c.windows.End.ID)
	})
}
