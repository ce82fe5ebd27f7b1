package fn

import (
	"math"
	"strings"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	fields := func(more ...types.Type) sig { return append(sig{tInt4, tInt4, tInt4, tInt4, tInt4, tFloat8}, more...) }
	register(
		def("make_date", sig{tInt4, tInt4, tInt4, tDate}, try3(makeDate)).doc("Makes a date of a year, month and day; negative years are BC."),
		def("make_time", sig{tInt4, tInt4, tFloat8, tTime}, try3(makeTime)).doc("Makes a time of an hour, minute and seconds."),
		defClocked("make_timestamp", fields(tTimestamp), makeTimestampOn).
			doc("Makes a timestamp of a year, month, day, hour, minute and seconds."),
		defClocked("make_timestamptz", fields(tTimestampTZ), makeTimestampOn).
			doc("Is make_timestamp in the session's time zone, or in the one given last."),
		defStateful("make_timestamptz", fields(tText, tTimestampTZ), makeTimestampInZone),
		def("to_timestamp", sig{tFloat8, tTimestampTZ}, try1(fromUnixSeconds)).
			doc("Converts seconds since 1970, or text that follows a pattern, to a timestamptz."),
	)
	parts := sig{tInt4, tInt4, tInt4, tInt4, tInt4, tInt4, tFloat8}
	for n := range len(parts) + 1 {
		register(def("make_interval", append(parts[:n:n], tInterval), makeInterval).
			doc("Makes an interval of years, months, weeks, days, hours, mins and secs, by position or by name; those left out are 0."))
	}
}

// ParameterNames returns the names by which a function's arguments can be given,
// or nil. An argument that is left out is 0.
func ParameterNames(function string) []string {
	if function != "make_interval" {
		return nil
	}
	return []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}
}

func makeDate(year, month, day int64) (int64, error) {
	c := types.Civil{Year: year + truth(year < 0), Month: month, Day: day}
	switch {
	case year == 0 || !c.Valid():
		return 0, errorf(sql.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", year, month, day)
	case !types.ValidDate(c.Days()):
		return 0, errorf(sql.DatetimeFieldOverflow, "date out of range: %d-%02d-%02d", year, month, day)
	}
	return c.Days(), nil
}

func makeTime(hour, minute int64, seconds float64) (int64, error) {
	micros := math.RoundToEven(seconds * types.MicrosPerSecond)
	if 0 <= hour && hour <= 24 && 0 <= minute && minute < 60 && 0 <= micros && micros <= types.MicrosPerMinute {
		if t := hour*types.MicrosPerHour + minute*types.MicrosPerMinute + int64(micros); t <= types.MicrosPerDay {
			return t, nil
		}
	}
	return 0, errorf(sql.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, seconds)
}

func makeTimestamp(c *Call, clock *types.Clock, row int) (int64, error) {
	days, err := makeDate(c.Args[0].Ints[row], c.Args[1].Ints[row], c.Args[2].Ints[row])
	if err != nil {
		return 0, err
	}
	micros, err := makeTime(c.Args[3].Ints[row], c.Args[4].Ints[row], c.Args[5].Floats[row])
	if err != nil {
		return 0, err
	}
	return timestampOn(clock, days, micros)
}

func timestampOn(clock *types.Clock, days, micros int64) (int64, error) {
	t, ok := clock.InstantOf(days, micros)
	if !ok {
		return 0, types.ErrTimestampRange
	}
	return t, nil
}

func makeTimestampOn(clock *types.Clock) Kernel {
	return func(c *Call) {
		tryRows(c, func(row int) (int64, error) { return makeTimestamp(c, clock, row) })
	}
}

func makeTimestampInZone() Kernel {
	clocks := lastCompiled[*types.Clock]{compile: clockOfOffsetOrName}
	return func(c *Call) {
		tryRows(c, func(row int) (int64, error) {
			clock, err := clocks.of(c.Args[6].Bytes(row))
			if err != nil {
				return 0, err
			}
			return makeTimestamp(c, clock, row)
		})
	}
}

// clockOfOffsetOrName reads a zone as the text of a timestamp gives it, where
// +02 is east of Greenwich.
func clockOfOffsetOrName(name string) (*types.Clock, error) {
	if strings.IndexAny(name, "0123456789") == 0 {
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, `invalid input syntax for type numeric time zone: "%s"`, name).
			WithHint(`Numeric time zones must have "-" or "+" as first character.`)
	}
	if strings.IndexAny(name, "+-") != 0 {
		return clockNamed(name)
	}
	epoch, err := types.ParseTimestampTZ([]byte("1970-01-01 00:00"+name), nil)
	if err != nil || strings.Trim(name[1:], "0123456789:") != "" {
		return nil, errorf(sql.InvalidParameterValue, `numeric time zone "%s" out of range`, name)
	}
	return new(types.ClockIn(types.FixedZone(-epoch / types.MicrosPerSecond))), nil
}

func fromUnixSeconds(seconds float64) (int64, error) {
	// PostgreSQL rounds after moving to its own epoch, 2000-01-01.
	const epoch = 946_684_800
	micros := math.RoundToEven((seconds - epoch) * types.MicrosPerSecond)
	t := int64(micros) + epoch*types.MicrosPerSecond
	switch {
	case math.IsNaN(seconds):
		return 0, errorf(sql.DatetimeFieldOverflow, "timestamp cannot be NaN")
	case math.IsInf(seconds, 1):
		return types.InfiniteFuture, nil
	case math.IsInf(seconds, -1):
		return types.InfinitePast, nil
	case math.Abs(micros) >= 1<<63 || !types.ValidTimestamp(t):
		return 0, errorf(sql.DatetimeFieldOverflow, `timestamp out of range: "%g"`, seconds)
	}
	return t, nil
}

func makeInterval(c *Call) {
	tryRows(c, func(row int) (types.Span, error) {
		var n [6]int64
		var micros float64
		for i, a := range c.Args {
			if i < len(n) {
				n[i] = a.Ints[row]
			} else {
				micros = math.RoundToEven(a.Floats[row] * types.MicrosPerSecond)
			}
		}
		s, err := types.SpanOf(n[0]*12+n[1], n[2]*7+n[3], n[4]*types.MicrosPerHour+n[5]*types.MicrosPerMinute)
		if err != nil || !(math.Abs(micros) < 1<<63) {
			return s, types.ErrSpanRange
		}
		return s.Add(types.Span{Micros: int64(micros)})
	})
}
