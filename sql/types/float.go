package types

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"

	"freshet/sql"
)

// The errors of float arithmetic.
var (
	ErrFloatOverflow  = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value out of range: overflow")
	ErrFloatUnderflow = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value out of range: underflow")
)

func floatSize(id ID) int {
	if id == Float4 {
		return 32
	}
	return 64
}

// FloatDigits returns the decimal digits that a float type always preserves.
func FloatDigits(id ID) int {
	if id == Float4 {
		return 6
	}
	return 15
}

// CompareFloats orders floats as SQL does, with NaN last and equal to itself.
func CompareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

// ParseFloat reads a value of a float type.
func ParseFloat(text []byte, id ID) (float64, error) {
	s := trimSpace(text)
	if f, ok := parseNonFinite(s); ok {
		return f, nil
	}
	f, err := strconv.ParseFloat(string(s), floatSize(id))
	switch {
	case errors.Is(err, strconv.ErrSyntax) || bytes.IndexByte(s, '_') >= 0:
		return 0, invalidSyntax(id, text)
	case err != nil || f == 0 && hasNonzeroMantissa(s):
		return 0, sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "%s is out of range for type %s", quoteInput(text), Of(id))
	}
	return f, nil
}

func hasNonzeroMantissa(s []byte) bool {
	s = bytes.TrimLeft(s, "+-.0")
	return len(s) > 0 && s[0]-'1' < 9
}

func parseNonFinite(s []byte) (f float64, ok bool) {
	word, negative := cutSign(s)
	switch {
	case spells(s, "nan"):
		return math.NaN(), true
	case !spells(word, "inf") && !spells(word, "infinity"):
		return 0, false
	case negative:
		return math.Inf(-1), true
	}
	return math.Inf(1), true
}

// AppendFloat appends the shortest text that reads back as f in a float type.
func AppendFloat(dst []byte, f float64, id ID) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case f == 0 || size >= RoundFloat(1e-4, id) && size < math.Pow10(FloatDigits(id)):
		return strconv.AppendFloat(dst, f, 'f', -1, floatSize(id))
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'e', -1, floatSize(id))
	for digits := 1; isTie(dst[start:], f, id); digits++ {
		if longer := strconv.AppendFloat(nil, f, 'e', digits, 64); len(longer) > len(dst)-start {
			dst = append(dst[:start], longer...)
		}
	}
	return dst
}

// isTie reports whether text lies halfway between f and a neighbour. Go prints
// such text if it rounds to f, and PostgreSQL never does.
func isTie(text []byte, f float64, id ID) bool {
	mantissaBits := uint(53)
	if id == Float4 {
		mantissaBits = 24
	}
	if size := math.Abs(f); size < float64(int64(1)<<mantissaBits) || size > 1e42 {
		return false // a tie has more digits than any shortest text
	}
	n, _, _ := big.ParseFloat(string(text), 10, 256, big.ToZero)
	return n.MinPrec() == mantissaBits+1
}

// RoundFloat returns f at the precision of a float type.
func RoundFloat(f float64, id ID) float64 {
	if id == Float4 {
		return float64(float32(f))
	}
	return f
}
