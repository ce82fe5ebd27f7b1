package machine

import (
	"encoding/binary"
	"maps"
	"slices"

	"freshet/exec/flow"
	"freshet/exec/op/expiry"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/state"
)

// A successor is the new definition of a view while it is built: a relation that is
// never born. Only its built nodes run. Their tables are in the view's group from
// the start, so the switch moves none, while its rows are in a group of its own.

// The numbers of a successor's nodes and tables lie above those of any first plan,
// and below the bits that package expiry uses.
const (
	firstNumber = 1 << 20
	lastNumber  = 1<<24 - 1
)

// Successor returns the definition that builds a replacement beside r, or nil if r
// has run out of numbers.
func (r *Relation) Successor(id catalog.ID, next *catalog.Relation, p *plan.Plan, t *plan.Takeover) *Definition {
	d := &Definition{Relation: next.Clone(), Plan: &plan.Plan{Version: p.Version}, Takeover: t}
	d.ID, d.Name = id, r.Name+" (new definition)"
	tables, number := flow.Tables(r.Plan, stored.FirstOperatorID(r.Relation)), max(r.Numbered, firstNumber)
	for i, node := range p.Nodes {
		n := *node
		n.Home = plan.Home{Group: uint32(r.ID), Table: number, Serial: number}
		if step := t.Steps[i]; step.Kept && !step.Built {
			if n.Home.Serial = r.Plan.Serial(step.From); len(n.State) > 0 {
				n.Home.Table = tables[step.From][0].Index
			}
		}
		d.Plan.Nodes, number = append(d.Plan.Nodes, &n), number+numbersOf(node)
	}
	if number > lastNumber {
		return nil
	}
	return d
}

func numbersOf(n *plan.Node) uint32 { return uint32(max(len(n.State), 1)) }

// Succeeds reports whether r is the successor of a view.
func (r *Relation) Succeeds(view catalog.ID) bool {
	return r.Takeover != nil && r.Takeover.View == view
}

// Filling reports whether r has yet to catch up with its stored inputs.
func (r *Relation) Filling() bool {
	if r.Takeover == nil {
		return r.Born == 0
	}
	return slices.ContainsFunc(r.Feeds, func(f Feed) bool { return f.Backfill != nil }) || r.Lookups.Birth.Stage < len(r.Lookups.Waits)
}

// Dormant reports whether scan i of a successor is left to the view until the switch.
func (r *Relation) Dormant(i int) bool { return r.Takeover != nil && !r.scanStep(i).Built }

func (r *Relation) scanStep(i int) plan.Step {
	return r.Takeover.Steps[slices.Index(r.Plan.Nodes, flow.Scans(r.Plan)[i])]
}

// feedOf returns the feed of the scan that is the given node.
func (r *Relation) feedOf(node int) Feed {
	return r.Feeds[slices.Index(flow.Scans(r.Plan), r.Plan.Nodes[node])]
}

// dormantNodes is for flow.Config.
func (r *Relation) dormantNodes() (dormant []bool) {
	if r.Takeover != nil {
		for _, step := range r.Takeover.Steps {
			dormant = append(dormant, !step.Built)
		}
	}
	return dormant
}

// Asking reports whether rows wait in a lookup that a switch would discard or that
// has been built. An append-only view could then lose them, or emit them twice.
func (r *Relation) Asking(view *Relation) bool {
	unsettled := func(w flow.Wait) bool { return w.Rows > 0 || !w.Settled() }
	discarded := func(w flow.Wait) bool { return unsettled(w) && !keeps(r.Takeover, w.Node) }
	return slices.ContainsFunc(r.Lookups.Waits, unsettled) || view.Failure == "" && slices.ContainsFunc(view.Lookups.Waits, discarded)
}

// keeps reports whether a takeover keeps a node of the old plan.
func keeps(t *plan.Takeover, node int) bool {
	return slices.ContainsFunc(t.Steps, func(s plan.Step) bool { return s.Kept && s.From == node })
}

// beginSuccession follows the creation of a successor.
func (m *Machine) beginSuccession(s *node) {
	view := m.nodes[s.Takeover.View]
	view.touch()
	view.Numbered = max(view.Numbered, firstNumber)
	for _, n := range s.Plan.Nodes {
		view.Numbered += numbersOf(n)
	}
	for i := range s.Feeds {
		if feed := &s.Feeds[i]; s.Dormant(i) {
			if feed.Backfill = nil; feed.Progress != nil {
				feed.Progress = view.feedOf(s.scanStep(i).From).Progress
			}
		}
	}
}

// home returns the relation under which the failed rows of n are listed.
func (m *Machine) home(n *node) *node {
	if n.Takeover != nil {
		return m.nodes[n.Takeover.View]
	}
	return n
}

// tablesOf returns those of some nodes of n's plan, with all that lie beside them.
func tablesOf(n *node, wanted func(node int) bool) (ids []state.TableID) {
	for i, tables := range flow.Tables(n.Plan, stored.FirstOperatorID(n.Definition.Relation)) {
		for _, id := range tables {
			if wanted(i) {
				ids = append(ids, expiry.AllTables(id)...)
			}
		}
	}
	return ids
}

func (m *Machine) dropBuiltTables(s *node) {
	m.dropTables(tablesOf(s, func(node int) bool { return s.Takeover.Steps[node].Built }))
}

// failSuccession follows the failure of a successor, or of a view that may have one.
func (m *Machine) failSuccession(n *node) {
	if n.Takeover != nil {
		m.dropBuiltTables(n)
	}
	for _, s := range m.byID {
		if s.Succeeds(n.ID) && s.Failure == "" {
			m.fail(s, "the view failed meanwhile: "+n.Failure)
		}
	}
}

// endSuccession precedes the drop of a successor, or of a view that may have one.
func (m *Machine) endSuccession(n *node) error {
	if at := slices.IndexFunc(m.byID, func(s *node) bool { return s.Succeeds(n.ID) }); at >= 0 {
		return m.drop(m.byID[at].ID)
	}
	if n.Takeover == nil {
		return nil
	}
	m.dropBuiltTables(n)
	return m.ledger.withdrawErrorsOf(n.Takeover.View, n.ErrorsByNode)
}

// The last bytes of a rowHash are the serial number of the node that failed.
const serialAt = len(rowHash{}) - 4

func serialOf(hash []byte) uint32 { return binary.BigEndian.Uint32(hash[serialAt:]) }

// tallyErrors adds an epoch's failed rows to ErrorsByNode.
func (n *node) tallyErrors(weights map[rowHash]int64) {
	tally := map[uint32]int64{}
	maps.Copy(tally, n.ErrorsByNode)
	for hash, weight := range weights {
		tally[serialOf(hash[:])] += weight
	}
	maps.DeleteFunc(tally, func(_ uint32, rows int64) bool { return rows == 0 })
	n.ErrorsByNode = tally
}

// withdrawErrorsOf unlists the rows on which some nodes of a view had failed.
func (l *ledger) withdrawErrorsOf(id catalog.ID, nodes map[uint32]int64) error {
	if len(nodes) == 0 {
		return nil
	}
	index, prefix := l.index.Reader(), metaKey('e', id)
	defer index.Close()
	return stored.ScanEntries(index, stored.Under(prefix), func(key, _ []byte, copies int64) error {
		if _, gone := nodes[serialOf(key[len(prefix):])]; gone {
			l.errors[string(key)] = listing{weight: -copies}
		}
		return nil
	})
}
