package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint/retry"
	"freshet/state/durable"
)

const (
	warmBlocks = 8 // at a time, for which a read of the same file may wait

	// fetchPatience is how long a read waits for a store that fails.
	fetchPatience = 2 * time.Minute
)

// Fetcher is a file system in which some files start as holes, and are filled
// from a backup as they are read. It knows them by their base names. Each has one
// hard link in the fetcher's directory, which is removed once the file is whole
// and synced; after a crash, those that are left are fetched anew.
type Fetcher struct {
	vfs.FS
	config  FetchConfig
	holes   map[string]*hole // by name
	byKey   map[string]*hole
	missing atomic.Int64

	ctx     context.Context
	stop    context.CancelFunc
	warming sync.WaitGroup
}

// FetchConfig describes a Fetcher.
type FetchConfig struct {
	Store Store
	FS    vfs.FS
	Path  string
	Files []File // of which those that are in Path count
	Log   zerolog.Logger
	Fail  func(error) // is told when a file cannot be had

	// Patient waits out an outage of any length, as Persist does.
	Patient bool

	Pace  *Pace                           // may be nil, or be shared with other fetchers
	Whole func(f File, path string) error // may be nil; is told of each that is whole and synced
}

type hole struct {
	File
	whole atomic.Bool

	mu   sync.Mutex
	file vfs.File
	have []bool // by block
}

// NewFetcher returns a fetcher that fetches only on demand until Warm.
func NewFetcher(c FetchConfig) (*Fetcher, error) {
	c.Pace = cmp.Or(c.Pace, NewPace())
	f := &Fetcher{FS: c.FS, config: c, holes: map[string]*hole{}, byKey: map[string]*hole{}}
	f.ctx, f.stop = context.WithCancel(context.Background())
	names, err := c.FS.List(c.Path)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	for _, file := range c.Files {
		if _, found := slices.BinarySearch(names, file.Name); !found {
			continue
		}
		h := &hole{File: file, have: make([]bool, file.blocks())}
		if h.file, err = c.FS.OpenReadWrite(c.FS.PathJoin(c.Path, file.Name), vfs.WriteCategoryUnspecified); err == nil {
			f.holes[file.Name], f.byKey[file.Key] = h, h
			_, err = h.file.WriteAt([]byte{0}, file.Size-1) // gives it its size
		}
		if err != nil {
			f.Close()
			return nil, err
		}
		f.missing.Add(file.Size)
	}
	return f, nil
}

// MissingBytes returns how much is yet to be fetched.
func (f *Fetcher) MissingBytes() int64 { return f.missing.Load() }

// Needs reports whether an object may yet be read.
func (f *Fetcher) Needs(key string) bool { return f.byKey[key] != nil && !f.byKey[key].whole.Load() }

// Needed returns all such objects.
func (f *Fetcher) Needed() (keys []string) {
	for key := range f.byKey {
		if f.Needs(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Unwrap implements vfs.FS.
func (f *Fetcher) Unwrap() vfs.FS { return f.FS }

// Open implements vfs.FS.
func (f *Fetcher) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, options...)
	if h := f.holes[f.PathBase(name)]; err == nil && h != nil && !h.whole.Load() {
		return &fetchedFile{file, f, h}, nil
	}
	return file, err
}

type fetchedFile struct {
	vfs.File
	fetcher *Fetcher
	hole    *hole
}

func (f *fetchedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.fetcher.demand(f.hole, offset/blockBytes, (offset+int64(len(p))+blockBytes-1)/blockBytes); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *fetchedFile) Read(p []byte) (int, error) {
	if err := f.fetcher.demand(f.hole, 0, f.hole.blocks()); err != nil {
		return 0, err
	}
	return f.File.Read(p)
}

func lasting(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) }

// demand waits out a short outage, since the store cannot go on after a failed read.
func (f *Fetcher) demand(h *hole, first, end int64) error {
	if h.whole.Load() {
		return nil
	}
	for began := time.Now(); ; {
		err := f.try(func() error { return f.fill(h, first, end) })
		if err != nil && (lasting(err) || time.Since(began) > fetchPatience) {
			return f.fail(h, err)
		} else if err == nil || !retry.Wait(f.ctx, DefaultInterval) {
			return err
		}
	}
}

func (f *Fetcher) try(fetch func() error) error {
	if !f.config.Patient {
		return fetch()
	}
	err := Persist(f.ctx, f.config.Log, fetch)
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return refusal.error
	}
	return err
}

func (f *Fetcher) fail(h *hole, err error) error {
	err = fmt.Errorf("fetch %s from the backup: %w", h.Name, err)
	f.config.Fail(err)
	return err
}

// fill fetches those that are missing of the blocks from first up to end.
func (f *Fetcher) fill(h *hole, first, end int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for end = min(end, h.blocks()); first < end; first++ {
		if h.have[first] {
			continue
		} else if err := f.ctx.Err(); err != nil {
			return err
		}
		stop := first + 1
		for stop < min(end, first+runBlocks) && !h.have[stop] {
			stop++
		}
		data, err := h.read(f.ctx, f.config.Store, first, stop)
		if err != nil {
			return err
		} else if _, err := h.file.WriteAt(data, first*blockBytes); err != nil {
			return Refusal{err} // the store is not to blame
		}
		for block := first; block < stop; block++ {
			h.have[block] = true
		}
		f.missing.Add(-int64(len(data)))
	}
	return nil
}

// Warm starts to fetch everything, at a limited rate.
func (f *Fetcher) Warm() {
	f.warming.Go(func() {
		for _, file := range f.config.Files {
			if h := f.holes[file.Name]; h != nil && !f.warm(h) {
				return
			}
		}
		f.config.Log.Info().Msg("all state has been fetched from the backup")
	})
}

func (f *Fetcher) warm(h *hole) bool {
	for first, warned := int64(0), false; first < h.blocks(); {
		size := min(warmBlocks*blockBytes, h.Size-first*blockBytes)
		fetch := func() error { return f.fill(h, first, first+warmBlocks) }
		switch err := f.try(func() error { return f.config.Pace.do(f.ctx, size, fetch) }); {
		case err == nil:
			first += warmBlocks
		case lasting(err):
			_ = f.fail(h, err)
			return false
		case !retry.Wait(f.ctx, DefaultInterval):
			return false
		case !warned:
			warned = true
			f.config.Log.Warn().Err(err).Str("file", h.Name).Msg("fetching state from the backup is failing and will be retried")
		}
	}
	if err := f.complete(h); err != nil {
		_ = f.fail(h, err)
		return false
	}
	return true
}

// Stop ends all fetching. Reads of what is missing then fail.
func (f *Fetcher) Stop() { f.stop() }

// Close is Stop, and closes the holes.
func (f *Fetcher) Close() {
	f.stop()
	f.warming.Wait()
	for _, h := range f.holes {
		h.mu.Lock()
		if !h.whole.Load() {
			_ = h.file.Close() // what is in it is fetched again
		}
		h.mu.Unlock()
	}
}

// complete makes sure that a file is never fetched again, before its object may be collected.
func (f *Fetcher) complete(h *hole) error {
	path, err := f.PathJoin(f.config.Path, h.Name), h.file.Sync()
	if err == nil && f.config.Whole != nil {
		err = f.config.Whole(h.File, path)
	}
	if err == nil {
		err = f.Remove(path)
	}
	if err == nil {
		err = durable.SyncDir(f.FS, f.config.Path)
	}
	if err != nil {
		return err
	}
	h.whole.Store(true)
	return h.file.Close()
}
