package filesource

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"freshet/exec/connector"
	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/vec"
)

// readBytes is the size of one read: it stays in the core's cache until it has
// been decoded.
const readBytes = 256 << 10

// open fails with ErrStale unless path is still the given file. That also keeps
// a link that was put there since from leading anywhere else.
func open(path string, want identity) (*os.File, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if connector.IsMissing(err) {
		return nil, connector.ErrStale
	} else if err != nil {
		return nil, connector.FileError(&os.PathError{Op: "open", Path: path, Err: err})
	}
	found, err := stat(fd, "")
	in := os.NewFile(uintptr(fd), path)
	switch {
	case err != nil:
		err = connector.FileError(&os.PathError{Op: "stat", Path: path, Err: err})
	case found.identity != want:
		err = connector.ErrStale
	default:
		return in, nil
	}
	in.Close()
	return nil, err
}

func (s *scan) Read(_ context.Context, id string, budget int, records *connector.Records, emit func()) (connector.Partition, error) {
	f := s.files[id]
	err := s.read(f, budget, records, emit)
	if errors.Is(err, connector.ErrStale) {
		f.suspect = true
	} else if err != nil {
		err = inFile(f.name, err)
	}
	p := s.report(f, s.env.Now())
	if err != nil || p.Phase != connector.Behind {
		f.decoder = nil
	}
	if cap(records.Buffer) > 4*readBytes {
		records.Buffer, records.Data = nil, nil
	}
	return p, err
}

func (s *scan) read(f *file, budget int, records *connector.Records, emit func()) error {
	if f.tried == f.Size && f.unended {
		return sql.Errorf(sql.BadCopyFileFormat, sql.NoPos, "the record at byte %d has no end, because a quote is not closed", f.Offset).
			WithHint("Repair the record. The lines after it wait until then.")
	}
	in, err := open(f.path, f.Identity)
	if err != nil {
		return err
	}
	defer in.Close()
	if sum, err := fingerprint(in, f.Offset); err != nil {
		return err
	} else if sum != f.Fingerprint {
		return connector.ErrStale
	}
	if f.decoder == nil {
		if f.decoder, err = s.input.NewDecoder(s.columns, f.context); err != nil {
			return err
		}
	}
	start := f.Offset
	err = s.decode(f, in, budget, records, emit)
	if f.Offset > start {
		f.context = f.decoder.Context()
		// If this fails the file has changed, and the next poll finds no match.
		f.Fingerprint, _ = fingerprint(in, f.Offset)
	}
	return err
}

// decode reads blocks from f.Offset on. The part of a record that ends a block
// is read again with the next, which costs less than keeping memory per file.
func (s *scan) decode(f *file, in *os.File, budget int, records *connector.Records, emit func()) error {
	for size := min(budget, readBytes); budget > 0 && f.Offset < f.Size; {
		length := int(min(int64(size), f.Size-f.Offset))
		records.Buffer = slices.Grow(records.Buffer[:0], length)[:length]
		if err := readAt(in, records.Buffer, f.Offset); err != nil {
			return err
		}
		final := f.Offset+int64(length) == f.Size
		rest, err := f.decodeBlock(records, final && !s.follow, emit)
		if err != nil {
			return err
		}
		if final {
			f.tried, f.unended = f.Size, bytes.IndexByte(rest, '\n') >= 0
			break
		}
		if len(rest) == length {
			size = min(4*size, format.MaxRecordBytes+readBytes)
		}
		budget -= length - len(rest)
	}
	return nil
}

// decodeBlock emits the whole records in records.Buffer, and returns the rest.
func (f *file) decodeBlock(records *connector.Records, last bool, emit func()) (rest []byte, err error) {
	for rest = records.Buffer; len(rest) > 0; {
		records.Reset()
		used, err := f.decoder.Decode(rest, last, &records.Decoded)
		if err != nil || used == 0 {
			return rest, err
		}
		records.Data, records.Offset = rest[:used], f.Offset
		emit()
		rest, f.Offset = rest[used:], f.Offset+int64(used)
	}
	return nil, nil
}

// try decodes the start of a file and keeps nothing.
func (s *source) try(e entry) error {
	sc := scan{source: s}
	f := &file{path: e.path}
	f.Identity, f.Size = e.identity, min(e.size, readBytes)
	records := connector.Records{Decoded: format.Decoded{Rows: vec.NewBatch(nil)}}
	if err := sc.read(f, readBytes, &records, func() {}); err != nil && !errors.Is(err, connector.ErrStale) {
		return inFile(e.name, err)
	}
	return nil
}
