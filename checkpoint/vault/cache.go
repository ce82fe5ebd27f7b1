package vault

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"freshet/checkpoint/backup"
	"freshet/state/durable"
)

// folder returns the lock of a vault's files, which an open one holds.
func (s *Site) folder(name string) *semaphore.Weighted {
	lock, _ := s.folders.LoadOrStore(name, semaphore.NewWeighted(1))
	return lock.(*semaphore.Weighted)
}

// cached returns where a vault keeps a table, and whether it is there.
func (s *Site) cached(name string, f backup.File) (_ string, present bool) {
	place := s.path(name, filesName, path.Base(f.Key))
	info, err := s.config.FS.Stat(place)
	return place, err == nil && info.Size() == f.Size
}

// keep adds a table that is whole and synced to the cache.
func (s *Site) keep(name string, f backup.File, from string) error {
	place, present := s.cached(name, f)
	if present {
		return nil
	}
	return errors.Join(s.config.FS.RemoveAll(place), s.config.FS.Link(from, place))
}

// prune removes the cached tables that none of some images has.
func (s *Site) prune(name string, images ...backup.Image) {
	wanted := map[string]bool{}
	for _, image := range images {
		for _, f := range image.Files {
			wanted[path.Base(f.Key)] = true
		}
	}
	names, _ := s.config.FS.List(s.path(name, filesName)) // what stays is removed next time
	for _, file := range names {
		if !wanted[file] {
			_ = s.config.FS.Remove(s.path(name, filesName, file))
		}
	}
}

// Prefetch downloads the tables of an image that are not here, for a vault that is
// not open, and returns their size. It passes over those that a later checkpoint has
// replaced meanwhile.
func (s *Site) Prefetch(ctx context.Context, name string, image backup.Image) (lacked int64, err error) {
	c := s.config
	if s.folder(name).Acquire(ctx, 1) != nil {
		return 0, context.Cause(ctx)
	}
	defer s.folder(name).Release(1)
	if err := c.FS.MkdirAll(s.path(name, filesName), 0o700); err != nil {
		return 0, err
	}
	s.prune(name, image)
	for _, f := range image.Files {
		place, present := s.cached(name, f)
		if present || !f.Shared() {
			continue
		}
		draft := place + ".new"
		err := durable.WriteFile(c.FS, draft, func(to io.Writer) error { return s.pace.Download(ctx, c.Store, f.Object, to) })
		if err == nil {
			err = c.FS.Rename(draft, place)
		} else {
			_ = c.FS.Remove(draft) // or the next prune does
		}
		if lacked += f.Size; err != nil && !errors.Is(err, backup.ErrMissing) {
			return lacked, err
		}
	}
	return lacked, nil
}

// Discard frees the files of a vault, unless it is in use.
func (s *Site) Discard(name string) {
	if s.folder(name).TryAcquire(1) {
		defer s.folder(name).Release(1)
		s.remove(name)
	}
}

func (s *Site) remove(names ...string) {
	if err := s.config.FS.RemoveAll(s.path(names...)); err != nil {
		s.config.Log.Warn().Err(err).Msg("cannot remove files that are no longer needed")
	}
}

// Unused returns the vaults that have files here, and are not in use.
func (s *Site) Unused() []string {
	names, _ := s.config.FS.List(s.config.Path) // then none is known
	return slices.DeleteFunc(names, func(name string) bool {
		if name != Head && name != splitName && !strings.HasPrefix(name, parcelPrefix) || !s.folder(name).TryAcquire(1) {
			return true
		}
		s.folder(name).Release(1)
		return false
	})
}
