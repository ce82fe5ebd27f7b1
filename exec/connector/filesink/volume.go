package filesink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/exec/connector"
	"freshet/sql"
)

// volume is a folder in a file system or in a bucket. What its calls have done is
// durable when they return, except for remove.
type volume interface {
	// locate resolves the folder anew, since links can change while a sink is closed,
	// and returns its path. Later calls end with ctx.
	locate(ctx context.Context) (path string, err error)

	// list makes the folder, and returns its hidden names and at least one visible one.
	list() ([]string, error)

	// settle makes sure that nothing which an earlier process began takes effect later.
	// It returns what the marker must be written with, if it must be written.
	settle(claimed bool) (fence string, err error)

	// release undoes what settle has set up.
	release()

	// readMarker returns nil if there is none.
	readMarker() ([]byte, error)

	// writeMarker replaces the marker in one step.
	writeMarker(data []byte) error

	create(name string) (draft, error)
	rename(from, to string) error
	remove(name string) error
}

// draft is a file being written. One of seal and abandon ends it.
type draft interface {
	io.Writer
	seal() error
	abandon()
}

type disk struct {
	env        connector.Env
	fs         vfs.FS
	name       string // as the user wrote it
	root, path string // the files directory and the folder, resolved
	writer     string // see revokeOthers; empty on a single server
}

func (d *disk) locate(context.Context) (_ string, err error) {
	if d.path, err = d.env.Resolve(d.name); err == nil {
		d.root, err = connector.Env{FilesDir: d.env.FilesDir}.Resolve(".")
	}
	return d.path, err
}

func (d *disk) list() ([]string, error) {
	if info, err := d.fs.Stat(d.path); err == nil && !info.IsDir() {
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "path %q is not a folder", d.name).
			WithHint("A file sink writes many files. Name a folder, such as 'out/'.")
	}
	if err := d.fs.MkdirAll(d.path, 0o777); err != nil {
		return nil, err
	}
	return d.fs.List(d.path)
}

func (d *disk) settle(claimed bool) (fence string, err error) {
	if d.env.Reign != nil {
		if fence, err = d.revokeOthers(); err != nil {
			return "", err
		}
	}
	if claimed {
		return fence, syncDir(d.fs, d.path) // a process that was killed may have left the marker unsynced
	}
	for dir := d.path; dir != d.root && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := syncDir(d.fs, filepath.Dir(dir)); err != nil {
			return "", err
		}
	}
	return fence, nil
}

// revokeOthers stands in for the conditional write that file systems lack. Each opener
// prepares its markers in a subfolder of its own, and removes those of the others, who
// can then neither make a marker nor rename one into place.
func (d *disk) revokeOthers() (fence string, err error) {
	fence = rand.Text()
	d.writer = writerPrefix + fence
	if err := d.fs.MkdirAll(d.join(d.writer), 0o777); err != nil {
		return "", err
	}
	names, err := d.fs.List(d.path)
	err = cmp.Or(err, d.env.Reign.Check())
	for _, name := range names {
		if err == nil && name != d.writer && strings.HasPrefix(name, writerPrefix) {
			err = d.fs.RemoveAll(d.join(name))
		}
	}
	return fence, err
}

func (d *disk) release() {
	if d.writer != "" {
		_ = d.fs.RemoveAll(d.join(d.writer)) // or the next Open does
		d.writer = ""
	}
}

func (d *disk) readMarker() ([]byte, error) {
	file, err := d.fs.Open(d.join(markerName))
	if connector.IsMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxMarkerBytes))
	return data, errors.Join(err, file.Close())
}

func (d *disk) writeMarker(data []byte) error {
	next := filepath.Join(d.writer, nextMarkerName)
	file, err := d.fs.Create(d.join(next), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return d.rename(next, markerName)
}

func (d *disk) join(name string) string  { return filepath.Join(d.path, name) }
func (d *disk) remove(name string) error { return d.fs.Remove(d.join(name)) }

func (d *disk) rename(from, to string) error {
	if err := d.fs.Rename(d.join(from), d.join(to)); err != nil {
		return err
	}
	return syncDir(d.fs, d.path)
}

func syncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d *disk) create(name string) (draft, error) {
	file, err := d.fs.Create(d.join(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return diskFile{file, d, name}, nil
}

type diskFile struct {
	vfs.File
	disk *disk
	name string
}

func (f diskFile) seal() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return syncDir(f.disk.fs, f.disk.path)
}

// abandon may fail: Open removes what is left.
func (f diskFile) abandon() { _, _ = f.Close(), f.disk.remove(f.name) }

func within(dir, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
