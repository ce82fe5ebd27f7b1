package op

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	errZeroStep       = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "step size cannot equal zero")
	errInfiniteSeries = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "arguments of generate_series cannot be NaN or infinity")
)

// series repeats each row for every value of a set-returning function, which has
// none if an argument is NULL.
type series struct {
	Config
	stateless
	args   *expr.Program
	expand func(in *vec.Batch, args []*vec.Vector, row int) error
	copies *copier
	value  *vec.Vector // the new column
	rows   []uint32

	// A series that is not of integers is stepped by SQL's own +.
	plus     *expr.Program
	operands *vec.Batch // the current value and the step
	key, end []byte
}

func newSeries(c Config) (Operator, error) {
	spec := c.Node.Series
	args, err := expr.Compile(spec.Args, c.Env)
	if err != nil {
		return nil, err
	}
	s := &series{Config: c, args: args, copies: newCopier(c, 1)}
	s.value = s.copies.added[0]
	switch {
	case spec.Func == "unnest":
		s.expand = s.unnest
	case spec.Func != "generate_series":
		err = fmt.Errorf("unknown set-returning function %q", spec.Func)
	case spec.Args[2].Type.Kind() == types.KindInt:
		s.expand = s.countUp
	default:
		s.expand = s.stepUp
		err = s.compilePlus(s.value.Type.Unsized(), spec.Args[2].Type)
	}
	return s, err
}

func (s *series) compilePlus(value, step types.Type) error {
	sum, err := expr.Call("+", expr.Column(0, value), expr.Column(1, step))
	if err != nil {
		return err
	}
	s.operands = vec.NewBatch([]types.Type{value, step})
	s.plus, err = expr.Compile([]*expr.Expr{sum}, s.Env)
	return err
}

func (s *series) Push(_ int, in *vec.Batch, out Emitter) error {
	args, failed := s.args.Run(in)
	if err := s.report(in, failed); err != nil {
		return err
	}
	s.copies.begin(in, out)
	s.rows = survivors(s.rows[:0], in.Len(), failed)
	for _, row := range s.rows {
		if slices.ContainsFunc(args, func(v *vec.Vector) bool { return v.IsNull(int(row)) }) {
			continue
		}
		if err := s.expand(in, args, int(row)); err != nil {
			return err
		}
	}
	return s.copies.flush()
}

func (s *series) unnest(_ *vec.Batch, args []*vec.Vector, row int) error {
	for array := args[0].Bytes(row); len(array) > 0; {
		array = s.value.DecodeValue(array)
		if err := s.copies.add(row); err != nil {
			return err
		}
	}
	return nil
}

func (s *series) countUp(in *vec.Batch, args []*vec.Vector, row int) error {
	n, stop, step := args[0].Ints[row], args[1].Ints[row], args[2].Ints[row]
	if step == 0 {
		return s.RowError(in, row, errZeroStep)
	}
	for up := step > 0; n == stop || n < stop == up; n += step {
		s.value.Ints = append(s.value.Ints, n)
		if err := s.copies.add(row); err != nil {
			return err
		}
		if n+step > n != up {
			break
		}
	}
	return nil
}

// stepUp ends a series where the next value overflows, as that is past its stop.
func (s *series) stepUp(in *vec.Batch, args []*vec.Vector, row int) error {
	direction, err := seriesDirection(args, row)
	if err != nil {
		return s.RowError(in, row, err)
	}
	s.operands.Reset()
	s.operands.Weights = append(s.operands.Weights, 1)
	current := s.operands.Cols[0]
	current.AppendFrom(args[0], row)
	s.operands.Cols[1].AppendFrom(args[2], row)
	s.end = args[1].AppendKey(s.end[:0], row)
	for {
		if s.key = current.AppendKey(s.key[:0], 0); bytes.Compare(s.key, s.end) == direction {
			return nil
		}
		s.value.AppendFrom(current, 0)
		if err := s.copies.add(row); err != nil {
			return err
		}
		next, failed := s.plus.Run(s.operands)
		if len(failed) > 0 {
			return nil
		}
		current.Reset()
		current.AppendFrom(next[0], 0)
	}
}

// seriesDirection returns the sign of the step of a series of numerics or times.
func seriesDirection(args []*vec.Vector, row int) (sign int, err error) {
	if args[2].Type.Kind() == types.KindSpan {
		if start := args[0].Ints[row]; start == math.MinInt64 || start == math.MaxInt64 {
			return 0, errInfiniteSeries
		}
		sign = args[2].Spans[row].Compare(types.Span{})
	} else {
		if slices.ContainsFunc(args, func(v *vec.Vector) bool { return v.Decimals[row].Scale < 0 }) {
			return 0, errInfiniteSeries
		}
		sign = args[2].Decimals[row].Compare(types.Decimal{})
	}
	if sign == 0 {
		return 0, errZeroStep
	}
	return max(-1, min(sign, 1)), nil
}
