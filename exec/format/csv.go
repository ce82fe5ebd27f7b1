package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// csvInput reads delimited text. An unquoted field that equals null is NULL.
type csvInput struct {
	schema            *Schema
	header, skipBlank bool
	delimiters        string // those that a header may use, in order of preference
	quote, escape     byte
	null              string
}

func newCSVInput(s *Schema, options *option.Reader, t Transport) *csvInput {
	in := &csvInput{schema: s, null: options.String("null", ""), delimiters: ",;\t|"}
	in.header = options.Bool("header", !options.Bool("without_header", t == Messages))
	if in.header && t == Messages {
		options.Invalid("header", "false: messages have no header, and their fields are in the order of the columns")
	}
	in.skipBlank = s != nil && t == Files && options.Bool("skip_blank_rows", true)
	in.quote = readCharacter(options, "quote", '"')
	in.escape = readCharacter(options, "escape", in.quote)
	if _, given := options.Lookup("delimiter"); given || !in.header {
		in.delimiters = string(readCharacter(options, "delimiter", ','))
	}
	if in.delimiters[0] == in.quote {
		options.Invalid("quote", "a character other than the delimiter")
	}
	if strings.ContainsAny(in.null, "\r\n"+in.delimiters[:1]+string(in.quote)) {
		options.Invalid("null", "text without the delimiter, the quote or a line break")
	}
	return in
}

// readCharacter reads an option that is one ASCII character, or \t for a tab.
func readCharacter(options *option.Reader, name string, fallback byte) byte {
	value := options.String(name, string(fallback))
	if value == `\t` {
		return '\t'
	}
	if len(value) != 1 || value[0] >= 0x80 || strings.ContainsAny(value, "\r\n\x00") {
		options.Invalid(name, "one ASCII character other than a line break")
		return fallback
	}
	return value[0]
}

func (in *csvInput) NewDecoder(columns []int, context []byte) (Decoder, error) {
	framing, header, err := parseContext(context)
	if err != nil {
		return nil, err
	}
	d := in.newDecoder(columns)
	if d.framing = framing; in.header && len(header) > 0 {
		d.splitter.delimiter = header[0]
		if _, _, err = d.splitter.split(header, 1, true); err == nil {
			err = d.bindHeader(header[1:])
		}
	}
	return d, err
}

func (in *csvInput) newDecoder(columns []int) *csvDecoder {
	d := &csvDecoder{csvInput: in, columns: columns, builder: in.schema.NewBuilder(columns), diff: unused}
	d.splitter = csvSplitter{delimiter: in.delimiters[0], quote: in.quote, escape: in.escape}
	d.converters, _ = in.schema.project(columns, false)
	if !in.header {
		var order []int
		if in.schema.Flat {
			order, d.diff = []int{unused, unused}, 1
		}
		for column, c := range in.schema.columns {
			if c.Generated == nil && c.Metadata == nil {
				order = append(order, column)
			}
		}
		d.bindOrder(columns, order)
	}
	return d
}

// bindOrder takes the fields to be the columns in order.
func (d *csvDecoder) bindOrder(columns, order []int) {
	d.sources, d.width = nil, len(order)
	for _, column := range columns {
		d.sources = append(d.sources, slices.Index(order, column))
	}
}

// csvDecoder stores the delimiter and the header in its context.
type csvDecoder struct {
	*csvInput
	converters []converter
	columns    []int
	framing    framing
	splitter   csvSplitter
	builder    *Builder

	heading   []byte // the delimiter, then the header as written, with any carriage return
	width     int    // the fields in a record; 0 while the header is awaited
	spare     int    // the fields after them, which have no heading
	sources   []int  // for each converter its field, or unused
	diff      int    // the field that holds the weight, or unused
	unrelated bool   // the header names no declared column
	spaced    bool   // the header has a space after each delimiter, so that is no data
}

var errOverlongCSV = fmt.Errorf("%w, or a quote is not closed", errOverlong)

func (d *csvDecoder) Context() []byte { return d.framing.context(d.heading) }

func (d *csvDecoder) Decode(data []byte, last bool, out *Decoded) (used int, err error) {
	if used, err = d.framing.seek(data, last); d.framing != atRecord {
		return used, err
	}
	for used < len(data) && !out.full(used) {
		if d.width == 0 {
			used = d.skipTitle(data, used, last)
		}
		end, next, err := d.splitter.split(data, used, last)
		switch {
		case end-used > MaxRecordBytes:
			next = d.framing.refuseOverlong(data, used, errOverlongCSV, out)
		case errors.Is(err, errUnfinished):
			return used, nil
		case err != nil:
			if next = d.refuseLine(data, used, last, err, out); next == failed {
				return used, nil
			}
		case d.width == 0:
			if err := d.readHeader(data, used, end, out); err != nil {
				return used, err
			}
		case d.blank(data, end):
		default:
			d.builder.Begin(Extent{used, end}, out)
			if err := d.addRecord(d.builder); err != nil {
				d.builder.Refuse(err)
			}
		}
		used = next
	}
	return used, nil
}

// refuseLine refuses only the first line of a record with a bad quote, so that
// what the quote took in is read again. It fails if that line is unfinished.
func (d *csvDecoder) refuseLine(data []byte, start int, last bool, cause error, out *Decoded) (next int) {
	end := len(data)
	if length := bytes.IndexAny(data[start:], "\r\n"); length >= 0 {
		end = start + length
	}
	if end-start > MaxRecordBytes {
		return d.framing.refuseOverlong(data, start, errOverlongCSV, out)
	}
	if end, next, _ = endRecord(data, end, last, nil); next != failed {
		out.refuse(start, end, cause)
	}
	return next
}

// addRecord adds the record just split.
func (d *csvDecoder) addRecord(b *Builder) error {
	if err := d.appendFields(b.Cols()); err != nil {
		return err
	}
	if d.diff == unused {
		return b.Accept(1)
	}
	return b.Accept(parseDiff(bytes.TrimSpace(d.splitter.fields[d.diff].text)))
}

func (d *csvDecoder) appendFields(cols []*vec.Vector) error {
	fields := d.splitter.fields
	for i := 1; d.spaced && i < len(fields); i++ {
		if f := &fields[i]; !f.literal {
			f.text = bytes.TrimPrefix(f.text, []byte(" "))
		}
	}
	for len(fields) > d.width && (len(fields) <= d.width+d.spare && d.width+d.spare == len(d.splitter.fields) || len(bytes.TrimSpace(fields[len(fields)-1].text)) == 0) {
		fields = fields[:len(fields)-1]
	}
	if d.unrelated {
		return errForeignHeader
	}
	if len(fields) != d.width {
		return fmt.Errorf("expected %d fields separated by %q, found %d", d.width, d.splitter.delimiter, len(fields))
	}
	for place, v := range cols {
		c, source := &d.converters[place], d.sources[place]
		if source == unused || d.isNull(c, fields[source]) {
			v.AppendNull()
		} else if text := fields[source].text; !c.appendCommon(v, text) {
			if err := c.appendText(v, text); err != nil {
				return c.blame(suggestNull(err, text))
			}
		}
	}
	return nil
}

var nullWords = []string{"null", `\n`, "na", "n/a", "#n/a", "nan", "none", "nil", "-"}

func suggestNull(err error, text []byte) error {
	if !slices.Contains(nullWords, strings.ToLower(string(text))) {
		return err
	}
	return fmt.Errorf("%w; if that stands for no value, set null = '%s'", err, text)
}

// isNull also takes an empty field for NULL where it can be no value, as
// programs that quote everything write it.
func (d *csvDecoder) isNull(c *converter, f field) bool {
	return !f.literal && string(f.text) == d.null || byteAt(f.text, 0) <= ' ' && c.class != textClass && !holdsBlanks(c.typ) && len(bytes.TrimSpace(f.text)) == 0
}

func holdsBlanks(t types.Type) bool {
	return t.Kind() == types.KindBytes && !t.Array && t.ID != types.UUID && t.ID != types.JSON && t.ID != types.JSONB
}
