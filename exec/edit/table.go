// Package edit holds changes to tables that are not yet part of an epoch: those
// of an open transaction, and the Draft in which the sequencer puts committed
// transactions in order.
//
// Concurrency control is optimistic and by value. A transaction remembers each
// row that it has replaced, and commits only if the table still holds that row.
package edit

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/exec/stored"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/vec"
	"freshet/state"
	"freshet/state/keyset"
)

// Set holds changes to several tables.
type Set map[catalog.ID]*Table

// Table returns the changes to r, which may be none yet.
func (s Set) Table(r *catalog.Relation) *Table {
	if s[r.ID] == nil {
		s[r.ID] = &Table{relation: r, encoder: stored.Encoder{Relation: r}}
	}
	return s[r.ID]
}

// Size returns about the bytes that s holds.
func (s Set) Size() (size int) {
	for _, t := range s {
		size += t.keys.Size() + entryBytes*cap(t.entries) + t.rowBytes
	}
	return size
}

func (s Set) inOrder() []*Table {
	tables := make([]*Table, 0, len(s))
	for _, id := range slices.Sorted(maps.Keys(s)) {
		tables = append(tables, s[id])
	}
	return tables
}

// Table holds the net changes to one table.
type Table struct {
	relation *catalog.Relation
	encoder  stored.Encoder

	keys     keyset.Set // as in package stored
	entries  []entry
	appended []vec.Chunk // all rows of an append-only table, in order
	rowBytes int
}

// entry is the change under one key. Its rows are in exact form and immutable.
type entry struct {
	// With a primary key, after replaces before; nil is no row.
	before, after []byte
	// Without one, the table gains this many copies of after.
	weight int64
}

const entryBytes = 56

// Clone returns a copy that can change without changing s.
func (s Set) Clone() Set {
	clone := make(Set, len(s))
	for _, t := range s {
		c := clone.Table(t.relation)
		for id := range t.entries {
			c.keys.Add(t.keys.Key(uint32(id)))
		}
		c.entries, c.appended, c.rowBytes = slices.Clone(t.entries), slices.Clone(t.appended), t.rowBytes
	}
	return clone
}

// entry returns the entry of a key, and whether it is new.
func (t *Table) entry(key []byte) (*entry, bool) {
	id, added := t.keys.Add(key)
	if added {
		t.entries = append(t.entries, entry{})
	}
	return &t.entries[id], added
}

func (t *Table) keep(row []byte) []byte {
	t.rowBytes += len(row)
	return bytes.Clone(row)
}

// Insert adds rows, each of weight 1. A duplicate of a key in base is an error.
// Without a base, only Draft.Commit finds it.
func (t *Table) Insert(b *vec.Batch, base *state.Snapshot) error {
	if t.relation.AppendOnly {
		chunk := vec.AppendChunk(nil, b)
		t.appended, t.rowBytes = append(t.appended, chunk), t.rowBytes+len(chunk)
	}
	if !t.relation.Keyed {
		if !t.relation.AppendOnly {
			t.count(b, 1)
		}
		return nil
	}
	var committed *state.RowReader
	if base != nil {
		committed = base.Rows(stored.RowsID(t.relation))
		defer committed.Close()
	}
	for i := range b.Len() {
		key, row := t.encoder.Encode(b.Cols, i)
		e, added := t.entry(key)
		taken := e.after != nil
		if added && committed != nil {
			value, err := committed.Get(key)
			if err != nil {
				return err
			}
			taken = value != nil
		}
		if taken {
			return duplicateKey(t.relation, row)
		}
		e.after = t.keep(row)
	}
	return nil
}

// Delete removes rows that the transaction has read, each of weight 1.
func (t *Table) Delete(b *vec.Batch) {
	if !t.relation.Keyed {
		t.count(b, -1)
		return
	}
	for i := range b.Len() {
		key, row := t.encoder.Encode(b.Cols, i)
		e, added := t.entry(key)
		if e.after = nil; added {
			e.before = t.keep(row)
		}
	}
}

func (t *Table) count(b *vec.Batch, weight int64) {
	for i := range b.Len() {
		key, row := t.encoder.Encode(b.Cols, i)
		e, added := t.entry(key)
		if e.weight += weight; added {
			e.after = t.keep(row)
		}
	}
}

// changes returns the net changes, retractions first.
func (t *Table) changes() []vec.Chunk {
	if t.relation.AppendOnly {
		return t.appended
	}
	retractions, insertions := stored.NewPacker(t.relation.Types()), stored.NewPacker(t.relation.Types())
	for _, e := range t.entries {
		switch {
		case e.weight < 0:
			retractions.AddRow(e.after, e.weight)
		case e.weight > 0:
			insertions.AddRow(e.after, e.weight)
		case t.relation.Keyed && !bytes.Equal(e.before, e.after):
			if e.before != nil {
				retractions.AddRow(e.before, -1)
			}
			if e.after != nil {
				insertions.AddRow(e.after, 1)
			}
		}
	}
	return append(retractions.Take(), insertions.Take()...)
}

func duplicateKey(r *catalog.Relation, row []byte) *sql.Error {
	values := vec.NewBatch(r.Types())
	vec.DecodeRow(values.Cols, row)
	var names, texts []string
	for _, c := range r.Key {
		names = append(names, r.Columns[c].Name)
		texts = append(texts, string(form.AppendText(nil, values.Cols[c], 0, time.UTC)))
	}
	return sql.Errorf(sql.UniqueViolation, sql.NoPos, "duplicate key value violates unique constraint %q", r.KeyName).
		WithDetail("Key (%s)=(%s) already exists.", strings.Join(names, ", "), strings.Join(texts, ", "))
}
