package edit

import (
	"freshet/exec/intake"
	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/sql/vec"
)

// Ingest adds what a table's connector has read, in order. With a primary key a
// row replaces the one before it, or in an append-only table is rejected. A row
// of weight -1 removes the row with its key, or else one copy of itself.
func (d *Draft) Ingest(id catalog.ID, slice *intake.Slice) error {
	if slice.Captured != nil {
		return d.replicate(id, slice)
	}
	t, err := d.table(id)
	if err != nil {
		return err
	}
	t.slice, t.moved = cloneSlice(slice), true
	if t.relation.AppendOnly && !t.relation.Keyed {
		t.appended = slice.Chunks
		return nil
	}
	fresh := stored.NewPacker(t.relation.Types())
	err = stored.EachBatch(slice.Chunks, t.relation.Types(), func(b *vec.Batch) (err error) {
		for i := 0; i < b.Len() && err == nil; i++ {
			switch {
			case !t.relation.Keyed:
				err = t.ingestCopy(b, i)
			case b.Weights[i] < 0:
				err = t.ingestRemoval(b, i)
			default:
				err = t.ingestRow(b, i, fresh)
			}
		}
		return err
	})
	t.appended = fresh.Take()
	return err
}

func (t *draftTable) ingestRow(b *vec.Batch, i int, fresh *stored.Packer) error {
	key, row := t.encoder.Encode(b.Cols, i)
	old, err := t.lookUp(t.committed[0], key)
	if err != nil {
		return err
	}
	if t.relation.AppendOnly && old != nil {
		t.reject(b, i, t.duplicateKey(row).Detail)
		return nil
	}
	t.listIngested(b, i)
	if t.replace(key, old).after = t.keep(row); t.relation.AppendOnly {
		fresh.AddFrom(b, i)
	}
	return nil
}

// ingestRemoval ignores an absent key, since a compacted log keeps tombstones
// for rows that it no longer has.
func (t *draftTable) ingestRemoval(b *vec.Batch, i int) error {
	key, _ := t.encoder.Encode(b.Cols, i)
	old, err := t.lookUp(t.committed[0], key)
	if err != nil || old == nil {
		return err
	}
	if t.noteDelete(); t.versions != nil {
		whole := vec.NewBatch(t.relation.Types())
		stored.DecodeRow(whole.Cols, old, t.relation)
		whole.Weights = append(whole.Weights, -1)
		t.listVersion(whole, 0)
	}
	t.replace(key, old).after = nil
	return nil
}

// replace returns the entry of a key whose present row is old.
func (t *draftTable) replace(key, old []byte) *entry {
	e, added := t.entry(key)
	if added && old != nil {
		e.before = t.keep(old)
	}
	return e
}

// ingestCopy adds or removes one copy of a row in a table without a key.
func (t *draftTable) ingestCopy(b *vec.Batch, i int) error {
	key, row := t.encoder.Encode(b.Cols, i)
	e, added := t.entry(key)
	if added {
		e.after = t.keep(row)
	}
	if e.weight+b.Weights[i] < 0 {
		value, err := t.committed[0].Get(key)
		if err != nil {
			return err
		}
		if copies, _ := stored.SplitValue(value); copies+e.weight+b.Weights[i] < 0 {
			t.reject(b, i, "it retracts a row that the table does not hold")
			return nil
		}
	}
	e.weight += b.Weights[i]
	return nil
}
