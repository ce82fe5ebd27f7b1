package format

import (
	"bytes"
	"errors"
	"strings"

	"freshet/sql"
	"freshet/sql/form"
)

// readLine reads one row of the text or CSV format, or the header.
func (r *copyReader) readLine(data []byte, start int, last bool) (next int, err error) {
	var end int
	if r.csv {
		end, next, err = r.splitter.split(data, start, last)
	} else {
		end, next, err = r.splitText(data, start, last)
	}
	if errors.Is(err, errUnfinished) {
		return 0, err
	}
	line := data[start:end]
	if r.line++; r.csv && len(r.splitter.unquoted) > 0 {
		r.line += bytes.Count(line, []byte("\n"))
	}
	if err != nil {
		return 0, r.fail(copyError(sql.BadCopyFileFormat, "%v", err), line)
	}
	if err := r.checkEnding(data[end:next]); err != nil {
		return 0, r.fail(err, nil)
	}
	switch {
	case string(line) == endMarker:
		return 0, errCopyEnd
	case !r.started:
		r.started = true
		return next, r.checkHeader(line)
	}
	return next, r.appendFields(line)
}

func (r *copyReader) checkEnding(ending []byte) error {
	if len(ending) == 0 || string(ending) == r.ending {
		return nil
	}
	if r.ending == "" {
		r.ending = string(ending)
		return nil
	}
	what, escaped := "carriage return", `\r`
	if ending[0] == '\n' || r.ending == "\r" {
		what, escaped = "newline", `\n`
	}
	if r.csv {
		return copyError(sql.BadCopyFileFormat, "unquoted %s found in data", what).WithHint("Use quoted CSV field to represent %s.", what)
	}
	return copyError(sql.BadCopyFileFormat, "literal %s found in data", what).WithHint(`Use "%s" to represent %s.`, escaped, what)
}

func (r *copyReader) checkHeader(line []byte) error {
	if !r.matchHeader {
		return nil
	}
	fields := r.splitter.fields
	if len(fields) != len(r.columns) {
		return r.fail(copyError(sql.BadCopyFileFormat,
			"wrong number of fields in header line: got %d, expected %d", len(fields), len(r.columns)), line)
	}
	for i, f := range fields {
		if name := r.columns[i].Name; string(f.text) != name {
			return r.fail(copyError(sql.BadCopyFileFormat,
				"column name mismatch in header line field %d: got %.100q, expected %q", i+1, f.text, name), line)
		}
	}
	return nil
}

func (r *copyReader) appendFields(line []byte) error {
	fields := r.splitter.fields
	if len(fields) > len(r.columns) && len(line) > 0 {
		return r.fail(copyError(sql.BadCopyFileFormat, "extra data after last expected column"), line)
	}
	for i, v := range r.rows.Cols {
		if i == len(fields) {
			return r.fail(copyError(sql.BadCopyFileFormat, "missing data for column %q", r.columns[i].Name), line)
		}
		if f := fields[i]; r.isNull(i, f) {
			v.AppendNull()
		} else if !r.converters[i].appendCommon(v, f.text) {
			if err := form.ParseText(v, f.text, r.zone); err != nil {
				return r.failColumn(err, i, append([]byte{}, f.text...))
			}
		}
	}
	r.rows.Weights = append(r.rows.Weights, 1)
	return nil
}

func (r *copyReader) isNull(column int, f field) bool {
	switch {
	case string(f.text) != r.null:
		return false
	case f.literal:
		return r.forceNull != nil && r.forceNull[column]
	}
	return r.forceNotNull == nil || !r.forceNotNull[column]
}

var errCorruptMarker = errors.New("end-of-copy marker corrupt")

// splitText is csvSplitter.split for the text format. The end marker counts only
// alone on a line: anywhere else it would drop the rest of the data in silence.
func (r *copyReader) splitText(data []byte, start int, last bool) (end, next int, err error) {
	s := &r.splitter
	s.fields, s.unquoted = s.fields[:0], s.unquoted[:0]
	if end, next = s.splitSimple(data, start, '\\'); next != failed {
		return end, next, nil
	}
	from, escaped := start, false
	for end = start; ; end++ {
		switch c := byteAt(data, end); {
		case end == len(data) || c == r.delimiter || c == '\n' || c == '\r':
			f := field{text: data[from:end]}
			if escaped && string(f.text) != r.null {
				base := len(s.unquoted)
				s.unquoted = appendUnescapedText(s.unquoted, f.text)
				f = field{text: s.unquoted[base:], literal: true}
			}
			s.fields, from, escaped = append(s.fields, f), end+1, false
			if end == len(data) || c != r.delimiter {
				if string(data[start:end]) == endMarker {
					err = nil
				}
				return endRecord(data, end, last, err)
			}
		case c == '\\':
			if escaped = true; byteAt(data, end+1) == '.' {
				err = errCorruptMarker
			}
			end = min(end+1, len(data)-1)
		}
	}
}

// appendUnescapedText undoes the backslashes of the text format.
func appendUnescapedText(dst, text []byte) []byte {
	for {
		before, after, _ := bytes.Cut(text, []byte(`\`))
		if dst = append(dst, before...); len(after) == 0 {
			return dst
		}
		c, size := after[0], 1
		if k := strings.IndexByte(textLetters, c); k >= 0 {
			c = textEscaped[k]
		} else if value, digits := readDigits(after, 8, 3); digits > 0 {
			c, size = value, digits
		} else if value, digits := readDigits(after[1:], 16, 2); c == 'x' && digits > 0 {
			c, size = value, 1+digits
		}
		dst, text = append(dst, c), after[size:]
	}
}

// readDigits reads up to limit digits as one byte.
func readDigits(text []byte, base, limit int) (value byte, count int) {
	for ; count < min(limit, len(text)); count++ {
		digit := max(strings.IndexByte("0123456789abcdef"[:base], text[count]), strings.IndexByte("0123456789ABCDEF"[:base], text[count]))
		if digit < 0 {
			break
		}
		value = value*byte(base) + byte(digit)
	}
	return value, count
}
