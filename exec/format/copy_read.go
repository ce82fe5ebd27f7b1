package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"freshet/sql"
	"freshet/sql/vec"
)

const (
	// maxCopyRowBytes bounds one row of COPY data.
	maxCopyRowBytes = vec.MaxValueBytes

	copyBufferBytes = 128 << 10

	// maxShownBytes is how much of a line or value an error quotes.
	maxShownBytes = 100
)

// errCopyEnd says that the data has marked its own end.
var errCopyEnd = errors.New("end of COPY data")

// copyReader is one COPY FROM.
type copyReader struct {
	*Copy
	table      string
	converters []converter
	rows       *vec.Batch
	splitter   csvSplitter

	line    int    // the last that has been read
	ending  string // of the first line; the others must end alike
	started bool   // the header is behind
	ended   bool   // so is the binary trailer
}

// Read decodes all of in, and hands each batch to emit, which must not keep it.
// Bad data is an *sql.Error whose Where names the table, line and column.
func (c *Copy) Read(table string, in io.Reader, emit func(*vec.Batch) error) error {
	if c.forceQuote != nil {
		return copyError(sql.FeatureNotSupported, "COPY force quote only available using COPY TO")
	}
	r := &copyReader{Copy: c, table: table, rows: &vec.Batch{}, started: !c.header && !c.binary}
	r.splitter = csvSplitter{delimiter: c.delimiter, quote: c.quote, escape: c.escape, quotesAnywhere: true}
	for _, column := range c.columns {
		r.converters = append(r.converters, newConverter(column.Name, column.Type, c.zone, spelling{dropOffsets: true}))
		r.rows.Cols = append(r.rows.Cols, vec.New(column.Type))
	}
	err := r.readAll(in, emit)
	if errors.Is(err, errCopyEnd) {
		_, err = io.Copy(io.Discard, in)
	}
	if err != nil || r.rows.Len() == 0 {
		return err
	}
	return emit(r.rows)
}

func (r *copyReader) readAll(in io.Reader, emit func(*vec.Batch) error) error {
	data := make([]byte, 0, copyBufferBytes)
	for last := false; !last; {
		if len(data) > maxCopyRowBytes {
			r.line++
			return r.overlong()
		}
		var err error
		if data, last, err = refill(data, in); err != nil {
			return err
		}
		used, err := r.readRows(data, last, emit)
		if err != nil {
			return err
		}
		data = data[:copy(data, data[used:])]
	}
	if r.binary && !r.started {
		return r.fail(copyError(sql.BadCopyFileFormat, "COPY file signature not recognized"), nil)
	}
	return nil
}

// refill at least doubles data, so that a long row is not scanned once for each
// small message.
func refill(data []byte, in io.Reader) (more []byte, last bool, err error) {
	want := min(2*len(data), maxCopyRowBytes) + 1
	data = slices.Grow(data, want-len(data))
	for len(data) < want {
		n, err := in.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err == io.EOF {
			return data, true, nil
		} else if err != nil {
			return nil, false, err
		}
	}
	return data, false, nil
}

func (r *copyReader) readRows(data []byte, last bool, emit func(*vec.Batch) error) (used int, err error) {
	read := r.readLine
	if r.binary {
		read = r.readTuple
	}
	for used < len(data) {
		next, err := read(data, used, last)
		if errors.Is(err, errUnfinished) {
			break
		} else if err != nil {
			return used, err
		}
		if next-used > maxCopyRowBytes {
			return used, r.overlong()
		}
		if used = next; r.rows.Full() {
			if err := emit(r.rows); err != nil {
				return used, err
			}
			r.rows.Reset()
		}
	}
	return used, nil
}

func (r *copyReader) overlong() error {
	return r.fail(copyError(sql.ProgramLimitExceeded, "a row of COPY data is longer than %d MiB", maxCopyRowBytes>>20), nil)
}

// fail places an error at the current line, of which it quotes text if that is not nil.
func (r *copyReader) fail(err error, text []byte) error {
	return r.failAt(err, "", text)
}

// failColumn places an error at a value.
func (r *copyReader) failColumn(err error, column int, text []byte) error {
	return r.failAt(err, ", column "+r.columns[column].Name, text)
}

func (r *copyReader) failAt(err error, column string, text []byte) error {
	e := sql.AsError(err)
	e.Where = fmt.Sprintf("COPY %s, line %d%s", r.table, max(r.line, 1), column)
	if text != nil {
		shown := strings.ToValidUTF8(strings.ReplaceAll(string(text[:min(len(text), maxShownBytes)]), "\x00", ""), "")
		if len(text) > maxShownBytes {
			shown += "..."
		}
		e.Where += `: "` + shown + `"`
	}
	return e
}
