package filesource

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"freshet/exec/connector"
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
	columns  []int
	files    map[string]*file // by partition ID
	loose    map[string]*file // those of them that are on no shelf
	shelves  map[string]*shelf
	complete bool // it is bounded and has found its files

	listed   listing // the last, unless the next poll must list
	listCost time.Duration

	mu     sync.Mutex
	paused []*reading // oldest first
}

// file is one partition. During a Read it belongs to that call.
type file struct {
	id string
	position
	path          string // empty until a poll has found it
	modifiedNanos int64
	etag          string
	absentSince   time.Time
	shelf         *shelf
	witness       *witness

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

func newFile(id string, e entry) *file {
	f := &file{id: id, path: e.path, etag: e.etag, modifiedNanos: e.modifiedNanos}
	f.name, f.Identity, f.Size = e.name, e.identity, e.size
	return f
}

func (f *file) entry() entry {
	return entry{f.name, f.path, f.etag, status{regular, f.Identity, f.Size, f.modifiedNanos}, f.witness}
}

// Refresh implements connector.Refresher.
func (s *scan) Refresh(context.Context) error {
	s.listed = listing{}
	return nil
}

// Poll lists a path with many files only now and then. In between it looks at
// the files that may be growing.
func (s *scan) Poll(ctx context.Context) ([]connector.Partition, error) {
	now, files := s.env.Now(), s.loose
	if s.listed.at.IsZero() || s.store.stale(s.listed, time.Since(s.listed.at), s.listCost) || !s.glance(ctx) {
		if err := s.survey(ctx); err != nil {
			return nil, err
		}
		files = s.files
	}
	var changed []connector.Partition
	var finished []*file
	for id, f := range files {
		switch phase := s.phase(f, now); {
		case f.lost || f.reported != (report{f.mark, f.name, phase}):
			s.unshelve(f)
			changed = append(changed, s.report(f, now))
		case f.shelf == nil && phase == s.finalPhase() && f.Offset == f.Size:
			finished = append(finished, f)
		}
		if f.gone && s.follow {
			delete(s.files, id)
			delete(s.loose, id)
		}
	}
	changed = s.reportShelves(append(changed, s.shelve(finished)...))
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
		Ordered: s.ordered,
	}
	f.reported, f.lost = report{f.mark, f.name, p.Phase}, false
	return p
}

// glance notes which files have grown. It reports false if a survey is needed.
func (s *scan) glance(ctx context.Context) bool {
	for _, f := range s.loose {
		if f.suspect {
			return false
		} else if s.store.sealed() || !s.follow || f.reported.phase == connector.Behind {
			continue
		}
		var err error
		e := f.entry()
		if e.status, err = statPath(f.path); err != nil || e.identity != f.Identity || s.claim(ctx, f, e, nil) != nil || f.gone {
			return false
		}
	}
	return true
}

// survey lists the path. A listing can miss a file that is being moved from one
// folder to another, so only a file that two have missed is given up. If it
// fails, what it has learnt waits for the next poll.
func (s *scan) survey(ctx context.Context) error {
	s.listed = listing{}
	for second := false; ; second = true {
		began := time.Now()
		found, err := s.list(ctx)
		if err == nil {
			err = s.match(ctx, found)
		}
		if err != nil {
			return err
		} else if second || !s.missesAny() {
			found.at = began
			s.listed, s.listCost = found, time.Since(began)
			return nil
		}
	}
}

// list makes sure, where order matters, that it shows no file without an earlier
// one that appeared while a folder was being read.
func (s *scan) list(ctx context.Context) (listing, error) {
	found, err := s.store.list(ctx)
	isNew := func(e entry) bool { return s.files[fileID(e.name)] == nil }
	if err != nil || !s.ordered || s.store.sealed() || !s.follow || !slices.ContainsFunc(found.entries, isNew) {
		return found, err
	}
	last := slices.MaxFunc(found.entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) }).name
	found, err = s.store.list(ctx)
	found.entries = slices.DeleteFunc(found.entries, func(e entry) bool { return e.name > last })
	return found, err
}
