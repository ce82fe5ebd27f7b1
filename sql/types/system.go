package types

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"freshet/sql"
)

// Bounds says how an array is numbered and printed. It is a modifier: a function
// that takes int2[] also takes an int2vector.
type Bounds uint8

// The bounds. Only the catalog has arrays that start at 0.
const (
	FromOne  Bounds = iota
	FromZero        // a Vector that was cast to an array
	Vector          // int2vector or oidvector, which print as "1 2"
)

// FirstIndex returns the subscript of the first element of an array of type t.
func (t Type) FirstIndex() int64 {
	if t.Bounds == FromOne {
		return 1
	}
	return 0
}

// The vector types.
var (
	Int2Vector = Type{ID: Int2, Array: true, Bounds: Vector}
	OIDVector  = Type{ID: OID, Array: true, Bounds: Vector}
)

var vectorOIDs = map[Type]uint32{Int2Vector: 22, OIDVector: 30}

// IsReg reports whether id is regclass or another type that names an object.
func (id ID) IsReg() bool { return id >= RegClass && id <= RegDictionary }

// AppendReg appends a value of a reg type: the oid, by which it sorts, and then
// the name that the object had for the statement. So printing needs no catalog.
func AppendReg(dst []byte, oid uint32, name string) []byte {
	dst = binary.BigEndian.AppendUint32(dst, oid)
	switch {
	case name != "":
		return append(dst, name...)
	case oid == 0:
		return append(dst, '-')
	}
	return strconv.AppendUint(dst, uint64(oid), 10)
}

// SplitReg takes a value of a reg type apart.
func SplitReg(value []byte) (oid uint32, name []byte) {
	return binary.BigEndian.Uint32(value), value[4:]
}

// ParseOID reads an oid or xid. As in PostgreSQL, a negative integer wraps around.
func ParseOID(text []byte, id ID) (int64, error) {
	n, err := ParseInt(text, id)
	if err == nil && (n < math.MinInt32 || n > math.MaxUint32) {
		err = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value %s is out of range for type %s", quoteInput(text), Of(id))
	}
	return int64(uint32(n)), err
}

// MaxNameBytes is the length at which a value of type name is cut.
const MaxNameBytes = 63

// FitName cuts text between characters.
func FitName(text []byte) []byte {
	end := min(len(text), MaxNameBytes)
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// ParseLetter returns the byte of the "char" that text spells.
func ParseLetter(text []byte) byte {
	if len(text) == 4 && text[0] == '\\' {
		if n, err := strconv.ParseUint(string(text[1:]), 8, 8); err == nil {
			return byte(n)
		}
	}
	if len(text) == 0 {
		return 0
	}
	return text[0]
}

// AppendLetter appends the text form of a "char".
func AppendLetter(dst []byte, letter byte) []byte {
	switch {
	case letter == 0:
		return dst
	case letter >= utf8.RuneSelf:
		return fmt.Appendf(dst, `\%03o`, letter)
	}
	return append(dst, letter)
}
