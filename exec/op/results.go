package op

import (
	"slices"

	"freshet/exec/op/agg"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// results turns the states of groups into rows of an Aggregate's output. The
// same states always give the same rows, so none needs storing to be retracted.
type results struct {
	config Config
	rows   *vec.Batch
	failed []fn.RowError // rows that lack a result, in order

	picked []uint32
	batch  *vec.Batch
}

func newResults(c Config) *results {
	return &results{config: c, rows: vec.NewBatch(c.Node.Types()), batch: vec.NewBatch(c.Node.Types())}
}

// compute makes one row of the given weight for each of slots. The window counts
// only if the Aggregate has one.
func (r *results) compute(states *agg.Set, key func(slot uint32) []byte, slots []uint32, window period, weight int64) {
	spec := r.config.Node.Aggregate
	r.rows.Reset()
	keyCols, rest := r.rows.Cols[:len(spec.Group)], r.rows.Cols[len(spec.Group):]
	for _, slot := range slots {
		states.DecodeKey(keyCols, slot, key(slot))
	}
	if spec.Window != nil {
		rest[0].Ints = repeat(rest[0].Ints, window.start, len(slots))
		rest[1].Ints = repeat(rest[1].Ints, window.end, len(slots))
		rest = rest[2:]
	}
	r.failed = states.Results(rest, slots, r.failed[:0])
	r.rows.Weights = repeat(r.rows.Weights, weight, len(slots))
}

// appendOutcome appends what tells row i from another: its values and its error.
func (r *results) appendOutcome(dst []byte, i int) []byte {
	dst = vec.AppendRow(dst, r.rows.Cols, i)
	if at, ok := slices.BinarySearchFunc(r.failed, i, func(f fn.RowError, i int) int { return f.Row - i }); ok {
		dst = append(dst, r.failed[at].Err.Error()...)
	}
	return dst
}

// emit emits the rows that are not in except, and reports those that failed.
func (r *results) emit(except vec.Bitmap, out Emitter) error {
	if len(r.failed) == 0 && len(except) == 0 {
		return out(r.rows)
	}
	r.picked = slices.DeleteFunc(survivors(r.picked[:0], r.rows.Len(), r.failed), func(i uint32) bool { return except.Has(int(i)) })
	r.failed = slices.DeleteFunc(r.failed, func(f fn.RowError) bool { return except.Has(f.Row) })
	if err := r.config.report(r.rows, r.failed); err != nil {
		return err
	}
	r.batch.Gather(r.rows, r.picked)
	return flush(r.batch, out)
}
