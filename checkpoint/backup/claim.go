package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
)

// Tie is what a data directory knows of its backup. It is saved before each
// manifest that depends on it, so it covers both outcomes of a crash.
type Tie struct {
	Location string
	ID       string
	Owner    string // of the newest manifest, when it was last claimed from here
	Claimant string // who claimed it then
	Images   uint64 // the backup has had at most this many from here
}

const choices = "start with an empty data directory to continue from the backup, or give --backup an empty place to keep this directory"

// admits returns why a directory that has reached an epoch must not continue m.
func (t Tie) admits(s Store, m *Manifest, epoch uint64) error {
	switch {
	case m.Cluster != "":
		return errOfCluster(s)
	case m.ID != t.ID:
		return Refuse("the data directory does not belong to the backup %s: %s", s.URL(""), choices)
	case m.Owner != t.Owner && m.Owner != t.Claimant:
		return Refuse("the data directory is behind the backup %s, which another server has taken over: %s", s.URL(""), choices)
	case m.Epoch() > epoch || m.Images > t.Images:
		return Refuse("the data directory, at epoch %d, is an older copy and behind the backup %s, at epoch %d: %s", epoch, s.URL(""), m.Epoch(), choices)
	}
	return nil
}

func errOfCluster(s Store) error {
	return Refuse("the backup %s belongs to a cluster: join it with --cluster, or copy it with freshet restore and give --backup an empty place", s.URL(""))
}

// TakeOver fences the owner of a backup for a new data directory. It leaves a
// backup that lacks an object alone.
func TakeOver(ctx context.Context, s Store) (*Manifest, Tie, error) {
	owner, whole := rand.Text(), false
	m, err := Claim(ctx, s, owner, func(m *Manifest) (err error) {
		if m.Cluster != "" {
			return errOfCluster(s)
		} else if !whole { // only once, or a busy owner would win every race
			err = cmp.Or(Check(ctx, s, m), s.Prepare())
			whole = err == nil
		}
		return err
	})
	if err != nil {
		return nil, Tie{}, err
	}
	return m, Tie{s.URL(""), m.ID, owner, owner, m.Images}, nil
}

// Claim continues the newest manifest, or a blank one, under a new owner.
func Claim(ctx context.Context, s Store, owner string, approve func(*Manifest) error) (m *Manifest, err error) {
	for range raceTries {
		if m, err = Newest(ctx, s); err != nil {
			return nil, err
		} else if m == nil {
			m = &Manifest{ID: rand.Text()}
		}
		if err = approve(m); errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) {
			continue // its owner may have just collected it
		} else if err != nil {
			return nil, err
		}
		m.Sequence, m.Owner = m.Sequence+1, owner
		if err = publish(ctx, s, m); err == nil {
			err = checkExclusive(ctx, s, m)
		}
		if err == nil {
			return m, nil
		} else if !errors.Is(err, errExists) && !errors.Is(err, errOvertaken) && !errors.Is(err, ErrMissing) { // the winner removes drafts
			break
		}
	}
	return nil, err
}

// checkExclusive writes a manifest again, which must fail unless a later one has removed it.
func checkExclusive(ctx context.Context, s Store, m *Manifest) error {
	switch err := publish(ctx, s, m); {
	case err == nil:
		return Refuse("the store of %s ignores If-None-Match, so two servers could write one backup: use one that has conditional writes", s.URL(""))
	case !errors.Is(err, errExists):
		return err
	}
	return nil
}

func create(ctx context.Context, s Store, m *Manifest) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	return s.Create(ctx, manifestKey(m.Sequence), data)
}

var errOvertaken = errors.New("there is a newer manifest")

// publish makes m the newest manifest, and deletes the older ones. Its sequence
// may have been free only because it was deleted so, hence the listing.
func publish(ctx context.Context, s Store, m *Manifest) error {
	if err := create(ctx, s, m); err != nil {
		return err
	}
	listing, err := s.List(ctx, manifestsDir)
	if err != nil {
		return err
	} else if newestSequence(listing) > m.Sequence {
		return fmt.Errorf("%s: %w", s.URL(manifestKey(m.Sequence)), errOvertaken)
	}
	for key := range listing {
		if strings.HasPrefix(key, manifestsDir+"0") && key < manifestKey(m.Sequence) {
			_ = s.Remove(ctx, key) // or the next commit does
		}
	}
	return nil
}

// own returns the writer's newest manifest, and claims the backup if it has none.
func (w *Writer) own(ctx context.Context) (*Manifest, error) {
	w.committing.Lock()
	defer w.committing.Unlock()
	if w.base != nil {
		return w.base, nil
	}
	m, err := Claim(ctx, w.Store, w.owner, func(m *Manifest) error {
		if m.Sequence > 0 && w.Tie.ID == "" && m.Cluster == "" {
			return Refuse("the data directory does not belong to the backup %s, or %s is missing: %s", w.Store.URL(""), w.TiePath, choices)
		} else if m.Sequence > 0 {
			if err := w.Tie.admits(w.Store, m, w.startEpoch); err != nil {
				return err
			}
		} else if w.Tie.Location == w.Store.URL("") {
			if err := w.Store.Present(); err != nil {
				return fmt.Errorf("%w; to start a new backup there, stop the server and remove %s", err, w.TiePath)
			}
		}
		if err := w.Store.Prepare(); err != nil { // before the tie, which relies on it
			return err
		}
		w.Tie = Tie{w.Store.URL(""), m.ID, m.Owner, w.owner, m.Images}
		return w.Source.SaveTie(w.Tie)
	})
	if err != nil {
		return nil, err
	}
	w.generation = m.Sequence
	w.committed(m)
	return m, nil
}

func (w *Writer) commit(ctx context.Context, change func(*Manifest) error) (*Manifest, error) {
	w.committing.Lock()
	defer w.committing.Unlock()
	m, err := Succeed(ctx, w.Store, w.base, change)
	if err == nil {
		w.committed(m)
	}
	return m, err
}

// Succeed publishes a changed copy of the newest manifest, which is base or a later one
// of its owner.
func Succeed(ctx context.Context, s Store, base *Manifest, change func(*Manifest) error) (*Manifest, error) {
	for {
		m := *base
		m.Sequence++
		if err := change(&m); err != nil {
			return nil, err
		}
		err := publish(ctx, s, &m)
		if err == nil {
			return &m, nil
		} else if !errors.Is(err, errExists) && !errors.Is(err, errOvertaken) {
			return nil, err
		}
		// A commit that seemed to fail may have succeeded.
		newest, unread := checkOwner(ctx, s, base.Owner)
		if unread != nil {
			return nil, unread
		} else if newest.Sequence < m.Sequence {
			return nil, err
		}
		base = newest
	}
}

func checkOwner(ctx context.Context, s Store, owner string) (*Manifest, error) {
	switch m, err := Newest(ctx, s); {
	case err != nil && !Refused(err):
		return nil, err
	case m == nil:
		return nil, cmp.Or(s.Present(), fmt.Errorf("the newest manifest in %s: %w", s.URL(manifestsDir), ErrDamaged))
	case m.Owner != owner:
		return nil, Refuse("another server has taken over the backup %s: stop one of the two, or restart this one with an empty place for --backup", s.URL(""))
	default:
		return m, nil
	}
}
