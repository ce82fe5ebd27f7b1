package op

import (
	"cmp"
	"fmt"
	"slices"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	errZeroStep       = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "step size cannot equal zero")
	errInfiniteSeries = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "arguments of generate_series cannot be NaN or infinity")
)

// series repeats each row for as long as one of its set-returning functions has
// a value. A function has none if an argument is NULL, and a series ends where
// its next value would overflow.
type series struct {
	Config
	stateless
	args       *expr.Program
	calls      []setCall
	ordinality *vec.Vector // nil if there is none
	copies     *copier
	rows       []uint32
}

// setCall is one function at one row.
type setCall struct {
	generator
	arity int
	out   *vec.Vector
	more  bool // whether next may be called
}

// generator yields the values of a function.
type generator interface {
	// start reports whether a row has any value. No argument is NULL.
	start(args []*vec.Vector, row int) (bool, error)
	// next appends a value to out, and reports whether another follows.
	next(out *vec.Vector) (bool, error)
}

func newSeries(c Config) (Operator, error) {
	spec := c.Node.Series
	added := len(spec.Calls)
	if spec.Ordinality {
		added++
	}
	s := &series{Config: c, copies: newCopier(c, added)}
	var args []*expr.Expr
	for i, call := range spec.Calls {
		g, err := newGenerator(call, types.ClockIn(c.Env.Zone))
		if err != nil {
			return nil, err
		}
		s.calls, args = append(s.calls, setCall{generator: g, arity: len(call.Args), out: s.copies.added[i]}), append(args, call.Args...)
	}
	if spec.Ordinality {
		s.ordinality = s.copies.added[len(spec.Calls)]
	}
	var err error
	s.args, err = expr.Compile(args, c.Env)
	return s, err
}

func newGenerator(call plan.SeriesCall, clock types.Clock) (generator, error) {
	switch {
	case call.Func == "unnest":
		return &arrayElements{}, nil
	case call.Func != "generate_series":
		return nil, fmt.Errorf("unknown set-returning function %q", call.Func)
	case call.Args[0].Type.Is(types.TimestampTZ):
		return &timeSeries{add: clock.AddSpan}, nil
	case call.Args[2].Type.Kind() == types.KindSpan:
		return &timeSeries{add: types.AddSpan}, nil
	case call.Args[2].Type.Kind() == types.KindDecimal:
		return &decimalSeries{}, nil
	}
	return &integerSeries{}, nil
}

func (s *series) Push(_ int, in *vec.Batch, out Emitter) error {
	args, failed := s.args.Run(in)
	if err := s.report(in, failed); err != nil {
		return err
	}
	s.copies.begin(in, out)
	s.rows = survivors(s.rows[:0], in.Len(), failed)
	for _, row := range s.rows {
		if err := s.expand(in, args, int(row)); err != nil {
			return err
		}
	}
	return s.copies.flush()
}

func (s *series) expand(in *vec.Batch, args []*vec.Vector, row int) error {
	more, failure := s.start(args, row)
	for n := int64(1); more && failure == nil; n++ {
		more = false
		for i := range s.calls {
			call := &s.calls[i]
			if !call.more {
				call.out.AppendNull()
				continue
			}
			var err error
			if call.more, err = call.next(call.out); err != nil {
				failure = err
			}
			more = more || call.more
		}
		if s.ordinality != nil {
			s.ordinality.Ints = append(s.ordinality.Ints, n)
		}
		if err := s.copies.add(row); err != nil {
			return err
		}
	}
	if failure != nil {
		return s.RowError(in, row, failure)
	}
	return nil
}

func (s *series) start(args []*vec.Vector, row int) (more bool, err error) {
	for i := range s.calls {
		call := &s.calls[i]
		own := args[:call.arity]
		if args, call.more = args[call.arity:], false; slices.ContainsFunc(own, func(v *vec.Vector) bool { return v.IsNull(row) }) {
			continue
		}
		if call.more, err = call.start(own, row); err != nil {
			return false, err
		}
		more = more || call.more
	}
	return more, nil
}

type arrayElements struct{ rest []byte }

func (g *arrayElements) start(args []*vec.Vector, row int) (bool, error) {
	g.rest = args[0].Bytes(row)
	return len(g.rest) > 0, nil
}

func (g *arrayElements) next(out *vec.Vector) (bool, error) {
	g.rest = out.DecodeValue(g.rest)
	return len(g.rest) > 0, nil
}

type integerSeries struct{ n, stop, step int64 }

func (g *integerSeries) start(args []*vec.Vector, row int) (bool, error) {
	if g.n, g.stop, g.step = args[0].Ints[row], args[1].Ints[row], args[2].Ints[row]; g.step == 0 {
		return false, errZeroStep
	}
	return g.within(), nil
}

func (g *integerSeries) within() bool { return g.n == g.stop || g.n < g.stop == (g.step > 0) }

func (g *integerSeries) next(out *vec.Vector) (bool, error) {
	previous := g.n
	out.Ints, g.n = append(out.Ints, previous), previous+g.step
	return g.n > previous == (g.step > 0) && g.within(), nil
}

type decimalSeries struct{ n, stop, step types.Decimal }

func (g *decimalSeries) start(args []*vec.Vector, row int) (bool, error) {
	g.n, g.stop, g.step = args[0].Decimals[row], args[1].Decimals[row], args[2].Decimals[row]
	switch {
	case !g.n.IsFinite() || !g.stop.IsFinite() || !g.step.IsFinite():
		return false, errInfiniteSeries
	case g.step.Sign() == 0:
		return false, errZeroStep
	}
	return g.within(), nil
}

func (g *decimalSeries) within() bool { return g.n.Compare(g.stop)*g.step.Sign() <= 0 }

func (g *decimalSeries) next(out *vec.Vector) (bool, error) {
	previous := g.n
	out.Decimals = append(out.Decimals, previous)
	var overflow error
	if g.n, overflow = previous.Plus(g.step); overflow == nil && g.n.Compare(previous) == 0 {
		return false, errZeroStep
	}
	return overflow == nil && g.within(), nil
}

type timeSeries struct {
	add       func(int64, types.Span) (int64, error)
	t, stop   int64
	step      types.Span
	direction int
}

func (g *timeSeries) start(args []*vec.Vector, row int) (bool, error) {
	g.t, g.stop, g.step = args[0].Ints[row], args[1].Ints[row], args[2].Spans[row]
	switch g.direction = g.step.Compare(types.Span{}); {
	case g.t == types.InfinitePast || g.t == types.InfiniteFuture:
		return false, errInfiniteSeries
	case g.direction == 0:
		return false, errZeroStep
	}
	return g.within(), nil
}

func (g *timeSeries) within() bool { return cmp.Compare(g.t, g.stop)*g.direction <= 0 }

func (g *timeSeries) next(out *vec.Vector) (bool, error) {
	previous := g.t
	out.Ints = append(out.Ints, previous)
	var overflow error
	if g.t, overflow = g.add(previous, g.step); overflow == nil && g.t == previous {
		return false, errZeroStep
	}
	return overflow == nil && g.within(), nil
}
