package types

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"freshet/sql"
)

// The characters that have short escapes, and the letters of those.
const (
	jsonEscaped       = "\"\\\b\f\n\r\t/"
	jsonEscapeLetters = `"\bfnrt/`
)

// AppendJSONString appends s as a JSON string, escaped as PostgreSQL does it.
func AppendJSONString(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i, c := range s {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(dst, s[start:i]...), i+1
		if j := strings.IndexByte(jsonEscaped, c); j >= 0 {
			dst = append(dst, '\\', jsonEscapeLetters[j])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}

// AppendJSONText appends a json or jsonb value as ->> returns it: a string
// without its quotes and escapes, and anything else as it is. It fails only for
// the escapes that json allows and text cannot hold: NUL and lone surrogates.
func AppendJSONText(dst, value []byte) ([]byte, error) {
	if value[0] != '"' {
		return append(dst, value...), nil
	}
	rest := value[1 : len(value)-1]
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return append(dst, rest...), nil
		}
		r, size := decodeJSONEscape(rest[i:])
		dst, rest = append(dst, rest[:i]...), rest[i+size:]
		if r == 0 {
			return dst, sql.Errorf(sql.UntranslatableCharacter, sql.NoPos, "unsupported Unicode escape sequence").
				WithDetail(`\u0000 cannot be converted to text.`)
		}
		if utf16.IsSurrogate(r) {
			low, size := decodeJSONEscape(rest)
			if r, rest = utf16.DecodeRune(r, low), rest[size:]; r == utf8.RuneError {
				return dst, jsonSyntaxError("Unicode surrogates must come in pairs, high then low.")
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// JSONBString returns the contents of a jsonb string. It copies them only if
// they have escapes.
func JSONBString(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	s, _ := AppendJSONText(nil, quoted) // jsonb holds no escape that fails
	return s
}

// decodeJSONEscape reads the escape at the start of text. Its size is 0 if there is none.
func decodeJSONEscape(text []byte) (r rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(jsonEscapeLetters, text[1]); i >= 0 {
		return rune(jsonEscaped[i]), 2
	}
	if text[1] == 'u' && len(text) >= 6 {
		if n, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(n), 6
		}
	}
	return 0, 0
}
