package machine

import (
	"errors"
	"fmt"
	"slices"

	"freshet/exec/flow"
	"freshet/exec/intake"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql/catalog"
)

// define applies the DDL of an epoch.
func (m *Machine) define(e *epoch) error {
	for _, id := range e.Dropped {
		if err := m.drop(id); err != nil {
			return err
		}
	}
	if e.Schemas != nil {
		m.catalog = m.catalog.WithSchemas(e.Schemas)
	}
	if e.Notes != nil {
		m.catalog = m.catalog.WithNotes(e.Notes)
	}
	if e.Access != nil {
		m.catalog = m.catalog.WithAccess(e.Access)
	}
	for _, r := range e.Altered {
		if err := m.alter(r); err != nil {
			return err
		}
	}
	for _, d := range e.Created {
		if err := m.create(d); err != nil {
			return err
		}
	}
	if e.Switched != 0 {
		return m.switchOver(e, m.nodes[e.Switched])
	}
	return nil
}

// alter gives a relation other names or more columns, or a plain view another
// query. Plans know columns by their places, so they run on unchanged.
func (m *Machine) alter(r *catalog.Relation) error {
	n := m.nodes[r.ID]
	old, definition := n.Definition.Relation, *n.Definition
	definition.Relation = r
	n.Definition, n.fresh = &definition, true
	n.Marks = slices.Concat(n.Marks, flow.NoMarks(len(r.Columns)-len(old.Columns)))
	n.touch()
	m.catalog = m.catalog.With(r)
	if !slices.Equal(old.Inputs, r.Inputs) {
		for _, other := range m.byID {
			other.Ancestors, other.published = nil, nil
		}
		m.arrange()
	}
	return m.ledger.rename(old.DisplayName(), r.DisplayName())
}

func (m *Machine) create(d *Definition) error {
	m.nextID = d.ID + 1
	n, err := m.add(d, m.firstStatus(d))
	if err != nil {
		return err
	}
	if n.fresh = true; d.Takeover != nil {
		m.beginSuccession(n)
	}
	n.touch()
	m.arrange()
	if n.Born != 0 {
		m.catalog = m.catalog.With(d.Relation)
	}
	return nil
}

func (m *Machine) firstStatus(d *Definition) Status {
	s := Status{Marks: flow.NoMarks(len(d.Columns))}
	if d.Kind == catalog.Index {
		s.Feeds = []Feed{{Backfill: new(Cursor)}}
		return s
	}
	if d.Plan == nil {
		s.Born = m.epoch
		if d.Kind == catalog.Table {
			s.Feeds = []Feed{{Progress: new(intake.NewProgress())}}
		}
		return s
	}
	for _, scan := range flow.Scans(d.Plan) {
		feed := Feed{Marks: flow.NoMarks(len(scan.Columns))}
		if m.nodes[scan.Scan.Relation].Kind.External() {
			feed.Progress = new(intake.NewProgress())
		} else {
			feed.Backfill = new(Cursor)
		}
		s.Feeds = append(s.Feeds, feed)
	}
	return s
}

// add opens the tables of a relation.
func (m *Machine) add(d *Definition, s Status) (*node, error) {
	n := &node{Relation: Relation{Definition: d, Status: s}, space: m.store.Space}
	m.nodes[d.ID] = n
	if d.Kind.External() || d.Kind == catalog.View {
		return n, nil
	}
	if d.Kind != catalog.Index {
		n.log = m.store.Log(stored.LogID(d.Relation))
	}
	if stored.HasEntries(d.Relation) && (d.Kind != catalog.Sink || s.Born == 0) {
		n.entries = m.store.Rows(stored.RowsID(d.Relation))
	}
	if d.Plan == nil || s.Failure != "" {
		return n, nil
	}
	if d.Plan.Version != plan.Version { // which is also that of its operators' values
		return nil, fmt.Errorf("%q has a plan of version %d, and this release runs %d: use the release that wrote it", d.DisplayName(), d.Plan.Version, plan.Version)
	}
	n.view = new(view)
	return n, nil
}

func (m *Machine) drop(id catalog.ID) error {
	n := m.nodes[id]
	if n == nil { // a successor that has gone with its view
		return nil
	}
	if err := m.endSuccession(n); err != nil {
		return err
	}
	delete(m.nodes, id)
	m.arrange()
	m.catalog = m.catalog.Without(id)
	m.meta.dropped = append(m.meta.dropped, id)
	m.store.Drop(uint32(id))
	if m.config.Shards != nil && (n.Plan != nil || n.view != nil) { // a successor gives up its plan at the switch
		m.config.Shards.Drop(uint32(id))
	}
	if n.holdsFirstContents() {
		m.store.Drop(stored.RowsID(n.Definition.Relation).Group)
	}
	return errors.Join(m.ledger.withdrawErrors(id), m.forgetSizes(id))
}

// holdsFirstContents reports whether r is a sink that keeps, as entries, the
// contents that it was born with or is still gathering. Without them a backfill
// in slices would send partial results to the target.
func (r *Relation) holdsFirstContents() bool {
	return r.Kind == catalog.Sink && !r.AppendOnly && (r.Born == 0 || r.Delivered < r.Born)
}

// noteDelivery frees what a sink no longer needs.
func (m *Machine) noteDelivery(n *node, epoch uint64) {
	if epoch <= n.Delivered {
		return
	}
	n.touch()
	held := n.holdsFirstContents()
	n.Delivered = epoch
	if held && !n.holdsFirstContents() {
		m.store.Drop(stored.RowsID(n.Definition.Relation).Group)
	}
	n.log.Trim(epoch)
	n.Trimmed, n.LogBytes = epoch, n.log.Bytes()
	if epoch >= n.Born {
		n.BornBytes = 0
	}
}

// Backlog returns the bytes that a sink has yet to deliver, leaving out the
// contents that it started with, which no writer is to blame for.
func (r *Relation) Backlog() int64 {
	if r.Kind != catalog.Sink || r.Born == 0 {
		return 0
	}
	return max(0, r.LogBytes-r.BornBytes)
}
