package fn

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"unicode/utf8"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	register(
		defClocked("to_timestamp", sig{tText, tText, tTimestampTZ}, scanTimestamp),
		defClocked("to_date", sig{tText, tText, tDate}, scanDate).doc("Reads a date that follows a pattern such as 'DD/MM/YYYY'."),
	)
}

func scanWith(finish func(s *patternScanner, days, micros int64) (int64, error)) Kernel {
	patterns := lastCompiled[[]patternItem]{compile: compileTimePattern}
	var s patternScanner
	return try2(func(text, pattern []byte) (int64, error) {
		items, err := patterns.of(pattern)
		if err != nil {
			return 0, err
		}
		s = patternScanner{text: text, rest: text}
		s.scan(items)
		micros, days := s.time(), s.date()
		if uint64(s.values[patOffsetHours]) > 15 || uint64(s.values[patOffsetMinutes]) > 59 {
			s.fail(sql.InvalidTimeZoneDisplacement, `time zone displacement out of range: "%s"`, s.text)
		}
		if s.err != nil {
			return 0, s.err
		}
		return finish(&s, days, micros)
	})
}

func scanTimestamp(clock *types.Clock) Kernel {
	utc := types.ClockIn(nil)
	return scanWith(func(s *patternScanner, days, micros int64) (int64, error) {
		if s.offsetSign == 0 {
			return timestampOn(clock, days, micros)
		}
		minutes := s.offsetSign * (s.values[patOffsetHours]*60 + s.values[patOffsetMinutes])
		return timestampOn(&utc, days, micros-minutes*types.MicrosPerMinute)
	})
}

func scanDate(*types.Clock) Kernel {
	return scanWith(func(s *patternScanner, days, _ int64) (int64, error) {
		if !types.ValidDate(days) {
			return 0, errorf(sql.DatetimeFieldOverflow, `date out of range: "%s"`, s.text)
		}
		return days, nil
	})
}

// patternScanner reads text by a pattern, as leniently as PostgreSQL does. It
// keeps the first error.
type patternScanner struct {
	text, rest []byte
	err        error
	exact      bool // FX
	skipped    int  // blanks that were skipped and that no pattern character has claimed

	values         [patOffsetMinutes + 1]int64 // 0 if not given
	yearWidth      int
	twelveHours    bool
	iso, gregorian bool
	offsetSign     int64
}

func (s *patternScanner) fail(code sql.Code, format string, args ...any) {
	if s.err == nil {
		s.err = errorf(code, format, args...)
	}
}

func (s *patternScanner) require(inRange bool) {
	if !inRange {
		s.fail(sql.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, s.text)
	}
}

func (s *patternScanner) skipBlanks() int {
	before := len(s.rest)
	s.rest = bytes.TrimLeft(s.rest, " \t\n\v\f\r")
	return before - len(s.rest)
}

func (s *patternScanner) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *patternScanner) skipCharacter() {
	_, size := utf8.DecodeRune(s.rest)
	s.rest = s.rest[size:]
}

func isPatternSeparator(c byte) bool { return c < 0x7f && c-'0' > 9 && (c|0x20)-'a' >= 26 }

func (s *patternScanner) scan(items []patternItem) {
	for i := 0; i < len(items) && len(s.rest) > 0 && s.err == nil; i++ {
		item := &items[i]
		s.exact = s.exact || item.field == patExact
		if !s.exact && (item.field != patLiteral || i == 0) {
			s.skipped += s.skipBlanks()
		}
		switch {
		case item.field == patExact:
		case item.field != patLiteral:
			s.field(item, item.unpadded || item.ordinal != "" || !startsWithDigit(items[i+1:]))
			if !s.exact {
				s.skipped = s.skipBlanks()
			}
		case s.exact:
			s.skipCharacter()
		case !item.quoted && isPatternSeparator(item.text[0]):
			if len(s.rest) > 0 && isPatternSeparator(s.rest[0]) {
				s.skipCharacter()
			} else {
				s.skipped--
			}
		case s.skipped > 0:
			s.skipped--
		default:
			s.skipCharacter()
		}
	}
	if s.iso && s.gregorian {
		s.fail(sql.InvalidDatetimeFormat, "invalid combination of date conventions")
	}
}

func startsWithDigit(items []patternItem) bool {
	if len(items) == 0 {
		return false
	}
	next := &items[0]
	if next.field == patLiteral {
		return next.text[0]-'0' <= 9
	}
	return next.names == nil && next.field != patExact && next.field != patOffsetHours
}

// field reads one keyword's value. A greedy number takes all the digits there
// are, and any other just the keyword's width.
func (s *patternScanner) field(item *patternItem, greedy bool) {
	field, n := item.field, int64(0)
	switch {
	case field == patZoneName || field == patOffset:
		s.fail(sql.FeatureNotSupported, `formatting field "%s" is only supported in to_char`, item.text)
	case item.names != nil:
		n = s.name(item)
	default:
		n = s.numericField(item, greedy)
	}
	switch field {
	case patHour12:
		field, s.twelveHours = patHour24, true
	case patMeridiem:
		s.twelveHours = true
	case patMonthName, patRomanMonth:
		field, n, s.gregorian = patMonth, n+1, true
	case patDayName:
		n = (n+6)%7 + 1 // as ISO 8601 counts
	case patYear, patYearWithComma:
		field, s.gregorian = patYear, true
	case patMonth, patWeekOfYear, patWeekOfMonth, patDayOfYear, patDay, patWeekday:
		s.gregorian = true
	case patISOYear:
		field, s.iso = patYear, true
	case patISOWeek, patISODayOfYear, patISOWeekday:
		s.iso = true
	}
	if old := s.values[field]; old != 0 && old != n {
		s.fail(sql.InvalidDatetimeFormat, `conflicting values for "%s" field in formatting string`, item.text)
	}
	s.values[field] = n
}

// name returns the index of the longest of item's names that comes next.
func (s *patternScanner) name(item *patternItem) (index int64) {
	length := 0
	for i, name := range item.names {
		if length < len(name) && len(name) <= len(s.rest) && strings.EqualFold(name, string(s.rest[:len(name)])) {
			index, length = int64(i), len(name)
		}
	}
	if length == 0 {
		s.invalid(item)
	}
	s.rest = s.rest[length:]
	return index
}

func (s *patternScanner) invalid(item *patternItem) {
	s.fail(sql.InvalidDatetimeFormat, `invalid value "%.*s" for "%s"`, max(item.width, len(item.text)), s.rest, item.text)
}

func (s *patternScanner) numericField(item *patternItem, greedy bool) int64 {
	if item.field == patOffsetHours || item.field == patOffsetMinutes && s.offsetSign == 0 {
		s.offsetSign = 1
		// The minus may have been taken for a separator.
		read := len(s.text) - len(s.rest)
		if item.field == patOffsetHours && !s.take('+') && (s.take('-') || s.skipped > 0 && s.text[read-1] == '-') {
			s.offsetSign = -1
		}
	}
	n, length := s.integer(item, greedy || item.field == patYearWithComma)
	switch item.field {
	case patYearWithComma:
		if !s.take(',') {
			s.invalid(item)
		}
		years, _ := s.integer(&patternItem{patternKeyword: patternKeyword{text: item.text, width: 3}}, false)
		n = n*1000 + years
	case patFraction:
		digits := 6
		if strings.EqualFold(item.text, "MS") {
			digits = 3
		}
		n *= powersOfTen[6-min(length, digits)]
	case patYear, patISOYear:
		if s.yearWidth = item.width; item.width < 4 && length < 4 {
			n = yearNear2020(n)
		}
	}
	if item.ordinal != "" {
		s.skipCharacter()
		s.skipCharacter()
	}
	return n
}

func yearNear2020(year int64) int64 {
	switch {
	case year < 70 || 100 <= year && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year + 1000
}

func (s *patternScanner) integer(item *patternItem, greedy bool) (n int64, length int) {
	s.skipBlanks()
	text, width := s.rest, cmp.Or(item.width, len(item.text))
	if !greedy {
		text = text[:min(width, len(text))]
	}
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		length++
	}
	first := length
	for ; length < len(text) && text[length]-'0' <= 9; length++ {
		n = min(n*10+int64(text[length]-'0'), math.MaxInt32+1)
	}
	switch {
	case length == first || !greedy && length < width:
		s.invalid(item)
		return 0, 0
	case n > math.MaxInt32:
		s.fail(sql.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, item.text)
	case text[0] == '-':
		n = -n
	}
	s.rest = s.rest[length:]
	return n, length
}

// year returns the year, with 0 for 1 BC, and whether it was given.
func (s *patternScanner) year() (int64, bool) {
	year, century := s.values[patYear], s.values[patCentury]
	if s.values[patEra] != 0 {
		year, century = -year, -century
	}
	if century == 0 || year != 0 && s.yearWidth > 2 {
		return year + truth(year < 0), year != 0
	}
	within := int64(1)
	if year != 0 {
		within = (max(year, -year)+99)%100 + 1
	} else if century < 0 {
		within = 100
	}
	if century < 0 {
		return (century+1)*100 - within + 1, true
	}
	return (century-1)*100 + within, true
}

func (s *patternScanner) date() int64 {
	v := &s.values
	year, hasYear := s.year()
	c := types.Civil{Year: year, Month: 1, Day: 1}
	ordinal := v[patDayOfYear]
	switch {
	case v[patJulian] != 0:
		c = types.CivilOf(v[patJulian] - types.UnixJulianDay)
	case v[patISOWeek] != 0:
		c = types.CivilOf(types.ISOYearStart(year) + (v[patISOWeek]-1)*7 + min(cmp.Or(v[patISOWeekday], v[patDayName], 1), 7) - 1)
	case v[patWeekOfYear] != 0:
		ordinal = v[patWeekOfYear]*7 - 6
	}
	if v[patWeekOfMonth] != 0 {
		v[patDay] = v[patWeekOfMonth]*7 - 6
	}
	if v[patISODayOfYear] != 0 || ordinal != 0 {
		if !hasYear {
			s.fail(sql.InvalidDatetimeFormat, "cannot calculate day of year without year information")
		}
		if s.iso {
			return types.ISOYearStart(year) + v[patISODayOfYear] - 1
		}
		c = types.CivilOf(types.Civil{Year: year, Month: 1, Day: ordinal}.Days())
		s.require(c.Year == year)
	}
	c.Month, c.Day = cmp.Or(v[patMonth], c.Month), cmp.Or(v[patDay], c.Day)
	s.require(c.Valid())
	return c.Days()
}

func (s *patternScanner) time() int64 {
	v := &s.values
	hour := cmp.Or(v[patHour24], v[patSecondOfDay]/3600)
	minute, second := cmp.Or(v[patMinute], v[patSecondOfDay]/60%60), cmp.Or(v[patSecond], v[patSecondOfDay]%60)
	if s.twelveHours {
		if hour < 1 || hour > 12 {
			s.fail(sql.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour)
		}
		hour = hour%12 + 12*v[patMeridiem]
	}
	s.require(uint64(hour) < 24 && uint64(minute) < 60 && uint64(second) < 60 && uint64(v[patFraction]) < types.MicrosPerSecond)
	return (hour*3600+minute*60+second)*types.MicrosPerSecond + v[patFraction]
}
