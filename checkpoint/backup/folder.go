package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/state/durable"
)

// FolderScheme starts the location of a Folder.
const FolderScheme = "file://"

// Folder is a Store in a file system that has hard links.
type Folder struct {
	FS   vfs.FS
	Path string
}

func (f Folder) path(key string) string { return f.FS.PathJoin(f.Path, key) }

func (f Folder) explain(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		if absent := f.Present(); absent != nil {
			return absent
		}
		err = ErrMissing
	case errors.Is(err, fs.ErrExist):
		err = errExists
	case errors.Is(err, io.EOF):
		err = ErrDamaged
	}
	return fmt.Errorf("%s: %w", f.URL(key), err)
}

// URL implements Store.
func (f Folder) URL(key string) string { return FolderScheme + f.path(key) }

// Prepare makes the directories. Nothing else does, so a volume that is unmounted
// under a server is an outage.
func (f Folder) Prepare() error {
	for _, dir := range []string{manifestsDir, FilesDir, journalDir} {
		if err := durable.MakeDir(f.FS, f.path(dir)); err != nil {
			return f.explain(dir, err)
		}
	}
	return f.explain("", errors.Join(durable.SyncDir(f.FS, f.Path), durable.SyncDir(f.FS, f.FS.PathDir(f.Path))))
}

// Present implements Store.
func (f Folder) Present() error {
	if _, err := f.FS.Stat(f.path(manifestsDir)); err != nil {
		return fmt.Errorf("the backup %s is gone, or its volume is not mounted: %w", f.URL(""), err)
	}
	return nil
}

// Put implements Store.
func (f Folder) Put(_ context.Context, key string, write func(io.Writer) error) error {
	err := durable.WriteFile(f.FS, f.path(key), write)
	if err == nil {
		err = durable.SyncDir(f.FS, f.FS.PathDir(f.path(key)))
	}
	if err != nil {
		_ = f.FS.Remove(f.path(key)) // on a full disk, retries must not pile up
		return cmp.Or(f.Present(), fmt.Errorf("%s: %w", f.URL(key), err))
	}
	return nil
}

// Create links a draft to its name, which unlike a rename fails if that is taken.
func (f Folder) Create(_ context.Context, key string, data []byte) error {
	draft := f.path(key + "." + rand.Text())
	err := durable.WriteFile(f.FS, draft, durable.Bytes(data))
	if err == nil {
		err = f.FS.Link(draft, f.path(key))
	}
	_ = f.FS.Remove(draft) // or a later commit does
	if err == nil {
		err = durable.SyncDir(f.FS, f.FS.PathDir(draft))
	}
	return f.explain(key, err)
}

// Get implements Store.
func (f Folder) Get(_ context.Context, key string) ([]byte, error) {
	data, err := durable.ReadFile(f.FS, f.path(key))
	return data, f.explain(key, err)
}

// ReadAt implements Store.
func (f Folder) ReadAt(_ context.Context, key string, p []byte, offset int64) error {
	file, err := f.FS.Open(f.path(key))
	if err == nil {
		defer file.Close()
		_, err = file.ReadAt(p, offset)
	}
	return f.explain(key, err)
}

// List implements Store.
func (f Folder) List(_ context.Context, dir string) (map[string]int64, error) {
	names, err := f.FS.List(f.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, f.explain(dir, err)
	}
	sizes := map[string]int64{}
	for _, name := range names {
		// One that has just gone stays listed: if it was a manifest, there is a newer one.
		sizes[dir+name] = 0
		if info, err := f.FS.Stat(f.path(dir + name)); err == nil {
			sizes[dir+name] = info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, f.explain(dir+name, err)
		}
	}
	return sizes, nil
}

// Remove implements Store.
func (f Folder) Remove(_ context.Context, key string) error {
	if err := f.FS.Remove(f.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return f.explain(key, err)
	}
	return nil
}
