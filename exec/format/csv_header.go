package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"freshet/sql"
)

// titleLines is how many lines a title above the header may have.
const titleLines = 20

var (
	errNotHeader     = errors.New("the line names none of the declared columns, so it is not the header; check delimiter, or set header = false")
	errForeignHeader = fmt.Errorf("%w; check the names in the header, or set header = false", ErrNoColumns)
)

// skipTitle returns where the header starts: at the first of the next lines that
// names most columns. It leaves the splitter with that line's delimiter.
func (d *csvDecoder) skipTitle(data []byte, start int, last bool) int {
	best, delimiter, most := start, d.delimiters[0], 0
	for line, at := 0, start; line <= titleLines && at < len(data) && most < len(d.schema.exact); line++ {
		for _, candidate := range []byte(d.delimiters) {
			d.splitter.delimiter = candidate
			if _, _, err := d.splitter.split(data, at, last); err == nil && d.namedColumns() > most {
				best, delimiter, most = at, candidate, d.namedColumns()
			}
		}
		end := bytes.IndexAny(data[at:], "\r\n")
		if end < 0 {
			break
		}
		if _, at, _ = endRecord(data, at+end, last, nil); at == failed {
			break
		}
	}
	d.splitter.delimiter = delimiter
	return best
}

func (d *csvDecoder) namedColumns() int {
	var named []int
	for _, f := range d.splitter.fields {
		if column, quality := d.schema.findHeading(f.text); quality != noMatch && !slices.Contains(named, column) {
			named = append(named, column)
		}
	}
	return len(named)
}

// readHeader takes the record just split as the header, unless it is empty or
// looks like a title whose header is yet to come: one cell, which names no column.
func (d *csvDecoder) readHeader(data []byte, start, end int, out *Decoded) error {
	cells := 0
	for _, f := range d.splitter.fields {
		if len(bytes.TrimSpace(f.text)) > 0 {
			cells++
		}
	}
	switch {
	case cells == 0:
	case !utf8.Valid(data[start:end]):
		return sql.Errorf(sql.CharacterNotInRepertoire, sql.NoPos, "the header is not in UTF-8").WithHint(encodingHint)
	case cells == 1 && d.namedColumns() == 0:
		out.refuse(start, end, errNotHeader)
	case byteAt(data, end) == '\r':
		return d.bindHeader(data[start : end+1])
	default:
		return d.bindHeader(data[start:end])
	}
	return nil
}

// bindHeader finds each column's field in the header just split.
func (d *csvDecoder) bindHeader(header []byte) (err error) {
	var names []string
	for _, f := range d.splitter.fields {
		names = append(names, string(f.text))
	}
	if d.sources, err = d.schema.Bind(names, d.columns, false); err != nil && !errors.Is(err, ErrNoColumns) {
		return err
	}
	d.unrelated = err != nil
	if d.schema.Flat {
		if d.diff = slices.IndexFunc(names, IsDiffField); d.diff == unused && d.schema.Envelope == Changelog {
			return ErrNoDiff
		}
	}
	d.spaced = !slices.ContainsFunc(d.splitter.fields[1:], func(f field) bool {
		_, quality := d.schema.find(f.text)
		return byteAt(f.text, 0) != ' ' || quality != noMatch
	})
	d.heading = append([]byte{d.splitter.delimiter}, header...)
	for d.width = len(names); d.width > 1 && names[d.width-1] == ""; {
		d.width--
	}
	d.spare = len(names) - d.width
	return nil
}

// blank reports whether the record just split, which ends at data[end], is no row.
// Below a header that goes for any whose cells are all empty, as spreadsheets save
// them. A sink tells a row of NULLs from those by ending it in CRLF, alone in its file.
func (d *csvDecoder) blank(data []byte, end int) bool {
	fields := d.splitter.fields
	if byteAt(fields[0].text, 0) > ' ' || slices.ContainsFunc(fields, func(f field) bool { return f.literal || len(bytes.TrimSpace(f.text)) > 0 }) {
		return false
	} else if len(fields) == 1 && d.width > 1 {
		return true
	}
	return d.header && d.skipBlank && (byteAt(data, end) != '\r' || d.heading[len(d.heading)-1] == '\r')
}
