package filesource

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"freshet/exec/connector"
	"freshet/exec/format"
	"freshet/sql"
)

const (
	// quietAfter is the age from which a file that is read to its end no longer
	// holds the watermark.
	quietAfter = time.Minute

	// stuckAfter is the age from which a file whose last record spans lines and
	// has no end is failing, and no longer just being written.
	stuckAfter = 5 * time.Second
)

type scan struct {
	*source
	columns []int
	files   map[string]*file // by partition ID
	sealed  bool             // it is bounded and has found its files
}

// file is one partition. During a Read it belongs to that call.
type file struct {
	id string
	position
	path          string // empty until a poll has found it
	modifiedNanos int64
	decoder       format.Decoder // nil unless the file is being read

	tried    int64 // the size at which no whole record was left to read
	unended  bool  // what was left holds a line end
	suspect  bool  // a Read has found it changed
	missed   bool  // the last listing did not find it
	gone     bool
	lost     bool // not yet reported
	reported report
}

// report is what, if it changes, makes a poll return a file.
type report struct {
	mark
	name  string
	phase connector.Phase
}

func (s *scan) Close() {}

func (s *scan) Poll(context.Context) ([]connector.Partition, error) {
	if err := s.survey(); err != nil {
		return nil, err
	}
	var changed []connector.Partition
	now := s.env.Now()
	for id, f := range s.files {
		if f.lost || f.reported != (report{f.mark, f.name, s.phase(f, now)}) {
			changed = append(changed, s.report(f, now))
		}
		if f.gone && s.follow {
			delete(s.files, id)
		}
	}
	slices.SortFunc(changed, func(a, b connector.Partition) int { return cmp.Compare(a.ID, b.ID) })
	return changed, nil
}

func (s *scan) phase(f *file, now time.Time) connector.Phase {
	age := now.Sub(time.Unix(0, f.modifiedNanos))
	switch {
	case f.gone && s.follow:
		return connector.Gone
	case !s.follow && f.Offset == f.Size:
		return connector.Ended
	case f.Offset < f.Size && (f.tried != f.Size || f.unended && age > stuckAfter):
		return connector.Behind
	case age > quietAfter:
		return connector.Quiet
	}
	return connector.CaughtUp
}

func (s *scan) report(f *file, now time.Time) connector.Partition {
	p := connector.Partition{
		ID: f.id, Name: f.name, Position: f.encode(), Phase: s.phase(f, now), Offset: f.Offset, End: f.Size, Lost: f.lost,
	}
	f.reported, f.lost = report{f.mark, f.name, p.Phase}, false
	return p
}

// survey lists the path. A listing can miss a file that is being moved from one
// folder to another, so only a file that two have missed is given up. If it
// fails, what it has learnt waits for the next poll.
func (s *scan) survey() error {
	for range 2 {
		found, err := s.list()
		if err == nil {
			err = s.match(found)
		}
		if err != nil || !s.missesAny() {
			return err
		}
	}
	return nil
}

func (s *scan) missesAny() bool {
	for _, f := range s.files {
		if f.missed && !f.gone {
			return true
		}
	}
	return false
}

// match pairs the known files with those of a listing, and adds the rest as new ones.
func (s *scan) match(found listing) error {
	unclaimed := make(map[identity]entry, len(found.entries))
	for _, e := range found.entries {
		unclaimed[e.identity] = e
	}
	var unlisted []*file
	for _, f := range s.files {
		if e, listed := unclaimed[f.Identity]; listed && !f.gone {
			if err := s.claim(f, e, unclaimed); err != nil {
				return err
			}
		} else if !f.gone && (s.follow || f.Offset < f.Size) {
			unlisted = append(unlisted, f)
		}
	}
	if err := s.trace(unlisted, found, unclaimed); err != nil || s.sealed {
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
	s.sealed = !s.follow
	return nil
}

// trace looks for known files that the path no longer names: under another name
// in their folder, or else replaced by a copy.
func (s *scan) trace(unlisted []*file, found listing, unclaimed map[identity]entry) error {
	if len(unlisted) == 0 {
		return nil
	}
	// A volume that is away for a while must not be read anew when it is back.
	if _, dir, _ := s.locate(filepath.Dir(unlisted[0].name)); found.missing && dir.kind == absent {
		return sql.Errorf(sql.UndefinedFile, sql.NoPos, "the folder of path %q has disappeared", s.path).
			WithHint("Put it back, or create an empty one to go on without its files.")
	}
	byName := make(map[string]entry, len(unclaimed))
	for _, e := range unclaimed {
		byName[e.name] = e
	}
	folders := map[string]map[identity]entry{}
	for _, f := range unlisted {
		e, ok, err := s.findMoved(f, folders)
		if err != nil {
			return err
		}
		if !ok {
			e = byName[f.name]
			_, ok = unclaimed[e.identity]
		}
		switch {
		case ok:
			if err := s.claim(f, e, unclaimed); err != nil {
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

// findMoved searches the folder of f, and keeps what it has seen in folders.
func (s *scan) findMoved(f *file, folders map[string]map[identity]entry) (e entry, ok bool, err error) {
	if f.path != "" {
		if found, err := statPath(f.path); err == nil && found.identity == f.Identity {
			return entry{f.name, f.path, found}, true, nil
		}
	}
	dir := filepath.Dir(f.name)
	if folders[dir] == nil {
		if folders[dir], err = s.neighbours(dir); err != nil {
			return entry{}, false, err
		}
	}
	e, ok = folders[dir][f.Identity]
	return e, ok, nil
}

// claim goes on with f at e if that still starts with what was read of f, and
// otherwise abandons f.
func (s *scan) claim(f *file, e entry, unclaimed map[identity]entry) error {
	f.missed = false
	unchanged := e.identity == f.Identity && e.size == f.Size && e.modifiedNanos == f.modifiedNanos && !f.suspect
	if !unchanged && f.Offset > 0 && (s.follow || f.Offset < f.Size) {
		same, err := f.continuesAt(e)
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
	f.Identity, f.name, f.path, f.modifiedNanos, f.suspect = e.identity, e.name, e.path, e.modifiedNanos, false
	delete(unclaimed, e.identity)
	return nil
}

func (f *file) continuesAt(e entry) (bool, error) {
	if e.size < f.Offset {
		return false, nil
	}
	in, err := open(e.path, e.identity)
	if err != nil {
		return false, err
	}
	defer in.Close()
	sum, err := fingerprint(in, f.Offset)
	return sum == f.Fingerprint, err
}

// abandon gives up a file. A bounded source keeps it as one that has ended, as
// the sign that it has found its files.
func (f *file) abandon() {
	f.lost, f.gone = f.lost || f.Offset < f.Size, true
	f.Size = f.Offset
}

func (s *scan) add(e entry) {
	id := strconv.QuoteToASCII(e.name) // IDs are stored as text, and names need not be UTF-8
	id = id[1 : len(id)-1]
	for s.files[id] != nil {
		id += "+"
	}
	f := &file{id: id, path: e.path, modifiedNanos: e.modifiedNanos}
	f.name, f.Identity, f.Size = e.name, e.identity, e.size
	s.files[id] = f
}
