package types

import (
	"bytes"
	"strconv"
)

// ParseDecimal reads PostgreSQL's text form.
func ParseDecimal(text []byte) (Decimal, error) {
	s, negative := cutSign(trimSpace(text))
	m, scale, rest, ok := scanDigits(s)
	if !ok {
		if f, ok := parseNonFinite(trimSpace(text)); ok {
			return ofClass(f), nil
		}
		return Decimal{}, invalidSyntax(Numeric, text)
	}
	if len(rest) > 0 {
		exponent, err := strconv.ParseInt(string(rest[1:]), 10, 64)
		if rest[0]|0x20 != 'e' || err != nil && exponent == 0 {
			return Decimal{}, invalidSyntax(Numeric, text)
		}
		scale -= min(max(exponent, -1<<40), 1<<40)
	}
	switch {
	case scale > MaxScale+MaxDigits, scale < -MaxDigits && m != (wide{}):
		return Decimal{}, ErrDecimalOverflow
	case scale < 0:
		m, scale = m.mul(tens[min(-scale, MaxDigits)]), 0
	}
	return rounded(m, negative, int32(scale))
}

// scanDigits reads digits with an optional point as m / 10^scale. It keeps one
// digit more than MaxDigits, to round by.
func scanDigits(s []byte) (m wide, scale int64, rest []byte, ok bool) {
	point := false
	for rest = s; len(rest) > 0; rest = rest[1:] {
		digit := uint64(rest[0] - '0')
		switch {
		case rest[0] == '.' && !point:
			point = true
			continue
		case digit > 9:
			return m, scale, rest, ok
		case m[0] < 1e18 && m.isWord():
			m[0] = m[0]*10 + digit
		case m.compare(tens[MaxDigits]) < 0:
			m = m.mul(wide{10}).add(wide{digit})
		default:
			scale--
		}
		if ok = true; point {
			scale++
		}
	}
	return m, scale, rest, ok
}

// appendDigits appends the magnitude of the coefficient.
func (d Decimal) appendDigits(dst []byte) []byte {
	m := d.magnitude()
	if m.isWord() {
		return strconv.AppendUint(dst, m[0], 10)
	}
	high, low := m.divWord(tens[wordDigits][0])
	dst = append(strconv.AppendUint(dst, high[0], 10), make([]byte, wordDigits)...)
	for i := range wordDigits {
		dst[len(dst)-1-i], low = '0'+byte(low%10), low/10
	}
	return dst
}

// AppendText appends PostgreSQL's text form.
func (d Decimal) AppendText(dst []byte) []byte {
	if !d.IsFinite() {
		return AppendFloat(dst, d.class(), Float8)
	}
	if d.Hi < 0 {
		dst = append(dst, '-')
	}
	var buf [MaxDigits + 2]byte
	digits := d.appendDigits(buf[:0])
	whole := len(digits) - int(d.Scale)
	switch {
	case d.Scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// String returns PostgreSQL's text form.
func (d Decimal) String() string { return string(d.AppendText(nil)) }

// AppendKey appends bytes that sort as Compare does. They are the same for
// equal values, and no key is a prefix of another.
//
// The key is the rank. For a finite value other than zero there follow the
// biased exponent in two bytes, each pair of significant digits plus one, and a
// zero, all inverted if the value is negative.
func (d Decimal) AppendKey(dst []byte) []byte {
	dst = append(dst, byte(d.rank()))
	if !d.IsFinite() || d.isZero() {
		return dst
	}
	var buf [MaxDigits + 2]byte
	digits := d.appendDigits(buf[:0])
	start, exponent := len(dst), len(digits)-int(d.Scale)+1<<15
	dst = append(dst, byte(exponent>>8), byte(exponent))
	digits = append(bytes.TrimRight(digits, "0"), '0')
	for ; len(digits) > 1; digits = digits[2:] {
		dst = append(dst, (digits[0]-'0')*10+digits[1]-'0'+1)
	}
	dst = append(dst, 0)
	for i := start; d.Hi < 0 && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}
