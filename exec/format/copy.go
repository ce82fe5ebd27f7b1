package format

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// Copy is one of COPY's formats, with its options checked. It belongs to one
// goroutine.
type Copy struct {
	columns []plan.Column
	zone    *time.Location

	csv, binary              bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string

	// By column; nil if the option was not given.
	forceQuote, forceNull, forceNotNull []bool

	special [256]bool // the bytes that make a value need quotes or escapes
	scratch []byte
}

const (
	binarySignature = "PGCOPY\n\xff\r\n\x00"
	endMarker       = `\.`
)

// NewCopy reads PostgreSQL's COPY options: format, header, delimiter, null,
// quote, escape, encoding, and force_quote, force_null and force_not_null as
// "*" or as column names separated by commas.
func NewCopy(options option.Set, columns []plan.Column, zone *time.Location) (*Copy, error) {
	r := option.Read(options)
	format := r.Choice("format", "text", "text", "csv", "binary")
	c := &Copy{columns: columns, zone: zone, csv: format == "csv", binary: format == "binary"}
	c.matchHeader = strings.EqualFold(r.String("header", ""), "match")
	c.header = c.matchHeader || r.Bool("header", false)
	r.Bool("freeze", false) // asks that rows need no later vacuum, and none ever does
	encoding := r.String("encoding", "UTF8")
	delimiter, null := "\t", `\N`
	if c.csv {
		delimiter, null = ",", ""
	}
	delimiter, c.null = r.String("delimiter", delimiter), r.String("null", null)
	quote := r.String("quote", `"`)
	escape := r.String("escape", quote)
	lists := []struct {
		name string
		dst  *[]bool
	}{{"force_quote", &c.forceQuote}, {"force_null", &c.forceNull}, {"force_not_null", &c.forceNotNull}}
	for _, list := range lists {
		if names, given := r.Lookup(list.name); given {
			var err error
			if *list.dst, err = c.columnSet(list.name, names); err != nil {
				return nil, err
			}
		}
	}
	if err := r.Finish(); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"utf8", "utf-8", "unicode"}, strings.ToLower(encoding)) {
		return nil, copyError(sql.FeatureNotSupported, "COPY encoding %q is not supported", encoding).WithHint("Convert the data to UTF-8.")
	}
	if err := c.checkFormatHas(options); err != nil {
		return nil, err
	}
	if err := c.setCharacters(delimiter, quote, escape); err != nil {
		return nil, err
	}
	return c, nil
}

func copyError(code sql.Code, format string, args ...any) *sql.Error {
	return sql.Errorf(code, sql.NoPos, format, args...)
}

func (c *Copy) columnSet(optionName, names string) ([]bool, error) {
	if names == "*" {
		return slices.Repeat([]bool{true}, len(c.columns)), nil
	}
	set := make([]bool, len(c.columns))
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(c.columns, func(c plan.Column) bool { return c.Name == name || c.Name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, copyError(sql.InvalidColumnReference, "%s column %q not referenced by COPY", strings.ToUpper(optionName), name)
		}
		set[i] = true
	}
	return set, nil
}

func (c *Copy) checkFormatHas(options option.Set) error {
	for _, name := range []string{"delimiter", "null"} {
		if _, given := options[name]; given && c.binary {
			return copyError(sql.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
		}
	}
	if c.header && c.binary {
		return copyError(sql.FeatureNotSupported, "cannot specify HEADER in BINARY mode")
	}
	for _, name := range []string{"quote", "escape", "force_quote", "force_null", "force_not_null"} {
		if _, given := options[name]; given && !c.csv {
			return copyError(sql.FeatureNotSupported, "COPY %s available only in CSV mode", strings.ReplaceAll(name, "_", " "))
		}
	}
	return nil
}

func (c *Copy) setCharacters(delimiter, quote, escape string) error {
	switch {
	case len(delimiter) != 1:
		return copyError(sql.FeatureNotSupported, "COPY delimiter must be a single one-byte character")
	case len(quote) != 1:
		return copyError(sql.FeatureNotSupported, "COPY quote must be a single one-byte character")
	case len(escape) != 1:
		return copyError(sql.FeatureNotSupported, "COPY escape must be a single one-byte character")
	case strings.ContainsAny(delimiter, "\r\n"):
		return copyError(sql.InvalidParameterValue, "COPY delimiter cannot be newline or carriage return")
	case strings.ContainsAny(quote+escape, "\r\n"):
		return copyError(sql.InvalidParameterValue, "COPY quote and escape cannot be newline or carriage return")
	case strings.ContainsAny(c.null, "\r\n"):
		return copyError(sql.InvalidParameterValue, "COPY null representation cannot use newline or carriage return")
	case !c.csv && strings.Contains(`\.abcdefghijklmnopqrstuvwxyz0123456789`, delimiter):
		return copyError(sql.InvalidParameterValue, `COPY delimiter cannot be "%s"`, delimiter)
	case c.csv && delimiter == quote:
		return copyError(sql.InvalidParameterValue, "COPY delimiter and quote must be different")
	case strings.Contains(c.null, delimiter):
		return copyError(sql.FeatureNotSupported, "COPY delimiter must not appear in the NULL specification")
	case c.csv && strings.Contains(c.null, quote):
		return copyError(sql.FeatureNotSupported, "CSV quote character must not appear in the NULL specification")
	}
	c.delimiter, c.quote, c.escape = delimiter[0], quote[0], escape[0]
	special := textEscaped + `\`
	if c.csv {
		special = "\r\n" + quote
	}
	for _, b := range []byte(special + delimiter) {
		c.special[b] = true
	}
	return nil
}

// CheckOutput refuses the options that only COPY FROM has.
func (c *Copy) CheckOutput() error {
	switch {
	case c.forceNull != nil:
		return copyError(sql.FeatureNotSupported, "COPY force null only available using COPY FROM")
	case c.forceNotNull != nil:
		return copyError(sql.FeatureNotSupported, "COPY force not null only available using COPY FROM")
	case c.matchHeader:
		return copyError(sql.FeatureNotSupported, `cannot use "match" with HEADER in COPY TO`)
	}
	return nil
}

// Binary reports whether the format is the binary one.
func (c *Copy) Binary() bool { return c.binary }

// AppendHeader appends what precedes the rows, if anything does.
func (c *Copy) AppendHeader(dst []byte) []byte {
	if c.binary {
		return append(append(dst, binarySignature...), make([]byte, 8)...) // no flags, no extension
	}
	if !c.header {
		return dst
	}
	for i, column := range c.columns {
		if i > 0 {
			dst = append(dst, c.delimiter)
		}
		dst = c.protect(append(dst, column.Name...), len(dst), false)
	}
	return append(dst, '\n')
}

// AppendRow appends one copy of row i.
func (c *Copy) AppendRow(dst []byte, b *vec.Batch, i int) []byte {
	if c.binary {
		return appendBinaryRow(dst, b.Cols[:len(c.columns)], i)
	}
	for j, v := range b.Cols[:len(c.columns)] {
		if j > 0 {
			dst = append(dst, c.delimiter)
		}
		if v.IsNull(i) {
			dst = append(dst, c.null...)
		} else {
			dst = c.protect(form.AppendText(dst, v, i, c.zone), len(dst), c.forceQuote != nil && c.forceQuote[j])
		}
	}
	return append(dst, '\n')
}

func appendBinaryRow(dst []byte, cols []*vec.Vector, i int) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(cols)))
	for _, v := range cols {
		dst = append(dst, 0xff, 0xff, 0xff, 0xff)
		if start := len(dst); !v.IsNull(i) {
			dst = form.AppendBinary(dst, v, i)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}

// The text format writes each of textEscaped as a backslash and its letter.
const (
	textEscaped = "\b\f\n\r\t\v"
	textLetters = "bfnrtv"
)

// protect quotes or escapes the value at dst[start:] if it needs that.
func (c *Copy) protect(dst []byte, start int, force bool) []byte {
	value := dst[start:]
	force = force || c.csv && (string(value) == c.null || len(c.columns) == 1 && string(value) == endMarker)
	if !force && !slices.ContainsFunc(value, func(b byte) bool { return c.special[b] }) {
		return dst
	}
	c.scratch, dst = append(c.scratch[:0], value...), dst[:start]
	if c.csv {
		dst = append(dst, c.quote)
		for _, b := range c.scratch {
			if b == c.quote || b == c.escape {
				dst = append(dst, c.escape)
			}
			dst = append(dst, b)
		}
		return append(dst, c.quote)
	}
	for _, b := range c.scratch {
		if c.special[b] {
			if k := strings.IndexByte(textEscaped, b); k >= 0 {
				b = textLetters[k]
			}
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return dst
}

// AppendTrailer appends what follows the rows, if anything does.
func (c *Copy) AppendTrailer(dst []byte) []byte {
	if c.binary {
		return append(dst, 0xff, 0xff)
	}
	return dst
}
