package edit

import (
	"cmp"

	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/sql/vec"
	"freshet/state"
	"freshet/state/keyset"
)

// Finder looks rows up one by one for a statement, by a table's own key or by a
// unique index. It also remembers the keys that the statement has dealt with.
type Finder struct {
	changes   *Table
	committed *state.RowReader
	encoder   stored.Encoder

	key    []byte // nil if the row has a NULL in the index
	row    []byte
	marked keyset.Set
}

// Finder returns a finder of the rows that r holds in base, as s changes them.
// Index may be nil; if s has changes to r, they were checked against it. The
// finder must be closed.
func (s Set) Finder(base *state.Snapshot, r, index *catalog.Relation) *Finder {
	f := &Finder{changes: s.changesTo(r).part(index), committed: base.Rows(stored.RowsID(cmp.Or(index, r))), encoder: stored.Encoder{Relation: r}}
	if index != nil {
		f.encoder.Index = index.Index
	}
	return f
}

// Close releases what the finder has read.
func (f *Finder) Close() { f.committed.Close() }

// Seek moves to the key of row i, which may have further columns.
func (f *Finder) Seek(cols []*vec.Vector, i int) {
	if f.key, f.row = f.encoder.Encode(cols[:len(f.encoder.Relation.Columns)], i); f.encoder.Index != nil && !f.encoder.Unique() {
		f.key = nil
	}
}

// Get returns the stored row under the key, valid until the next call, and how
// many copies of it there are.
func (f *Finder) Get() (row []byte, copies int64, err error) {
	switch {
	case f.key == nil:
		return nil, 0, nil
	case f.encoder.Unique():
		if row, err = f.changes.lookUp(f.committed, f.key); row != nil {
			copies = 1
		}
		return row, copies, err
	}
	value, err := f.committed.Get(f.key)
	copies, _ = stored.SplitValue(value)
	if id, changed := f.changes.keys.Find(f.key); changed {
		copies += f.changes.entries[id].weight
	}
	return f.row, copies, err
}

// Marked reports whether Mark was called at the key.
func (f *Finder) Marked() bool {
	_, marked := f.marked.Find(f.key)
	return marked
}

// Mark remembers the key.
func (f *Finder) Mark() {
	if f.key != nil {
		f.marked.Add(f.key)
	}
}

// Size returns about the bytes that f holds.
func (f *Finder) Size() int { return f.marked.Size() }
