package edit

import (
	"bytes"

	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// Range limits a scan to the rows whose key starts with Prefix. A scan may
// return others too.
type Range struct {
	Prefix []byte
	Whole  bool // Prefix covers all key columns
}

// Scan emits some columns of the rows that r holds in base, as s changes them.
// Every weight is 1. Any number of goroutines may scan a Set that does not change.
func (s Set) Scan(base *state.Snapshot, r *catalog.Relation, columns []int, within Range, emit func(*vec.Batch) error) error {
	t := s[r.ID]
	if t == nil {
		t = &Table{relation: r}
	}
	if r.AppendOnly && (within.Prefix == nil || !stored.HasEntries(r)) {
		return t.scanLog(base, columns, emit)
	}
	var picked vec.Batch
	out := stored.NewBatcher(r.Types(), func(b *vec.Batch) error {
		picked = vec.Batch{Cols: b.Pick(picked.Cols[:0], columns), Weights: b.Weights}
		return emit(&picked)
	})
	committed := base.Rows(stored.RowsID(r))
	defer committed.Close()
	var err error
	if within.Whole {
		var row []byte
		if row, err = t.lookUp(committed, within.Prefix); row != nil {
			err = out.AddRow(row, 1)
		}
	} else {
		err = t.scanEntries(committed, within.Prefix, out)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// lookUp returns the row of a primary key, or nil. It is valid until the next read.
func (t *Table) lookUp(committed *state.RowReader, key []byte) ([]byte, error) {
	if id, ok := t.keys.Find(key); ok {
		return t.entries[id].after, nil
	}
	value, err := committed.Get(key)
	_, row := stored.SplitValue(value)
	return row, err
}

func (t *Table) scanEntries(committed *state.RowReader, prefix []byte, out *stored.Batcher) error {
	err := stored.ScanEntries(committed, prefix, func(key, row []byte, copies int64) error {
		if id, changed := t.keys.Find(key); changed && t.relation.Keyed {
			return nil
		} else if changed {
			copies += min(t.entries[id].weight, 0)
		}
		return out.AddCopies(row, copies)
	})
	for id := 0; id < len(t.entries) && err == nil; id++ {
		switch e := t.entries[id]; {
		case !t.relation.Keyed:
			err = out.AddCopies(e.after, e.weight)
		case e.after != nil && bytes.HasPrefix(t.keys.Key(uint32(id)), prefix):
			err = out.AddRow(e.after, 1)
		}
	}
	return err
}

func (t *Table) scanLog(base *state.Snapshot, columns []int, emit func(*vec.Batch) error) error {
	picked := make([]types.Type, len(columns))
	for i, c := range columns {
		picked[i] = t.relation.Columns[c].Type
	}
	decoded, out := vec.NewBatch(picked), stored.NewBatcher(picked, emit)
	visit := func(_ uint64, chunk vec.Chunk) error {
		if err := chunk.Decode(decoded, columns); err != nil {
			return err
		}
		return out.AddUnits(decoded)
	}
	if err := stored.ScanLog(base, t.relation, 0, visit); err != nil {
		return err
	}
	for _, chunk := range t.appended {
		if err := visit(0, chunk); err != nil {
			return err
		}
	}
	return out.Flush()
}
