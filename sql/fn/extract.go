package fn

import (
	"math"
	"strings"

	"freshet/sql/types"
)

func init() {
	for _, t := range (sig{tDate, tTime, tTimestamp, tTimestampTZ}) {
		register(
			defClocked("extract", sig{tText, t, tNumeric}, func(clock *types.Clock) Kernel {
				return extractExact(func(name string) (field[int64], error) { return momentField(name, t, clock) })
			}).doc("Returns a field of a date, time, timestamp or interval, such as 'hour' or 'epoch', as a numeric."),
			defClocked("date_part", sig{tText, t, tFloat8}, func(clock *types.Clock) Kernel {
				if t == tDate {
					return extractFloat(func(name string) (field[int64], error) { return midnightField(name, clock) })
				}
				return extractFloat(func(name string) (field[int64], error) { return momentField(name, t, clock) })
			}).doc("Is extract with a double precision result."),
		)
	}
	register(
		defStateful("extract", sig{tText, tInterval, tNumeric}, func() Kernel { return extractExact(spanField) }),
		defStateful("date_part", sig{tText, tInterval, tFloat8}, func() Kernel { return extractFloat(spanField) }),
	)
}

// field reads one part of a value.
type field[T fixed] func(T) (types.Decimal, error)

func extractWith[T, R fixed](compile func(name string) (field[T], error), convert func(types.Decimal) R) Kernel {
	fields := lastCompiled[field[T]]{compile: func(name string) (field[T], error) { return compile(strings.ToLower(name)) }}
	return try2(func(name []byte, value T) (result R, err error) {
		read, err := fields.of(name)
		if err != nil {
			return result, err
		}
		d, err := read(value)
		return convert(d), err
	})
}

func extractExact[T fixed](compile func(name string) (field[T], error)) Kernel {
	return extractWith(compile, func(d types.Decimal) types.Decimal { return d })
}

func extractFloat[T fixed](compile func(name string) (field[T], error)) Kernel {
	return extractWith(compile, types.Decimal.Float64)
}

// clockPart returns a unit below a day of some microseconds. The units below a
// minute all count the whole seconds, as PostgreSQL's do.
func clockPart(unit types.TimeUnit, micros int64) types.Decimal {
	switch unit {
	case types.Hour:
		return types.DecimalOf(micros/types.MicrosPerHour, 0)
	case types.Minute:
		return types.DecimalOf(micros/types.MicrosPerMinute%60, 0)
	}
	return types.DecimalOf(micros%types.MicrosPerMinute, 3*int32(unit-types.Microsecond))
}

// skippingZero numbers years or centuries as historians do, with -1 before 1.
func skippingZero(n int64) int64 { return n - truth(n <= 0) }

func periodOfYears(days, shift, years int64) int64 {
	n, _ := types.FloorDiv(types.CivilOf(days).Year+shift, years)
	return n
}

// dayField is a field that depends only on the date.
type dayField struct {
	of    func(days int64) int64
	grows bool // it is infinite, and not NULL, at the infinities
}

var dayFieldsByUnit = map[types.TimeUnit]dayField{
	types.Day:        {of: func(days int64) int64 { return types.CivilOf(days).Day }},
	types.Week:       {of: func(days int64) int64 { _, week := types.ISOWeek(days); return week }},
	types.Month:      {of: func(days int64) int64 { return types.CivilOf(days).Month }},
	types.Quarter:    {of: func(days int64) int64 { return (types.CivilOf(days).Month + 2) / 3 }},
	types.Year:       {func(days int64) int64 { return skippingZero(types.CivilOf(days).Year) }, true},
	types.Decade:     {func(days int64) int64 { return periodOfYears(days, 0, 10) }, true},
	types.Century:    {func(days int64) int64 { return skippingZero(periodOfYears(days, 99, 100)) }, true},
	types.Millennium: {func(days int64) int64 { return skippingZero(periodOfYears(days, 999, 1000)) }, true},
}

var dayFieldsByName = map[string]dayField{
	"dow":     {of: func(days int64) int64 { return types.Weekday(days + 1) }},
	"isodow":  {of: func(days int64) int64 { return types.Weekday(days) + 1 }},
	"doy":     {of: dayOfYear},
	"isoyear": {func(days int64) int64 { year, _ := types.ISOWeek(days); return skippingZero(year) }, true},
	"julian":  {func(days int64) int64 { return days + types.UnixJulianDay }, true},
	"epoch":   {func(days int64) int64 { return days * 86400 }, true},
}

// offsetFields read a zone's offset in seconds.
var offsetFields = map[string]func(seconds int64) int64{
	"timezone":        func(seconds int64) int64 { return seconds },
	"timezone_hour":   func(seconds int64) int64 { return seconds / 3600 },
	"timezone_minute": func(seconds int64) int64 { return seconds / 60 % 60 },
}

func dayOfYear(days int64) int64 {
	return days - types.Civil{Year: types.CivilOf(days).Year, Month: 1, Day: 0}.Days()
}

func noSuchField(name string, t types.Type) error {
	if types.TimeUnitNamed(name) == types.NoUnit && dayFieldsByName[name].of == nil && offsetFields[name] == nil {
		return unitNotRecognized(name, t)
	}
	return unitNotSupported(name, t)
}

func momentField(name string, t types.Type, clock *types.Clock) (field[int64], error) {
	unit := types.TimeUnitNamed(name)
	day, ofDay := dayFieldsByUnit[unit]
	if !ofDay {
		day, ofDay = dayFieldsByName[name]
	}
	var read func(t int64) types.Decimal
	switch ofOffset := offsetFields[name]; {
	case t == tDate && ofDay:
		read = func(days int64) types.Decimal { return types.DecimalOf(day.of(days), 0) }
	case t != tDate && name == "epoch":
		read = func(t int64) types.Decimal { return types.DecimalOf(t, 6) }
	case t == tTime && unit != types.NoUnit && !ofDay:
		read = func(t int64) types.Decimal { return clockPart(unit, t) }
	case t == tTimestampTZ && ofOffset != nil:
		read = func(t int64) types.Decimal {
			return types.DecimalOf(ofOffset(clock.Offset(t)/types.MicrosPerSecond), 0)
		}
	case t == tDate || t == tTime || unit == types.NoUnit && !ofDay:
		return nil, noSuchField(name, t)
	case name == "julian":
		read = func(t int64) types.Decimal { return julianDate(clock.Wall(t)) }
	case ofDay:
		read = func(t int64) types.Decimal {
			days, _ := types.FloorDiv(clock.Wall(t), types.MicrosPerDay)
			return types.DecimalOf(day.of(days), 0)
		}
	default:
		read = func(t int64) types.Decimal { return clockPart(unit, shiftTime(0, clock.Wall(t))) }
	}
	return func(t int64) (types.Decimal, error) {
		switch {
		case types.IsFinite(t):
			return read(t), nil
		case day.grows:
			return types.DecimalOfFloat(math.Inf(int(t>>62)), types.Float8)
		}
		return types.Decimal{}, errNull
	}, nil
}

// midnightField reads a date as a timestamp, as date_part does.
func midnightField(name string, clock *types.Clock) (field[int64], error) {
	read, err := momentField(name, tTimestamp, clock)
	return func(days int64) (types.Decimal, error) {
		t, err := midnightOf(clock, days)
		if err != nil {
			return types.Decimal{}, err
		}
		return read(t)
	}, err
}

func julianDate(wall int64) types.Decimal {
	days, micros := types.FloorDiv(wall, types.MicrosPerDay)
	// Neither step can fail: the divisor is not zero, and the sum has nine whole digits at most.
	fraction, _ := types.DecimalOf(micros, 0).Div(types.DecimalOf(types.MicrosPerDay, 0))
	date, _ := fraction.Plus(types.DecimalOf(days+types.UnixJulianDay, 0))
	return date
}

func spanField(name string) (field[types.Span], error) {
	unit := types.TimeUnitNamed(name)
	switch {
	case name == "epoch":
		return spanSeconds, nil
	case unit == types.NoUnit || unit == types.Week:
		return nil, noSuchField(name, tInterval)
	}
	return func(s types.Span) (types.Decimal, error) {
		var n int32
		switch {
		case unit < types.Day:
			return clockPart(unit, s.Micros), nil
		case unit == types.Day:
			n = s.Days
		case unit == types.Month:
			n = s.Months % 12
		case unit == types.Quarter:
			n = s.Months%12/3 + 1
		default:
			n = s.Months / unit.Length().Months
		}
		return types.DecimalOf(int64(n), 0), nil
	}, nil
}

// spanSeconds counts 365.25 days to a year and 30 to any other month.
func spanSeconds(s types.Span) (types.Decimal, error) {
	quarterDays := int64(s.Months/12)*1461 + 4*(int64(s.Months%12)*types.DaysPerMonth+int64(s.Days))
	return types.DecimalOf(quarterDays*(86400/4), 0).Add(types.DecimalOf(s.Micros, 6))
}
