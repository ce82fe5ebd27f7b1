package lex

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"freshet/sql"
)

// escapeString reads E'...'.
func (s *scanner) escapeString() *sql.Error {
	var value []byte
	for s.at += 2; s.at < len(s.src); {
		c := s.peek(0)
		s.at++
		switch {
		case c == '\\' && s.at < len(s.src):
			var err *sql.Error
			if value, err = s.appendEscape(value); err != nil {
				return err
			}
		case c != '\'':
			value = append(value, c)
		case s.peek(0) == '\'':
			value = append(value, c)
			s.at++
		case !s.continues():
			text := string(value)
			if err := checkEncoding(text); err != nil {
				return err
			}
			s.emit(String, text)
			return nil
		}
	}
	return s.unterminated("quoted string")
}

// appendEscape reads what follows a backslash.
func (s *scanner) appendEscape(value []byte) ([]byte, *sql.Error) {
	c := s.peek(0)
	if code, n := leadingNumber(s.src[s.at:], 8, 3); n > 0 {
		s.at += n
		return append(value, byte(code)), nil
	}
	if c == 'u' || c == 'U' {
		r, n, fault := decodeRune(s.src[s.at-1:], backslashCode)
		if fault == malformed {
			return nil, sql.Errorf(sql.InvalidEscapeSequence, s.position(s.at-1), malformed).
				WithHint(`Unicode escapes must be \uXXXX or \UXXXXXXXX.`)
		}
		if fault != "" {
			return nil, sql.Errorf(sql.SyntaxError, s.position(s.at-1), "%s", fault)
		}
		s.at += n - 1
		return utf8.AppendRune(value, r), nil
	}
	s.at++
	if code, n := leadingNumber(s.src[s.at:], 16, 2); c == 'x' && n > 0 {
		s.at += n
		return append(value, byte(code)), nil
	}
	if i := strings.IndexByte("bfnrt", c); i >= 0 {
		c = "\b\f\n\r\t"[i]
	}
	return append(value, c), nil
}

// unicodeQuoted reads U&'...' or U&"...", and its UESCAPE clause.
func (s *scanner) unicodeQuoted() *sql.Error {
	s.at += 2
	kind, raw, err := s.unicodeBody()
	if err != nil {
		return err
	}
	escape, err := s.escapeClause()
	if err != nil {
		return err
	}
	value, err := unescapeUnicode(raw, escape, s.position(s.start)+sql.Pos(len("U&'")))
	if err != nil {
		return err
	}
	if kind == Quoted {
		value = cut(value, MaxNameBytes)
	}
	s.emit(kind, value)
	return nil
}

func (s *scanner) unicodeBody() (Kind, string, *sql.Error) {
	if s.peek(0) == '"' {
		name, err := s.nameInQuotes()
		return Quoted, name, err
	}
	value, ok := s.quoted()
	if !ok {
		return Invalid, "", s.unterminated("quoted string")
	}
	return String, value, nil
}

// escapeClause reads UESCAPE 'c' if it comes next, and returns the escape character.
func (s *scanner) escapeClause() (byte, *sql.Error) {
	ahead := *s
	if err := ahead.skipSpace(); err != nil {
		return 0, err
	}
	ahead.skipWhile(isNamePart)
	if Fold(ahead.src[ahead.start:ahead.at]) != "uescape" {
		return '\\', nil
	}
	if err := ahead.skipSpace(); err != nil {
		return 0, err
	}
	if ahead.peek(0) != '\'' {
		return 0, sql.Errorf(sql.SyntaxError, ahead.position(ahead.at), "UESCAPE must be followed by a simple string literal")
	}
	c, ok := ahead.quoted()
	if !ok {
		return 0, ahead.unterminated("quoted string")
	}
	if len(c) != 1 || isSpace(c[0]) || strings.ContainsAny(c, `0123456789abcdefABCDEF+'"`) {
		return 0, ahead.errorNear("invalid Unicode escape character")
	}
	s.at = ahead.at
	return c[0], nil
}

// unescapeUnicode resolves the escapes of raw, which starts at pos.
func unescapeUnicode(raw string, escape byte, pos sql.Pos) (string, *sql.Error) {
	readCode := func(text string) (uint32, int) {
		switch {
		case len(text) < 2 || text[0] != escape:
			return 0, 0
		case text[1] == '+':
			return hexCode(text, 2, 6)
		}
		return hexCode(text, 1, 4)
	}
	var value []byte
	for at := 0; at < len(raw); {
		switch {
		case raw[at] != escape:
			value = append(value, raw[at])
			at++
		case at+1 < len(raw) && raw[at+1] == escape:
			value = append(value, escape)
			at += 2
		default:
			r, n, fault := decodeRune(raw[at:], readCode)
			if fault != "" {
				return "", sql.Errorf(sql.SyntaxError, pos+sql.Pos(utf8.RuneCountInString(raw[:at])), "%s", fault).
					WithHint(`Unicode escapes must be \XXXX or \+XXXXXX.`)
			}
			value = utf8.AppendRune(value, r)
			at += n
		}
	}
	return string(value), nil
}

const malformed = "invalid Unicode escape"

// decodeRune reads one escape, or two that form a surrogate pair. readCode
// gives an escape's code and its size in bytes, which is 0 if it is malformed.
func decodeRune(text string, readCode func(string) (uint32, int)) (r rune, size int, fault string) {
	code, size := readCode(text)
	switch {
	case size == 0:
		return 0, 0, malformed
	case code == 0 || code > utf8.MaxRune:
		return 0, 0, "invalid Unicode escape value"
	case !utf16.IsSurrogate(rune(code)):
		return rune(code), size, ""
	}
	low, more := readCode(text[size:])
	if r = utf16.DecodeRune(rune(code), rune(low)); r == utf8.RuneError {
		return 0, 0, "invalid Unicode surrogate pair"
	}
	return r, size + more, ""
}

func backslashCode(text string) (code uint32, size int) {
	switch {
	case strings.HasPrefix(text, `\u`):
		return hexCode(text, 2, 4)
	case strings.HasPrefix(text, `\U`):
		return hexCode(text, 2, 8)
	}
	return 0, 0
}

// hexCode reads exactly the given number of digits after a prefix.
func hexCode(text string, prefix, digits int) (code uint32, size int) {
	code, n := leadingNumber(text[prefix:], 16, digits)
	if n < digits {
		return 0, 0
	}
	return code, prefix + digits
}

func leadingNumber(text string, base uint32, maxDigits int) (value uint32, digits int) {
	for ; digits < min(maxDigits, len(text)); digits++ {
		d := base
		if c := text[digits]; isDigit(c) {
			d = uint32(c - '0')
		} else if c |= 0x20; 'a' <= c && c <= 'f' {
			d = uint32(c-'a') + 10
		}
		if d >= base {
			break
		}
		value = value*base + d
	}
	return value, digits
}
