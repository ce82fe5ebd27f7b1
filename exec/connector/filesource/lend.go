package filesource

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"freshet/exec/connector"
	"freshet/exec/format"
)

// An object is read on condition of its tag, so it is the same on any machine. Of a
// file on disk no stat can prove that. The borrower therefore hashes every byte that it
// reads, and the lender hashes its own file in the same places.

var errOtherFile = errors.New("it is not the same as on the leader")

// deepBytes of a compressed file take some seconds to unpack at worst.
const deepBytes = 8 << 20

type loan struct {
	Position, Path       []byte
	ETag                 string
	ModifiedNanos, Tried int64
}

type receipt struct {
	Position        []byte
	Tried           int64
	Unended, Paused bool
	Seen            []span
}

type span struct {
	Offset, Size int64
	Sum          uint64
}

// witness has the reads of a borrowed file since its last receipt.
type witness struct {
	mu   sync.Mutex
	seen []span
}

func (w *witness) note(data []byte, offset int64) {
	seen := span{offset, int64(len(data)), xxh3.Hash(data)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, seen)
}

// file may overlap a Borrow.
func (s *scan) file(id string) *file {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[id]
}

func (s *scan) Lend(id string) []byte {
	f := s.file(id)
	if f.suspect || f.unended && f.tried == f.Size || s.store.sealed() && f.etag == "" || s.deepIn(f) {
		return nil
	}
	data, _ := json.Marshal(loan{f.encode(), []byte(f.path), f.etag, f.modifiedNanos, f.tried}) // no field can fail
	return data
}

// deepIn reports whether f is open here, far into text that can be entered only at its
// start. Each node in turn might use up its time for a piece in unpacking that again.
func (s *scan) deepIn(f *file) bool {
	lines, text := s.input.(format.LineInput)
	return text && f.Offset > deepBytes && !lines.Enterable(format.Cursor{Offset: f.Offset, Context: f.context}) && s.isPaused(f)
}

func (s *scan) isPaused(f *file) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.paused, func(r *reading) bool { return r.file == f })
}

func (s *scan) Borrow(_ context.Context, id string, data []byte, continues bool) error {
	var l loan
	var at position
	if err := errors.Join(json.Unmarshal(data, &l), at.decode(l.Position)); err != nil {
		return err
	}
	path := string(l.Path)
	if d, local := s.store.(*disk); local {
		var found status
		var err error
		switch path, found, err = d.locate(at.name); {
		case err != nil:
			return inFile(at.name, err)
		case found.kind == absent:
			return inFile(at.name, errors.New("it does not exist there"))
		case found.kind != regular || found.size < at.Size:
			return inFile(at.name, errOtherFile)
		}
		at.Identity = found.identity
	}
	f := s.file(id)
	if f == nil || !continues || f.Offset != at.Offset {
		s.Forget(id)
		f = &file{id: id, witness: new(witness)}
	}
	f.position, f.path, f.etag, f.modifiedNanos, f.tried, f.unended = at, path, l.ETag, l.ModifiedNanos, l.Tried, false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[id] = f
	return nil
}

func (s *scan) Receipt(id string) []byte {
	f := s.file(id)
	data, _ := json.Marshal(receipt{f.encode(), f.tried, f.unended, s.isPaused(f), f.witness.seen}) // no field can fail
	f.witness.seen = f.witness.seen[:0]
	return data
}

func (s *scan) Forget(id string) {
	if r := s.unpause(s.file(id)); r != nil {
		r.close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, id)
}

func (s *scan) Adopt(ctx context.Context, id string, data []byte) (connector.Partition, error) {
	f := s.file(id)
	var r receipt
	var at position
	err := errors.Join(json.Unmarshal(data, &r), at.decode(r.Position))
	if err == nil && !s.store.sealed() {
		err = s.compare(ctx, f, r.Seen, at.mark)
	}
	if err != nil {
		return connector.Partition{}, inFile(f.name, err)
	}
	if own := s.unpause(f); own != nil {
		own.close()
	}
	f.Offset, f.Fingerprint, f.context, f.tried, f.unended = at.Offset, at.Fingerprint, at.context, r.Tried, r.Unended
	p := s.report(f, s.env.Now())
	p.Warm = r.Paused
	return p, nil
}

var compareBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// compare fails unless f holds what a borrower has seen on its way to a mark.
func (s *scan) compare(ctx context.Context, f *file, seen []span, to mark) error {
	in, err := s.store.open(ctx, f.entry())
	if err != nil {
		return err
	}
	defer in.release()
	buffer := compareBuffers.Get().(*[128 << 10]byte)
	defer compareBuffers.Put(buffer)
	hash := xxh3.New()
	for _, span := range seen {
		hash.Reset()
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(in, span.Offset, span.Size), buffer[:]); err != nil {
			return err
		} else if hash.Sum64() != span.Sum {
			return errOtherFile
		}
	}
	sum, err := fingerprint(in, to.Offset)
	if err == nil && sum != to.Fingerprint {
		return errOtherFile
	}
	return err
}
