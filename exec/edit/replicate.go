package edit

import (
	"slices"
	"time"

	"freshet/exec/connector"
	"freshet/exec/intake"
	"freshet/exec/stored"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// replica applies what a change capture has read to a table with a primary key.
// The table has the one partition that a table written through SQL has.
type replica struct {
	*draftTable
	draft   *Draft
	cut     *intake.Captured
	decoded []int // the table's column for each of a block's

	block, run, old *vec.Batch
	key             []*vec.Vector // of block
	emptied         bool          // every committed row has an entry
}

// replicate is Ingest for a slice of a capture.
func (d *Draft) replicate(id catalog.ID, slice *intake.Slice) error {
	t, err := d.table(id)
	if err != nil {
		return err
	}
	progress := t.slice.Progress
	t.slice = cloneSlice(slice)
	t.slice.Progress, t.slice.Captured = progress, nil
	r := &replica{draftTable: t, draft: d, decoded: slice.Captured[0].Checker.Decoded(), block: &vec.Batch{}, old: vec.NewBatch(t.relation.Types())}
	for _, c := range r.decoded {
		r.block.Cols = append(r.block.Cols, vec.New(t.relation.Columns[c].Type))
	}
	for _, c := range t.relation.Key {
		r.key = append(r.key, r.block.Cols[slices.Index(r.decoded, c)])
	}
	r.run = vec.NewBatch(r.block.Types())
	for i := range slice.Captured {
		if r.cut = &slice.Captured[i]; r.cut.Changes != nil {
			err = r.applyCut()
		} else {
			err = d.Idle(id, r.cut.Idle)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replica) applyCut() error {
	for _, block := range r.cut.Blocks {
		if err := r.applyBlock(block); err != nil {
			return err
		}
	}
	r.partition.Name, r.partition.Position, r.partition.Offset = r.cut.Name, r.cut.Position, r.cut.Offset
	if r.moveWatermark(!r.cut.Loading); r.cut.Idle > 0 {
		return r.draft.Idle(r.relation.ID, r.cut.Idle)
	}
	return nil
}

// moveWatermark is not allowed while rows are loaded, which would make most of them late.
func (r *replica) moveWatermark(allowed bool) {
	to := types.NoWatermark
	if rule := r.relation.Watermark; rule != nil && allowed {
		to = r.partition.Newest.Shift(-rule.Delay.Microseconds())
	}
	r.advance(to)
}

func (r *replica) applyBlock(block connector.Block) error {
	if err := block.Chunk.Decode(r.block, nil); err != nil {
		return err
	}
	if block.Notes == nil {
		return r.apply(r.block)
	}
	next := 0
	for _, note := range block.Notes {
		first := note.Row
		if note.Moved {
			first--
		}
		err := r.applyRange(next, first)
		switch next = note.Row; {
		case err != nil:
		case note.Truncate:
			err = r.truncate()
		default:
			err, next = r.patch(first, note), next+1
		}
		if err != nil {
			return err
		}
	}
	return r.applyRange(next, r.block.Len())
}

func (r *replica) applyRange(from, to int) error {
	if from == to {
		return nil
	}
	r.run.Reset()
	r.run.AppendRange(r.block, from, to)
	return r.apply(r.run)
}

func (r *replica) apply(rows *vec.Batch) (err error) {
	checked := r.cut.Check(rows, r.draft.clock)
	for reason, count := range checked.Counts {
		r.count(reason, count)
	}
	for _, reject := range checked.Rejects {
		r.list(reject)
	}
	r.partition.Newest, r.partition.Idle = max(r.partition.Newest, checked.Newest), false
	r.moveWatermark(!r.cut.Loading && !r.cut.Unordered)
	for i := 0; i < rows.Len() && err == nil; i++ {
		if rows.Weights[i] < 0 {
			err = r.ingestRemoval(checked.Rows, i)
		} else {
			err = r.ingestRow(checked.Rows, i, nil)
		}
	}
	return err
}

// patch applies the rows from first to the note's, which takes its unchanged
// values from the table's row under the key of the first.
func (r *replica) patch(first int, note connector.Note) error {
	old, err := r.lookUp(r.committed[0], vec.AppendKey(nil, r.key, first))
	if err != nil {
		return err
	}
	r.run.Reset()
	r.run.AppendRange(r.block, first, note.Row+1)
	last := r.run.Len() - 1
	if old == nil {
		if r.run.Weights[last] = -1; !note.Optional {
			r.count(intake.Malformed, 1)
			name := func(c int) string { return r.relation.Columns[r.decoded[c]].Name }
			r.list(intake.NewReject(intake.Malformed, "the update leaves out a large value that has not changed, and the row's last version was rejected",
				intake.RowText(r.run.Cols, last, name, time.UTC)))
		}
		return r.apply(r.run)
	}
	r.old.Reset()
	stored.DecodeRow(r.old.Cols, old, r.relation)
	for _, c := range note.Unchanged {
		r.run.Cols[c].Truncate(last)
		r.run.Cols[c].AppendFrom(r.old.Cols[r.decoded[c]], 0)
	}
	return r.apply(r.run)
}

func (r *replica) truncate() error {
	if !r.emptied {
		err := r.committed[0].Scan(nil, nil, func(key, value []byte) bool {
			if e, added := r.entry(key); added {
				_, row := stored.SplitValue(value)
				e.before = r.keep(row)
				e.after = e.before
			}
			return true
		})
		if r.emptied = true; err != nil {
			return err
		}
	}
	for i := range r.entries {
		e := &r.entries[i]
		if r.noteDelete(); e.after != nil && r.versions != nil {
			r.old.Reset()
			stored.DecodeRow(r.old.Cols, e.after, r.relation)
			r.old.Weights = append(r.old.Weights, -1)
			r.listVersion(r.old, 0)
		}
		e.after = nil
	}
	return nil
}
