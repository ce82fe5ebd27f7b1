package form

import (
	"encoding/binary"
	"math"
	"slices"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// On the wire, dates and timestamps count from 2000-01-01, and the extreme
// integers are the infinities.
const (
	epochDays   = 10957
	epochMicros = epochDays * types.MicrosPerDay

	jsonbVersion = 1
)

// AppendBinary appends the binary form of row i of v, which is not NULL.
func AppendBinary(dst []byte, v *vec.Vector, i int) []byte {
	if v.Type.Array {
		return appendArrayBinary(dst, elements(v, i), v.Type.FirstIndex())
	}
	if v.Type.Kind() == types.KindInt {
		size := int(v.Type.WireSize())
		dst = binary.BigEndian.AppendUint64(dst, uint64(toWire(v.Ints[i], v.Type.ID))<<(64-8*size))
		return dst[:len(dst)-8+size]
	}
	switch v.Type.ID {
	case types.Float4:
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Floats[i])))
	case types.Float8:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Floats[i]))
	case types.Numeric:
		return appendNumeric(dst, v.Decimals[i])
	case types.Interval:
		s := v.Spans[i]
		dst = binary.BigEndian.AppendUint64(dst, uint64(s.Micros))
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(s.Days)), uint32(s.Months))
	case types.Char:
		return appendPadded(dst, v.Bytes(i), v.Type)
	case types.JSONB:
		dst = append(dst, jsonbVersion)
	}
	if v.Type.ID.IsReg() {
		return append(dst, v.Bytes(i)[:4]...)
	}
	return append(dst, v.Bytes(i)...)
}

func toWire(n int64, id types.ID) int64 {
	infinite := !types.IsFinite(n)
	switch {
	case id == types.Date && infinite:
		return n >> 32
	case id == types.Date:
		return n - epochDays
	case (id == types.Timestamp || id == types.TimestampTZ) && !infinite:
		return n - epochMicros
	}
	return n
}

func fromWire(n int64, id types.ID) (_ int64, inRange bool) {
	switch id {
	case types.Bool:
		return min(n&0xff, 1), true
	case types.OID, types.XID:
		return int64(uint32(n)), true
	case types.Letter:
		return n & 0xff, true
	case types.Time:
		return n, n >= 0 && n <= types.MicrosPerDay
	case types.Date:
		if n == math.MinInt32 || n == math.MaxInt32 {
			return n>>63 ^ math.MaxInt64, true
		}
		return n + epochDays, types.ValidDate(n + epochDays)
	case types.Timestamp, types.TimestampTZ:
		if types.IsFinite(n) {
			return n + epochMicros, types.ValidTimestamp(n + epochMicros)
		}
	}
	return n, true
}

// textual are the types with a size in pg_type whose binary form is their text.
var textual = []types.ID{types.Name, types.ACLItem, types.Void}

// ParseBinary is ParseText for the binary form.
func ParseBinary(v *vec.Vector, data []byte) error {
	if size := int(v.Type.WireSize()); size > 0 && len(data) != size && !slices.Contains(textual, v.Type.ID) {
		return badBinary(v.Type)
	}
	switch t := v.Type; {
	case t.Array:
		array, err := parseArrayBinary(v.Data, t, data)
		if err != nil {
			return err
		}
		return EndValue(v, array)
	case t.Kind() == types.KindInt:
		n, inRange := fromWire(signed(data), t.ID)
		if !inRange {
			return sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "%s out of range", t.InternalName())
		}
		addInt(v, n)
	case t.ID == types.Float4:
		v.Floats = append(v.Floats, float64(math.Float32frombits(binary.BigEndian.Uint32(data))))
	case t.ID == types.Float8:
		v.Floats = append(v.Floats, math.Float64frombits(binary.BigEndian.Uint64(data)))
	case t.ID == types.Numeric:
		d, err := parseNumeric(data)
		if err != nil {
			return err
		}
		return addDecimal(v, d)
	case t.ID == types.Interval:
		addSpan(v, types.Span{Micros: signed(data[:8]), Days: int32(signed(data[8:12])), Months: int32(signed(data[12:]))})
	case t.ID == types.Bytea || t.ID == types.UUID:
		return EndValue(v, append(v.Data, data...))
	case t.ID.IsReg():
		return EndValue(v, types.AppendReg(v.Data, binary.BigEndian.Uint32(data), ""))
	case t.ID == types.JSONB:
		if len(data) == 0 || data[0] != jsonbVersion {
			return badBinary(t)
		}
		return parseBytes(v, data[1:], nil)
	default:
		return parseBytes(v, data, nil)
	}
	return nil
}

// signed reads a big-endian two's complement integer.
func signed(data []byte) int64 {
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

func badBinary(t types.Type) error {
	return sql.Errorf(sql.InvalidBinaryRepresentation, sql.NoPos, "incorrect binary data format for type %s", t)
}
