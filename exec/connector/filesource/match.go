package filesource

import (
	"context"
	"errors"
	"strconv"
	"time"

	"freshet/exec/connector"
	"freshet/sql"
)

func (s *scan) missesAny() bool {
	for _, f := range s.files {
		if f.missed && !f.gone {
			return true
		}
	}
	return false
}

// match pairs the known files with those of a listing, and adds the rest as new ones.
func (s *scan) match(ctx context.Context, found listing) error {
	unclaimed := make(map[identity]entry, len(found.entries))
	for _, e := range found.entries {
		unclaimed[e.identity] = e
	}
	var unlisted []*file
	for _, f := range s.files {
		if e, listed := unclaimed[f.Identity]; listed && !f.gone {
			if err := s.claim(ctx, f, e, unclaimed); err != nil {
				return err
			}
		} else if !f.gone && (s.follow || f.Offset < f.Size) {
			unlisted = append(unlisted, f)
		}
	}
	if err := s.trace(ctx, unlisted, found, unclaimed); err != nil || s.complete {
		return err
	}
	if err := s.checkFound(found); err != nil {
		return err
	}
	for _, e := range found.entries {
		if _, ok := unclaimed[e.identity]; ok {
			s.add(e)
		}
	}
	s.complete = !s.follow
	return nil
}

// trace looks for known files that the path no longer names: under another name
// in their folder, or else replaced by a copy.
func (s *scan) trace(ctx context.Context, unlisted []*file, found listing, unclaimed map[identity]entry) error {
	if len(unlisted) == 0 {
		return nil
	}
	moved, err := s.store.findMoved(unlisted, found)
	if err != nil {
		return err
	}
	byName := make(map[string]entry, len(unclaimed))
	for _, e := range unclaimed {
		byName[e.name] = e
	}
	for _, f := range unlisted {
		e, ok := moved[f.Identity]
		if !ok {
			e = byName[f.name]
			_, ok = unclaimed[e.identity]
		}
		switch {
		case ok:
			if err := s.claim(ctx, f, e, unclaimed); err != nil {
				return err
			}
		case s.store.sealed():
			if err := s.await(f); err != nil {
				return err
			}
		case f.missed:
			f.abandon()
		default:
			f.missed = true
		}
	}
	return nil
}

// A store that is starting or stopping may list too little, and report no error.
// An object that came back would be read again, or out of order and after it was
// counted as lost, so one is given up only after these times.
const (
	awaitFinished = time.Hour
	awaitUnread   = 30 * time.Second
)

func (s *scan) await(f *file) error {
	if f.absentSince.IsZero() {
		f.absentSince = s.env.Now()
	}
	switch absent := s.env.Now().Sub(f.absentSince); {
	case absent >= awaitFinished, absent >= awaitUnread && f.Offset < f.Size:
		f.abandon()
	case f.Offset < f.Size:
		return sql.Errorf(sql.UndefinedFile, sql.NoPos, "file %q has disappeared before it was read to its end", f.name).
			WithHint("Unless it is back within %v, the rest of it counts as lost.", awaitUnread)
	}
	return nil
}

// claim goes on with f at e if that still starts with what was read of f, and
// otherwise abandons f.
func (s *scan) claim(ctx context.Context, f *file, e entry, unclaimed map[identity]entry) error {
	f.missed, f.absentSince = false, time.Time{}
	unchanged := e.identity == f.Identity && e.size == f.Size && (e.modifiedNanos == f.modifiedNanos && !f.suspect || s.store.sealed())
	if !unchanged && f.Offset > 0 && (s.follow || f.Offset < f.Size) {
		same, err := s.continuesAt(ctx, f, e)
		if errors.Is(err, connector.ErrStale) {
			// It has changed again since it was listed. The next poll decides.
			f.path, f.suspect = e.path, true
			delete(unclaimed, e.identity)
			return nil
		} else if err != nil {
			return err
		} else if !same {
			f.abandon()
			return nil
		}
	}
	if e.size < f.Size && f.Offset < f.Size {
		f.Size, f.tried, f.lost = e.size, 0, true
	}
	if s.follow {
		f.Size = e.size
	}
	f.Identity, f.name, f.path, f.etag, f.modifiedNanos, f.suspect = e.identity, e.name, e.path, e.etag, e.modifiedNanos, false
	delete(unclaimed, e.identity)
	return nil
}

func (s *scan) continuesAt(ctx context.Context, f *file, e entry) (bool, error) {
	if e.size < f.Offset {
		return false, nil
	}
	in, err := s.store.open(ctx, e)
	if err != nil {
		return false, err
	}
	defer in.release()
	sum, err := fingerprint(in, f.Offset)
	return sum == f.Fingerprint, err
}

// abandon gives up a file. A bounded source keeps it as one that has ended, as
// the sign that it has found its files.
func (f *file) abandon() {
	f.lost, f.gone = f.lost || f.Offset < f.Size, true
	f.Size = f.Offset
}

// fileID quotes a name: IDs are stored as text, and names need not be UTF-8.
func fileID(name string) string {
	id := strconv.QuoteToASCII(name)
	return id[1 : len(id)-1]
}

func (s *scan) add(e entry) {
	id := fileID(e.name)
	for s.files[id] != nil {
		id += "+"
	}
	s.files[id] = newFile(id, e)
	s.loose[id] = s.files[id]
}
