package types

import (
	"bytes"
	"cmp"
	"slices"

	"freshet/sql"
)

// The limits of JSON values.
const (
	// MaxJSONDepth bounds nesting, and so the recursion of all that reads JSON.
	MaxJSONDepth = 512
	// maxJSONNumberDigits bounds a jsonb number once its exponent is written out.
	// It leaves room for every float.
	maxJSONNumberDigits = 1000
	// maxJSONBBytes bounds a jsonb value, which exponents can make far longer
	// than its source.
	maxJSONBBytes = 64 << 20
)

// CheckJSON checks that text is JSON. It does not check the encoding.
func CheckJSON(text []byte) error {
	p := jsonParser{text: text}
	return p.document()
}

// AppendJSONB checks that text is JSON and appends it as a jsonb value: the text
// that PostgreSQL prints, with keys ordered by length and then bytes, and only
// the last of equal keys. On error it returns dst as it was.
func AppendJSONB(dst, text []byte) ([]byte, error) {
	p := jsonParser{text: text, normalize: true, out: dst, limit: len(dst) + maxJSONBBytes}
	if err := p.document(); err != nil {
		return dst, err
	}
	return p.out, nil
}

type jsonParser struct {
	text      []byte
	at        int
	normalize bool // write the jsonb form to out
	out       []byte
	limit     int // on len(out)
}

func (p *jsonParser) document() error {
	if err := p.value(0); err != nil {
		return err
	}
	if p.next(); p.at < len(p.text) {
		return p.expected("end of input")
	}
	return nil
}

// next skips blanks and returns the next byte, or 0.
func (p *jsonParser) next() byte {
	p.at = skipJSONSpace(p.text, p.at)
	return p.peek()
}

func (p *jsonParser) peek() byte {
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return 0
}

func (p *jsonParser) emit(s string) {
	if p.normalize {
		p.out = append(p.out, s...)
	}
}

// punctuation reads the first byte of form if it comes next, and writes form.
func (p *jsonParser) punctuation(form string) bool {
	if p.next() != form[0] {
		return false
	}
	p.at++
	p.emit(form)
	return true
}

func jsonSyntaxError(format string, args ...any) error {
	return sql.Errorf(sql.InvalidTextRepresentation, sql.NoPos, "invalid input syntax for type json").WithDetail(format, args...)
}

func (p *jsonParser) expected(what string) error {
	const shown = 20
	if p.at == len(p.text) {
		return jsonSyntaxError("The input string ended unexpectedly.")
	}
	found := p.text[p.at:min(p.at+shown, len(p.text))]
	return jsonSyntaxError(`Expected %s, but found "%s".`, what, bytes.ToValidUTF8(found, nil))
}

func (p *jsonParser) value(depth int) error {
	switch c := p.next(); {
	case len(p.out) > p.limit:
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "jsonb value is longer than %d bytes", maxJSONBBytes)
	case c == '"':
		return p.string()
	case c == '-' || c-'0' <= 9:
		return p.number()
	case (c == '[' || c == '{') && depth == MaxJSONDepth:
		return sql.Errorf(sql.StatementTooComplex, sql.NoPos, "JSON is nested more than %d levels deep", MaxJSONDepth)
	case p.punctuation("{"):
		return p.object(depth + 1)
	case p.punctuation("["):
		return p.array(depth + 1)
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if end := p.at + len(word); end <= len(p.text) && string(p.text[p.at:end]) == word {
			p.at = end
			p.emit(word)
			return nil
		}
	}
	return p.expected("JSON value")
}

func (p *jsonParser) array(depth int) error {
	for first := true; !p.punctuation("]"); first = false {
		if !first && !p.punctuation(", ") {
			return p.expected(`"," or "]"`)
		}
		if err := p.value(depth); err != nil {
			return err
		}
	}
	return nil
}

// jsonMember locates a member in the output.
type jsonMember struct{ start, keyEnd, end int }

func (p *jsonParser) object(depth int) error {
	members := make([]jsonMember, 0, 16)
	for first := true; p.next() != '}'; first = false {
		if !first && !p.punctuation(", ") {
			return p.expected(`"," or "}"`)
		}
		if p.next() != '"' {
			return p.expected("string")
		}
		start := len(p.out)
		if err := p.string(); err != nil {
			return err
		}
		keyEnd := len(p.out)
		if !p.punctuation(": ") {
			return p.expected(`":"`)
		}
		if err := p.value(depth); err != nil {
			return err
		}
		if p.normalize {
			members = append(members, jsonMember{start, keyEnd, len(p.out)})
		}
	}
	p.out = sortJSONMembers(p.out, members)
	p.punctuation("}")
	return nil
}

// sortJSONMembers orders the members with which out ends, and drops all but the
// last of equal keys.
func sortJSONMembers(out []byte, members []jsonMember) []byte {
	compare := func(a, b jsonMember) int { return compareJSONKeys(out[a.start:a.keyEnd], out[b.start:b.keyEnd]) }
	ordered := true
	for i := 1; i < len(members) && ordered; i++ {
		ordered = compare(members[i-1], members[i]) < 0
	}
	if ordered {
		return out
	}
	start, end := members[0].start, len(out)
	slices.SortFunc(members, func(a, b jsonMember) int { return cmp.Or(compare(a, b), a.start-b.start) })
	for i, m := range members {
		if i+1 == len(members) {
			out = append(out, out[m.start:m.end]...)
		} else if compare(m, members[i+1]) != 0 {
			out = append(append(out, out[m.start:m.end]...), ", "...)
		}
	}
	return append(out[:start], out[end:]...)
}

func compareJSONKeys(a, b []byte) int {
	a, b = JSONBString(a), JSONBString(b)
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return bytes.Compare(a, b)
}

func (p *jsonParser) string() error {
	start, escaped := p.at, false
	for p.at++; p.peek() != '"'; p.at++ {
		switch c := p.peek(); {
		case p.at == len(p.text):
			return p.expected("string")
		case c < ' ':
			return jsonSyntaxError("Character with value 0x%02x must be escaped.", c)
		case c == '\\':
			_, size := decodeJSONEscape(p.text[p.at:])
			if size == 0 {
				return p.expected("escape sequence")
			}
			p.at, escaped = p.at+size-1, true
		}
	}
	p.at++
	switch quoted := p.text[start:p.at]; {
	case p.normalize && escaped:
		s, err := AppendJSONText(make([]byte, 0, 128), quoted)
		p.out = AppendJSONString(p.out, s)
		return err
	case p.normalize:
		p.out = append(p.out, quoted...)
	}
	return nil
}

func (p *jsonParser) digits() []byte {
	start := p.at
	for p.peek()-'0' <= 9 {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *jsonParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *jsonParser) number() error {
	start := p.at
	negative := p.take('-')
	whole, fraction, exponent := p.digits(), []byte(nil), 0
	ok := len(whole) == 1 || len(whole) > 1 && whole[0] != '0'
	if p.take('.') {
		fraction = p.digits()
		ok = ok && len(fraction) > 0
	}
	if p.take('e') || p.take('E') {
		down := !p.take('+') && p.take('-')
		ok = ok && p.peek()-'0' <= 9
		for _, digit := range p.digits() {
			exponent = min(exponent*10+int(digit-'0'), 2*maxJSONNumberDigits)
		}
		if down {
			exponent = -exponent
		}
	}
	switch {
	case !ok:
		p.at = start
		return p.expected("JSON value")
	case !p.normalize:
	case max(len(whole)+exponent, 1)+max(len(fraction)-exponent, 0) > maxJSONNumberDigits:
		return sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "jsonb number has more than %d digits", maxJSONNumberDigits).
			WithHint("Write it as a string, or use type json.")
	default:
		p.out = appendJSONBNumber(p.out, negative, whole, fraction, exponent)
	}
	return nil
}

// appendJSONBNumber writes a number as numeric prints it: without an exponent or
// a negative zero, and with its trailing zeros.
func appendJSONBNumber(dst []byte, negative bool, whole, fraction []byte, exponent int) []byte {
	digits := append(append(make([]byte, 0, 64), whole...), fraction...)
	digits = bytes.TrimLeft(digits, "0")
	if negative && len(digits) > 0 {
		dst = append(dst, '-')
	}
	scale := len(fraction) - exponent
	for ; scale < 0 && len(digits) > 0; scale++ {
		digits = append(digits, '0')
	}
	point := len(digits) - max(scale, 0)
	if point > 0 {
		dst, digits = append(dst, digits[:point]...), digits[point:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; point < 0; point++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
