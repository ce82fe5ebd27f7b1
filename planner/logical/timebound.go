package logical

import (
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// TimeBound says that one timestamp less another is at least LowerMicros and at
// most UpperMicros, of which one may be nil.
type TimeBound struct {
	Plus, Minus              *expr.Expr
	LowerMicros, UpperMicros *int64

	// Loose says that the bound follows from its term, and not the other way round.
	Loose bool
}

// Negated returns the same bound, with Plus and Minus swapped.
func (b TimeBound) Negated() TimeBound {
	negated := TimeBound{Plus: b.Minus, Minus: b.Plus, Loose: b.Loose}
	if b.UpperMicros != nil {
		negated.LowerMicros = new(-*b.UpperMicros)
	}
	if b.LowerMicros != nil {
		negated.UpperMicros = new(-*b.LowerMicros)
	}
	return negated
}

// Calendar says how to read a step whose length varies: a month, or a day that
// is added to a timestamptz.
type Calendar struct {
	FixedDays bool // every day of the time zone has 24 hours
	// Loosen widens a bound to cover all lengths. Otherwise such a step stays a
	// part of its timestamp.
	Loosen bool
}

// TimeBound recognises a comparison of two timestamps, however constant
// intervals and subtractions are spread over its sides.
func (c Calendar) TimeBound(term *expr.Expr) (TimeBound, bool) {
	if term.Name() == "not" {
		term = Negate(term.Args[0])
	}
	comparison, ok := AsComparison(term)
	sum := timeSum{Calendar: c}
	if !ok || comparison.Op != "=" && !comparison.Orders() || !sum.add(comparison.Left, 1) || !sum.add(comparison.Right, -1) ||
		len(sum.plus) != 1 || len(sum.minus) != 1 || sum.plus[0].Type.ID != sum.minus[0].Type.ID {
		return TimeBound{}, false
	}
	bound, strict := TimeBound{Plus: sum.plus[0], Minus: sum.minus[0], Loose: sum.slack > 0}, int64(0)
	if comparison.Op == "<" || comparison.Op == ">" {
		strict = 1
	}
	if comparison.Op[0] != '<' {
		bound.LowerMicros = new(-sum.micros - sum.slack + strict)
	}
	if comparison.Op[0] != '>' {
		bound.UpperMicros = new(-sum.micros + sum.slack - strict)
	}
	return bound, true
}

// timeSum is some timestamps, less others, plus micros give or take slack.
type timeSum struct {
	Calendar
	plus, minus   []*expr.Expr
	micros, slack int64
}

// Intervals compare as if a month had 30 days. In the calendar it has 28 to 31.
const (
	daysPerMonth   = 30
	monthSlackDays = 2
)

func (s *timeSum) add(e *expr.Expr, sign int64) bool {
	if e.Name() == fn.CastName && e.Type == e.Args[0].Type.Unsized() {
		return s.add(e.Args[0], sign)
	}
	second, binary := sign, len(e.Args) == 2 && (e.Name() == "+" || e.Name() == "-")
	if e.Name() == "-" {
		second = -sign
	}
	switch {
	case e.Type.Is(types.Interval) && binary:
		return s.add(e.Args[0], sign) && s.add(e.Args[1], second)
	case e.Type.Is(types.Interval):
		return s.addConstant(e, sign)
	case !IsTimestamp(e.Type):
		return false
	case binary:
		base, step := e.Args[0], e.Args[1]
		if base.Type.Is(types.Interval) {
			base, step = step, base
		}
		if slack, ok := s.stepSlack(e.Type, base, step); ok {
			s.slack += slack
			return s.addConstant(step, second) && s.add(base, sign)
		}
	}
	if sign > 0 {
		s.plus = append(s.plus, e)
	} else {
		s.minus = append(s.minus, e)
	}
	return true
}

// stepSlack returns by how much a step from a timestamp can differ from its
// nominal length. A zone has moved its clocks by as much as a day.
func (s *timeSum) stepSlack(t types.Type, base, step *expr.Expr) (micros int64, ok bool) {
	if !base.Type.Is(t.ID) || !step.Type.Is(types.Interval) || step.Op != expr.OpConstant || step.IsNull() {
		return 0, false
	}
	span := step.Vector().Spans[0]
	days := monthSlackDays * max(int64(span.Months), -int64(span.Months))
	if t.Is(types.TimestampTZ) && !s.FixedDays && (span.Days != 0 || span.Months != 0) {
		days++
	}
	return min(days, MaxSpanMicros/microsPerDay) * microsPerDay, days == 0 || s.Loosen
}

func (s *timeSum) addConstant(e *expr.Expr, sign int64) bool {
	if e.Op != expr.OpConstant || e.IsNull() {
		return false
	}
	span := e.Vector().Spans[0]
	days := int64(span.Months)*daysPerMonth + int64(span.Days)
	micros, fixed := FixedMicros(types.Span{Days: int32(days), Micros: span.Micros})
	s.micros += sign * micros
	return fixed && days == int64(int32(days)) && max(s.micros, -s.micros, s.slack) <= MaxSpanMicros
}
