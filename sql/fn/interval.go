package fn

import (
	"freshet/sql/types"
)

func init() {
	registerCommutative("*", sig{tInterval, tFloat8, tInterval}, types.Span.Mul)
	register(
		def("+", sig{tInterval, tInterval, tInterval}, try2(types.Span.Add)),
		def("-", sig{tInterval, tInterval, tInterval}, try2(types.Span.Sub)),
		def("-", sig{tInterval, tInterval}, try1(types.Span.Neg)),
		def("/", sig{tInterval, tFloat8, tInterval}, try2(types.Span.Div)),
		def("justify_hours", sig{tInterval, tInterval}, try1(justifyHours)).doc("Turns each 24 hours of an interval into a day."),
		def("justify_days", sig{tInterval, tInterval}, try1(justifyDays)).doc("Turns each 30 days of an interval into a month."),
		def("justify_interval", sig{tInterval, tInterval}, try1(justifyInterval)).
			doc("Applies justify_hours and justify_days, and gives all parts one sign."),
	)
	for _, t := range (sig{tTimestamp, tTimestampTZ}) {
		register(
			defClocked("age", sig{t, t, tInterval}, func(clock *types.Clock) Kernel {
				return try2(func(a, b int64) (types.Span, error) { return age(clock, a, b) })
			}).doc("Subtracts timestamps, or one from today's midnight, in years, months and days."),
			defClocked("age", sig{t, tInterval}, ageToday).stable(),
		)
	}
	for _, t := range (sig{tTime, tTimestamp, tTimestampTZ}) {
		for _, first := range (sig{t, tInterval}) {
			for _, second := range (sig{t, tInterval}) {
				register(defClocked("overlaps", sig{t, first, t, second, tBool}, overlaps).seesNulls().
					doc("Tells whether two half-open periods, each given by a start and an end or a length, share a moment."))
			}
		}
	}
}

// carry moves whole units from small to large, and gives both one sign.
func carry(large, small, unit int64) (int64, int64) {
	large, small = large+small/unit, small%unit
	switch {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

func justifyHours(s types.Span) (types.Span, error) {
	days, micros := carry(int64(s.Days), s.Micros, types.MicrosPerDay)
	return types.SpanOf(int64(s.Months), days, micros)
}

func justifyDays(s types.Span) (types.Span, error) {
	months, days := carry(int64(s.Months), int64(s.Days), types.DaysPerMonth)
	return types.SpanOf(months, days, s.Micros)
}

func justifyInterval(s types.Span) (types.Span, error) {
	days, micros := carry(int64(s.Months)*types.DaysPerMonth+int64(s.Days), s.Micros, types.MicrosPerDay)
	return types.SpanOf(days/types.DaysPerMonth, days%types.DaysPerMonth, micros)
}

// age subtracts field by field. A borrowed month has the length of the earlier
// timestamp's.
func age(clock *types.Clock, a, b int64) (types.Span, error) {
	if !types.IsFinite(a) || !types.IsFinite(b) {
		return types.Span{}, types.ErrTimestampRange
	}
	sign := int64(1)
	if a < b {
		a, b, sign = b, a, -1
	}
	laterDay, laterTime := types.FloorDiv(clock.Wall(a), types.MicrosPerDay)
	earlierDay, earlierTime := types.FloorDiv(clock.Wall(b), types.MicrosPerDay)
	later, earlier := types.CivilOf(laterDay), types.CivilOf(earlierDay)
	borrowed, micros := types.FloorDiv(laterTime-earlierTime, types.MicrosPerDay)
	months, days := (later.Year-earlier.Year)*12+later.Month-earlier.Month, later.Day-earlier.Day+borrowed
	if days < 0 {
		months, days = months-1, days+earlier.DaysInMonth()
	}
	return types.SpanOf(sign*months, sign*days, sign*micros)
}

func ageToday(clock *types.Clock) Kernel {
	return func(c *Call) {
		midnight := clock.Instant(today(c.Env) * types.MicrosPerDay)
		try1(func(t int64) (types.Span, error) { return age(clock, midnight, t) })(c)
	}
}

// period has its ends in order. If only one is known, that is the start.
type period struct {
	start, end       int64
	hasStart, hasEnd bool
}

// periodAt reads arguments i and i+1.
func periodAt(c *Call, clock *types.Clock, i, row int) (p period, err error) {
	from, to := c.Args[i], c.Args[i+1]
	p = period{start: from.Ints[row], hasStart: !from.IsNull(row), hasEnd: !to.IsNull(row)}
	switch {
	case !to.Type.Is(types.Interval):
		p.end = to.Ints[row]
	case !p.hasStart || !p.hasEnd:
		p.hasEnd = false
	case from.Type.Is(types.Time):
		p.end = shiftTime(p.start, to.Spans[row].Micros)
	default:
		p.end, err = clock.AddSpan(p.start, to.Spans[row])
	}
	if !p.hasStart || p.hasEnd && p.end < p.start {
		p = period{p.end, p.start, p.hasEnd, p.hasStart}
	}
	return p, err
}

func overlaps(clock *types.Clock) Kernel {
	return func(c *Call) {
		tryRowsWithNulls(c, func(row int) (int64, error) {
			first, err := periodAt(c, clock, 0, row)
			if err != nil {
				return 0, err
			}
			second, err := periodAt(c, clock, 2, row)
			if second.start < first.start {
				first, second = second, first
			}
			switch {
			case err != nil:
				return 0, err
			case !first.hasStart || !second.hasStart || !first.hasEnd:
				return 0, errNull
			case first.start < second.start && second.start < first.end:
				return 1, nil
			case !second.hasEnd:
				return 0, errNull
			}
			return truth(first.start == second.start), nil
		})
	}
}
