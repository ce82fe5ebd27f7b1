package avro

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

const (
	magic          = "Obj\x01"
	syncBytes      = 16
	maxHeaderBytes = 16 << 20
	maxBlockBytes  = 256 << 20 // both packed and unpacked
	cursorVersion  = 1
)

type fileInput struct{ target *format.Schema }

// NewFileInput reads the options of a source of container files.
func NewFileInput(r *catalog.Relation, options *option.Reader, zone *time.Location) (format.FileInput, error) {
	target, err := newTarget(r, options, zone, format.Files)
	return fileInput{target}, err
}

// fileReader reads a container block by block. Its cursor holds a version, then
// as varints where the block starts, how many of its records are done, and how
// many of the file's.
type fileReader struct {
	file    format.File
	target  *format.Schema
	records *records
	builder *format.Builder
	unpack  func(dst, block []byte) ([]byte, error)
	sync    []byte

	start, next int64 // of the block, and of the one after it
	done, count int64 // records of the block
	total       int64
	packed      []byte
	block       []byte
	in          input
}

func (f fileInput) Open(file format.File, columns []int, from format.Cursor) (format.FileReader, error) {
	r := &fileReader{file: file, target: f.target, builder: f.target.NewBuilder(columns)}
	if err := r.readHeader(columns); err != nil || from.Context == nil {
		return r, err
	}
	in := newInput(from.Context)
	version, start, done, total := in.long(), in.long(), in.long(), in.long()
	if version != cursorVersion || in.failed || start < r.next || start > file.Size {
		return nil, format.ErrBadCursor
	}
	if r.start, r.next, r.total = start, start, total; done > 0 {
		if err := r.readBlock(); err != nil {
			return nil, err
		}
		for ; r.done < min(done, r.count); r.done++ {
			r.in.skip(r.records.schema, 0)
		}
	}
	return r, nil
}

// read returns up to size bytes, which are valid until the next call.
func (r *fileReader) read(offset, size int64) ([]byte, error) {
	size = min(size, r.file.Size-offset)
	r.packed = slices.Grow(r.packed[:0], int(size))[:size]
	_, err := r.file.ReadAt(r.packed, offset)
	return r.packed, err
}

func (r *fileReader) unfinished() error {
	if r.file.Final {
		return format.Damaged("the Avro file is cut short")
	}
	return io.EOF
}

func (r *fileReader) readHeader(columns []int) error {
	for size := int64(16 << 10); size <= maxHeaderBytes; size *= 4 {
		data, err := r.read(0, size)
		if err != nil {
			return err
		} else if n := min(len(data), len(magic)); string(data[:n]) != magic[:n] {
			return format.Damaged("it is not an Avro container file").WithHint("Check ENCODE, or choose a path that leaves it out.")
		}
		in, meta := newInput(data), map[string][]byte{}
		in.take(int64(len(magic)))
		for left := int64(0); in.more(&left); {
			key := string(in.bytes())
			meta[key] = in.bytes()
		}
		if r.sync = bytes.Clone(in.take(syncBytes)); !in.failed {
			r.next = int64(len(data) - len(in.data))
			r.start = r.next
			return r.bind(meta["avro.schema"], cmp.Or(string(meta["avro.codec"]), "null"), columns)
		} else if size >= r.file.Size {
			return r.unfinished()
		}
	}
	return format.Damaged("the header of the Avro file is damaged")
}

func (r *fileReader) bind(text []byte, codec string, columns []int) error {
	if r.unpack = codecs[codec].unpack; r.unpack == nil {
		return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "the Avro codec %.20q is not supported", codec).
			WithHint("Write the file with null, deflate, snappy, zstandard or bzip2.")
	}
	s, err := names{}.parse(text)
	if err == nil {
		r.records, err = newRecords(r.target, columns, s, false)
	}
	if _, coded := errors.AsType[*sql.Error](err); err != nil && (!coded || s == nil) {
		return format.Damaged("%v", err).WithHint("Name the columns after its fields, and check FORMAT.")
	}
	return err
}

func (r *fileReader) readBlock() error {
	if r.next == r.file.Size {
		return io.EOF
	}
	const headBytes = 2 * binary.MaxVarintLen64
	head, err := r.read(r.next, headBytes)
	if err != nil {
		return err
	}
	in := newInput(head)
	count, size := in.long(), in.long()
	from := r.next + int64(len(head)-len(in.data))
	switch {
	case in.failed && len(head) == headBytes, count < 0, size < 0, size > maxBlockBytes:
		return format.Damaged("the block at byte %d is damaged, or over %d MiB", r.next, maxBlockBytes>>20)
	case in.failed || from+size+syncBytes > r.file.Size:
		return r.unfinished()
	}
	packed, err := r.read(from, size+syncBytes)
	if err != nil {
		return err
	}
	if r.block, err = r.unpack(r.block[:0], packed[:size]); err != nil || !bytes.Equal(packed[size:], r.sync) || count > int64(len(r.block)) {
		return format.Damaged("the block at byte %d is damaged", r.next)
	}
	r.start, r.next, r.done, r.count, r.in = r.next, from+size+syncBytes, 0, count, newInput(r.block)
	return nil
}

// Next returns a malformed record by itself, with its JSON as the data.
func (r *fileReader) Next(limit int, out *format.Decoded) (format.Piece, error) {
	for r.done == r.count {
		if err := r.readBlock(); err != nil {
			return format.Piece{}, err
		}
	}
	piece, size, done := format.Piece{Offset: r.total + 1}, len(r.in.data), r.done
	r.builder.Begin(format.Extent{}, out)
	for done < r.count && out.Rows.Len() < vec.BatchRows && size-len(r.in.data) < min(limit, vec.BatchBytes) && piece.Data == nil {
		before := r.in
		if cause := r.records.read(&r.in, r.builder); cause != nil {
			if r.in = before; done > r.done {
				out.Rows.Truncate(out.Rows.Len())
				break
			}
			piece.Data, _ = newPrinter(r.target).print(&before, r.records.schema) // as far as it goes
			r.in.skip(r.records.schema, 0)
			r.builder.Begin(format.Extent{End: len(piece.Data)}, out)
			r.builder.Refuse(cause)
		}
		if done++; r.in.failed || done == r.count && len(r.in.data) > 0 {
			return piece, format.Damaged("the block at byte %d does not fit the file's schema", r.start)
		}
	}
	r.done, r.total = done, r.total+done-r.done
	out.Records, piece.Bytes = out.Records[:0], size-len(r.in.data)
	return piece, nil
}

func (r *fileReader) Cursor() format.Cursor {
	start, done, offset := r.start, r.done, r.file.Within(r.start)
	if r.done == r.count {
		start, done, offset = r.next, 0, r.next
	}
	var context []byte
	for _, n := range [...]int64{cursorVersion, start, done, r.total} {
		context = binary.AppendVarint(context, n)
	}
	return format.Cursor{Offset: offset, Context: context}
}

func (*fileReader) Close() {}
