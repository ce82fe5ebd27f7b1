package fn

import (
	"bytes"
	"unicode/utf8"

	"freshet/sql"
)

func init() {
	test, two := sig{tText, tText, tBool}, sig{tText, tText, tText}
	register(
		defStateful("~~", test, newLike(false, true)).doc("Is `LIKE`."),
		defStateful("!~~", test, newLike(false, false)).doc("Is `NOT LIKE`."),
		defStateful("~~*", test, newLike(true, true)).doc("Is `ILIKE`."),
		defStateful("!~~*", test, newLike(true, false)).doc("Is `NOT ILIKE`."),
		def("like_escape", two, build2(likeEscape)).doc("Rewrites a `LIKE` pattern with an `ESCAPE` character to use the backslash."),
		def("similar_to_escape", two, build2(similarToRegexp)).doc("Rewrites a `SIMILAR TO` pattern as a regular expression."),
		def("similar_to_escape", sig{tText, tText}, build1(func(dst, pattern []byte) ([]byte, error) { return similarToRegexp(dst, pattern, []byte(`\`)) })),
	)
}

var (
	errEscapeAtEnd  = errorf(sql.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	errEscapeLength = sql.Errorf(sql.InvalidEscapeSequence, sql.NoPos, "invalid escape string").WithHint("Escape string must be empty or one character.")
)

// likePattern is the pieces between a pattern's percent signs.
type likePattern struct {
	source []byte
	text   []byte // of all pieces
	pieces [][]byte
	err    error
	call   *Call
}

// anyChar stands for an underscore in a piece. No text holds this byte.
const anyChar = 0xff

func newLike(foldCase, want bool) func() Kernel {
	return func() Kernel {
		var p likePattern
		var lowered []byte
		return func(c *Call) {
			p.call = c
			tryRows(c, func(i int) (int64, error) {
				s, source := c.Args[0].Bytes(i), c.Args[1].Bytes(i)
				if p.pieces == nil || !bytes.Equal(source, p.source) {
					p.compile(source, foldCase)
				}
				if foldCase {
					lowered, _ = appendLower(lowered[:0], s)
					s = lowered
				}
				return truth(p.matches(s) == want), p.err
			})
		}
	}
}

func (p *likePattern) compile(source []byte, foldCase bool) {
	p.source, p.pieces, p.err = append(p.source[:0], source...), p.pieces[:0], nil
	if p.text = append(p.text[:0], source...); foldCase {
		p.text, _ = appendLower(p.text[:0], source)
	}
	piece, escaped := p.text[:0], false // overwrites what has been read
	for _, c := range p.text {
		switch {
		case escaped:
			piece, escaped = append(piece, c), false
		case c == '\\':
			escaped = true
		case c == '%':
			p.pieces, piece = append(p.pieces, piece), piece[len(piece):]
		case c == '_':
			piece = append(piece, anyChar)
		default:
			piece = append(piece, c)
		}
	}
	if p.pieces = append(p.pieces, piece); escaped {
		p.err = errEscapeAtEnd
	}
}

// matches ties the outer pieces to the ends of s, and takes the first place for
// each of the others, which never loses a match.
func (p *likePattern) matches(s []byte) bool {
	last := len(p.pieces) - 1
	s, ok := cutPiece(s, p.pieces[0])
	if !ok || last == 0 {
		return ok && len(s) == 0
	}
	for _, piece := range p.pieces[1:last] {
		if s, ok = p.seekPiece(s, piece); !ok {
			return false
		}
	}
	start := len(s)
	for range utf8.RuneCount(p.pieces[last]) {
		_, size := utf8.DecodeLastRune(s[:start])
		start -= size
	}
	_, ok = cutPiece(s[start:], p.pieces[last])
	return ok
}

// cutPiece returns what follows a piece at the start of s.
func cutPiece(s, piece []byte) (rest []byte, ok bool) {
	for _, c := range piece {
		size := 1
		if len(s) == 0 || c != anyChar && c != s[0] {
			return nil, false
		} else if c == anyChar {
			_, size = utf8.DecodeRune(s)
		}
		s = s[size:]
	}
	return s, true
}

// seekPiece returns what follows the first occurrence of a piece.
func (p *likePattern) seekPiece(s, piece []byte) (rest []byte, ok bool) {
	if bytes.IndexByte(piece, anyChar) < 0 {
		_, rest, ok = bytes.Cut(s, piece)
		return rest, ok
	}
	for i := 0; i < len(s) && !ok; i++ {
		if utf8.RuneStart(s[i]) {
			rest, ok = cutPiece(s[i:], piece)
			p.call.spend(len(piece))
		}
	}
	return rest, ok
}

// escapeRune returns the character of an ESCAPE clause, or -1 if it is empty.
func escapeRune(escape []byte) (rune, error) {
	r, size := utf8.DecodeRune(escape)
	switch {
	case size == 0:
		return -1, nil
	case size < len(escape):
		return 0, errEscapeLength
	}
	return r, nil
}

func likeEscape(dst, pattern, escapeText []byte) ([]byte, error) {
	escape, err := escapeRune(escapeText)
	escaped := false
	for _, r := range string(pattern) {
		switch {
		case escaped:
			dst, escaped = utf8.AppendRune(dst, r), false
		case r == escape:
			dst, escaped = append(dst, '\\'), true
		case r == '\\':
			dst = append(dst, `\\`...)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, err
}

var similarSyntax = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '.': `\.`, '^': `\^`, '$': `\$`}

func similarToRegexp(dst, pattern, escapeText []byte) ([]byte, error) {
	escape, err := escapeRune(escapeText)
	markers := []string{"){1,1}?(", "){1,1}(?:"} // around the part that substring returns
	escaped, inBrackets := false, false
	dst = append(dst, "^(?:"...)
	for _, r := range string(pattern) {
		switch {
		case escaped && r == '"' && !inBrackets:
			if len(markers) == 0 {
				return nil, errorf(sql.InvalidUseOfEscapeCharacter, "SQL regular expression may not contain more than two escape-double-quote separators")
			}
			dst, markers, escaped = append(dst, markers[0]...), markers[1:], false
		case escaped:
			dst, escaped = utf8.AppendRune(append(dst, '\\'), r), false
		case r == escape:
			escaped = true
		case r == '\\':
			dst = append(dst, `\\`...)
		case !inBrackets && similarSyntax[r] != "":
			dst = append(dst, similarSyntax[r]...)
		default:
			dst, inBrackets = utf8.AppendRune(dst, r), r == '[' || inBrackets && r != ']'
		}
	}
	return append(dst, ")$"...), err
}
