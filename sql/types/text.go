package types

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"freshet/sql"
)

// CheckText fails with 22021 unless text is UTF-8 without NUL.
func CheckText(text []byte) error {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRune(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return sql.Errorf(sql.CharacterNotInRepertoire, sql.NoPos, `invalid byte sequence for encoding "UTF8": 0x%02x`, text[0])
		}
		text = text[size:]
	}
}

// CharOffset returns the bytes that the first n characters of text take.
func CharOffset(text []byte, n int64) int {
	if n >= int64(len(text)) {
		return len(text)
	}
	for i, c := range text {
		if utf8.RuneStart(c) {
			if n <= 0 {
				return i
			}
			n--
		}
	}
	return len(text)
}

// FitText returns text as a value of the string type t. It fails with 22001 if
// more than spaces would be cut off.
func FitText(text []byte, t Type) ([]byte, error) {
	if t.Sized {
		end := CharOffset(text, int64(t.Precision))
		if len(bytes.TrimRight(text[end:], " ")) > 0 {
			return nil, sql.Errorf(sql.StringDataRightTruncation, sql.NoPos, "value too long for type %s", t)
		}
		text = text[:end]
	}
	if t.ID == Char {
		text = bytes.TrimRight(text, " ")
	}
	return text, nil
}

// ParseUUID reads 32 hex digits, in optional braces and with an optional hyphen
// after any four.
func ParseUUID(text []byte) (id [16]byte, err error) {
	s := text
	if len(s) > 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	for i := 0; i < len(id); i += 2 {
		if i > 0 {
			s = bytes.TrimPrefix(s, []byte("-"))
		}
		if n, _ := hex.Decode(id[i:], s[:min(4, len(s))]); n != 2 {
			return id, invalidSyntax(UUID, text)
		}
		s = s[4:]
	}
	if len(s) > 0 {
		return id, invalidSyntax(UUID, text)
	}
	return id, nil
}

// AppendUUID appends the text form of 16 bytes.
func AppendUUID(dst, id []byte) []byte {
	for _, n := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:n]), '-'), id[n:]
	}
	return hex.AppendEncode(dst, id)
}

// DecodeBytea appends the bytes that text spells in the hex or escape format.
func DecodeBytea(dst, text []byte) ([]byte, error) {
	if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		return DecodeHex(dst, digits)
	}
	return DecodeEscaped(dst, text)
}

// DecodeHex appends pairs of hex digits, between which white space may stand.
func DecodeHex(dst, text []byte) ([]byte, error) {
	for {
		var err error
		start := len(dst)
		if dst, err = hex.AppendDecode(dst, text); err == nil {
			return dst, nil
		}
		text = text[2*(len(dst)-start):]
		rest := bytes.TrimLeft(text, " \t\r\n")
		if len(rest) == len(text) {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid hexadecimal data at %s", quoteInput(text[:CharOffset(text, 2)]))
		}
		text = rest
	}
}

// DecodeEscaped appends the bytes of text in which \\ and \ooo are escapes.
func DecodeEscaped(dst, text []byte) ([]byte, error) {
	for len(text) > 0 {
		switch {
		case text[0] != '\\':
			dst, text = append(dst, text[0]), text[1:]
		case len(text) >= 2 && text[1] == '\\':
			dst, text = append(dst, '\\'), text[2:]
		case len(text) >= 4 && text[1]-'0' < 4 && text[2]-'0' < 8 && text[3]-'0' < 8:
			dst, text = append(dst, text[1]&7<<6|text[2]&7<<3|text[3]&7), text[4:]
		default:
			return nil, sql.Errorf(sql.InvalidTextRepresentation, sql.NoPos, "invalid input syntax for type bytea")
		}
	}
	return dst, nil
}

// IsSpace reports whether c is white space in the C locale.
func IsSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func trimSpace(s []byte) []byte {
	for len(s) > 0 && IsSpace(s[0]) {
		s = s[1:]
	}
	for len(s) > 0 && IsSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func cutSign(s []byte) (rest []byte, negative bool) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// spells reports whether s is an ASCII word, in any case.
func spells(s []byte, word string) bool {
	return len(s) == len(word) && strings.EqualFold(string(s), word)
}

func invalidSyntax(id ID, text []byte) error {
	return sql.Errorf(sql.InvalidTextRepresentation, sql.NoPos, "invalid input syntax for type %s: %s", Of(id), quoteInput(text))
}

// quoteInput shows bad input in a message, which must be short and valid text.
func quoteInput(text []byte) string {
	const maxChars = 200
	shown := string(text[:CharOffset(text, maxChars)])
	if len(shown) < len(text) {
		shown += "..."
	}
	return `"` + strings.ToValidUTF8(strings.ReplaceAll(shown, "\x00", "\xff"), "\uFFFD") + `"`
}
