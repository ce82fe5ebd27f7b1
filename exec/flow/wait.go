package flow

import (
	"slices"

	"freshet/exec/op"
	"freshet/sql/types"
)

// Wait is what a run has left waiting in an op.Waiter, over all workers. It is
// immutable, and is stored as JSON.
//
// Watermarks are derived before a run, when nobody knows which rows it will leave
// waiting. So those of such a node lag by one run: each run passes on what was
// safe at the end of the one before.
type Wait struct {
	Node        int
	Rows, Bytes int64  `json:",omitzero"`
	Since       uint64 `json:",omitzero"` // the epoch in which the oldest row came

	// The watermarks of the node's columns, as the last run has passed them on and
	// as the next one will.
	Passed, Next []types.EventTime
}

// Settled reports whether another run would pass on no newer watermark.
func (w Wait) Settled() bool { return slices.Equal(w.Passed, w.Next) }

// waiter is a node whose operators are op.Waiters.
type waiter struct {
	Wait
	free []types.EventTime // its watermarks after this run, if no row waited
}

func (g *Graph) findWaiters() {
	for n, node := range g.config.Plan.Nodes {
		if node.AsksOutside() && (g.config.Dormant == nil || !g.config.Dormant[n]) {
			none := NoMarks(len(g.marks.after[n]))
			g.waiters = append(g.waiters, waiter{Wait: Wait{Node: n, Passed: none, Next: none}})
		}
	}
}

// SetWaits gives the next run its epoch, and what Waits returned after the last.
func (g *Graph) SetWaits(epoch uint64, waits []Wait) {
	for i, w := range waits {
		g.waiters[i].Wait = w
	}
	for _, w := range g.waiters {
		g.epochs[w.Node].Number = epoch
	}
}

// holdBack follows the deriving of a node's watermarks. It reports whether the run
// moves any that were held.
func (g *Graph) holdBack(n int) bool {
	i := slices.IndexFunc(g.waiters, func(w waiter) bool { return w.Node == n })
	if i < 0 {
		return false
	}
	w := &g.waiters[i]
	w.free = append(w.free[:0], g.marks.after[n]...)
	copy(g.marks.before[n], w.Passed)
	copy(g.marks.after[n], w.Next)
	return !w.Settled()
}

// Waits follows a run, and returns a Wait for each node that can have one, in order.
func (g *Graph) Waits() (waits []Wait) {
	for _, old := range g.waiters {
		w := Wait{Node: old.Node, Passed: old.Next, Next: slices.Clone(old.free)}
		for _, b := range g.backlogs(w.Node) {
			if b.Rows > 0 && (w.Rows == 0 || b.Since < w.Since) {
				w.Since = b.Since
			}
			w.Rows, w.Bytes = w.Rows+b.Rows, w.Bytes+b.Bytes
			for i, mark := range g.config.Plan.Nodes[w.Node].Marks {
				w.Next[mark.Column] = max(w.Passed[mark.Column], min(w.Next[mark.Column], b.Least[i]))
			}
		}
		waits = append(waits, w)
	}
	return waits
}

func (g *Graph) backlogs(node int) (all []op.Backlog) {
	for _, w := range g.workers {
		all = append(all, w.waiter(node).Backlog())
	}
	for _, r := range g.reports {
		all = append(all, r.Backlogs[node]...)
	}
	return all
}

// Awaited is op.Waiter.Awaited for all workers of a node.
func (g *Graph) Awaited(dst [][]byte, node int, all bool) [][]byte {
	if g.config.Crew != nil {
		return append(dst, g.config.Crew.Awaited(node, all)...)
	}
	for _, w := range g.workers {
		dst = w.waiter(node).Awaited(dst, all)
	}
	return dst
}

func (w *worker) waiter(node int) op.Waiter {
	waiter, _ := w.nodes[node].operator.(op.Waiter)
	return waiter
}
