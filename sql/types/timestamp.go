package types

import (
	"time"

	"freshet/sql"
)

// The errors of arithmetic that leaves a type's range.
var (
	ErrDateRange      = sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "date out of range")
	ErrTimestampRange = sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "timestamp out of range")
	ErrSpanRange      = sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "interval out of range")
)

// ParseTimestampTZ reads a timestamptz. Text without a zone is in zone.
func ParseTimestampTZ(text []byte, zone *time.Location) (int64, error) {
	wall, offset, form := parseISOTimestamp(text)
	switch {
	case form == isoZoned || form == isoLocal && zone == time.UTC:
		return wall - offset, nil
	case form == isoLocal:
		clock := ClockIn(zone)
		return clock.Instant(wall), nil
	}
	return parseAnyTimestamp(text, TimestampTZ, zone)
}

// ParseTimestamp reads a timestamp. As in PostgreSQL, a zone in the text is ignored.
func ParseTimestamp(text []byte) (int64, error) {
	if wall, _, form := parseISOTimestamp(text); form != notISO {
		return wall, nil
	}
	return parseAnyTimestamp(text, Timestamp, nil)
}

func parseAnyTimestamp(text []byte, id ID, zone *time.Location) (int64, error) {
	m, err := parseMoment(text, id)
	if err != nil || !IsFinite(m.days) {
		return m.days, err
	}
	t, ok := TimestampOf(m.days, m.micros)
	switch {
	case !ok || id == Timestamp:
	case m.hasZone && m.zone == nil:
		t -= m.offset
	default:
		if m.hasZone {
			zone = m.zone
		}
		clock := ClockIn(zone)
		t = clock.Instant(t)
	}
	if !ok || !ValidTimestamp(t) {
		return 0, sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "timestamp out of range: %s", quoteInput(text))
	}
	return t, nil
}

// ParseDate reads a date. A time of day in the text is ignored.
func ParseDate(text []byte) (int64, error) {
	m, err := parseMoment(text, Date)
	if err == nil && IsFinite(m.days) && !ValidDate(m.days) {
		return 0, sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "date out of range: %s", quoteInput(text))
	}
	return m.days, err
}

// ParseTime reads a time of day, up to 24:00:00. A date or zone in the text is ignored.
func ParseTime(text []byte) (int64, error) {
	m, err := parseMoment(text, Time)
	return m.micros, err
}

// AppendTimestampTZ appends the ISO text form of a timestamptz in zone.
func AppendTimestampTZ(dst []byte, micros int64, zone *time.Location) []byte {
	if !IsFinite(micros) {
		return appendInfinity(dst, micros)
	}
	clock := ClockIn(zone)
	offset := clock.Offset(micros)
	dst, bc := appendWall(dst, micros+offset)
	return appendEra(AppendZoneOffset(dst, offset), bc)
}

// AppendTimestamp appends the ISO text form of a timestamp.
func AppendTimestamp(dst []byte, micros int64) []byte {
	if !IsFinite(micros) {
		return appendInfinity(dst, micros)
	}
	return appendEra(appendWall(dst, micros))
}

// AppendDate appends the ISO text form of a date.
func AppendDate(dst []byte, days int64) []byte {
	if !IsFinite(days) {
		return appendInfinity(dst, days)
	}
	return appendEra(appendDay(dst, days))
}

// AppendTime appends the text form of a time of day.
func AppendTime(dst []byte, micros int64) []byte { return appendHours(dst, uint64(micros)) }

func appendHours(dst []byte, micros uint64) []byte {
	seconds, fraction := int64(micros/MicrosPerSecond), uint32(micros%MicrosPerSecond)
	dst = append(AppendPadded(dst, seconds/3600, 2), ':')
	dst = append(AppendPadded(dst, seconds/60%60, 2), ':')
	dst = AppendPadded(dst, seconds%60, 2)
	if fraction != 0 {
		dst = append(dst, '.')
	}
	for ; fraction != 0; fraction = fraction % 100_000 * 10 {
		dst = append(dst, '0'+byte(fraction/100_000))
	}
	return dst
}

func appendWall(dst []byte, wall int64) (_ []byte, bc bool) {
	days, micros := FloorDiv(wall, MicrosPerDay)
	dst, bc = appendDay(dst, days)
	return AppendTime(append(dst, ' '), micros), bc
}

func appendDay(dst []byte, days int64) (_ []byte, bc bool) {
	c := CivilOf(days)
	if bc = c.Year <= 0; bc {
		c.Year = 1 - c.Year
	}
	dst = append(AppendPadded(AppendPadded(dst, c.Year/100, 2), c.Year%100, 2), '-')
	dst = append(AppendPadded(dst, c.Month, 2), '-')
	return AppendPadded(dst, c.Day, 2), bc
}

func appendEra(dst []byte, bc bool) []byte {
	if bc {
		return append(dst, " BC"...)
	}
	return dst
}

func appendInfinity(dst []byte, t int64) []byte {
	if t < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// microsPerDigit[p] is the worth of the pth fractional digit of a second.
var microsPerDigit = [...]int64{1_000_000, 100_000, 10_000, 1000, 100, 10, 1}

// RoundMicros rounds a time or an interval's microseconds to precision
// fractional digits, with halves away from zero. Infinities stay as they are.
func RoundMicros(micros int64, precision int32) int64 {
	if precision < 0 || precision >= 6 || !IsFinite(micros) {
		return micros
	}
	unit := microsPerDigit[precision]
	rest := micros % unit
	if rounded, ok := addExact(micros-rest, rest*2/unit*unit); ok {
		return rounded
	}
	return micros - rest
}

// FitMicros rounds a time or timestamp to the precision of t, which is Sized.
// PostgreSQL rounds a timestamp's halves away from its own epoch, 2000-01-01.
func (t Type) FitMicros(micros int64) int64 {
	const epoch = 10_957 * MicrosPerDay
	if t.ID == Time || !ValidTimestamp(micros) {
		return RoundMicros(micros, t.Precision)
	}
	return RoundMicros(micros-epoch, t.Precision) + epoch
}

// AddSpan returns the timestamp t plus s: first its months, then its days and
// then its microseconds. Infinities stay as they are.
func AddSpan(t int64, s Span) (int64, error) {
	utc := ClockIn(time.UTC)
	return utc.AddSpan(t, s)
}

// AddSpan returns the timestamptz t plus s, whose months and days are those of
// the wall clock.
func (c *Clock) AddSpan(t int64, s Span) (int64, error) {
	if !IsFinite(t) {
		return t, nil
	}
	ok := true
	if s.Months != 0 {
		days, micros := FloorDiv(c.Wall(t), MicrosPerDay)
		t, ok = c.InstantOf(CivilOf(days).AddMonths(int64(s.Months)).Days(), micros)
	}
	if ok && s.Days != 0 {
		t, ok = c.InstantOf(int64(s.Days), c.Wall(t))
	}
	if sum, fits := addExact(t, s.Micros); ok && fits && ValidTimestamp(sum) {
		return sum, nil
	}
	return 0, ErrTimestampRange
}

// InstantOf returns when the clock shows micros past the start of a finite date,
// and whether that is within the range of timestamps.
func (c *Clock) InstantOf(days, micros int64) (int64, bool) {
	wall, ok := TimestampOf(days, micros)
	if !ok {
		return 0, false
	}
	t := c.Instant(wall)
	return t, ValidTimestamp(t)
}

func addExact(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum < a) == (b < 0)
}
