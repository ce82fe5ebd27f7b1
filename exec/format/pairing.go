package format

import (
	"bytes"

	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/vec"
	"freshet/state/keyset"
)

// Row is one row of a batch. Batch is nil if there is none.
type Row struct {
	Batch *vec.Batch
	Index int
}

// Change is what one record says. Only an update has both rows.
type Change struct {
	Epoch         uint64
	Before, After Row
}

// Flat returns the new row and 1, or else the old one and -1.
func (c *Change) Flat() (row Row, diff int64) {
	if c.After.Batch != nil {
		return c.After, 1
	}
	return c.Before, -1
}

// Op returns Debezium's letter for the change.
func (c *Change) Op() byte {
	switch {
	case c.After.Batch == nil:
		return 'd'
	case c.Before.Batch == nil:
		return 'c'
	}
	return 'u'
}

var errPlainRetraction = sql.Errorf(sql.InternalError, sql.NoPos, "FORMAT PLAIN cannot write the retraction of a row")

// pairing cuts an epoch into changes. A row of weight n is n of them. If the
// layout is paired there is one for each key instead: a retraction then waits in
// memory for the insertion with its key, or for the end of the epoch.
type pairing struct {
	*Layout
	write  func(*Change) error
	change Change

	retracted keyset.Set
	waiting   []retraction // by the number of the key
	rows      []byte
	old       *vec.Batch

	keyCols   []*vec.Vector
	key, twin []byte
}

// retraction is where a retracted row starts in rows.
type retraction struct {
	start    int
	replaced bool
}

func (p *pairing) add(epoch uint64, changes *vec.Batch) error {
	p.keyCols = changes.Pick(p.keyCols[:0], p.Key)
	for i, weight := range changes.Weights {
		row := Row{changes, i}
		switch {
		case weight == 0, weight < 0 && p.insertOnly:
			continue
		case weight > 0 && p.counted && changes.Cols[len(p.Sink.Columns)].Ints[i] > 1:
			return sql.Errorf(sql.UniqueViolation, sql.NoPos, "two live rows have the primary_key %s in epoch %d", form.AppendRecord(nil, p.keyCols, i, p.Zone), epoch).
				WithHint("Create the sink again with a key that is unique, or with FORMAT CHANGELOG.")
		case weight > 0:
			p.change = Change{Epoch: epoch, After: row}
			if err := p.findOld(i); err != nil {
				return err
			}
		case p.Envelope == Plain:
			return errPlainRetraction
		case p.paired:
			p.hold(row)
			continue
		default:
			p.change = Change{Epoch: epoch, Before: row}
		}
		for range max(weight, -weight) {
			if err := p.write(&p.change); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pairing) hold(row Row) {
	p.key = vec.AppendKey(p.key[:0], p.keyCols, row.Index)
	if _, added := p.retracted.Add(p.key); added {
		p.waiting = append(p.waiting, retraction{start: len(p.rows)})
		p.rows = vec.AppendRow(p.rows, row.Batch.Cols, row.Index)
	}
}

// findOld completes the insertion of row i with the row that it replaces.
func (p *pairing) findOld(i int) error {
	if len(p.waiting) == 0 {
		return nil
	}
	p.key = vec.AppendKey(p.key[:0], p.keyCols, i)
	id, ok := p.retracted.Find(p.key)
	if !ok {
		return nil
	}
	p.waiting[id].replaced = true
	if p.change.Before = p.recall(p.waiting[id]); p.Envelope != Upsert {
		return nil
	}
	// To a reader that compares bytes, 1.0 and 1.00 are two keys.
	p.key, p.twin = vec.AppendRow(p.key[:0], p.keyCols, i), p.twin[:0]
	for _, column := range p.Key {
		p.twin = p.old.Cols[column].AppendValue(p.twin, 0)
	}
	if bytes.Equal(p.key, p.twin) {
		return nil
	}
	return p.write(&Change{Epoch: p.change.Epoch, Before: p.change.Before})
}

func (p *pairing) recall(r retraction) Row {
	if p.old == nil {
		p.old = vec.NewBatch(p.Sink.Types())
	}
	p.old.Reset()
	vec.DecodeRow(p.old.Cols, p.rows[r.start:])
	return Row{Batch: p.old}
}

func (p *pairing) end(epoch uint64) error {
	defer p.reset()
	for _, r := range p.waiting {
		if r.replaced {
			continue
		}
		p.change = Change{Epoch: epoch, Before: p.recall(r)}
		if err := p.write(&p.change); err != nil {
			return err
		}
	}
	return nil
}

func (p *pairing) reset() {
	p.retracted.Reset()
	if p.waiting, p.rows = p.waiting[:0], p.rows[:0]; cap(p.rows) > vec.BatchBytes {
		p.waiting, p.rows = nil, nil
	}
}
