package types

import (
	"math"
	"strconv"
)

// maxTimeTextBytes bounds the text of a date, time or interval.
const maxTimeTextBytes = 400

// timeScanner reads the pieces that the texts of times and intervals share.
type timeScanner struct {
	text     []byte
	at       int
	overflow bool // a field was too large; the syntax may still be right
}

// peek returns the byte that is n ahead, or 0.
func (s *timeScanner) peek(n int) byte {
	if s.at+n < len(s.text) {
		return s.text[s.at+n]
	}
	return 0
}

func (s *timeScanner) atDigit(n int) bool  { return s.peek(n)-'0' <= 9 }
func (s *timeScanner) atLetter(n int) bool { return (s.peek(n)|0x20)-'a' < 26 }

func (s *timeScanner) take(c byte) bool {
	if s.peek(0) != c {
		return false
	}
	s.at++
	return true
}

// more skips blanks and commas, and reports whether any text is left.
func (s *timeScanner) more() bool {
	for c := s.peek(0); c == ' ' || c == ',' || '\t' <= c && c <= '\r'; c = s.peek(0) {
		s.at++
	}
	return s.at < len(s.text)
}

// sign reads an optional sign and returns 1 or -1.
func (s *timeScanner) sign() int64 {
	if s.take('-') {
		return -1
	}
	s.take('+')
	return 1
}

// numeral is a run of digits, whose width tells a year from a day.
type numeral struct {
	value int64
	width int
}

func (s *timeScanner) digits() numeral {
	var n numeral
	for ; s.atDigit(0); s.at, n.width = s.at+1, n.width+1 {
		digit := int64(s.peek(0) - '0')
		if n.value > (math.MaxInt64-digit)/10 {
			s.overflow = true
			continue
		}
		n.value = n.value*10 + digit
	}
	return n
}

// fraction reads an optional decimal point and its digits.
func (s *timeScanner) fraction() float64 {
	start := s.at
	if !s.take('.') {
		return 0
	}
	for s.atDigit(0) {
		s.at++
	}
	f, _ := strconv.ParseFloat(string(s.text[start:s.at]), 64) // a lone point is 0
	return f
}

func (s *timeScanner) fractionMicros() int64 {
	return int64(math.RoundToEven(s.fraction() * MicrosPerSecond))
}

// word reads a run of letters in lower case.
func (s *timeScanner) word() string {
	word := make([]byte, 0, 16)
	for ; s.atLetter(0); s.at++ {
		word = append(word, s.peek(0)|0x20)
	}
	return string(word)
}

// clockFields is a time as written, before its hours are bounded.
type clockFields struct{ hour, minute, second, micros int64 }

// clock reads the rest of h:m[:s[.f]] or m:s.f after its first number. With
// minutesFirst, two plain numbers are minutes and seconds too.
func (s *timeScanner) clock(first int64, minutesFirst bool) (clockFields, bool) {
	s.take(':')
	next := s.digits()
	c := clockFields{hour: first, minute: next.value}
	if s.take(':') {
		c.second = s.digits().value
	} else if minutesFirst || s.peek(0) == '.' {
		c = clockFields{minute: first, second: next.value}
	}
	c.micros = s.fractionMicros()
	s.overflow = s.overflow || c.minute > 59 || c.second > 60
	return c, next.width > 0 && s.peek(0) != '.' && s.peek(0) != ':'
}

func (c clockFields) microsPastHour() int64 {
	return c.minute*MicrosPerMinute + c.second*MicrosPerSecond + c.micros
}
