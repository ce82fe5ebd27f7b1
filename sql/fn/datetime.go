package fn

import (
	"math"
	"slices"
	"time"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	registerDatetimeCasts()
	registerDatetimeOperators()
	for _, t := range (sig{tDate, tTimestamp, tTimestampTZ}) {
		register(def("isfinite", sig{t, tBool}, map1(func(t int64) int64 { return truth(types.IsFinite(t)) })).total().
			doc("Tells whether a date, timestamp or interval is not infinite."))
	}
	register(
		def("isfinite", sig{tInterval, tBool}, map1(func(types.Span) int64 { return 1 })).total(),
		defStateful("timezone", sig{tText, tTimestampTZ, tTimestamp}, inNamedZone(wallAt)).
			doc("Converts between an instant and the wall clock of a zone, as AT TIME ZONE does."),
		defStateful("timezone", sig{tText, tTimestamp, tTimestampTZ}, inNamedZone(instantAt)),
		def("timezone", sig{tInterval, tTimestampTZ, tTimestamp}, try2(atOffset(1))),
		def("timezone", sig{tInterval, tTimestamp, tTimestampTZ}, try2(atOffset(-1))),
	)
}

// clockKernel returns a kernel that reads timestamps on a clock. One serves
// both types: a timestamp without a zone behaves as one in UTC does.
type clockKernel func(clock *types.Clock) Kernel

// defClocked describes a function on the session's clock if s has a timestamptz,
// and on that of UTC otherwise.
func defClocked(name string, s sig, newKernel clockKernel) Function {
	zoned := slices.Contains(s, tTimestampTZ)
	f := defStateful(name, s, func() Kernel {
		var zone *time.Location
		clock := types.ClockIn(zone)
		kernel := newKernel(&clock)
		return func(c *Call) {
			if zoned && c.Env.Zone != zone {
				zone, clock = c.Env.Zone, types.ClockIn(c.Env.Zone)
			}
			kernel(c)
		}
	})
	if zoned {
		return f.zoned()
	}
	return f
}

// conversion maps one value to another on a clock.
type conversion func(clock *types.Clock, t int64) (int64, error)

func (f conversion) kernel(clock *types.Clock) Kernel {
	return try1(func(t int64) (int64, error) { return f(clock, t) })
}

// lastCompiled remembers what was made of the last text, so that a constant
// argument such as a unit or a pattern is compiled once per call site.
type lastCompiled[T any] struct {
	compile func(text string) (T, error)
	known   bool
	text    string
	value   T
	err     error
}

func (l *lastCompiled[T]) of(text []byte) (T, error) {
	if !l.known || l.text != string(text) {
		l.known, l.text = true, string(text)
		l.value, l.err = l.compile(l.text)
	}
	return l.value, l.err
}

func clockNamed(name string) (*types.Clock, error) {
	zone, err := types.LookupZone(name)
	return new(types.ClockIn(zone)), err
}

func inNamedZone(convert conversion) func() Kernel {
	return func() Kernel {
		clocks := lastCompiled[*types.Clock]{compile: clockNamed}
		return try2(func(name []byte, t int64) (int64, error) {
			if !types.IsFinite(t) {
				return t, nil
			}
			clock, err := clocks.of(name)
			if err != nil {
				return 0, err
			}
			return convert(clock, t)
		})
	}
}

func atOffset(sign int64) func(types.Span, int64) (int64, error) {
	return func(offset types.Span, t int64) (int64, error) {
		if types.IsFinite(t) && (offset.Months != 0 || offset.Days != 0) {
			return 0, errorf(sql.InvalidParameterValue, `interval time zone "%s" must not include months or days`, offset.AppendText(nil))
		}
		return types.AddSpan(t, types.Span{Micros: sign * (offset.Micros - offset.Micros%types.MicrosPerSecond)})
	}
}

func registerDatetimeCasts() {
	convert := func(from, to types.Type, f conversion) Function {
		return defClocked(CastName, sig{from, to}, f.kernel)
	}
	registerCast(Implicit,
		convert(tTimestamp, tTimestampTZ, instantAt),
		cast(tTime, tInterval, map1(func(t int64) types.Span { return types.Span{Micros: t} })).total(),
	)
	registerCast(Assignment,
		convert(tTimestampTZ, tTimestamp, wallAt),
		cast(tInterval, tTime, map1(func(s types.Span) int64 { return shiftTime(0, s.Micros) })).total(),
	)
	for _, t := range (sig{tTimestamp, tTimestampTZ}) {
		registerCast(Implicit, convert(tDate, t, midnightOf))
		registerCast(Assignment, convert(t, tDate, dateAt).total(), convert(t, tTime, timeAt).total())
		register(defClocked("date", sig{t, tDate}, conversion(dateAt).kernel).total().doc("Returns the date of a timestamp."))
	}
}

func inTimestampRange(t int64) (int64, error) {
	if types.IsFinite(t) && !types.ValidTimestamp(t) {
		return 0, types.ErrTimestampRange
	}
	return t, nil
}

func wallAt(clock *types.Clock, t int64) (int64, error)    { return inTimestampRange(clock.Wall(t)) }
func instantAt(clock *types.Clock, t int64) (int64, error) { return inTimestampRange(clock.Instant(t)) }

func midnightOf(clock *types.Clock, days int64) (int64, error) {
	if !types.IsFinite(days) {
		return days, nil
	}
	t, ok := clock.InstantOf(days, 0)
	if !ok {
		return 0, errorf(sql.DatetimeFieldOverflow, "date out of range for timestamp")
	}
	return t, nil
}

func dateAt(clock *types.Clock, t int64) (int64, error) {
	if !types.IsFinite(t) {
		return t, nil
	}
	days, _ := types.FloorDiv(clock.Wall(t), types.MicrosPerDay)
	return days, nil
}

func timeAt(clock *types.Clock, t int64) (int64, error) {
	if !types.IsFinite(t) {
		return 0, errNull
	}
	return shiftTime(0, clock.Wall(t)), nil
}

func registerDatetimeOperators() {
	for _, t := range (sig{tTimestamp, tTimestampTZ}) {
		register(
			defClocked("+", sig{t, tInterval, t}, func(clock *types.Clock) Kernel { return try2(clock.AddSpan) }),
			defClocked("+", sig{tInterval, t, t}, func(clock *types.Clock) Kernel { return try2(commuted(clock.AddSpan)) }),
			defClocked("-", sig{t, tInterval, t}, func(clock *types.Clock) Kernel { return try2(subtracting(clock.AddSpan)) }),
			def("-", sig{t, t, tInterval}, try2(timestampDifference)),
		)
	}
	addToTime := func(t int64, s types.Span) (int64, error) { return shiftTime(t, s.Micros), nil }
	addTimeToDate := func(days, t int64) (int64, error) { return addSpanToDate(days, types.Span{Micros: t}) }
	registerCommutative("+", sig{tDate, tInt4, tDate}, addDays)
	registerCommutative("+", sig{tDate, tInterval, tTimestamp}, addSpanToDate)
	registerCommutative("+", sig{tDate, tTime, tTimestamp}, addTimeToDate)
	registerCommutative("+", sig{tTime, tInterval, tTime}, addToTime)
	register(
		def("-", sig{tDate, tInt4, tDate}, try2(func(days, n int64) (int64, error) { return addDays(days, -n) })),
		def("-", sig{tDate, tDate, tInt4}, try2(dateDifference)),
		def("-", sig{tDate, tInterval, tTimestamp}, try2(subtracting(addSpanToDate))),
		def("-", sig{tTime, tTime, tInterval}, map2(func(a, b int64) types.Span { return types.Span{Micros: a - b} })).total(),
		def("-", sig{tTime, tInterval, tTime}, map2(func(t int64, s types.Span) int64 {
			return shiftTime(t, -(s.Micros % types.MicrosPerDay))
		})).total(),
	)
}

// registerCommutative adds an operator over two types, in both orders.
func registerCommutative[A, B, R fixed](name string, s sig, f func(A, B) (R, error)) {
	register(def(name, s, try2(f)), def(name, sig{s[1], s[0], s[2]}, try2(commuted(f))))
}

func commuted[A, B, R fixed](f func(A, B) (R, error)) func(B, A) (R, error) {
	return func(b B, a A) (R, error) { return f(a, b) }
}

func subtracting(add func(int64, types.Span) (int64, error)) func(int64, types.Span) (int64, error) {
	return func(t int64, s types.Span) (int64, error) {
		s, err := s.Neg()
		if err != nil && types.IsFinite(t) {
			return 0, types.ErrTimestampRange
		}
		return add(t, s)
	}
}

// shiftTime goes round the clock.
func shiftTime(t, micros int64) int64 {
	_, t = types.FloorDiv(t+micros%types.MicrosPerDay, types.MicrosPerDay)
	return t
}

func addDays(days, n int64) (int64, error) {
	switch {
	case !types.IsFinite(days):
		return days, nil
	case !types.ValidDate(days + n):
		return 0, types.ErrDateRange
	}
	return days + n, nil
}

func addSpanToDate(days int64, s types.Span) (int64, error) {
	utc := types.ClockIn(time.UTC)
	t, err := midnightOf(&utc, days)
	if err != nil {
		return 0, err
	}
	return utc.AddSpan(t, s)
}

func dateDifference(a, b int64) (int64, error) {
	if !types.IsFinite(a) || !types.IsFinite(b) {
		return 0, errorf(sql.DatetimeFieldOverflow, "cannot subtract infinite dates")
	}
	return a - b, nil
}

var errInfiniteDifference = errorf(sql.DatetimeFieldOverflow, "cannot subtract infinite timestamps")

func timestampDifference(a, b int64) (types.Span, error) {
	switch {
	case !types.IsFinite(a) || !types.IsFinite(b):
		return types.Span{}, errInfiniteDifference
	case b < 0 && a > math.MaxInt64+b || b > 0 && a < math.MinInt64+b:
		return types.Span{}, types.ErrSpanRange
	}
	return types.Span{Days: int32((a - b) / types.MicrosPerDay), Micros: (a - b) % types.MicrosPerDay}, nil
}
