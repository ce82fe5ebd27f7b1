// Package lex splits text into tokens as PostgreSQL 15 does, with
// standard_conforming_strings on. It takes time linear in the text.
package lex

import (
	"slices"
	"strings"
	"unicode/utf8"

	"freshet/sql"
	"freshet/sql/ast"
)

const (
	// MaxNameBytes is the length to which a name is cut, between characters.
	MaxNameBytes = 63
	// MaxTextBytes keeps offsets within 32 bits.
	MaxTextBytes = 1 << 30
	// MaxTokens bounds the memory of a message's tokens and trees to about 1 GiB.
	MaxTokens = 1 << 23
)

// Kind is the lexical class of a Token.
type Kind uint8

// The kinds of Token, with what Text holds.
const (
	End      Kind = iota // nothing; the text is over
	Invalid              // nothing; Scan's error starts here
	Word                 // a keyword or a plain name, folded and cut
	Symbol               // punctuation, or an operator that the grammar names
	Operator             // any other operator
	Quoted               // a name in double quotes, unescaped and cut
	String               // the value
	Bits                 // 'b' or 'x', then the digits
	Integer              // the digits
	Decimal              // the number as written
	Param                // the digits after the $
)

// Token is one token. Start and End are byte offsets.
type Token struct {
	Text       string
	Start, End int32
	Pos        sql.Pos
	Kind       Kind
	Class      ast.WordClass // of a Word
}

// Is reports whether t is the given keyword or symbol.
func (t *Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && t.Text == text
}

// Scan returns the tokens of text. The last is End or, if there is an error,
// Invalid: a parser can then prefer an error of its own that comes earlier.
func Scan(text string) ([]Token, *sql.Error) {
	if err := checkText(text); err != nil {
		return []Token{{Kind: Invalid}}, err
	}
	s := scanner{src: text, tokens: make([]Token, 0, min(len(text)/3+2, 1024))}
	for {
		err := s.skipSpace()
		if err == nil && s.at == len(text) {
			s.emit(End, "")
			return s.tokens, nil
		}
		if err == nil {
			err = s.token()
		}
		if err != nil {
			return append(s.tokens, Token{Kind: Invalid}), err
		}
	}
}

func checkText(text string) *sql.Error {
	if len(text) > MaxTextBytes {
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "query text is longer than %d bytes", MaxTextBytes)
	}
	return checkEncoding(text)
}

func checkEncoding(text string) *sql.Error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return sql.Errorf(sql.CharacterNotInRepertoire, sql.NoPos,
				`invalid byte sequence for encoding "UTF8": 0x%02x`, text[at])
		}
		at += size
	}
}

// A scanner's current token is src[start:at].
type scanner struct {
	src       string
	start, at int
	tokens    []Token
	// There are chars characters in src[:counted].
	counted, chars int
}

// peek returns the byte n past the cursor, or 0 at the end: text has no NUL.
func (s *scanner) peek(n int) byte {
	if s.at+n < len(s.src) {
		return s.src[s.at+n]
	}
	return 0
}

func (s *scanner) skipWhile(in func(byte) bool) {
	for in(s.peek(0)) {
		s.at++
	}
}

// position converts an offset, which must not precede the one converted last.
func (s *scanner) position(offset int) sql.Pos {
	for ; s.counted < offset; s.counted++ {
		if utf8.RuneStart(s.src[s.counted]) {
			s.chars++
		}
	}
	return sql.Pos(s.chars + 1)
}

func (s *scanner) emit(kind Kind, text string) {
	if len(s.tokens) == cap(s.tokens) {
		s.grow()
	}
	t := Token{Kind: kind, Text: text, Start: int32(s.start), End: int32(s.at), Pos: s.position(s.start)}
	if kind == Word {
		t.Class = ast.ClassOf(text)
	}
	s.tokens = append(s.tokens, t)
	s.start = s.at
}

// grow expects the rest of the text to be as dense as what came before, so a
// long VALUES list is copied about once.
func (s *scanner) grow() {
	n := len(s.tokens)
	expected := n * (len(s.src) - s.at) / s.at
	s.tokens = slices.Grow(s.tokens, max(n/4, min(expected, MaxTokens-n)))
}

// errorNear blames the current token.
func (s *scanner) errorNear(message string) *sql.Error {
	return sql.Errorf(sql.SyntaxError, s.position(s.start), `%s at or near "%s"`, message, Excerpt(s.src[s.start:s.at]))
}

func (s *scanner) unterminated(what string) *sql.Error {
	s.at = len(s.src)
	return s.errorNear("unterminated " + what)
}

// Excerpt shortens source text for a message.
func Excerpt(text string) string {
	const maxBytes = 200
	if len(text) <= maxBytes {
		return text
	}
	return cut(text, maxBytes) + "..."
}

func cut(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	for !utf8.RuneStart(text[maxBytes]) {
		maxBytes--
	}
	return text[:maxBytes]
}

func (s *scanner) skipSpace() *sql.Error {
	for {
		s.start = s.at
		switch c := s.peek(0); {
		case isSpace(c):
			s.at++
		case c == '-' && s.peek(1) == '-':
			s.skipWhile(isInLine)
		case c == '/' && s.peek(1) == '*':
			if !s.skipComment() {
				return s.unterminated("/* comment")
			}
		default:
			return nil
		}
	}
}

func (s *scanner) skipComment() bool {
	for depth := 0; s.at < len(s.src); s.at++ {
		switch c := s.peek(0); {
		case c == '/' && s.peek(1) == '*':
			depth++
			s.at++
		case c == '*' && s.peek(1) == '/':
			s.at++
			if depth--; depth == 0 {
				s.at++
				return true
			}
		}
	}
	return false
}

func (s *scanner) token() *sql.Error {
	if len(s.tokens) >= MaxTokens {
		return sql.Errorf(sql.ProgramLimitExceeded, s.position(s.at), "query text has more than %d tokens", MaxTokens).
			WithHint("Send fewer rows at a time, or load them with COPY.")
	}
	switch c := s.peek(0); {
	case isNameStart(c):
		return s.word()
	case isDigit(c), c == '.' && isDigit(s.peek(1)):
		return s.number()
	case c == '\'':
		return s.plainString()
	case c == '"':
		return s.quotedName()
	case c == '$':
		return s.dollar()
	case isOperatorChar(c):
		return s.operator()
	case c == ':' && (s.peek(1) == ':' || s.peek(1) == '='), c == '.' && s.peek(1) == '.':
		s.at++
	}
	s.at++
	s.emit(Symbol, s.src[s.start:s.at])
	return nil
}

func (s *scanner) word() *sql.Error {
	letter := s.peek(0) | 0x20
	switch quote := s.peek(1) == '\''; {
	case quote && letter == 'e':
		return s.escapeString()
	case quote && (letter == 'b' || letter == 'x'):
		return s.bitString(letter)
	case quote && letter == 'n':
		s.at++
		s.emit(Word, "nchar")
		return nil
	case letter == 'u' && s.peek(1) == '&' && (s.peek(2) == '\'' || s.peek(2) == '"'):
		return s.unicodeQuoted()
	}
	s.skipWhile(isNamePart)
	s.emit(Word, Fold(cut(s.src[s.start:s.at], MaxNameBytes)))
	return nil
}

// Fold lowers the ASCII letters of a name, and no others.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, name)
}

func (s *scanner) number() *sql.Error {
	kind := Integer
	s.skipWhile(isDigit)
	if s.peek(0) == '.' && s.peek(1) != '.' {
		kind = Decimal
		s.at++
		s.skipWhile(isDigit)
	}
	if s.peek(0)|0x20 == 'e' && (isDigit(s.peek(1)) || isSign(s.peek(1))) {
		kind = Decimal
		s.at += 2
		s.skipWhile(isDigit)
	}
	if isNameStart(s.peek(0)) || isSign(s.src[s.at-1]) {
		s.skipWhile(isNamePart)
		return s.errorNear("trailing junk after numeric literal")
	}
	s.emit(kind, s.src[s.start:s.at])
	return nil
}

func (s *scanner) dollar() *sql.Error {
	s.at++
	if !isDigit(s.peek(0)) {
		return s.dollarString()
	}
	s.skipWhile(isDigit)
	if isNameStart(s.peek(0)) {
		s.skipWhile(isNamePart)
		return s.errorNear("trailing junk after parameter")
	}
	s.emit(Param, s.src[s.start+1:s.at])
	return nil
}

// operator reads a run of operator characters. Signs at its end are tokens of
// their own, so that a<-1 means a < -1, unless the run could not be standard SQL.
func (s *scanner) operator() *sql.Error {
	for isOperatorChar(s.peek(0)) && !s.atComment() {
		s.at++
	}
	run, end := s.src[s.start:s.at], s.at
	name := run
	if !strings.ContainsAny(run, "~!@#^&|`?%") {
		name = run[:max(1, len(strings.TrimRight(run, "+-")))]
	}
	s.at = s.start + len(name)
	switch name {
	case "+", "-", "*", "/", "%", "^", "<", ">", "=", "<=", ">=", "<>", "=>":
		s.emit(Symbol, name)
	case "!=":
		s.emit(Symbol, "<>")
	default:
		if len(name) > MaxNameBytes {
			return s.errorNear("operator too long")
		}
		s.emit(Operator, name)
	}
	for s.at < end && len(s.tokens) < MaxTokens {
		s.at++
		s.emit(Symbol, s.src[s.start:s.at])
	}
	return nil
}

func (s *scanner) atComment() bool {
	return s.peek(0) == '-' && s.peek(1) == '-' || s.peek(0) == '/' && s.peek(1) == '*'
}

func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f' }
func isInLine(c byte) bool { return c != '\n' && c != '\r' && c != 0 }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isSign(c byte) bool   { return c == '+' || c == '-' }
func isNameStart(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf
}
func isTagPart(c byte) bool      { return isNameStart(c) || isDigit(c) }
func isNamePart(c byte) bool     { return isTagPart(c) || c == '$' }
func isOperatorChar(c byte) bool { return strings.IndexByte("+-*/<>=~!@#^&|`?%", c) >= 0 }
