package form

import (
	"bytes"
	"strconv"
	"time"

	"freshet/sql/types"
	"freshet/sql/vec"
)

const spaces = " \t\n\r\v\f"

// AppendRecord appends row i of cols as PostgreSQL prints a record: (1,"a b",).
func AppendRecord(dst []byte, cols []*vec.Vector, i int, zone *time.Location) []byte {
	dst = append(dst, '(')
	for j, v := range cols {
		if j > 0 {
			dst = append(dst, ',')
		}
		if v.IsNull(i) {
			continue
		}
		start := len(dst)
		dst = AppendText(dst, v, i, zone)
		if len(dst) == start || bytes.ContainsAny(dst[start:], `"\(),`+spaces) {
			dst = quote(dst, start, '"')
		}
	}
	return append(dst, ')')
}

// quote puts dst[start:] in double quotes. It doubles each backslash, and puts
// escape before each double quote.
func quote(dst []byte, start int, escape byte) []byte {
	end := len(dst)
	dst = append(dst, '"')
	for _, c := range dst[start:end] {
		switch c {
		case '"':
			dst = append(dst, escape)
		case '\\':
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(append(dst[:start], dst[end:]...), '"')
}

// AppendJSON appends row i of v as PostgreSQL's to_json prints it, with null
// for NULL.
func AppendJSON(dst []byte, v *vec.Vector, i int, zone *time.Location) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, "null"...)
	case v.Type.Array:
		return appendArrayJSON(dst, elements(v, i), zone)
	}
	switch v.Type.ID {
	case types.Bool:
		return strconv.AppendBool(dst, v.Ints[i] != 0)
	case types.Int2, types.Int4, types.Int8, types.JSON, types.JSONB:
		return AppendText(dst, v, i, zone)
	case types.Unknown, types.Text, types.Varchar:
		return types.AppendJSONString(dst, v.Bytes(i))
	case types.Timestamp, types.TimestampTZ:
		return appendTimestampJSON(dst, v, i, zone)
	}
	start := len(dst)
	dst = AppendText(dst, v, i, zone)
	end, kind := len(dst), v.Type.Kind()
	if (kind == types.KindFloat || kind == types.KindDecimal) && dst[end-1] <= '9' {
		return dst // NaN and Infinity, which end in a letter, are strings
	}
	dst = types.AppendJSONString(dst, dst[start:])
	return append(dst[:start], dst[end:]...)
}

// appendTimestampJSON puts a T before the time, and minutes in every offset.
func appendTimestampJSON(dst []byte, v *vec.Vector, i int, zone *time.Location) []byte {
	start := len(dst)
	dst, bc := bytes.CutSuffix(AppendText(append(dst, '"'), v, i, zone), []byte(" BC"))
	if space := bytes.IndexByte(dst[start:], ' '); space >= 0 {
		dst[start+space] = 'T'
		if sign := dst[len(dst)-3]; sign == '+' || sign == '-' {
			dst = append(dst, ":00"...)
		}
	}
	if bc {
		dst = append(dst, " BC"...)
	}
	return append(dst, '"')
}

func appendArrayJSON(dst []byte, elems *vec.Vector, zone *time.Location) []byte {
	dst = append(dst, '[')
	for i := range elems.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendJSON(dst, elems, i, zone)
	}
	return append(dst, ']')
}
