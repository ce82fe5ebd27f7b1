package filesource

import (
	"context"
	"errors"
	"io"
	"slices"

	"freshet/exec/connector"
	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/vec"
)

// maxPaused bounds the readings that are kept between Reads. Going on without one
// can be costly: a compressed file is unpacked again from its start.
const maxPaused = 32

// reading is a file that is being read, as it stood when that began.
type reading struct {
	file *file
	entry
	handle
	reader format.FileReader // nil until it is open
}

func (r *reading) close() {
	if r.release(); r.reader != nil {
		r.reader.Close()
	}
}

// resume returns the paused reading of f, or else a new one.
func (s *scan) resume(ctx context.Context, f *file) (r *reading, err error) {
	if r = s.unpause(f); r != nil && r.entry == f.entry() {
		return r, nil
	} else if r != nil {
		r.close()
	}
	r = &reading{file: f, entry: f.entry()}
	r.handle, err = s.store.open(ctx, r.entry)
	return r, err
}

// unpause removes and returns the paused reading of f, if any.
func (s *scan) unpause(f *file) (r *reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.paused, func(r *reading) bool { return r.file == f }); i >= 0 {
		r = s.paused[i]
		s.paused = slices.Delete(s.paused, i, i+1)
	}
	return r
}

func (s *scan) pause(r *reading) {
	r.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paused) == maxPaused {
		s.paused[0].close()
		s.paused = slices.Delete(s.paused, 0, 1)
	}
	s.paused = append(s.paused, r)
}

func (s *scan) Close() {
	for _, r := range s.paused {
		r.close()
	}
	s.paused = nil
}

func (s *scan) Read(ctx context.Context, id string, budget int, records *connector.Records, emit func()) (connector.Partition, error) {
	f := s.file(id)
	paused, err := s.read(ctx, f, budget, records, emit)
	if errors.Is(err, connector.ErrStale) {
		f.suspect = true
	} else if err != nil {
		err = inFile(f.name, err)
	}
	p := s.report(f, s.env.Now())
	p.Warm, records.Data = paused, nil
	return p, err
}

func (s *scan) read(ctx context.Context, f *file, budget int, records *connector.Records, emit func()) (paused bool, err error) {
	if f.tried == f.Size && f.unended {
		return false, sql.Errorf(sql.BadCopyFileFormat, sql.NoPos, "the record at byte %d has no end, because a quote or a bracket is not closed", f.Offset).
			WithHint("Repair the record. The lines after it wait until then.")
	}
	r, err := s.resume(ctx, f)
	if err != nil {
		return false, err
	}
	start := f.Offset
	if err = s.verify(f, r); err == nil {
		err = s.decode(f, r, budget, records, emit)
	}
	if f.Offset != start {
		// If this fails the file has changed, and the next poll finds no match. A file
		// that cannot change needs one only in case a longer one replaces it.
		if f.Fingerprint = 0; !s.store.sealed() || f.Offset == f.Size {
			f.Fingerprint, _ = fingerprint(r, f.Offset)
		}
	}
	if err == nil && f.Offset < f.Size {
		s.pause(r)
		return true, nil
	}
	r.close()
	if f.unended = errors.Is(err, format.ErrUnended); f.unended || errors.Is(err, io.EOF) {
		f.tried, err = f.Size, nil
	}
	return false, err
}

// verify fails with ErrStale unless the file still starts with what was read of it.
func (s *scan) verify(f *file, r *reading) error {
	if s.store.sealed() {
		return nil
	}
	sum, err := fingerprint(r, f.Offset)
	if err == nil && sum != f.Fingerprint {
		return connector.ErrStale
	}
	return err
}

func (s *scan) decode(f *file, r *reading, budget int, records *connector.Records, emit func()) (err error) {
	if r.reader == nil {
		whole := format.File{ReaderAt: r.handle, Size: f.Size, Final: !s.follow || s.store.sealed()}
		reader, err := s.input.Open(whole, s.columns, format.Cursor{Offset: f.Offset, Context: f.context})
		if err != nil {
			return err
		}
		r.reader = reader
	}
	for budget > 0 && err == nil {
		records.Reset()
		var piece format.Piece
		if piece, err = r.reader.Next(budget, &records.Decoded); err == nil {
			records.Data, records.Offset, budget = piece.Data, piece.Offset, budget-piece.Bytes
			emit()
		} else if !errors.Is(err, io.EOF) {
			break
		}
		if at := r.reader.Cursor(); at.Offset > 0 {
			f.Offset, f.context = at.Offset, at.Context
		}
	}
	return err
}

// try decodes the start of a file and keeps nothing.
func (s *source) try(ctx context.Context, e entry) error {
	sc := scan{source: s, columns: s.declared}
	defer sc.Close()
	f := newFile("", e)
	records := connector.Records{Decoded: format.Decoded{Rows: vec.NewBatch(s.types)}}
	if _, err := sc.read(ctx, f, 16<<10, &records, func() {}); err != nil && !errors.Is(err, connector.ErrStale) {
		return inFile(e.name, err)
	}
	return nil
}
