package fn

import (
	"strings"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	for _, t := range (sig{tTimestamp, tTimestampTZ}) {
		register(
			defClocked("date_trunc", sig{tText, t, t}, func(clock *types.Clock) Kernel { return truncateOn(clock, t) }).
				doc("Rounds a timestamp or interval down to a unit such as 'hour', in the time zone given last, if any."),
			def("date_bin", sig{tInterval, t, t, t}, try3(dateBin)).
				doc("Rounds a timestamp down to a multiple of a stride from an origin."),
		)
	}
	register(
		defStateful("date_trunc", sig{tText, tTimestampTZ, tText, tTimestampTZ}, truncateInZone),
		defStateful("date_trunc", sig{tText, tInterval, tInterval}, truncateSpan),
	)
}

func unitNotRecognized(name string, t types.Type) error {
	return errorf(sql.InvalidParameterValue, `unit "%s" not recognized for type %s`, name, t)
}

func unitNotSupported(name string, t types.Type) error {
	return errorf(sql.FeatureNotSupported, `unit "%s" not supported for type %s`, name, t)
}

func truncationUnits(t types.Type) *lastCompiled[types.TimeUnit] {
	return &lastCompiled[types.TimeUnit]{compile: func(name string) (types.TimeUnit, error) {
		name = strings.ToLower(name)
		switch unit := types.TimeUnitNamed(name); {
		case unit == types.NoUnit:
			return 0, unitNotRecognized(name, t)
		case unit == types.Week && t == tInterval:
			return 0, unitNotSupported(name, t)
		default:
			return unit, nil
		}
	}}
}

func truncateOn(clock *types.Clock, t types.Type) Kernel {
	units := truncationUnits(t)
	return try2(func(unit []byte, t int64) (int64, error) { return truncateTimestamp(clock, units, unit, t) })
}

func truncateInZone() Kernel {
	units, clocks := truncationUnits(tTimestampTZ), lastCompiled[*types.Clock]{compile: clockNamed}
	return try3(func(unit []byte, t int64, zone []byte) (int64, error) {
		clock, err := clocks.of(zone)
		if err != nil && types.IsFinite(t) {
			return 0, err
		}
		return truncateTimestamp(clock, units, unit, t)
	})
}

func truncateSpan() Kernel {
	units := truncationUnits(tInterval)
	return try2(func(name []byte, s types.Span) (types.Span, error) {
		unit, err := units.of(name)
		if err != nil {
			return s, err
		}
		return s.Truncate(unit), nil
	})
}

// truncateTimestamp keeps t's offset for units below a day, so that the two
// passes through a repeated hour stay apart.
func truncateTimestamp(clock *types.Clock, units *lastCompiled[types.TimeUnit], name []byte, t int64) (int64, error) {
	unit, err := units.of(name)
	if !types.IsFinite(t) {
		return t, nil
	} else if err != nil {
		return 0, err
	}
	days, micros := types.FloorDiv(clock.Wall(t), types.MicrosPerDay)
	switch length := unit.Length(); {
	case unit < types.Day:
		return inTimestampRange(t - micros%length.Micros)
	case unit == types.Week:
		days -= types.Weekday(days)
	case unit > types.Week:
		c := types.CivilOf(days)
		firstYear := truth(unit >= types.Century) // centuries count from the year 1, decades from 0
		_, excess := types.FloorDiv((c.Year-firstYear)*12+c.Month-1, int64(length.Months))
		c.Day = 1
		days = c.AddMonths(-excess).Days()
	}
	return timestampOn(clock, days, 0)
}

func dateBin(stride types.Span, t, origin int64) (int64, error) {
	switch {
	case !types.IsFinite(t):
		return t, nil
	case !types.IsFinite(origin):
		return 0, errorf(sql.DatetimeFieldOverflow, "origin out of range")
	case stride.Months != 0:
		return 0, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "timestamps cannot be binned into intervals containing months or years").
			WithHint("Use date_trunc.")
	}
	days := int64(stride.Days) * types.MicrosPerDay
	width, err := types.Span{Micros: days}.Add(types.Span{Micros: stride.Micros})
	if err != nil || days/types.MicrosPerDay != int64(stride.Days) {
		return 0, types.ErrSpanRange
	}
	if width.Micros <= 0 {
		return 0, errorf(sql.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	distance, err := types.Span{Micros: t}.Sub(types.Span{Micros: origin})
	if err != nil {
		return 0, err
	}
	_, excess := types.FloorDiv(distance.Micros, width.Micros)
	return types.AddSpan(t, types.Span{Micros: -excess})
}
