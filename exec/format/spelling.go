package format

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"freshet/sql/option"
	"freshet/sql/types"
)

// spelling is how a source writes what could be read in two ways. Its zero value
// is SQL's own, in which nothing is guessed.
type spelling struct {
	unit         timeUnit
	dateOrder    string // such as "dmy"
	decimalComma bool
	thousands    string
	dropOffsets  bool // as COPY does
}

// rwTimeModes are RisingWave's names for the units of timestamps.
var rwTimeModes = map[string]string{"milli": "milliseconds", "micro": "microseconds"}

func readSpelling(options *option.Reader) (s spelling) {
	unit := rwTimeModes[options.Choice("timestamptz.handling.mode", "", "milli", "micro", "utc_string")]
	s.unit = timeUnits[options.Choice("timestamp_unit", unit, "seconds", "milliseconds", "microseconds", "nanoseconds")]
	s.dateOrder = options.Choice("date_order", "", "dmy", "mdy", "ymd")
	point := options.Choice("decimal_separator", ".", ".", ",")
	s.decimalComma, s.thousands = point == ",", options.String("thousands_separator", "")
	if s.thousands == point || len(s.thousands) > 1 || !strings.Contains(",. '", s.thousands) {
		options.Invalid("thousands_separator", "a comma, a period, a space or an apostrophe, other than decimal_separator")
	}
	return s
}

// appendISODate rewrites text that starts with three numbers, of which the first
// is too short to be a whole year. For any other it appends nothing.
func (s *spelling) appendISODate(dst, text []byte) ([]byte, error) {
	rest := bytes.TrimLeft(text, " \t")
	var parts [3][]byte
	for i := range parts {
		end := skipDigits(rest, 0)
		if end == failed || i == 0 && end > 2 || i < 2 && !strings.Contains("/.- ", string(byteAt(rest, end))) {
			return dst, nil
		}
		if parts[i], rest = rest[:end], rest[end:]; i < 2 {
			rest = bytes.TrimLeft(rest[1:], " ")
		}
	}
	if s.dateOrder == "" {
		return dst, fmt.Errorf("the order of day and month in %.40q is not guessed; set date_order = 'dmy' or 'mdy'", text)
	}
	part := func(letter byte) []byte { return parts[strings.IndexByte(s.dateOrder, letter)] }
	if year := part('y'); len(year) == 2 && year[0] < '7' { // as in PostgreSQL
		dst = append(dst, "20"...)
	} else if len(year) == 2 {
		dst = append(dst, "19"...)
	} else if len(year) != 4 {
		return dst, fmt.Errorf("the date %.40q does not fit date_order = '%s'", text, s.dateOrder)
	}
	return fmt.Appendf(dst, "%s-%s-%s%s", part('y'), part('m'), part('d'), rest), nil
}

var (
	// Spreadsheets group digits with spaces that do not break.
	groupMarks = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2019", "'")

	errSeparators = errors.New("separators are not guessed; set decimal_separator = ',' or thousands_separator as the input has them")
)

// appendNumber rewrites a number without the source's separators. Those of
// thousands must stand where they belong.
func (s *spelling) appendNumber(dst, text []byte) ([]byte, error) {
	number, point := strings.TrimSpace(groupMarks.Replace(string(text))), "."
	if s.decimalComma {
		point = ","
	}
	whole, fraction, cut := strings.Cut(number, point)
	if s.thousands != "" {
		groups := strings.Split(whole, s.thousands)
		for i, group := range groups[1:] {
			if first := strings.TrimLeft(groups[0], "+-"); len(group) != 3 || i == 0 && (first == "" || len(first) > 3 || first[0] == '0') {
				return dst, fmt.Errorf("the number %.40q does not fit thousands_separator = '%s'", text, s.thousands)
			}
		}
		whole = strings.Join(groups, "")
	}
	if strings.Contains(whole, ".") {
		return dst, fmt.Errorf("the number %.40q does not fit decimal_separator = ','; if periods group its digits, set thousands_separator = '.'", text)
	}
	if dst = append(dst, whole...); cut {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst, nil
}

// hasSeparators reports whether text is a number but for its separators.
func hasSeparators(text []byte) bool {
	number := strings.Trim(groupMarks.Replace(string(text)), "+- ")
	return strings.Trim(number, "0123456789,. '") == "" && strings.ContainsAny(number, "0123456789") &&
		(strings.ContainsAny(number, ", '") || strings.Count(number, ".") > 1 || len(number) > 4 && number[len(number)-4] == '.')
}

// mayHaveZone reports whether the text of a timestamp ends in more than digits.
func mayHaveZone(text []byte) bool {
	for i := max(len("2000-1-1 0:"), len(text)-len("+00:00:00")); i < len(text); i++ {
		if c := text[i]; c > ':' || c == '+' || c == '-' {
			return true
		}
	}
	return false
}

// parseTimestamp differs from PostgreSQL, which drops an offset where the type has
// no zone. That would shift events against each other, so it converts instead.
func (c *converter) parseTimestamp(text []byte) (int64, error) {
	if c.typ.ID == types.TimestampTZ {
		return types.ParseTimestampTZ(text, c.zone)
	} else if c.dropOffsets || !mayHaveZone(text) {
		return types.ParseTimestamp(text)
	}
	instant, err := types.ParseTimestampTZ(text, c.zone)
	if wall := c.clock.Wall(instant); err == nil && (types.ValidTimestamp(wall) || !types.IsFinite(instant)) {
		return wall, nil
	} else if err == nil {
		return 0, types.ErrTimestampRange
	}
	return types.ParseTimestamp(text)
}
