package form

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"freshet/sql/types"
)

// The binary form of a numeric is 16-bit words: the number of digits, the
// weight of the first, the sign and the scale, then the digits in base 10000.
const (
	signPositive = 0x0000
	signNegative = 0x4000
	signNaN      = 0xc000
	signInf      = 0xd000
	signNegInf   = 0xf000
)

func appendNumeric(dst []byte, d types.Decimal) []byte {
	var buf [16]uint16
	words := buf[:4]
	switch {
	case d.IsNaN():
		words[2] = signNaN
	case d == types.DecimalInf:
		words[2] = signInf
	case d == types.DecimalNegInf:
		words[2] = signNegInf
	default:
		if d.Sign() < 0 {
			words[2] = signNegative
		}
		var weight int
		words, weight = appendGroups(words, d)
		words[0], words[1], words[3] = uint16(len(words)-4), uint16(weight), uint16(d.Scale)
	}
	for _, w := range words {
		dst = binary.BigEndian.AppendUint16(dst, w)
	}
	return dst
}

// appendGroups appends the significant digits of d in base 10000.
func appendGroups(groups []uint16, d types.Decimal) (_ []uint16, weight int) {
	if d.Sign() == 0 {
		return groups, 0
	}
	var buf [types.MaxDigits]byte
	digits := types.Decimal{Lo: d.Lo, Hi: d.Hi}.Abs().AppendText(buf[:0])
	top := len(digits) - 1 - int(d.Scale) // the power of ten of the first digit
	for i, c := range bytes.TrimRight(digits, "0") {
		place := (top - i) & 3
		if i == 0 || place == 3 {
			groups = append(groups, 0)
		}
		groups[len(groups)-1] += uint16(c-'0') * [...]uint16{1, 10, 100, 1000}[place]
	}
	return groups, top >> 2
}

func parseNumeric(data []byte) (types.Decimal, error) {
	word := func(i int) int { return int(binary.BigEndian.Uint16(data[2*i:])) }
	malformed := func() (types.Decimal, error) { return types.Decimal{}, badBinary(types.Of(types.Numeric)) }
	if len(data) < 8 || len(data) != 8+2*word(0) {
		return malformed()
	}
	var buf [64]byte
	text := buf[:0]
	switch word(2) {
	case signNaN:
		return types.DecimalNaN, nil
	case signInf:
		return types.DecimalInf, nil
	case signNegInf:
		return types.DecimalNegInf, nil
	case signNegative:
		text = append(text, "-0"...)
	case signPositive:
		text = append(text, '0')
	default:
		return malformed()
	}
	for i := range word(0) {
		group := word(4 + i)
		if group > 9999 {
			return malformed()
		}
		text = append(text, '0'+byte(group/1000), '0'+byte(group/100%10), '0'+byte(group/10%10), '0'+byte(group%10))
	}
	d, err := types.ParseDecimal(fmt.Appendf(text, "e%d", 4*(int(int16(word(1)))+1-word(0))))
	if err != nil {
		return d, err
	}
	return d.Trunc(int32(word(3)))
}
