package format

import (
	"bytes"
	"strconv"
	"time"

	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// csvOutput writes each change as epoch, diff and the row, or if plain as the row
// alone. It takes the options of a source, which then reads it back unchanged.
type csvOutput struct {
	rowByRow
	dialect   *csvInput
	delimiter byte
	special   [256]bool // a field with such a byte is quoted
	plain     bool
	names     []string
	zone      *time.Location
	text      []byte
}

func newCSVOutput(sink *catalog.Relation, plain bool, options *option.Reader, zone *time.Location) (Output, error) {
	o := &csvOutput{dialect: newCSVInput(nil, options), plain: plain, zone: zone}
	o.delimiter = o.dialect.delimiters[0]
	for _, c := range []byte{o.delimiter, o.dialect.quote, '\r', '\n'} {
		o.special[c] = true
	}
	if !plain {
		o.names = []string{"epoch", "diff"}
	}
	for _, c := range sink.Columns {
		if !plain && o.dialect.header && (c.Name == "epoch" || c.Name == "diff") {
			return nil, sql.Errorf(sql.DuplicateColumn, sql.NoPos, "the header of a CSV changelog has a column %q of its own", c.Name).
				WithHint("Rename the column, or use ENCODE JSON.")
		}
		o.names = append(o.names, c.Name)
	}
	return o, nil
}

func (o *csvOutput) Extension() string { return ".csv" }

func (o *csvOutput) AppendHeader(dst []byte) []byte {
	if !o.dialect.header {
		return dst
	}
	start := len(dst)
	for i, name := range o.names {
		dst = append(o.appendField(dst, []byte(name), i == 0), o.delimiter)
	}
	return endCSVLine(dst, start)
}

func (o *csvOutput) AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error) {
	var insertion, retraction []byte
	if !o.plain {
		insertion, retraction = o.opening(epoch, "1"), o.opening(epoch, "-1")
	}
	for i, weight := range changes.Weights {
		start := len(dst)
		switch {
		case weight >= 0:
			dst = append(dst, insertion...)
		case o.plain:
			return dst, errPlainRetraction
		default:
			dst = append(dst, retraction...)
		}
		for _, v := range changes.Cols {
			if v.IsNull(i) {
				dst = append(dst, o.dialect.null...)
			} else {
				o.text = form.AppendText(o.text[:0], v, i, o.zone)
				dst = o.appendField(dst, o.text, !o.dialect.header && len(dst) == start)
			}
			dst = append(dst, o.delimiter)
		}
		dst = repeatRecord(endCSVLine(dst, start), start, weight)
	}
	return dst, nil
}

func (o *csvOutput) opening(epoch uint64, diff string) []byte {
	dst := append(o.appendField(nil, strconv.AppendUint(nil, epoch, 10), false), o.delimiter)
	return append(o.appendField(dst, []byte(diff), false), o.delimiter)
}

// endCSVLine replaces the last delimiter of the line that begins at start.
func endCSVLine(dst []byte, start int) []byte { return append(dst[:max(start, len(dst)-1)], '\n') }

// appendField appends a value that is not NULL. Leading says that it may be the
// first of a file.
func (o *csvOutput) appendField(dst, text []byte, leading bool) []byte {
	if !o.needsQuotes(text) && (!leading || !looksLikeMagic(text)) {
		return append(dst, text...)
	}
	quote, escape := o.dialect.quote, o.dialect.escape
	dst = append(dst, quote)
	for _, c := range text {
		if c == quote || c == escape {
			dst = append(dst, escape)
		}
		dst = append(dst, c)
	}
	return append(dst, quote)
}

func (o *csvOutput) needsQuotes(text []byte) bool {
	for _, c := range text {
		if o.special[c] {
			return true
		}
	}
	return len(text) == 0 || string(text) == o.dialect.null
}

// looksLikeMagic reports whether a reader would take text, at the start of a
// file, for a byte order mark or for the sign of another format.
func looksLikeMagic(text []byte) bool {
	for _, start := range foreignStarts {
		if bytes.HasPrefix(text, []byte(start.magic)) {
			return true
		}
	}
	return bytes.HasPrefix(text, []byte(byteOrderMark))
}
