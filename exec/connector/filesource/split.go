package filesource

import (
	"bytes"
	"context"
	"errors"
	"io"

	"freshet/exec/connector"
	"freshet/exec/format"
)

// lineSearchBytes bounds the search for the end of a stretch.
const lineSearchBytes = 16 << 10

// stretch is some lines of a file. They are read as a file of their own that may
// still grow, so a record that goes on beyond them stays unread, and the next
// stretch then does not join.
type stretch struct {
	*scan
	whole *file
	start format.Cursor
	part  file // a copy of whole, with the stretch's offset and size
	ok    bool // it has been read
}

// Split implements connector.Splitter. It leaves the end of a file, and any trouble,
// to Read.
func (s *scan) Split(ctx context.Context, id string, budget, n int) (stretches []connector.Stretch) {
	f := s.file(id)
	at := format.Cursor{Offset: f.Offset, Context: f.context}
	if lines, ok := s.input.(format.LineInput); !ok || !lines.Enterable(at) || s.store.sealed() {
		return nil
	}
	in, err := s.store.open(ctx, f.entry())
	if err != nil {
		return nil
	}
	defer in.release()
	if sum, err := fingerprint(in, f.Offset); err != nil || sum != f.Fingerprint {
		return nil
	}
	window := make([]byte, min(lineSearchBytes, budget))
	for len(stretches) < n && at.Offset+int64(budget) < f.Size {
		from := at.Offset + int64(budget-len(window))
		_, err := in.ReadAt(window, from)
		end := bytes.LastIndexByte(window, '\n')
		if err != nil || end < 0 {
			break
		}
		next := &stretch{scan: s, whole: f, start: at, part: *f}
		next.part.Offset, next.part.Size = at.Offset, from+int64(end)+1
		stretches, at.Offset = append(stretches, next), next.part.Size
	}
	if len(stretches) < 2 {
		return nil
	}
	if r := s.unpause(f); r != nil {
		r.close()
	}
	return stretches
}

func (s *stretch) Read(ctx context.Context, records *connector.Records, emit func()) {
	f := &s.part
	in, err := s.store.open(ctx, f.entry())
	if err != nil {
		return
	}
	r := &reading{handle: in}
	defer r.close()
	if r.reader, err = s.input.Open(format.File{ReaderAt: in, Size: f.Size}, s.columns, s.start); err == nil {
		err = s.decode(f, r, int(f.Size-f.Offset), records, emit)
	}
	if records.Data = nil; err == nil || errors.Is(err, io.EOF) || errors.Is(err, format.ErrUnended) {
		f.Fingerprint, err = fingerprint(in, f.Offset)
	}
	s.ok = err == nil
}

func (s *stretch) Join(context.Context) (_ connector.Partition, joined bool) {
	f := s.whole
	if joined = s.ok && f.Offset == s.start.Offset && bytes.Equal(f.context, s.start.Context); joined {
		f.Offset, f.context, f.Fingerprint = s.part.Offset, s.part.context, s.part.Fingerprint
	}
	return s.report(f, s.env.Now()), joined
}
