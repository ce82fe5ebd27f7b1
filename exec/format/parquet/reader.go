// Package parquet reads and writes Parquet files. Arrow's library does the pages
// and the metadata; values go between its typed slices and vectors directly.
//
// A reader fetches only the columns in use. Its position is a row number, from
// which it goes on without touching the row groups before it. Changelogs are flat.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	pq "github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"

	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const (
	magic         = "PAR1"
	cursorVersion = 1

	// The chunks of a file over wholeChunkBytes are read bufferBytes at a time.
	wholeChunkBytes = 16 << 20
	bufferBytes     = 1 << 20
)

type input struct {
	target *format.Schema
	zone   *time.Location
}

// NewFileInput reads the options of a source of Parquet files.
func NewFileInput(r *catalog.Relation, options *option.Reader, zone *time.Location) (format.FileInput, error) {
	target, err := format.NewSchema(r, options, zone, format.Files)
	if err == nil {
		err = checkEnvelope(target.Envelope, target.Flat, r)
	}
	return input{target, zone}, err
}

func checkEnvelope(e format.Envelope, flat bool, r *catalog.Relation) error {
	if flat {
		return format.CheckFlatNames(r.Columns)
	}
	return e.CheckFlat("Parquet")
}

// source keeps the first failure to read, which the library may drop or reword.
type source struct {
	io.ReaderAt
	err error
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(p, offset)
	if err != nil && s.err == nil {
		s.err = err
	}
	return n, err
}

// reader's cursor holds a version, then the number of rows that are done.
type reader struct {
	input
	file    format.File
	source  source
	parquet *file.Reader
	columns []column // nil where the file has none
	diff    column   // nil if there are no weights

	done      int64 // rows of the file
	group     int   // the next one to open
	left      int64 // rows of the open group that have not been decoded
	rowBytes  int64 // on average, in the open group
	weights   *vec.Vector
	faults    map[int]error // by row of the last batch
	held      *vec.Batch    // the last batch, if it has faults
	heldStart int           // its first row that has not been returned
}

func (in input) Open(f format.File, columns []int, from format.Cursor) (_ format.FileReader, err error) {
	r := &reader{input: in, file: f, source: source{ReaderAt: f}, weights: vec.New(types.Of(types.Int8)), faults: map[int]error{}}
	if from.Context != nil {
		done, size := binary.Uvarint(from.Context[min(1, len(from.Context)):])
		if size <= 0 || from.Context[0] != cursorVersion {
			return nil, format.ErrBadCursor
		}
		r.done = int64(done)
	}
	defer r.guard(&err)
	if err := r.openFooter(); err != nil {
		return nil, err
	}
	return r, r.bind(columns)
}

// guard gives the library's failures a SQLSTATE. It panics on some damage.
func (r *reader) guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if _, coded := errors.AsType[*sql.Error](*err); r.source.err != nil {
		*err = r.source.err
	} else if *err != nil && *err != io.EOF && !coded { //nolint:errorlint // a wrapped one is damage
		*err = format.Damaged("cannot read it as Parquet: %v", *err)
	}
}

func (r *reader) openFooter() (err error) {
	var head, tail [len(magic)]byte
	size := min(r.file.Size, int64(len(magic)))
	_, _ = r.source.ReadAt(head[:size], 0) // guard reports a failure
	if string(head[:size]) != magic[:size] {
		return format.Damaged("it is not a Parquet file, or it is encrypted").WithHint("Check ENCODE, or choose a path that leaves it out.")
	}
	_, _ = r.source.ReadAt(tail[:size], r.file.Size-size)
	if string(tail[:]) != magic || r.file.Size <= 3*size {
		if r.file.Final {
			return format.Damaged("the Parquet file has no footer, so it is unfinished or cut short")
		}
		return io.EOF
	}
	properties := pq.NewReaderProperties(boundedAllocator{})
	properties.BufferedStreamEnabled, properties.BufferSize = r.file.Size > wholeChunkBytes, bufferBytes
	r.parquet, err = file.NewParquetReader(io.NewSectionReader(&r.source, 0, r.file.Size), file.WithReadProps(properties))
	return err
}

func (r *reader) bind(columns []int) error {
	names, leaves := listFields(r.parquet.MetaData().Schema)
	fields, err := r.target.Bind(names, columns, false)
	if errors.Is(err, format.ErrNoColumns) {
		return format.Damaged("it has none of the declared columns").WithHint("Its columns are %.500q.", names)
	}
	r.columns = make([]column, len(columns))
	for place, i := range fields {
		if i >= 0 && err == nil {
			r.columns[place], err = newColumn(r.target, columns[place], leaves[i])
		}
	}
	if err != nil || !r.target.Flat {
		return err
	}
	if i := slices.IndexFunc(names, format.IsDiffField); i >= 0 {
		r.diff, err = newColumn(r.target, format.DiffColumn, leaves[i])
	} else if r.target.Envelope == format.Changelog {
		err = format.ErrNoDiff
	}
	return err
}

// openGroup opens the row group in which the next row lies.
func (r *reader) openGroup(scratch *vec.Batch) error {
	first := int64(0)
	for r.group = 0; r.group < r.parquet.NumRowGroups(); r.group++ {
		rows := r.parquet.MetaData().RowGroups[r.group].NumRows
		if first += rows; first <= r.done {
			continue
		}
		group := r.parquet.RowGroup(r.group)
		r.left, r.rowBytes = rows, max(group.ByteSize()/rows, 1)
		for _, c := range append(slices.Clip(r.columns), r.diff) {
			if c != nil {
				if err := c.open(group, r.file.Size); err != nil {
					return err
				}
			}
		}
		for r.left > first-r.done {
			if err := r.decode(int(min(r.left-(first-r.done), vec.BatchRows)), scratch); err != nil {
				return err
			}
			scratch.Reset()
		}
		return nil
	}
	if first != r.parquet.NumRows() {
		return errors.New("the row groups do not add up")
	}
	return io.EOF
}

// decode fills an empty batch, and r.faults.
func (r *reader) decode(rows int, out *vec.Batch) error {
	clear(r.faults)
	for place, c := range r.columns {
		if c == nil {
			for range rows {
				out.Cols[place].AppendNull()
			}
		} else if err := c.read(rows, out.Cols[place], r.faults); err != nil {
			return err
		}
	}
	if r.weights.Reset(); r.diff != nil {
		if err := r.diff.read(rows, r.weights, r.faults); err != nil {
			return err
		}
	}
	for row := range rows {
		weight := int64(1)
		if r.diff != nil {
			if weight = r.weights.Ints[row]; weight != 1 && weight != -1 || r.weights.IsNull(row) {
				r.faults[row] = format.ErrBadDiff
			}
		}
		out.Weights = append(out.Weights, weight)
	}
	r.left -= int64(rows)
	return r.source.err
}

// Next returns a malformed row by itself, with its text as the data.
func (r *reader) Next(limit int, out *format.Decoded) (piece format.Piece, err error) {
	defer r.guard(&err)
	if r.held == nil {
		if r.left == 0 {
			if err := r.openGroup(out.Rows); err != nil {
				return piece, err
			}
		}
		rows := min(r.left, vec.BatchRows, int64(min(limit, vec.BatchBytes))/r.rowBytes+1)
		if err := r.decode(int(rows), out.Rows); err != nil {
			return piece, err
		}
		if len(r.faults) > 0 {
			r.held, r.heldStart = out.Rows.Clone(), 0
			out.Rows.Reset()
		}
	}
	if r.held != nil {
		piece.Data = r.release(out)
	}
	rows := int64(out.Rows.Len() + len(out.Malformed))
	piece.Offset, piece.Bytes = r.done+1, max(int(rows*r.rowBytes), out.Rows.Size())
	r.done += rows
	return piece, nil
}

// release hands out the held rows up to the next fault, or else that one.
func (r *reader) release(out *format.Decoded) (data []byte) {
	end := r.heldStart
	for end < r.held.Len() && r.faults[end] == nil {
		end++
	}
	if out.Rows.AppendRange(r.held, r.heldStart, end); end == r.heldStart {
		data = form.AppendRecord(nil, r.held.Cols, end, r.zone)
		out.Malformed = append(out.Malformed, format.Malformed{Extent: format.Extent{End: len(data)}, Detail: r.faults[end].Error()})
		end++
	}
	if r.heldStart = end; end == r.held.Len() {
		r.held = nil
	}
	return data
}

func (r *reader) Cursor() format.Cursor {
	offset := r.file.Size
	if total := r.parquet.NumRows(); r.done < total {
		offset = r.file.Within(int64(float64(r.done) / float64(total) * float64(r.file.Size)))
	}
	return format.Cursor{Offset: offset, Context: binary.AppendUvarint([]byte{cursorVersion}, uint64(r.done))}
}

func (*reader) Close() {}
