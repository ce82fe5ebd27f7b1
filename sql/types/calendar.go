package types

import (
	"math"
	"strconv"
)

// The lengths of the units of time. A month has DaysPerMonth days only where an
// interval must be compared or divided.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = 24 * MicrosPerHour
	DaysPerMonth    = 30
)

// The infinities of dates and timestamps alike.
const (
	InfinitePast   = math.MinInt64
	InfiniteFuture = math.MaxInt64
)

// UnixJulianDay is the Julian day number of 1970-01-01.
const UnixJulianDay = 2_440_588

// Dates and timestamps begin with Julian day 0, in 4714 BC. Dates end with the
// year 5874897. Timestamps end with 294246, thirty years before PostgreSQL's,
// because they count from 1970; that leaves room for any zone's offset.
const (
	firstDay        = -UnixJulianDay
	endDay          = 2_145_042_906
	endTimestampDay = 106_751_982
)

// IsFinite reports whether a date or timestamp is neither of the infinities.
func IsFinite(t int64) bool { return t != InfinitePast && t != InfiniteFuture }

// ValidDate reports whether days is a finite date within the type's range.
func ValidDate(days int64) bool { return firstDay <= days && days < endDay }

// ValidTimestamp reports whether micros is a finite timestamp within the type's range.
func ValidTimestamp(micros int64) bool {
	return firstDay*MicrosPerDay <= micros && micros < endTimestampDay*MicrosPerDay
}

// FloorDiv returns n / d rounded down, and the remainder. d is positive.
func FloorDiv(n, d int64) (quotient, remainder int64) {
	quotient, remainder = n/d, n%d
	if remainder < 0 {
		return quotient - 1, remainder + d
	}
	return quotient, remainder
}

// Civil is a day of the proleptic Gregorian calendar. Year 0 is 1 BC.
type Civil struct{ Year, Month, Day int64 }

// The conversions count in 400-year eras from a 1 March, so that a leap day
// ends its year.
const (
	daysPerEra     = 146_097
	daysBeforeUnix = 719_468 // since 0000-03-01
)

// CivilOf returns the calendar day of a finite date.
func CivilOf(days int64) Civil {
	era, rest := FloorDiv(days+daysBeforeUnix, daysPerEra)
	quarters := 4*uint32(rest) + 3
	century := quarters / daysPerEra
	quarters = quarters%daysPerEra | 3
	year, dayOfYear := quarters/1461, quarters%1461/4
	month := (5*dayOfYear + 2) / 153
	c := Civil{era*400 + int64(century*100+year), int64(month) + 3, int64(dayOfYear-(153*month+2)/5) + 1}
	if c.Month > 12 {
		c.Year, c.Month = c.Year+1, c.Month-12
	}
	return c
}

// Days returns c as a date. A Day past the end of the month runs on into the next.
func (c Civil) Days() int64 {
	year, month := c.Year, c.Month-3
	if month < 0 {
		year, month = year-1, month+12
	}
	era, year := FloorDiv(year, 400)
	return era*daysPerEra + daysSinceEra(uint32(year), uint32(month)) + c.Day - 1 - daysBeforeUnix
}

func daysSinceEra(years, monthsSinceMarch uint32) int64 {
	centuries := years / 100
	return int64(years*1461/4 - centuries + centuries/4 + (979*monthsSinceMarch+15)>>5)
}

// Valid reports whether c's month and day exist.
func (c Civil) Valid() bool {
	return 1 <= c.Month && c.Month <= 12 && 1 <= c.Day && (c.Day <= 28 || c.Day <= c.DaysInMonth())
}

// DaysInMonth returns the length of c's month.
func (c Civil) DaysInMonth() int64 {
	switch {
	case c.Month != 2:
		return 30 + (c.Month+c.Month>>3)&1
	case c.Year%4 == 0 && (c.Year%100 != 0 || c.Year%400 == 0):
		return 29
	}
	return 28
}

// AddMonths returns the same day n months later, or that month's last day.
func (c Civil) AddMonths(n int64) Civil {
	years, month := FloorDiv(c.Month-1+n, 12)
	c.Year, c.Month = c.Year+years, month+1
	c.Day = min(c.Day, c.DaysInMonth())
	return c
}

// Weekday returns the day of the week of a finite date, from 0 for Monday.
func Weekday(days int64) int64 {
	_, weekday := FloorDiv(days+3, 7)
	return weekday
}

// ISOWeek returns the ISO 8601 year and week of a finite date.
func ISOWeek(days int64) (year, week int64) {
	thursday := days - Weekday(days) + 3
	year = CivilOf(thursday).Year
	return year, (thursday-Civil{year, 1, 1}.Days())/7 + 1
}

// ISOYearStart returns the Monday on which an ISO 8601 year begins.
func ISOYearStart(year int64) int64 {
	fourth := Civil{year, 1, 4}.Days()
	return fourth - Weekday(fourth)
}

// TimestampOf returns the timestamp that lies micros after the start of a date.
// It reports false if the sum does not fit in 64 bits with a day to spare;
// ValidTimestamp makes the exact check, once any zone is applied.
func TimestampOf(days, micros int64) (int64, bool) {
	more, micros := FloorDiv(micros, MicrosPerDay)
	days += more
	return days*MicrosPerDay + micros, firstDay-1 <= days && days <= endTimestampDay
}

// AppendPadded appends n, which is not negative, with at least width digits.
func AppendPadded(dst []byte, n int64, width int) []byte {
	if width == 2 && n < 100 {
		return append(dst, '0'+byte(n)/10, '0'+byte(n)%10)
	}
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}
