package machine

import (
	"slices"

	"freshet/exec/flow"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

// Lookups is the part of a view's status about rows that wait for a lookup table.
type Lookups struct {
	Waits []flow.Wait `json:",omitzero"` // never changed in place

	// Full says that so many wait that the view should read no further.
	Full bool `json:",omitzero"`

	// Birth follows the rows of the backfill, once that has ended.
	Birth Barrier `json:",omitzero"`
}

// Waiting returns how many rows wait, and their size.
func (l *Lookups) Waiting() (rows, bytes int64) {
	for _, w := range l.Waits {
		rows, bytes = rows+w.Rows, bytes+w.Bytes
	}
	return rows, bytes
}

// Barrier follows what a view had read by some epoch through each of its lookups
// in turn. Rows that come later cannot keep it back for ever.
type Barrier struct {
	Stage   int    `json:",omitzero"` // the Wait that it has reached
	Epoch   uint64 // by which all rows before it were there
	Cleared uint64 `json:",omitzero"` // by which they had left
}

// Pass moves b on by a view's status after an epoch, and reports whether the rows
// before it, and their watermarks, have passed all lookups.
func (b *Barrier) Pass(l *Lookups, epoch uint64) bool {
	for ; b.Stage < len(l.Waits); *b = (Barrier{Stage: b.Stage + 1, Epoch: epoch}) {
		w := l.Waits[b.Stage]
		if w.Rows > 0 && w.Since <= b.Epoch {
			return false
		}
		if b.Cleared == 0 {
			b.Cleared = epoch
		}
		if b.Cleared == epoch && !w.Settled() {
			return false
		}
	}
	return true
}

// waitingRowBytes makes a backlog of wide rows full early.
const waitingRowBytes = 1 << 10

// noteWaits follows a run. A view whose watermarks lag is due at once.
func (m *Machine) noteWaits(n *node) {
	l := &n.Lookups
	l.Waits = n.view.graph.Waits()
	rows, bytes := l.Waiting()
	l.Full, n.Idle = max(rows, bytes/waitingRowBytes) >= int64(m.config.BackfillRows), n.Idle && rows == 0
	if slices.ContainsFunc(l.Waits, func(w flow.Wait) bool { return !w.Settled() }) {
		n.Due = new(types.NoWatermark)
	}
}

func (n *node) backfilling() bool {
	return slices.ContainsFunc(n.Feeds, func(f Feed) bool { return f.Backfill != nil })
}

// caughtUp reports whether all that a new view found stored has reached its result.
func (n *node) caughtUp(epoch uint64) bool {
	if n.backfilling() || n.Lookups.Waits == nil {
		return !n.backfilling()
	}
	if n.Lookups.Birth.Epoch == 0 {
		n.Lookups.Birth.Epoch = epoch
	}
	return n.Lookups.Birth.Pass(&n.Lookups, epoch)
}

// busy reports whether n needs another epoch at once. Watermarks that lag behind
// rows that still wait can go with the next answers, or the next tick.
func (n *node) busy() bool {
	switch l := &n.Lookups; {
	case n.Failure != "":
		return false
	case l.Waits == nil:
		return n.Filling()
	case n.Born == 0 && n.backfilling() && !l.Full:
		return true
	}
	return slices.ContainsFunc(n.Lookups.Waits, func(w flow.Wait) bool { return w.Rows == 0 && !w.Settled() })
}

// HeldBack returns the least watermark that a lookup table holds back while rows
// wait for it. It is EndOfTime if there is none.
func (r *Relation) HeldBack() (table catalog.ID, watermark types.EventTime) {
	watermark = types.EndOfTime
	for _, w := range r.Lookups.Waits {
		node := r.Plan.Nodes[w.Node]
		for _, mark := range node.Marks {
			if at := w.Next[mark.Column]; w.Rows > 0 && at < watermark {
				table, watermark = r.Plan.AnswerScan(node).Scan.Relation, at
			}
		}
	}
	return table, watermark
}

// WaitingFor returns how many rows of a view wait for a lookup table.
func (r *Relation) WaitingFor(table catalog.ID) (rows int64) {
	for _, w := range r.Lookups.Waits {
		if r.Plan.AnswerScan(r.Plan.Nodes[w.Node]).Scan.Relation == table {
			rows += w.Rows
		}
	}
	return rows
}

// Awaited returns the exact form of the keys of a lookup table for which rows of a
// running view wait: all of them, or those that its last epoch has added and that
// no call has returned yet.
func (m *Machine) Awaited(view, table catalog.ID, all bool) (keys [][]byte) {
	n := m.nodes[view]
	for _, w := range n.Lookups.Waits {
		if n.Plan.AnswerScan(n.Plan.Nodes[w.Node]).Scan.Relation == table {
			keys = n.view.graph.Awaited(keys, w.Node, all)
		}
	}
	return keys
}
