package format

import (
	"bytes"
	"strconv"

	"freshet/sql/form"
	"freshet/sql/option"
)

// csvWriter takes the options of a source, which then reads it back unchanged.
type csvWriter struct {
	textual
	*Layout
	dialect   *csvInput
	delimiter byte
	special   [256]bool // a field with such a byte is quoted
	all       []int
	text      []byte
}

func newCSVWriter(l *Layout, options *option.Reader, t Transport) (*csvWriter, error) {
	o := &csvWriter{Layout: l, dialect: newCSVInput(nil, options, t), all: l.All()}
	o.delimiter = o.dialect.delimiters[0]
	for _, c := range []byte{o.delimiter, o.dialect.quote, '\r', '\n'} {
		o.special[c] = true
	}
	if err := l.Envelope.CheckFlat("CSV"); err != nil || !l.Flat || !o.dialect.header {
		return o, err
	}
	return o, CheckFlatNames(l.Sink.Columns)
}

func (*csvWriter) Extension() string   { return ".csv" }
func (*csvWriter) ContentType() string { return "text/csv" }

func (o *csvWriter) AppendHeader(dst []byte) []byte {
	if !o.dialect.header {
		return dst
	}
	start, names := len(dst), o.Sink.ColumnNames()
	if o.Flat {
		names = append([]string{EpochField, DiffField}, names...)
	}
	for i, name := range names {
		dst = append(o.appendField(dst, []byte(name), i == 0), o.delimiter)
	}
	return append(dst[:max(start, len(dst)-1)], '\n')
}

func (o *csvWriter) AppendChange(dst []byte, c *Change) ([]byte, error) {
	start := len(dst)
	dst, err := o.AppendValue(dst, c)
	if o.dialect.header && o.dialect.null == "" && len(dst)-start == len(o.all)-1 {
		dst = append(dst, '\r') // a row of NULLs is not a blank one: see csvDecoder.blank
	}
	return append(dst, '\n'), err
}

func (o *csvWriter) AppendKey(dst []byte, row Row) ([]byte, error) {
	return o.appendRow(dst, row, o.Key), nil
}

func (o *csvWriter) AppendValue(dst []byte, c *Change) ([]byte, error) {
	row, diff := c.Flat()
	if o.Flat {
		for _, n := range [...]int64{int64(c.Epoch), diff} {
			o.text = strconv.AppendInt(o.text[:0], n, 10)
			dst = append(o.appendField(dst, o.text, false), o.delimiter)
		}
	}
	return o.appendRow(dst, row, o.all), nil
}

func (o *csvWriter) appendRow(dst []byte, row Row, columns []int) []byte {
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, o.delimiter)
		}
		if v := row.Batch.Cols[column]; v.IsNull(row.Index) {
			dst = append(dst, o.dialect.null...)
		} else {
			o.text = form.AppendText(o.text[:0], v, row.Index, o.Zone)
			dst = o.appendField(dst, o.text, i == 0 && !o.dialect.header)
		}
	}
	return dst
}

// appendField appends a value that is not NULL. Leading says that it may be the
// first of a file.
func (o *csvWriter) appendField(dst, text []byte, leading bool) []byte {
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

func (o *csvWriter) needsQuotes(text []byte) bool {
	for _, c := range text {
		if o.special[c] {
			return true
		}
	}
	return len(text) == 0 || (text[0] <= ' ' || text[0] >= 0x80) && len(bytes.TrimSpace(text)) == 0 || string(text) == o.dialect.null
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
