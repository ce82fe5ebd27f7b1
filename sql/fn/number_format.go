package fn

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	for _, t := range (sig{tInt4, tInt8, tFloat4, tFloat8, tNumeric}) {
		register(defStateful("to_char", sig{t, tText, tText}, newNumberFormatter))
	}
	register(defStateful("to_number", sig{tText, tText, tNumeric}, newNumberScanner).doc("Reads a number by a pattern."))
}

// numberPattern is a compiled pattern of to_char or to_number.
type numberPattern struct {
	source []byte
	err    error

	items          []numberItem
	before, after  int  // digit places around the point
	firstZero      int  // the place of the first 0, or -1
	lastZero       int  // the number of places up to the last 0
	point, fill    bool // fill is FM
	sign           string
	signAfterDigit bool
}

// numberItem is a keyword, or else literal text.
type numberItem struct{ keyword, text string }

var (
	numberKeywords = []string{"9", "0", ".", ",", "D", "G", "EEEE", "FM", "L", "MI", "PL", "PR", "RN", "SG", "S", "TH", "V", "B", "C"}
	numberSynonyms = map[string]string{"D": ".", "G": ","}
)

// load compiles source unless it is the last pattern again.
func (p *numberPattern) load(source []byte) error {
	if p.source != nil && bytes.Equal(source, p.source) {
		return p.err
	}
	*p = numberPattern{source: append([]byte{}, source...), firstZero: -1}
	if len(source) > types.MaxScale {
		p.err = errorf(sql.ProgramLimitExceeded, "number pattern is longer than %d bytes", types.MaxScale)
	}
	for rest := string(source); rest != "" && p.err == nil; {
		i := slices.IndexFunc(numberKeywords, func(k string) bool {
			return strings.HasPrefix(rest, k) || strings.HasPrefix(rest, strings.ToLower(k))
		})
		if i < 0 {
			rest = p.addLiteral(rest)
			continue
		}
		keyword := numberKeywords[i]
		rest, p.err = rest[len(keyword):], p.add(cmp.Or(numberSynonyms[keyword], keyword))
	}
	return p.err
}

// addLiteral takes one character or a quoted string, and returns the rest.
func (p *numberPattern) addLiteral(rest string) string {
	rest, quoted := strings.CutPrefix(rest, `"`)
	for rest != "" {
		if quoted && rest[0] == '"' {
			return rest[1:]
		}
		if rest[0] == '\\' && len(rest) > 1 && (quoted || rest[1] == '"') {
			rest = rest[1:]
		}
		_, size := utf8.DecodeRuneInString(rest)
		if p.items, rest = append(p.items, numberItem{text: rest[:size]}), rest[size:]; !quoted {
			break
		}
	}
	return rest
}

func (p *numberPattern) add(keyword string) error {
	switch keyword {
	case "FM":
		p.fill = true
		return nil
	case "9", "0":
		if p.sign == "PR" || p.sign == "S" && p.signAfterDigit {
			return errorf(sql.SyntaxError, "%q must be ahead of %q", keyword, p.sign)
		}
		p.addDigit(keyword == "0")
	case ".":
		if p.point {
			return errorf(sql.SyntaxError, "multiple decimal points")
		}
		p.point = true
	case "S", "MI", "SG", "PR":
		if p.sign != "" {
			return errorf(sql.SyntaxError, "cannot use %q and %q together", p.sign, keyword)
		}
		p.sign, p.signAfterDigit = keyword, p.before > 0 || p.point
	case ",", "L":
	default:
		return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "%q is not supported in number patterns", keyword).
			WithHint("Use 9, 0, period, comma, D, G, L, S, MI, SG, PR and FM, and put other text in double quotes.")
	}
	p.items = append(p.items, numberItem{keyword: keyword})
	return nil
}

func (p *numberPattern) addDigit(zero bool) {
	if zero && p.firstZero < 0 && !p.point {
		p.firstZero = p.before
	}
	if p.point {
		p.after++
	} else {
		p.before++
	}
	if zero {
		p.lastZero = p.before + p.after
	}
}

func newNumberFormatter() Kernel {
	var p numberPattern
	var digits []byte
	return func(c *Call) {
		buildRows(c, func(dst []byte, i int) ([]byte, error) {
			err := p.load(c.Args[1].Bytes(i))
			if err != nil {
				return nil, err
			}
			places := p.after
			switch v := c.Args[0]; v.Type.Kind() {
			case types.KindInt:
				digits = strconv.AppendInt(digits[:0], v.Ints[i], 10)
			case types.KindFloat:
				digits, places = appendRoundedFloat(digits[:0], v.Floats[i], v.Type.ID, places)
			default:
				var d types.Decimal
				d, err = v.Decimals[i].Round(int32(places))
				digits = d.AppendText(digits[:0])
			}
			return p.write(dst, digits, places), err
		})
	}
}

// appendRoundedFloat shows no more places than the type is sure of.
func appendRoundedFloat(dst []byte, f float64, id types.ID, places int) ([]byte, int) {
	if f-f != 0 {
		return types.AppendFloat(dst, f, id), min(places, max(0, types.FloatDigits(id)-len("Infinity")))
	}
	whole := len(strconv.AppendFloat(dst, math.Abs(f), 'f', 0, 64)) - len(dst)
	places = max(0, min(places, types.FloatDigits(id)-whole))
	return strconv.AppendFloat(dst, f, 'f', places, 64), places
}

// numberWriter lays one number out. The places count from 0, without the point.
type numberWriter struct {
	*numberPattern
	whole, fraction []byte
	negative        bool
	showPoint       bool
	places          int // after the point
	first, end      int // the places that show a digit
}

func (p *numberPattern) write(dst, number []byte, places int) []byte {
	w := p.layOut(number, places)
	opening, closing := w.signs()
	place, cells := 0, p.before+w.places+int(truth(w.showPoint))
	for _, item := range p.items {
		switch item.keyword {
		case "9", "0", ".":
			if cells--; cells < 0 {
				continue
			}
			if place >= w.first {
				dst, opening = append(dst, opening...), ""
			}
			if item.keyword == "." {
				dst = append(dst, '.')
			} else {
				dst = w.appendPlace(dst, place)
				place++
			}
			if cells == 0 {
				dst = append(dst, closing...)
			}
		default:
			dst = append(dst, w.decoration(item, place)...)
		}
	}
	return dst
}

func (p *numberPattern) layOut(number []byte, places int) numberWriter {
	w := numberWriter{numberPattern: p, places: places, end: p.before + places}
	number, w.negative = bytes.CutPrefix(number, []byte("-"))
	w.whole, w.fraction, _ = bytes.Cut(number, []byte("."))
	w.showPoint = places > 0 && w.whole[0] != 'N'
	if len(w.whole) > p.before && (p.before > 0 || w.whole[0] != '0') || w.whole[0] == 'I' {
		w.whole, w.fraction = bytes.Repeat([]byte("#"), p.before), bytes.Repeat([]byte("#"), places)
		w.showPoint = p.point
	}
	if string(w.whole) == "NaN" {
		w.places, w.end = 0, p.before
	}
	if p.fill {
		w.end = min(w.end, max(p.before+len(bytes.TrimRight(w.fraction, "0")), p.lastZero))
	}
	if string(w.whole) == "0" && w.end > p.before {
		w.whole = nil
	}
	if w.first = p.before - len(w.whole); p.firstZero >= 0 {
		w.first = min(w.first, p.firstZero)
	}
	return w
}

// blank is what stands where nothing is to be shown.
func (p *numberPattern) blank() string {
	if p.fill {
		return ""
	}
	return " "
}

func (w *numberWriter) bySign(negative, otherwise string) string {
	if w.negative {
		return negative
	}
	return otherwise
}

// signs returns what touches the first digit and what follows the last.
func (w *numberWriter) signs() (opening, closing string) {
	switch {
	case w.sign == "":
		return w.bySign("-", w.blank()), ""
	case w.sign == "PR":
		return w.bySign("<", w.blank()), w.bySign(">", w.blank())
	case w.sign == "S" && w.signAfterDigit:
		return "", w.bySign("-", "+")
	case w.sign == "S":
		return w.bySign("-", "+"), ""
	}
	return "", ""
}

func (w *numberWriter) appendPlace(dst []byte, place int) []byte {
	switch offset := place - w.before; {
	case place < w.first || place >= w.end:
		return append(dst, w.blank()...)
	case offset < -len(w.whole) || offset >= len(w.fraction):
		return append(dst, '0')
	case offset < 0:
		return append(dst, w.whole[len(w.whole)+offset])
	default:
		return append(dst, w.fraction[offset])
	}
}

func (w *numberWriter) decoration(item numberItem, place int) string {
	switch item.keyword {
	case ",":
		if place > w.first && place <= w.end {
			return ","
		}
		return w.blank()
	case "L":
		return " "
	case "MI":
		return w.bySign("-", w.blank())
	case "SG":
		return w.bySign("-", "+")
	}
	return item.text
}

func newNumberScanner() Kernel {
	var p numberPattern
	var digits []byte
	return try2(func(text, source []byte) (types.Decimal, error) {
		if err := p.load(source); err != nil || len(source) == 0 {
			return types.Decimal{}, cmp.Or(err, errNull)
		}
		digits = p.scan(append(digits[:0], ' '), text)
		d, err := types.ParseDecimal(digits)
		if err != nil {
			return d, err
		}
		return d.Fit(types.Type{ID: types.Numeric, Sized: true, Precision: int32(p.before) + d.Scale, Scale: int16(d.Scale)})
	})
}

// scan appends the digits and point that the pattern finds in text to number,
// whose first byte receives the sign. Like PostgreSQL, it passes over what does
// not match.
func (p *numberPattern) scan(number, text []byte) []byte {
	skip := func(set string) (found bool) {
		if found = len(text) > 0 && strings.IndexByte(set, text[0]) >= 0; found {
			if text[0] == '-' || text[0] == '<' {
				number[0] = '-'
			}
			text = text[1:]
		}
		return found
	}
	point := -1
	for _, item := range p.items {
		if item.keyword == "9" || item.keyword == "0" || item.keyword == "." {
			if skip(" "); len(number) == 1 && !skip("+-") && p.sign == "PR" {
				skip("<")
			}
		}
		switch {
		case len(text) == 0:
		case item.keyword == ",":
			skip(",")
		case item.keyword == "S" || item.keyword == "MI" || item.keyword == "SG":
			if !skip("+-") && item.keyword != "S" {
				skip(" ")
			}
		case item.keyword == "" || item.keyword == "L" || item.keyword == "PR":
			if item.keyword == "" || strings.IndexByte("0123456789.,+-", text[0]) < 0 {
				text = text[types.CharOffset(text, 1):]
			}
		case text[0] == '.' && p.point && point < 0:
			number, point, text = append(number, '.'), len(number), text[1:]
		case text[0]-'0' <= 9 && (point < 0 || len(number)-point <= p.after):
			if number, text = append(number, text[0]), text[1:]; p.sign != "" && p.sign != "PR" {
				skip("+-")
			}
		default:
			text = text[1:]
		}
	}
	return number
}
