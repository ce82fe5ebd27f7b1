package types

import (
	"math"

	"freshet/sql"
)

var outOfRange = [...]*sql.Error{
	Int2: sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "smallint out of range"),
	Int4: sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "integer out of range"),
	Int8: sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "bigint out of range"),
}

// OutOfRange returns the overflow error of an integer type.
func OutOfRange(id ID) error { return outOfRange[id] }

// MaxInt returns the largest value of an integer type. The least is its complement.
func MaxInt(id ID) int64 {
	switch id {
	case Int2:
		return math.MaxInt16
	case Int4:
		return math.MaxInt32
	}
	return math.MaxInt64
}

// FitInt returns n if the integer type holds it.
func FitInt(n int64, id ID) (int64, error) {
	if n^n>>63 > MaxInt(id) {
		return 0, OutOfRange(id)
	}
	return n, nil
}

// MulInt returns a * b, and whether it fits.
func MulInt(a, b int64) (int64, bool) {
	product := MulSmall(a, b, 0)
	return int64(product.Lo), product.Hi == int64(product.Lo)>>63
}

// ParseInt reads a value of an integer type.
func ParseInt(text []byte, id ID) (int64, error) {
	digits, negative := cutSign(trimSpace(text))
	if len(digits) == 0 {
		return 0, invalidSyntax(id, text)
	}
	n, limit := uint64(0), uint64(MaxInt(id))
	if negative {
		limit++
	}
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, invalidSyntax(id, text)
		}
		next := n*10 + uint64(c-'0')
		if n >= 1e18 || next > limit {
			return 0, sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value %s is out of range for type %s", quoteInput(text), Of(id))
		}
		n = next
	}
	if negative {
		n = -n
	}
	return int64(n), nil
}

// ParseBool reads a boolean: 1, 0, or an unambiguous prefix of true, false,
// yes, no, on or off.
func ParseBool(text []byte) (bool, error) {
	s := trimSpace(text)
	for i, word := range [...]string{"true", "false", "yes", "no", "1", "0", "on", "off"} {
		if len(s) > 0 && len(s) <= len(word) && spells(s, word[:len(s)]) && !spells(s, "o") {
			return i%2 == 0, nil
		}
	}
	return false, invalidSyntax(Bool, text)
}
