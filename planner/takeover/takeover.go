// Package takeover decides which parts of a running view its new definition can
// keep. It is a pure function of the two plans, so EXPLAIN and the engine agree.
//
// A node can be kept if the old plan has one that computes the same from the same
// inputs. It is, unless a new consumer needs its past output and it cannot replay
// that. All else is built from its inputs.
package takeover

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

// View is one definition of a view.
type View struct {
	*catalog.Relation
	plan.Running
}

// Decide compares two definitions. It takes from next the key that its rows and
// those which stay would not have together.
func Decide(c *catalog.Catalog, old, next View) (*plan.Takeover, error) {
	d := &decision{catalog: c, old: old, next: next, twins: twins(old, next)}
	if (!next.Keyed || d.keyCovers()) && next.Plan.Root().Expire == nil {
		d.final = d.finalColumns()
	}
	t := &plan.Takeover{View: old.ID, Repairs: old.Failed}
	for again := true; again; again = d.barConsumersOfBuilt(t.Steps) {
		t.Rows = d.fate()
		t.Steps = d.steps(t.Rows)
	}
	switch {
	case t.Rows == plan.Unchanged:
		next.Keyed, next.Key = next.Keyed && old.Keyed && slices.Equal(next.Key, old.Key), old.Key
		next.Keyed = next.Keyed && (!old.Forgot || next.TTL.Forgets || HasTimedKey(old.Relation))
	case old.TTL.Renews:
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "replacing the query of an append-only deduplication that has a TTL is not supported").
			WithDetail("The rows of %q expire with its state, which the new definition would not keep.", old.DisplayName()).
			WithHint("Change only the length of the TTL, or drop the view and create it again.")
	case t.Rows == plan.Appended:
		next.Keyed = next.Keyed && d.keyCovers() && (len(d.finalColumns()) > 0 || !old.Forgot && d.continues(t.Steps))
	default:
		t.Final = d.final
	}
	if !next.Keyed {
		next.Key = nil
	}
	return t, nil
}

// HasTimedKey reports whether a watermark keeps an old key from coming again.
func HasTimedKey(r *catalog.Relation) bool {
	return slices.ContainsFunc(r.Key, func(c int) bool { return r.Columns[c].Watermarked })
}

type decision struct {
	catalog   *catalog.Catalog
	old, next View
	twins     []int // for each new node, the old one that it can take over, or -1
	final     []int // as in plan.Takeover
}

// sameResult returns the new node that has the old root's output, if all that
// follows it only expires rows. Otherwise it returns -1.
func (d *decision) sameResult() int {
	nodes, root := d.next.Plan.Nodes, len(d.old.Plan.Nodes)-1
	n := len(nodes) - 1
	if d.twins[n] != root && nodes[n].Expire != nil && d.old.TTL.Micros == 0 {
		if n = nodes[n].Inputs[0]; d.twins[n] != root && nodes[n].Exchange != nil {
			n = nodes[n].Inputs[0]
		}
	}
	if d.twins[n] != root || len(d.old.Columns) != len(d.next.Columns) {
		return -1
	}
	return n
}

func (d *decision) fate() plan.RowFate {
	switch {
	case d.sameResult() >= 0:
		return plan.Unchanged
	case d.old.AppendOnly && d.next.AppendOnly:
		return plan.Appended
	}
	return plan.Revised
}

// steps works from the root down.
func (d *decision) steps(rows plan.RowFate) []plan.Step {
	nodes, same := d.next.Plan.Nodes, d.sameResult()
	steps, root := make([]plan.Step, len(nodes)), len(nodes)-1
	wanted, past := make([]bool, len(nodes)), make([]bool, len(nodes)) // by a built consumer
	wanted[root], past[root] = true, rows == plan.Revised
	for i, n := range slices.Backward(nodes) {
		s, twin := &steps[i], d.twins[i]
		switch {
		case !wanted[i]:
		case twin >= 0 && (!past[i] || i == same || replays(d.old.Plan.Nodes[twin], n) || d.replaysOpenWindows(i)):
			s.Kept, s.Replays = true, past[i]
		case n.Scan != nil && !past[i]:
			s.From = d.soleScan(n.Scan.Relation)
			s.Built = s.From < 0 && d.isSource(n)
		default:
			s.Built = true
			for side, input := range n.Inputs {
				remembers := len(n.State) > 0 && (n.LookupJoin == nil || side > 0)
				wanted[input], past[input] = true, past[input] || past[i] || remembers
			}
		}
		if s.Kept {
			s.From = twin
			for _, input := range n.Inputs {
				steps[input].Kept = true
			}
		}
	}
	return steps
}

func (d *decision) isSource(n *plan.Node) bool {
	return n.Scan != nil && d.catalog.Relation(n.Scan.Relation).Kind.External()
}

// soleScan returns the old plan's scan of a relation, or -1 unless it has exactly one.
func (d *decision) soleScan(id catalog.ID) int {
	scans := func(n *plan.Node) bool { return n.Scan != nil && n.Scan.Relation == id }
	first := slices.IndexFunc(d.old.Plan.Nodes, scans)
	if slices.ContainsFunc(d.old.Plan.Nodes[first+1:], scans) {
		return -1
	}
	return first
}

// barConsumersOfBuilt rules out keeping what lies above state or a source that is
// built anew, whose output need not repeat the old. It reports whether any was kept.
func (d *decision) barConsumersOfBuilt(steps []plan.Step) (found bool) {
	for i, n := range d.next.Plan.Nodes {
		clash := steps[i].Kept && steps[i].Built && (len(n.State) > 0 || d.isSource(n))
		if clash || slices.ContainsFunc(n.Inputs, func(input int) bool { return d.twins[input] < 0 }) {
			d.twins[i], found = -1, found || clash
		}
	}
	return found
}

// replays reports whether the state of a node yields all that it has emitted.
func replays(old, n *plan.Node) bool {
	if old.Expiry.Micros > 0 && !old.Expiry.Retracts || len(n.Marks) > 0 {
		return false
	}
	a, j := n.Aggregate, n.Join
	return a != nil && a.Window == nil && a.Closing == nil || j != nil && j.Kind == plan.InnerJoin && !j.Nearest
}

// replaysOpenWindows reports whether a node stores each open window, and whether
// the rows of all others are among the final ones that stay.
func (d *decision) replaysOpenWindows(node int) bool {
	a := d.next.Plan.Nodes[node].Aggregate
	if a == nil || a.OnClose || a.Tables()[0] != plan.WindowsTable || d.old.TTL.Micros > 0 {
		return false
	}
	return slices.ContainsFunc(d.final, func(c int) bool {
		bound, start := origin(d.next.Plan, c, node), len(a.Group)
		return bound == origin(d.old.Plan, c, d.twins[node]) && (bound == start+1 || bound == start && a.Window.Uniform())
	})
}

// origin returns the column of a node whose watermark a column of the result has,
// or -1 unless only projections, filters and exchanges lie between.
func origin(p *plan.Plan, column, node int) int {
	for n := p.Root(); n != p.Nodes[node]; n = p.Nodes[n.Inputs[0]] {
		at := slices.IndexFunc(n.Marks, func(m plan.Mark) bool { return m.Column == column })
		if at < 0 || n.Project == nil && n.Filter == nil && n.Exchange == nil {
			return -1
		}
		terms := n.Marks[at].Terms
		if len(terms) != 1 || terms[0] != (plan.MarkTerm{Column: terms[0].Column}) {
			return -1
		}
		column = terms[0].Column
	}
	return column
}

// keyCovers reports whether the old rows are unique by the new key.
func (d *decision) keyCovers() bool {
	return d.old.Keyed && !slices.ContainsFunc(d.old.Key, func(c int) bool { return !slices.Contains(d.next.Key, c) })
}

// finalColumns returns those whose watermark parts old keys from new ones.
func (d *decision) finalColumns() (columns []int) {
	for c, column := range d.old.Columns {
		if column.Watermarked && d.next.Columns[c].Watermarked && (!d.next.Keyed || slices.Contains(d.next.Key, c)) {
			columns = append(columns, c)
		}
	}
	return columns
}

// continues reports whether the new plan only reshapes the rows that the old one would meet.
func (d *decision) continues(steps []plan.Step) bool {
	for i, n := range d.next.Plan.Nodes {
		if steps[i].Built && (len(n.State) > 0 || n.Scan != nil) || !steps[i].Kept && n.Scan != nil && steps[i].From < 0 {
			return false
		}
	}
	return !d.old.Failed
}

// Rereads returns the relations that a takeover reads from their start.
func Rereads(t *plan.Takeover, p *plan.Plan) (ids []catalog.ID) {
	for i, n := range p.Nodes {
		if n.Scan != nil && t.Steps[i].Built && !slices.Contains(ids, n.Scan.Relation) {
			ids = append(ids, n.Scan.Relation)
		}
	}
	return ids
}

// HistoryGone is the refusal of a rebuild over an input that has lost rows.
func HistoryGone(view, input string) *sql.Error {
	return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "cannot rebuild %q, because part of the history of %s is gone", view, input).
		WithHint("EXPLAIN the statement to see what is rebuilt. To build it from what is left, add WITH (allow_partial_history = true).")
}

// Relied is the refusal of a definition that would fail a dependant.
func Relied(view, dependant *catalog.Relation, property string) *sql.Error {
	return sql.Errorf(sql.DependentObjectsStillExist, sql.NoPos, "cannot replace materialized view %s because %s %s relies on its %s",
		view.DisplayName(), dependant.Kind, dependant.DisplayName(), property).
		WithHint("Keep that in the new definition, or drop %s first.", dependant.DisplayName())
}
