package op

import (
	"errors"

	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// values emits its rows in the first epoch, on the first worker.
type values struct{ Config }

func (v *values) Push(int, *vec.Batch, Emitter) error {
	return errors.New("a list of values has no input")
}

func (v *values) EndEpoch(out Emitter) error {
	if !v.Epoch.First || v.Owner.Worker != 0 {
		return nil
	}
	rows := vec.NewBatch(v.Node.Types())
	for _, row := range v.Node.Values.Rows {
		if err := v.appendRow(rows, row); err != nil {
			return err
		}
		if rows.Full() {
			if err := flush(rows, out); err != nil {
				return err
			}
		}
	}
	return out(rows)
}

func (v *values) appendRow(rows *vec.Batch, row []*expr.Expr) error {
	for i, e := range row {
		if err := evaluate(rows.Cols[i], e, v.Env); err != nil {
			rows.Truncate(rows.Len())
			return v.RowError(emptyRow(), 0, err)
		}
	}
	rows.Weights = append(rows.Weights, 1)
	return nil
}

// evaluate appends to dst the value of an expression that reads no column.
func evaluate(dst *vec.Vector, e *expr.Expr, env *fn.Env) error {
	if e.Op == expr.OpConstant {
		dst.DecodeValue(e.Value)
		return nil
	}
	if e.Op == expr.OpParam && e.Index < len(env.Params) {
		dst.AppendFrom(env.Params[e.Index], 0)
		return nil
	}
	program, err := expr.Compile([]*expr.Expr{e}, env)
	if err != nil {
		return err
	}
	results, failed := program.Run(emptyRow())
	if len(failed) > 0 {
		return failed[0].Err
	}
	dst.AppendFrom(results[0], 0)
	return nil
}

func emptyRow() *vec.Batch { return &vec.Batch{Weights: []int64{1}} }
