package op

import (
	"slices"

	"freshet/sql/expr"
	"freshet/sql/vec"
)

// filter passes on the rows for which its condition is true.
type filter struct {
	Config
	stateless
	program *expr.Program
	dropped vec.Bitmap // rows whose condition is NULL or failed
	rows    []uint32
	kept    *vec.Batch
}

func newFilter(c Config) (Operator, error) {
	program, err := expr.Compile([]*expr.Expr{c.Node.Filter.Condition}, c.Env)
	if err != nil {
		return nil, err
	}
	return &filter{Config: c, program: program, kept: vec.NewBatch(c.Node.Types())}, nil
}

func (f *filter) Push(_ int, in *vec.Batch, out Emitter) error {
	results, failed := f.program.Run(in)
	if err := f.report(in, failed); err != nil {
		return err
	}
	f.rows = slices.Grow(f.rows[:0], in.Len())
	rows, n := f.rows[:in.Len()], 0
	for i, keep := range results[0].Ints[:len(rows)] {
		rows[n] = uint32(i)
		n += int(keep & 1)
	}
	rows = rows[:n]

	f.dropped = append(f.dropped[:0], results[0].Nulls...)
	for _, e := range failed {
		f.dropped.Set(e.Row)
	}
	if f.dropped.Any() {
		rows = slices.DeleteFunc(rows, func(i uint32) bool { return f.dropped.Has(int(i)) })
	}
	if len(rows) == in.Len() {
		return out(in)
	}
	f.kept.Gather(in, rows)
	return flush(f.kept, out)
}
