package op

import (
	"cmp"
	"fmt"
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
// none if an argument is NULL. A series ends where its next value would overflow.
type series struct {
	Config
	stateless
	args   *expr.Program
	expand func(in *vec.Batch, args []*vec.Vector, row int) error
	copies *copier
	value  *vec.Vector // the new column
	rows   []uint32
	clock  types.Clock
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
	case spec.Args[2].Type.Kind() == types.KindSpan:
		s.expand = s.times
	case spec.Args[2].Type.Kind() == types.KindDecimal:
		s.expand = s.decimals
	default:
		s.expand = s.integers
	}
	return s, err
}

func (s *series) Push(_ int, in *vec.Batch, out Emitter) error {
	args, failed := s.args.Run(in)
	if err := s.report(in, failed); err != nil {
		return err
	}
	s.clock = types.ClockIn(s.Env.Zone)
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

func (s *series) integers(in *vec.Batch, args []*vec.Vector, row int) error {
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

func (s *series) decimals(in *vec.Batch, args []*vec.Vector, row int) error {
	n, stop, step := args[0].Decimals[row], args[1].Decimals[row], args[2].Decimals[row]
	switch {
	case !n.IsFinite() || !stop.IsFinite() || !step.IsFinite():
		return s.RowError(in, row, errInfiniteSeries)
	case step.Sign() == 0:
		return s.RowError(in, row, errZeroStep)
	}
	for overflow := error(nil); overflow == nil && n.Compare(stop)*step.Sign() <= 0; {
		s.value.Decimals = append(s.value.Decimals, n)
		if err := s.copies.add(row); err != nil {
			return err
		}
		previous := n
		if n, overflow = n.Plus(step); overflow == nil && n.Compare(previous) == 0 {
			return s.RowError(in, row, errZeroStep)
		}
	}
	return nil
}

func (s *series) times(in *vec.Batch, args []*vec.Vector, row int) error {
	t, stop, step := args[0].Ints[row], args[1].Ints[row], args[2].Spans[row]
	direction, add := step.Compare(types.Span{}), types.AddSpan
	switch {
	case t == types.InfinitePast || t == types.InfiniteFuture:
		return s.RowError(in, row, errInfiniteSeries)
	case direction == 0:
		return s.RowError(in, row, errZeroStep)
	case s.value.Type.Is(types.TimestampTZ):
		add = s.clock.AddSpan
	}
	for overflow := error(nil); overflow == nil && cmp.Compare(t, stop)*direction <= 0; {
		s.value.Ints = append(s.value.Ints, t)
		if err := s.copies.add(row); err != nil {
			return err
		}
		previous := t
		if t, overflow = add(t, step); overflow == nil && t == previous {
			return s.RowError(in, row, errZeroStep)
		}
	}
	return nil
}
