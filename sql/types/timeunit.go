package types

import "strings"

// TimeUnit is a unit of an interval's text, of date_trunc or of extract.
type TimeUnit uint8

// The units, from the shortest.
const (
	NoUnit TimeUnit = iota
	Microsecond
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
	Decade
	Century
	Millennium
)

var timeUnits = func() map[string]TimeUnit {
	units := map[string]TimeUnit{}
	for unit, names := range [...]string{
		Microsecond: "us usec usecs usecond useconds microsecond microseconds",
		Millisecond: "ms msec msecs msecond mseconds millisecond milliseconds",
		Second:      "s sec secs second seconds",
		Minute:      "m min mins minute minutes",
		Hour:        "h hr hrs hour hours",
		Day:         "d day days",
		Week:        "w week weeks",
		Month:       "mon mons month months",
		Quarter:     "qtr quarter",
		Year:        "y yr yrs year years",
		Decade:      "dec decs decade decades",
		Century:     "c cent century centuries",
		Millennium:  "mil mils millennium millennia",
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = TimeUnit(unit)
		}
	}
	return units
}()

// TimeUnitNamed returns the unit with a lower-case name, or NoUnit.
func TimeUnitNamed(name string) TimeUnit { return timeUnits[name] }

var unitLengths = [...]Span{
	Microsecond: {Micros: 1},
	Millisecond: {Micros: 1000},
	Second:      {Micros: MicrosPerSecond},
	Minute:      {Micros: MicrosPerMinute},
	Hour:        {Micros: MicrosPerHour},
	Day:         {Days: 1},
	Week:        {Days: 7},
	Month:       {Months: 1},
	Quarter:     {Months: 3},
	Year:        {Months: 12},
	Decade:      {Months: 120},
	Century:     {Months: 1200},
	Millennium:  {Months: 12000},
}

// Length returns one u, of which just one part is set.
func (u TimeUnit) Length() Span { return unitLengths[u] }

// Truncate drops what is shorter than u, which is not Week, from s.
func (s Span) Truncate(u TimeUnit) Span {
	switch length := u.Length(); {
	case length.Months != 0:
		return Span{Months: s.Months - s.Months%length.Months}
	case length.Days != 0:
		s.Micros = 0
	default:
		s.Micros -= s.Micros % length.Micros
	}
	return s
}
