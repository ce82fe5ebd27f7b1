package fn

import (
	"strings"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	for _, t := range (sig{tTimestamp, tTimestampTZ}) {
		register(defClocked("to_char", sig{t, tText, tText}, func(clock *types.Clock) Kernel { return formatTimestamp(clock, t) }).
			doc("Formats a timestamp or interval by a pattern such as 'YYYY-MM-DD HH24:MI'."))
	}
	register(defStateful("to_char", sig{tInterval, tText, tText}, formatSpan))
}

// timeParts is a timestamp or an interval, taken apart for to_char.
type timeParts struct {
	types.Civil
	days, micros int64
	isSpan       bool
	clock        *types.Clock // nil without a zone
	instant      int64
}

func formatTimestamp(clock *types.Clock, t types.Type) Kernel {
	patterns := lastCompiled[[]patternItem]{compile: compileTimePattern}
	var p timeParts
	if t == tTimestampTZ {
		p.clock = clock
	}
	return build2(func(dst []byte, t int64, pattern []byte) ([]byte, error) {
		if !types.IsFinite(t) {
			return nil, errNull
		}
		p.days, p.micros = types.FloorDiv(clock.Wall(t), types.MicrosPerDay)
		p.Civil, p.instant = types.CivilOf(p.days), t
		return p.format(dst, &patterns, pattern)
	})
}

func formatSpan() Kernel {
	patterns := lastCompiled[[]patternItem]{compile: compileTimePattern}
	return build2(func(dst []byte, s types.Span, pattern []byte) ([]byte, error) {
		p := timeParts{isSpan: true, micros: s.Micros}
		p.Year, p.Month, p.Day = int64(s.Months/12), int64(s.Months%12), int64(s.Days)
		return p.format(dst, &patterns, pattern)
	})
}

var errSpanPattern = sql.Errorf(sql.InvalidDatetimeFormat, sql.NoPos, "invalid format specification for an interval value").
	WithHint("Intervals are not tied to specific calendar dates.")

func (p *timeParts) format(dst []byte, patterns *lastCompiled[[]patternItem], pattern []byte) ([]byte, error) {
	items, err := patterns.of(pattern)
	if err != nil {
		return nil, err
	}
	if len(pattern) == 0 {
		return nil, errNull
	}
	for i := range items {
		switch item := &items[i]; {
		case item.field == patLiteral && len(item.text) == 1:
			dst = append(dst, item.text[0])
		case item.field == patLiteral:
			dst = append(dst, item.text...)
		case item.field == patExact || item.field == patQuarter && p.Month == 0:
		case p.isSpan && item.field >= patEra:
			return nil, errSpanPattern
		case item.names != nil:
			dst = p.appendName(dst, item)
		case item.field >= patZoneName:
			dst = p.appendZone(dst, item)
		default:
			dst = p.appendNumber(dst, item)
		}
	}
	return dst, nil
}

func (p *timeParts) appendName(dst []byte, item *patternItem) []byte {
	index := p.Month - 1
	switch item.field {
	case patMeridiem:
		index = truth(p.micros%types.MicrosPerDay >= 12*types.MicrosPerHour)
	case patEra:
		index = truth(p.Year <= 0)
	case patDayName:
		index = types.Weekday(p.days + 1)
	}
	name := item.names[index]
	dst = append(dst, name...)
	for n := len(name); n < item.width && !item.unpadded; n++ {
		dst = append(dst, ' ')
	}
	return dst
}

func (p *timeParts) appendZone(dst []byte, item *patternItem) []byte {
	minutes, name := int64(0), ""
	if p.clock != nil {
		minutes, name = p.clock.Offset(p.instant)/types.MicrosPerMinute, p.clock.Abbreviation(p.instant)
	}
	sign, width := "+-"[truth(minutes < 0)], 2
	minutes = max(minutes, -minutes)
	switch {
	case item.text == "TZ":
		return append(dst, name...)
	case item.text == "tz":
		return append(dst, strings.ToLower(name)...)
	case item.field == patOffsetMinutes:
		return types.AppendPadded(dst, minutes%60, 2)
	case item.field == patOffset && item.unpadded:
		width = 0
	}
	dst = types.AppendPadded(append(dst, sign), minutes/60, width)
	if item.field == patOffset && minutes%60 != 0 {
		dst = types.AppendPadded(append(dst, ':'), minutes%60, 2)
	}
	return dst
}

func (p *timeParts) appendNumber(dst []byte, item *patternItem) []byte {
	n, width := p.number(item), item.width
	if n < 0 {
		dst, n = append(dst, '-'), -n
		// PostgreSQL counts the sign within the width of just these fields.
		if item.field == patFraction || item.field >= patWeekOfYear {
			width--
		}
	}
	switch {
	case item.field == patYearWithComma:
		dst = append(types.AppendPadded(dst, n/1000, 0), ',')
		n, width = n%1000, 3
	case item.unpadded && item.field != patFraction:
		width = 0
	}
	dst = types.AppendPadded(dst, n, width)
	if item.ordinal == "" {
		return dst
	}
	suffixes, last := "thstndrd", n%10
	if item.ordinal == "TH" {
		suffixes = "THSTNDRD"
	}
	if last > 3 || n/10%10 == 1 {
		last = 0
	}
	return append(dst, suffixes[2*last:][:2]...)
}

func (p *timeParts) number(item *patternItem) int64 {
	switch item.field {
	case patHour12:
		hour := p.micros / types.MicrosPerHour % 12
		return hour + 12*truth(hour == 0)
	case patHour24:
		return p.micros / types.MicrosPerHour
	case patMinute:
		return p.micros / types.MicrosPerMinute % 60
	case patSecond:
		return p.micros / types.MicrosPerSecond % 60
	case patFraction:
		return p.micros % types.MicrosPerSecond / powersOfTen[6-item.width]
	case patSecondOfDay:
		return p.micros / types.MicrosPerSecond
	case patYear, patYearWithComma:
		return p.lastDigits(p.Year, item.width)
	case patCentury:
		if p.isSpan {
			return p.Year / 100
		}
		return skippingZero(periodOfYears(p.days, 99, 100))
	case patQuarter:
		return (p.Month-1)/3 + 1
	case patMonth:
		return p.Month
	case patWeekOfYear:
		return (p.dayOfYear()-1)/7 + 1
	case patWeekOfMonth:
		return (p.Day-1)/7 + 1
	case patDayOfYear:
		return p.dayOfYear()
	case patDay:
		return p.Day
	case patWeekday:
		return types.Weekday(p.days+1) + 1
	case patISOWeekday:
		return types.Weekday(p.days) + 1
	case patJulian:
		return p.days + types.UnixJulianDay
	}
	year, week := types.ISOWeek(p.days)
	switch item.field {
	case patISOYear:
		return p.lastDigits(year, item.width)
	case patISOWeek:
		return week
	}
	return p.days - types.ISOYearStart(year) + 1
}

// lastDigits returns a year within its era, cut to width digits if that is 1 to 3.
func (p *timeParts) lastDigits(year int64, width int) int64 {
	if year <= 0 && !p.isSpan {
		year = 1 - year
	}
	if 1 <= width && width <= 3 {
		return year % powersOfTen[width]
	}
	return year
}

func (p *timeParts) dayOfYear() int64 {
	if p.isSpan {
		return (p.Year*12+p.Month)*types.DaysPerMonth + p.Day
	}
	return dayOfYear(p.days)
}
