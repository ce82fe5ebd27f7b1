// Package form converts between vectors and PostgreSQL's text and binary forms
// of every type. The wire protocol, casts and file formats all go through it.
package form

import (
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf8"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// ErrTooLarge refuses a value past vec.MaxValueBytes or vec.MaxVectorBytes.
var ErrTooLarge = sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "value is too large").
	WithDetail("A value may take %d MiB, and one column of a batch %d MiB.", vec.MaxValueBytes>>20, vec.MaxVectorBytes>>20)

// AppendText appends the text form of row i of v, which is not NULL.
func AppendText(dst []byte, v *vec.Vector, i int, zone *time.Location) []byte {
	if v.Type.Array {
		if v.Type.Bounds != types.FromOne {
			return appendBoundedText(dst, elements(v, i), v.Type.Bounds)
		}
		return appendArrayText(dst, elements(v, i), zone)
	}
	switch v.Type.ID {
	case types.Bool:
		return append(dst, "ft"[v.Ints[i]&1])
	case types.Int2, types.Int4, types.Int8, types.OID, types.XID:
		return strconv.AppendInt(dst, v.Ints[i], 10)
	case types.Float4, types.Float8:
		return types.AppendFloat(dst, v.Floats[i], v.Type.ID)
	case types.Numeric:
		return v.Decimals[i].AppendText(dst)
	case types.Char:
		return appendPadded(dst, v.Bytes(i), v.Type)
	case types.Bytea:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes(i))
	case types.Date:
		return types.AppendDate(dst, v.Ints[i])
	case types.Time:
		return types.AppendTime(dst, v.Ints[i])
	case types.Timestamp:
		return types.AppendTimestamp(dst, v.Ints[i])
	case types.TimestampTZ:
		return types.AppendTimestampTZ(dst, v.Ints[i], zone)
	case types.Interval:
		return v.Spans[i].AppendText(dst)
	case types.UUID:
		return types.AppendUUID(dst, v.Bytes(i))
	case types.Letter:
		return types.AppendLetter(dst, byte(v.Ints[i]))
	}
	if v.Type.ID.IsReg() {
		_, name := types.SplitReg(v.Bytes(i))
		return append(dst, name...)
	}
	return append(dst, v.Bytes(i)...)
}

func appendPadded(dst, text []byte, t types.Type) []byte {
	dst = append(dst, text...)
	for range int(t.Precision) - utf8.RuneCount(text) {
		dst = append(dst, ' ')
	}
	return dst
}

// ParseText appends the value that text spells to v, fitted to the modifier of
// v's type as an assignment would. It checks the encoding. On error, which is
// an *sql.Error, v is unchanged.
func ParseText(v *vec.Vector, text []byte, zone *time.Location) error {
	err := parseText(v, text, zone)
	if err != nil {
		if bad := types.CheckText(text); bad != nil {
			return bad
		}
	}
	return err
}

func parseText(v *vec.Vector, text []byte, zone *time.Location) (err error) {
	if v.Type.Kind() == types.KindBytes {
		return parseBytes(v, text, zone)
	}
	var n int64
	switch v.Type.ID {
	case types.Float4, types.Float8:
		f, err := types.ParseFloat(text, v.Type.ID)
		if err == nil {
			v.Floats = append(v.Floats, f)
		}
		return err
	case types.Numeric:
		d, err := types.ParseDecimal(text)
		if err != nil {
			return err
		}
		return addDecimal(v, d)
	case types.Interval:
		s, err := types.ParseSpan(text)
		if err == nil {
			addSpan(v, s)
		}
		return err
	case types.Bool:
		var b bool
		if b, err = types.ParseBool(text); b {
			n = 1
		}
	case types.Date:
		n, err = types.ParseDate(text)
	case types.Time:
		n, err = types.ParseTime(text)
	case types.Timestamp:
		n, err = types.ParseTimestamp(text)
	case types.TimestampTZ:
		n, err = types.ParseTimestampTZ(text, zone)
	case types.OID, types.XID:
		n, err = types.ParseOID(text, v.Type.ID)
	case types.Letter:
		n = int64(types.ParseLetter(text))
	default:
		n, err = types.ParseInt(text, v.Type.ID)
	}
	if err == nil {
		addInt(v, n)
	}
	return err
}

func parseBytes(v *vec.Vector, text []byte, zone *time.Location) error {
	err := types.CheckText(text)
	if err != nil {
		return err
	}
	var data []byte
	switch {
	case v.Type.Bounds == types.Vector:
		data, err = parseVectorText(v.Data, v.Type.Elem(), text)
	case v.Type.Array:
		data, err = parseArrayText(v.Data, v.Type.Elem(), text, zone)
	case v.Type.ID >= types.OID:
		data, err = parseSystemText(v.Data, v.Type.ID, text)
	case v.Type.ID == types.Bytea:
		data, err = types.DecodeBytea(v.Data, text)
	case v.Type.ID == types.UUID:
		var id [16]byte
		id, err = types.ParseUUID(text)
		data = append(v.Data, id[:]...)
	case v.Type.ID == types.JSON:
		data, err = append(v.Data, text...), types.CheckJSON(text)
	case v.Type.ID == types.JSONB:
		data, err = types.AppendJSONB(v.Data, text)
	default:
		text, err = types.FitText(text, v.Type)
		data = append(v.Data, text...)
	}
	if err != nil {
		return err
	}
	return EndValue(v, data)
}

// EndValue adds a value to v unless it is too large. data is v.Data with the
// value appended.
func EndValue(v *vec.Vector, data []byte) error {
	if len(data)-len(v.Data) > vec.MaxValueBytes || len(data) > vec.MaxVectorBytes {
		return ErrTooLarge
	}
	v.Data = data
	v.EndValue()
	return nil
}

func addInt(v *vec.Vector, n int64) {
	if v.Type.Sized {
		n = v.Type.FitMicros(n)
	}
	v.Ints = append(v.Ints, n)
}

func addSpan(v *vec.Vector, s types.Span) {
	if v.Type.Sized {
		s.Micros = types.RoundMicros(s.Micros, v.Type.Precision)
	}
	v.Spans = append(v.Spans, s)
}

func addDecimal(v *vec.Vector, d types.Decimal) error {
	d, err := d.Fit(v.Type)
	if err == nil {
		v.Decimals = append(v.Decimals, d)
	}
	return err
}
