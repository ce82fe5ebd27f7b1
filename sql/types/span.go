package types

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"

	"freshet/sql"
)

// Span is an interval value. Its parts stay apart because a month and a day
// have no fixed length.
type Span struct {
	Micros int64
	Days   int32
	Months int32
}

// SpanOf returns the span with the given parts, or fails with 22008.
func SpanOf(months, days, micros int64) (Span, error) {
	if months != int64(int32(months)) || days != int64(int32(days)) {
		return Span{}, ErrSpanRange
	}
	return Span{Micros: micros, Days: int32(days), Months: int32(months)}, nil
}

// AppendText appends the text form of IntervalStyle postgres.
func (s Span) AppendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	begin := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if negative {
			dst = append(dst, '-')
		} else if afterNegative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	units := [...]string{" year", " mon", " day"}
	for i, n := range [...]int64{int64(s.Months / 12), int64(s.Months % 12), int64(s.Days)} {
		if n == 0 {
			continue
		}
		begin(n < 0)
		dst = append(strconv.AppendInt(dst, max(n, -n), 10), units[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	if s.Micros == 0 && len(dst) > start {
		return dst
	}
	begin(s.Micros < 0)
	return appendHours(dst, uint64(max(s.Micros, -s.Micros)))
}

// length returns s as whole days and the microseconds of less than one more.
func (s Span) length() (days, micros int64) {
	days, micros = FloorDiv(s.Micros, MicrosPerDay)
	return days + int64(s.Days) + int64(s.Months)*DaysPerMonth, micros
}

// Compare orders s and t with 30 days to a month and 24 hours to a day.
func (s Span) Compare(t Span) int {
	sDays, sMicros := s.length()
	tDays, tMicros := t.length()
	if sDays != tDays {
		return cmp.Compare(sDays, tDays)
	}
	return cmp.Compare(sMicros, tMicros)
}

// AppendKey appends bytes that sort as Compare does. They are the same for
// equal values, and no key is a prefix of another.
func (s Span) AppendKey(dst []byte) []byte {
	days, micros := s.length() // each fits in five bytes
	dst = binary.BigEndian.AppendUint64(dst, uint64(days+1<<39)<<24|uint64(micros>>16))
	return binary.BigEndian.AppendUint16(dst, uint16(micros))
}

// Add returns s + t, or fails with 22008.
func (s Span) Add(t Span) (Span, error) {
	micros, ok := addExact(s.Micros, t.Micros)
	if !ok {
		return Span{}, ErrSpanRange
	}
	return SpanOf(int64(s.Months)+int64(t.Months), int64(s.Days)+int64(t.Days), micros)
}

// Sub returns s - t, or fails with 22008.
func (s Span) Sub(t Span) (Span, error) {
	micros := s.Micros - t.Micros
	if (micros > s.Micros) != (t.Micros < 0) {
		return Span{}, ErrSpanRange
	}
	return SpanOf(int64(s.Months)-int64(t.Months), int64(s.Days)-int64(t.Days), micros)
}

// Neg returns -s, or fails with 22008.
func (s Span) Neg() (Span, error) { return Span{}.Sub(s) }

// Mul returns s * factor. Fractions of months become days, and those of days
// become microseconds.
func (s Span) Mul(factor float64) (Span, error) {
	return spanOfFloats(float64(float64(s.Months)*factor), float64(float64(s.Days)*factor), float64(float64(s.Micros)*factor))
}

// Div returns s / divisor, with fractions carried down as in Mul.
func (s Span) Div(divisor float64) (Span, error) {
	if divisor == 0 {
		return Span{}, sql.Errorf(sql.DivisionByZero, sql.NoPos, "division by zero")
	}
	return spanOfFloats(float64(s.Months)/divisor, float64(s.Days)/divisor, float64(s.Micros)/divisor)
}

// spanOfFloats rounds where PostgreSQL does. The conversions of products keep
// the compiler from fusing them, which would round differently on some machines.
func spanOfFloats(months, days, micros float64) (Span, error) {
	round := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	months, monthFraction := math.Modf(months)
	days, dayFraction := math.Modf(days)
	moreDays := round(monthFraction * DaysPerMonth)
	seconds := round((dayFraction + moreDays - math.Trunc(moreDays)) * 86400)
	carry := math.Trunc(seconds / 86400)
	days += math.Trunc(moreDays) + carry
	micros = math.RoundToEven(micros + float64((seconds-carry*86400)*MicrosPerSecond))
	if !(math.Abs(months) <= 1<<31 && math.Abs(days) <= 1<<31 && -1<<63 <= micros && micros < 1<<63) {
		return Span{}, ErrSpanRange
	}
	return SpanOf(int64(months), int64(days), int64(micros))
}
