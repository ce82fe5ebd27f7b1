// Package machine is the deterministic core of the engine: an epoch is a pure
// function of the state and one Record.
//
// A running server and recovery call the same code with the same records. The
// machine reads no clock, file or socket and waits for nothing, so what a crash
// loses is computed again exactly. It belongs to one goroutine; others read the
// immutable Versions that it hands out.
package machine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"freshet/exec/flow"
	"freshet/exec/intake"
	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
	"freshet/state/scratch"
)

// Config describes a machine.
type Config struct {
	Store   *state.Store
	Epoch   uint64 // of the checkpoint that the store holds
	Workers int
	Shards  Shards // nil unless the operators' state is in a cluster
	Log     zerolog.Logger

	// System holds the relations that are in every catalog and computed elsewhere.
	System []*catalog.Relation

	// ChangelogBytes caps the changelog of each updating table and view.
	ChangelogBytes int64
	// BackfillRows is about how many rows one scan catches up by in one epoch.
	BackfillRows int
	// HoldBytes is the most of an epoch's rows that one step gathers in memory; 0 for no limit.
	HoldBytes int
}

// Machine holds all relations.
type Machine struct {
	config  Config
	store   *state.Store
	epoch   uint64
	catalog *catalog.Catalog
	nextID  catalog.ID

	nodes map[catalog.ID]*node
	byID  []*node
	order []*node // each node after its inputs
	meta  meta
	gaps  []Gap

	ledger   *ledger
	receipts *state.Rows

	// What this recovery has found: see verify.
	doubted    map[catalog.ID]bool
	mismatches int64
}

// node is a relation with its tables.
type node struct {
	Relation
	published *Relation // nil if the status has changed since
	unsaved   bool      // the status has changed since the last checkpoint
	fresh     bool      // the definition is in no checkpoint

	entries   *state.Rows // nil if it keeps none
	log       *state.Log  // nil if it stores nothing
	forgotten *state.Log  // see stored.Forget; nil until needed
	view      *view       // nil unless it has a plan and runs
	space     *scratch.Space

	changes []vec.Chunk // of the running epoch, retractions first
	applied []vec.Chunk // those of its entries, if it has forgotten rows
	arrival *arrival    // only in the epoch of a switch
}

// touch announces a change of the status.
func (n *node) touch() { n.published, n.unsaved = nil, true }

// Open returns the machine that the store's checkpoint holds.
func Open(c Config) (*Machine, error) {
	m := &Machine{
		config: c, store: c.Store, epoch: c.Epoch, nextID: catalog.FirstUserID,
		catalog: new(catalog.Catalog).With(c.System...), nodes: map[catalog.ID]*node{},
	}
	m.ledger, m.doubted = newLedger(c.Store), map[catalog.ID]bool{}
	m.openSpace()
	m.receipts = c.Store.Rows(receiptsID)
	if err := m.load(); err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	return m, nil
}

// NextID returns the ID that the next relation must have.
func (m *Machine) NextID() catalog.ID { return m.nextID }

// Apply runs the next epoch, and completes its record. After an error, which
// comes from the store, the machine must not be used.
func (m *Machine) Apply(r *Record) error { return m.run(&epoch{Record: r}) }

// Replay runs an epoch again from its complete record.
func (m *Machine) Replay(r *Record) error {
	return m.run(&epoch{Record: r, replay: true, digests: map[catalog.ID]uint64{}})
}

// epoch is a record that is being run.
type epoch struct {
	*Record
	replay  bool
	digests map[catalog.ID]uint64 // on replay
	slices  map[feedID]*intake.Slice
}

type feedID struct {
	relation catalog.ID
	scan     int
}

func (m *Machine) run(e *epoch) error {
	m.epoch = e.Epoch
	defer m.leaveSpace()
	if m.config.Shards != nil {
		defer m.config.Shards.EndEpoch()
	}
	if err := m.define(e); err != nil {
		return err
	}
	for _, d := range e.Delivered {
		if n := m.nodes[d.Sink]; n != nil {
			m.noteDelivery(n, d.Epoch)
		}
	}
	if err := m.control(e); err != nil {
		return err
	}
	m.noteClog()
	if err := m.keepReceipts(e); err != nil {
		return err
	}
	m.takeInputs(e)
	for _, n := range m.order {
		if err := m.step(e, n); err != nil {
			return fmt.Errorf("epoch %d of %q: %w", e.Epoch, n.DisplayName(), err)
		}
	}
	if e.replay {
		m.verify(e)
	}
	for _, n := range m.order {
		n.changes, n.applied, n.arrival = nil, nil, nil
		if err := m.expire(n, e.ClockMicros); err != nil {
			return err
		}
	}
	return nil
}

// takeInputs moves the feeds on, and lists what they left out.
func (m *Machine) takeInputs(e *epoch) {
	e.slices = make(map[feedID]*intake.Slice, len(e.Inputs))
	for i := range e.Inputs {
		in := &e.Inputs[i]
		n := m.nodes[in.Relation]
		n.touch()
		n.Feeds[in.Scan].advance(&in.Slice, e.ClockMicros)
		e.slices[feedID{in.Relation, in.Scan}] = &in.Slice
		if in.Serials != nil {
			n.Serials = in.Serials
		}
		switch {
		case len(in.Rejects) == 0:
		case n.Plan == nil:
			m.ledger.addRejects(n.Definition.Relation, "", in.Rejects)
		default:
			source := m.nodes[flow.Scans(n.Plan)[in.Scan].Scan.Relation]
			m.ledger.addRejects(source.Definition.Relation, n.DisplayName(), in.Rejects)
		}
	}
}

func (m *Machine) step(e *epoch, n *node) error {
	switch {
	case n.view != nil:
		return m.runView(e, n)
	case n.Plan != nil: // it has failed
		return nil
	case n.Kind == catalog.Index:
		return m.runIndex(e, n)
	case n.ID == RejectedRows.ID:
		changes, err := m.ledger.settle(e.Epoch, e.ClockMicros)
		if err != nil {
			return err
		}
		return m.write(e, n, changes)
	}
	slice := e.slices[feedID{n.ID, 0}]
	if slice == nil {
		return nil
	}
	n.Marks = sourceMarks(n.Definition.Relation, nil, slice.Progress.Watermark)
	return m.write(e, n, slice.Chunks)
}

// sourceMarks returns the watermarks of the given columns of a table or source,
// or of all if columns is nil.
func sourceMarks(r *catalog.Relation, columns []int, watermark types.EventTime) []types.EventTime {
	marks := flow.NoMarks(len(r.Columns))
	if r.Watermark != nil && r.Columns[r.Watermark.Column].Watermarked {
		marks[r.Watermark.Column] = watermark
	}
	if columns == nil {
		return marks
	}
	return pickMarks(marks, columns)
}

func pickMarks(marks []types.EventTime, columns []int) []types.EventTime {
	picked := make([]types.EventTime, len(columns))
	for i, c := range columns {
		picked[i] = marks[c]
	}
	return picked
}

// write stores the net changes of a relation that has no workers of its own.
func (m *Machine) write(e *epoch, n *node, changes []vec.Chunk) error {
	if len(changes) == 0 {
		return nil
	}
	if n.entries != nil {
		run, err := stored.Writes(stored.Encoder{Relation: n.Definition.Relation}, n.entries, changes)
		if err != nil {
			return err
		}
		n.entries.Apply(run)
	}
	return m.logChanges(e, n, changes)
}

// Busy reports whether an epoch would have work to do without any input.
func (m *Machine) Busy() bool {
	return slices.ContainsFunc(m.order, (*node).busy)
}

// arrange orders the nodes. Those that read the rejected rows come after them,
// and so after all other views, which may add to them.
func (m *Machine) arrange() {
	m.byID = m.byID[:0]
	for _, n := range m.nodes {
		m.byID = append(m.byID, n)
	}
	slices.SortFunc(m.byID, func(a, b *node) int { return cmp.Compare(a.ID, b.ID) })
	for _, n := range m.byID {
		m.trace(n)
	}
	m.order = m.order[:0]
	// A replaced view may read newer relations, but has more ancestors than any of them.
	byDepth := slices.SortedStableFunc(slices.Values(m.byID), func(a, b *node) int { return cmp.Compare(len(a.Ancestors), len(b.Ancestors)) })
	for _, audits := range []bool{false, true} {
		for _, n := range byDepth {
			if n.Reads(RejectedRows.ID) == audits {
				m.order = append(m.order, n)
			}
		}
	}
}

// trace finds the ancestors of a node, unless it has them.
func (m *Machine) trace(n *node) {
	if n.Ancestors != nil {
		return
	}
	for _, id := range n.Inputs {
		n.Ancestors = append(n.Ancestors, id)
		if input := m.nodes[id]; input != nil {
			m.trace(input)
			n.Ancestors = append(n.Ancestors, input.Ancestors...)
		}
	}
	slices.Sort(n.Ancestors)
	n.Ancestors = slices.Compact(n.Ancestors)
}
