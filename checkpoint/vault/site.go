// Package vault keeps stores whose checkpoints are images in an object store. The
// directory of a node is only a cache of those:
//
//	FORMAT, LOCK
//	IDENTITY      tells this directory from any other
//	NAME/         for each vault
//	  files/      whole, synced tables, named as their objects are
//	  live/       Pebble, made from an image by Open, and removed by Close
//	  fetching/   links to its tables that are still holes
//	  outbox/     links to the checkpoint that is being uploaded
//
// Pebble uses a file's name again after a rollback or a move, so only the key of its
// object says what a file holds.
package vault

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"freshet/checkpoint/backup"
	"freshet/state"
	"freshet/state/durable"
)

const (
	// FormatPrefix starts the file FORMAT.
	FormatPrefix  = "freshet node directory, format "
	formatVersion = "1"

	formatName, lockName, identityName = "FORMAT", "LOCK", "IDENTITY"

	filesName, liveName, fetchingName, outboxName = "files", "live", "fetching", "outbox"

	// Head names the vault of the rows, logs and catalog.
	Head = "head"

	parcelPrefix = "parcel-"
	splitName    = "split" // see Site.cut
)

// ParcelName returns that of a parcel's vault.
func ParcelName(parcel int) string { return fmt.Sprintf("%s%03d", parcelPrefix, parcel) }

// Config describes a site.
type Config struct {
	FS          vfs.FS
	Path        string
	Store       backup.Store
	MemoryBytes int64 // of all vaults together
	Log         zerolog.Logger
}

// Site is the directory of a node. It is safe for concurrent use.
type Site struct {
	config   Config
	lock     io.Closer
	identity string
	cache    *pebble.Cache
	pace     *backup.Pace
	buffers  *semaphore.Weighted // the memory of uploads
	folders  sync.Map            // by name, the *semaphore.Weighted of whoever uses one

	heads, parcels atomic.Int64 // that are open
}

// OpenSite creates or opens a directory, and locks it.
func OpenSite(c Config) (s *Site, err error) {
	s = &Site{config: c, pace: backup.NewPace(), buffers: semaphore.NewWeighted(allBufferBytes)}
	if err := durable.MakeDir(c.FS, c.Path); err != nil {
		return nil, fmt.Errorf("create the data directory %s: %w", c.Path, err)
	}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	if s.lock, err = c.FS.Lock(s.path(lockName)); err != nil {
		return nil, fmt.Errorf("the data directory %s is in use by another server: stop it, or choose another directory (%w)", c.Path, err)
	}
	if err := s.identify(); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	s.cache = pebble.NewCache(state.BlockCacheBytes(c.MemoryBytes))
	return s, nil
}

func (s *Site) path(names ...string) string {
	return s.config.FS.PathJoin(append([]string{s.config.Path}, names...)...)
}

func (s *Site) checkFormat() error {
	c := s.config
	text, err := durable.ReadFile(c.FS, s.path(formatName))
	if errors.Is(err, fs.ErrNotExist) {
		names, err := c.FS.List(c.Path)
		ours := []string{lockName, identityName, identityName + ".new", formatName + ".new", "lost+found"}
		if at := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(ours, name) }); at >= 0 {
			return fmt.Errorf("%s is not the directory of a node: it holds %q but no %s file; choose an empty or new directory", c.Path, names[at], formatName)
		}
		return err
	} else if err != nil {
		return err
	}
	switch version, ok := strings.CutPrefix(strings.TrimSpace(string(text)), FormatPrefix); {
	case !ok:
		return fmt.Errorf("%s is not the directory of a node. If a single server has used it, stop that cleanly with --backup set, and give the cluster that backup and an empty directory", c.Path)
	case version != formatVersion:
		return fmt.Errorf("%s names format %.20q, and this server reads format %s: use the release that wrote it, or an empty directory", s.path(formatName), version, formatVersion)
	}
	return nil
}

func (s *Site) identify() (err error) {
	files, draft := s.config.FS, s.path(formatName+".new")
	if s.identity, err = durable.ReadJSON[string](files, s.path(identityName)); errors.Is(err, fs.ErrNotExist) {
		s.identity = strings.ToLower(rand.Text())
		err = durable.WriteJSON(files, s.path(identityName), s.identity)
	}
	if _, absent := files.Stat(s.path(formatName)); err != nil || absent == nil {
		return err
	}
	if err := durable.WriteFile(files, draft, durable.Bytes([]byte(FormatPrefix+formatVersion+"\n"))); err != nil {
		return err
	}
	return errors.Join(files.Rename(draft, s.path(formatName)), durable.SyncDir(files, s.config.Path))
}

// Identity returns what tells this directory from any other.
func (s *Site) Identity() string { return s.identity }

// Close follows that of all vaults.
func (s *Site) Close() error {
	s.cache.Unref()
	return s.lock.Close()
}

// share returns the budget of a vault. The head has half if there are parcels.
func (s *Site) share(name string) int64 {
	all, parcels := s.config.MemoryBytes, s.parcels.Load()
	if s.heads.Load() > 0 && parcels > 0 {
		all /= 2
	}
	if name == Head {
		return all
	}
	return all / max(parcels, 1)
}

func (s *Site) counter(name string) *atomic.Int64 {
	if name == Head {
		return &s.heads
	}
	return &s.parcels
}
