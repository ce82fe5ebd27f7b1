package logical

import (
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

const (
	microsPerDay = 24 * 60 * 60 * 1_000_000

	// MaxSpanMicros bounds windows, delays and shifts at about 292 years. They
	// then fit a time.Duration, and their sums are far from overflowing.
	MaxSpanMicros = 106_751 * microsPerDay
)

// FixedMicros returns the length of an interval, with 24 hours to a day. It
// fails for one that has months or exceeds MaxSpanMicros.
func FixedMicros(s types.Span) (int64, bool) {
	within := func(n, limit int64) bool { return -limit <= n && n <= limit }
	if s.Months != 0 || !within(int64(s.Days), MaxSpanMicros/microsPerDay) || !within(s.Micros, MaxSpanMicros) {
		return 0, false
	}
	micros := int64(s.Days)*microsPerDay + s.Micros
	return micros, within(micros, MaxSpanMicros)
}

// Shift recognises a column plus or minus constant intervals of fixed length,
// which keeps the column's order and distinctness. A day added to a timestamptz
// has a fixed length only in a zone without clock changes, which fixedDays says.
func Shift(e *expr.Expr, fixedDays bool) (column int, micros int64, ok bool) {
	if e.Op == expr.OpColumn {
		return e.Index, 0, true
	}
	if e.Name() == fn.CastName && e.Type == e.Args[0].Type.Unsized() { // it only drops a modifier
		return Shift(e.Args[0], fixedDays)
	}
	if e.Op != expr.OpCall || len(e.Args) != 2 || !IsTimestamp(e.Type) {
		return 0, 0, false
	}
	name, base, step := e.Name(), e.Args[0], e.Args[1]
	if name == "+" && base.Type.Is(types.Interval) {
		base, step = step, base
	}
	if name != "+" && name != "-" || !base.Type.Is(e.Type.ID) || !step.Type.Is(types.Interval) || step.Op != expr.OpConstant {
		return 0, 0, false
	}
	v := step.Vector()
	if v.IsNull(0) || v.Spans[0].Days != 0 && e.Type.Is(types.TimestampTZ) && !fixedDays {
		return 0, 0, false
	}
	length, fixed := FixedMicros(v.Spans[0])
	if name == "-" {
		length = -length
	}
	column, micros, ok = Shift(base, fixedDays)
	micros += length
	return column, micros, ok && fixed && max(micros, -micros) <= MaxSpanMicros
}

// IsTimestamp reports whether t can be the type of an event time.
func IsTimestamp(t types.Type) bool { return t.Is(types.Timestamp) || t.Is(types.TimestampTZ) }
