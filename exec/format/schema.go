package format

import (
	"bytes"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"freshet/sql/catalog"
	"freshet/sql/option"
)

// schema is what all encodings know of a relation: which column a name means,
// and how to read times. Names are matched against all declared columns, so a
// record means the same whichever of them a reader uses.
type schema struct {
	columns       []catalog.Column
	exact, folded map[string]int
	zone          *time.Location
	unit          timeUnit
}

// match says how well a field's name fits a column. A better match wins.
type match uint8

const (
	noMatch match = iota
	foldedMatch
	exactMatch
)

// unused stands for the place of a column that a reader does not use.
const unused = -1

var errNoColumns = errors.New("the record has none of the declared columns")

func newSchema(r *catalog.Relation, options *option.Reader, zone *time.Location) *schema {
	s := &schema{columns: r.Columns, exact: map[string]int{}, folded: map[string]int{}, zone: zone}
	s.unit = timeUnits[options.Choice("timestamp_unit", "", "seconds", "milliseconds", "microseconds", "nanoseconds")]
	for i := len(r.Columns) - 1; i >= 0; i-- {
		if c := r.Columns[i]; c.Generated == nil && c.Metadata == nil {
			s.exact[c.Name], s.folded[strings.ToLower(c.Name)] = i, i
		}
	}
	return s
}

// find returns the column that a field's name means.
func (s *schema) find(name []byte) (column int, quality match) {
	if column, ok := s.exact[string(name)]; ok {
		return column, exactMatch
	}
	lower := make([]byte, 0, 64)
	for _, r := range string(name) {
		lower = utf8.AppendRune(lower, unicode.ToLower(r))
	}
	if column, ok := s.folded[string(lower)]; ok {
		return column, foldedMatch
	}
	return 0, noMatch
}

// findHeading is find for a heading, in which spaces around the name do not
// count and spaces within it may stand for underscores.
func (s *schema) findHeading(name []byte) (column int, quality match) {
	if column, quality = s.find(name); quality != noMatch {
		return column, quality
	}
	name = bytes.TrimSpace(name)
	if column, quality = s.find(name); quality == noMatch {
		column, quality = s.find(bytes.ReplaceAll(name, []byte(" "), []byte("_")))
	}
	return column, min(quality, foldedMatch)
}

// project returns a converter for each of the given columns, and for each
// column of the relation its place among them, or unused.
func (s *schema) project(columns []int) (converters []converter, places []int) {
	places = make([]int, len(s.columns))
	for i := range places {
		places[i] = unused
	}
	for place, i := range columns {
		places[i] = place
		converters = append(converters, newConverter(s.columns[i].Name, s.columns[i].Type, s.zone, s.unit))
	}
	return converters, places
}
