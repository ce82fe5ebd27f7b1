package form

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var errArrayShape = sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "arrays have one dimension and start at index 1").
	WithHint("Use jsonb for nested values.")

func elements(v *vec.Vector, i int) *vec.Vector {
	elems := vec.New(v.Type.Elem())
	elems.AppendElements(v.Bytes(i))
	return elems
}

func isNullWord(text []byte) bool { return bytes.EqualFold(text, []byte("null")) }

func appendArrayText(dst []byte, elems *vec.Vector, zone *time.Location) []byte {
	dst = append(dst, '{')
	for i := range elems.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if elems.IsNull(i) {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = AppendText(dst, elems, i, zone)
		if text := dst[start:]; len(text) == 0 || isNullWord(text) || bytes.ContainsAny(text, `"\{},`+spaces) {
			dst = quote(dst, start, '\\')
		}
	}
	return append(dst, '}')
}

func parseArrayText(dst []byte, elemType types.Type, text []byte, zone *time.Location) ([]byte, error) {
	malformed := func() error {
		return sql.Errorf(sql.InvalidTextRepresentation, sql.NoPos, `malformed array literal: "%.200s"`, text)
	}
	body := bytes.Trim(text, spaces)
	var low, high int
	if bytes.HasPrefix(body, []byte("[")) {
		if n, _ := fmt.Sscanf(string(body), "[%d:%d]", &low, &high); n == 2 {
			return nil, errArrayShape
		}
	}
	if len(body) < 2 || body[0] != '{' || body[len(body)-1] != '}' {
		return nil, malformed()
	}
	s := elementScanner{rest: bytes.TrimLeft(body[1:], spaces)}
	if s.rest[0] == '{' {
		return nil, errArrayShape
	}
	if len(s.rest) == 1 {
		return dst, nil
	}
	for elem := vec.New(elemType); len(s.rest) > 0; elem.Reset() {
		if !s.scan() {
			return nil, malformed()
		}
		if s.bare && isNullWord(s.text) {
			elem.AppendNull()
		} else if err := ParseText(elem, s.text, zone); err != nil {
			return nil, err
		}
		dst = elem.AppendValue(dst, 0)
	}
	return dst, nil
}

// elementScanner reads the elements of an array literal after its opening brace.
type elementScanner struct {
	rest []byte
	text []byte // the last element, unescaped
	bare bool   // it had neither quotes nor escapes
}

// scan reads an element and the comma or final brace after it.
func (s *elementScanner) scan() bool {
	rest, quoted := bytes.CutPrefix(bytes.TrimLeft(s.rest, spaces), []byte(`"`))
	stops, kept := `"{},`, 0 // kept leaves out white space after an unquoted element
	if quoted {
		stops = `"`
	}
	s.text, s.bare = s.text[:0], !quoted
	for ; len(rest) > 1 && !bytes.ContainsAny(rest[:1], stops); rest = rest[1:] {
		escaped := rest[0] == '\\'
		if escaped {
			rest, s.bare = rest[1:], false
		}
		s.text = append(s.text, rest[0])
		if quoted || escaped || !types.IsSpace(rest[0]) {
			kept = len(s.text)
		}
	}
	s.text = s.text[:kept]
	if quoted && len(rest) > 0 {
		rest = bytes.TrimLeft(rest[1:], spaces)
	}
	if len(rest) == 0 || !quoted && kept == 0 {
		return false
	}
	s.rest = rest[1:]
	return rest[0] == ',' || len(s.rest) == 0
}

// The binary form of an array is the number of dimensions, whether it has NULLs
// and the element OID; each dimension's length and lower bound; then each
// element's length, or -1, and bytes. All numbers take 32 bits.
func appendArrayBinary(dst []byte, elems *vec.Vector, first int64) []byte {
	n, hasNulls := uint32(elems.Len()), uint32(0)
	if elems.Nulls.Any() {
		hasNulls = 1
	}
	header := []uint32{min(n, 1), hasNulls, elems.Type.OID(), n, uint32(first)}
	for _, word := range header[:3+2*min(n, 1)] {
		dst = binary.BigEndian.AppendUint32(dst, word)
	}
	for i := range int(n) {
		dst = append(dst, 0xff, 0xff, 0xff, 0xff)
		if start := len(dst); !elems.IsNull(i) {
			dst = AppendBinary(dst, elems, i)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}

func parseArrayBinary(dst []byte, t types.Type, data []byte) ([]byte, error) {
	short := false
	word := func() (n int) {
		if short = short || len(data) < 4; !short {
			n, data = int(int32(binary.BigEndian.Uint32(data))), data[4:]
		}
		return n
	}
	dimensions, flags, oid := word(), word(), uint32(word())
	n, low := 0, 1
	if dimensions > 0 {
		n, low = word(), word()
	}
	switch {
	case short || dimensions < 0 || flags&^1 != 0 || n < 0:
		return nil, badBinary(t)
	case dimensions > 1 || low != int(t.FirstIndex()) && n > 0:
		return nil, errArrayShape
	case oid != t.Elem().OID():
		return nil, sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "binary data has array element type %d instead of expected %d", oid, t.Elem().OID())
	}
	for elem := vec.New(t.Elem()); n > 0; n-- {
		elem.Reset()
		switch size := word(); {
		case short || size < -1 || size > len(data):
			return nil, badBinary(t)
		case size == -1:
			elem.AppendNull()
		default:
			if err := ParseBinary(elem, data[:size]); err != nil {
				return nil, err
			}
			data = data[size:]
		}
		dst = elem.AppendValue(dst, 0)
	}
	if len(data) > 0 {
		return nil, badBinary(t)
	}
	return dst, nil
}
