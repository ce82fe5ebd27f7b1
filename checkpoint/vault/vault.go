package vault

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint/backup"
	"freshet/state"
	"freshet/state/durable"
)

// workingNames are the folders that only an open vault needs.
var workingNames = []string{liveName, fetchingName, outboxName}

// Options say what a vault starts from.
type Options struct {
	Name       string
	Image      backup.Image // without files for an empty store
	Generation uint64       // of the objects that it writes
	Fail       func(error)  // as in state.Config; may be nil
}

// Vault is an open store. It belongs to the goroutine that runs its epochs.
type Vault struct {
	site    *Site
	options Options
	store   *state.Store
	files   vfs.FS
	fetcher *backup.Fetcher // nil if all tables were here

	ctx       context.Context
	stop      context.CancelFunc
	uploading sync.WaitGroup
	faulty    atomic.Bool

	mu    sync.Mutex
	image backup.Image // the last
}

// Open takes the same short time at any size: the tables that are not here are fetched
// on demand, and in the background. When ctx ends, so does all that waits for the
// object store. It follows the Close of any vault that has the name.
func (s *Site) Open(ctx context.Context, o Options) (*Vault, error) {
	if s.folder(o.Name).Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	v := &Vault{site: s, options: o, files: unsynced{s.config.FS}, image: o.Image}
	v.ctx, v.stop = context.WithCancel(ctx)
	s.counter(o.Name).Add(1)
	if err := v.open(); err != nil {
		v.fail(err)
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

func (v *Vault) path(names ...string) string {
	return v.site.path(append([]string{v.options.Name}, names...)...)
}

func (v *Vault) open() (err error) {
	s, name := v.site, v.options.Name
	for _, dir := range workingNames {
		err = errors.Join(err, v.files.RemoveAll(v.path(dir)))
	}
	for _, dir := range []string{liveName, fetchingName, filesName} {
		err = errors.Join(err, v.files.MkdirAll(v.path(dir), 0o700))
	}
	var holes []backup.File
	for _, f := range v.image.Files {
		if err != nil {
			break
		}
		var hole bool
		if hole, err = v.lay(f); hole {
			holes = append(holes, f)
		}
	}
	if err == nil && len(holes) > 0 {
		v.fetcher, err = backup.NewFetcher(backup.FetchConfig{
			Store: s.config.Store, FS: v.files, Path: v.path(fetchingName), Files: holes, Log: s.config.Log.With().Str("vault", name).Logger(), Fail: v.fail,
			Patient: true, Pace: s.pace, Whole: func(f backup.File, path string) error { return s.keep(name, f, path) },
		})
	}
	if err != nil {
		return err
	}
	if v.fetcher != nil {
		v.files = v.fetcher
		context.AfterFunc(v.ctx, v.fetcher.Stop)
	}
	v.store, err = state.Open(state.Config{
		FS: v.files, Path: v.path(liveName), Create: len(v.image.Files) == 0, MemoryBytes: s.share(name), Cache: s.cache, Log: s.config.Log, Fail: v.fail,
		Uploaded: true,
	})
	if err == nil && v.fetcher != nil {
		v.fetcher.Warm()
	}
	return err
}

// lay gives a file of the image its place in the live directory.
func (v *Vault) lay(f backup.File) (hole bool, err error) {
	c, to := v.site.config, v.path(liveName, f.Name)
	if !f.Shared() || f.Size == 0 {
		var contents bytes.Buffer
		err := backup.Persist(v.ctx, c.Log, func() error {
			contents.Reset()
			return f.Download(v.ctx, c.Store, &contents)
		})
		return false, errors.Join(err, durable.WriteFile(v.files, to, durable.Bytes(contents.Bytes())))
	}
	from, present := v.site.cached(v.options.Name, f)
	if !present {
		from = v.path(fetchingName, f.Name)
		if err := durable.WriteFile(v.files, from, func(io.Writer) error { return nil }); err != nil {
			return false, err
		}
	}
	return !present, v.files.Link(from, to)
}

// fail has Close empty the cache, in case that is what is damaged.
func (v *Vault) fail(err error) {
	if v.ctx.Err() != nil {
		return
	}
	if v.faulty.Store(true); v.options.Fail != nil {
		v.options.Fail(err)
	}
}

// Store returns the store, which holds the image at first.
func (v *Vault) Store() *state.Store { return v.store }

// Tidy is that of the store, within its present share of the site's memory.
func (v *Vault) Tidy() {
	v.store.SetBudget(v.site.share(v.options.Name))
	v.store.Tidy()
}

// UnfetchedBytes returns how much is in the object store only. Any goroutine may call it.
func (v *Vault) UnfetchedBytes() int64 {
	if v.fetcher == nil {
		return 0
	}
	return v.fetcher.MissingBytes()
}

// Committed says that a manifest names an image of this vault, and follows its upload.
// Its tables stay here until the next call, so that a rollback downloads none.
func (v *Vault) Committed(image backup.Image) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.site.prune(v.options.Name, image, v.image)
}

// Close abandons a running upload, and all changes.
func (v *Vault) Close() (err error) {
	if v.stop(); v.store != nil {
		v.store.Throttle(false)
	}
	if v.uploading.Wait(); v.fetcher != nil {
		v.fetcher.Close()
	}
	if v.store != nil {
		err = v.store.Close()
	}
	s, name := v.site, v.options.Name
	for _, dir := range workingNames {
		s.remove(name, dir)
	}
	if v.faulty.Load() {
		s.remove(name)
	}
	s.counter(name).Add(-1)
	s.folder(name).Release(1)
	return err
}

// unsynced is a file system that syncs only tables. Nothing else outlives a start.
type unsynced struct{ vfs.FS }

func (u unsynced) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := u.FS.Create(name, category)
	if err != nil || (backup.File{Name: name}).Shared() && !strings.HasSuffix(u.PathDir(name), fetchingName) {
		return file, err
	}
	return unsyncedFile{file}, nil
}

func (u unsynced) OpenDir(name string) (vfs.File, error) {
	dir, err := u.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{dir}, nil
}

func (u unsynced) Unwrap() vfs.FS { return u.FS }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error     { return nil }
func (unsyncedFile) SyncData() error { return nil }
