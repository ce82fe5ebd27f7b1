package lex

import (
	"strings"

	"freshet/sql"
)

func (s *scanner) plainString() *sql.Error {
	value, ok := s.quoted()
	if !ok {
		return s.unterminated("quoted string")
	}
	s.emit(String, value)
	return nil
}

func (s *scanner) bitString(base byte) *sql.Error {
	s.at++
	digits, ok := s.quoted()
	switch {
	case ok:
		s.emit(Bits, string(base)+digits)
		return nil
	case base == 'x':
		return s.unterminated("hexadecimal string literal")
	}
	return s.unterminated("bit string literal")
}

func (s *scanner) quotedName() *sql.Error {
	name, err := s.nameInQuotes()
	if err == nil {
		s.emit(Quoted, cut(name, MaxNameBytes))
	}
	return err
}

func (s *scanner) nameInQuotes() (string, *sql.Error) {
	name, ok := s.quoted()
	switch {
	case !ok:
		return "", s.unterminated("quoted identifier")
	case name == "":
		return "", s.errorNear("zero-length delimited identifier")
	}
	return name, nil
}

// quoted reads from the quote at the cursor to its mate, and reports whether
// there is one. A value in one piece shares the text's memory.
func (s *scanner) quoted() (string, bool) {
	quote := s.peek(0)
	s.at++
	var pieces []byte
	for {
		n := strings.IndexByte(s.src[s.at:], quote)
		if n < 0 {
			return "", false
		}
		piece := s.src[s.at : s.at+n]
		s.at += n + 1
		switch {
		case s.peek(0) == quote:
			s.at++
			pieces = append(append(pieces, piece...), quote)
		case quote == '\'' && s.continues():
			pieces = append(pieces, piece...)
		case pieces == nil:
			return piece, true
		default:
			return string(append(pieces, piece...)), true
		}
	}
}

// continues moves into the next string if only blanks and line comments, with
// a line break among them, come before it: such strings are one.
func (s *scanner) continues() bool {
	from, broken := s.at, false
	for {
		switch c := s.peek(0); {
		case isSpace(c):
			broken = broken || !isInLine(c)
			s.at++
		case c == '-' && s.peek(1) == '-':
			s.skipWhile(isInLine)
		case c == '\'' && broken:
			s.at++
			return true
		default:
			s.at = from
			return false
		}
	}
}

// dollarString reads $tag$...$tag$ from after the first $.
func (s *scanner) dollarString() *sql.Error {
	s.skipWhile(isTagPart)
	if s.peek(0) != '$' {
		s.at = s.start + 1
		return s.errorNear("syntax error")
	}
	s.at++
	tag := s.src[s.start:s.at]
	value, _, ok := strings.Cut(s.src[s.at:], tag)
	if !ok {
		return s.unterminated("dollar-quoted string")
	}
	s.at += len(value) + len(tag)
	s.emit(String, value)
	return nil
}
