package filesource

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"freshet/exec/connector"
	"freshet/sql"
)

const (
	// A path with over fewFiles is listed for one part in busyListShare of the time
	// while its folders change, and otherwise for one in idleListShare.
	fewFiles      = 1000
	busyListShare = 10
	idleListShare = 200

	// coarsestClock is the step in which a file system may keep times.
	coarsestClock = 2 * time.Second
)

// disk is a store in the file system.
type disk struct {
	env  connector.Env
	path string
}

func (*disk) sealed() bool { return false }

func (*disk) stale(last listing, age, cost time.Duration) bool {
	if len(last.entries) <= fewFiles || age >= idleListShare*cost {
		return true
	}
	return age >= busyListShare*cost && slices.ContainsFunc(last.folders, func(dir entry) bool {
		now, err := statPath(dir.path)
		return err != nil || now != dir.status || last.at.Sub(time.Unix(0, dir.modifiedNanos)).Abs() < coarsestClock
	})
}

// findMoved searches the folder of each file.
func (d *disk) findMoved(unlisted []*file, found listing) (map[identity]entry, error) {
	// A volume that is away for a while must not be read anew when it is back.
	if _, dir, _ := d.locate(filepath.Dir(unlisted[0].name)); found.missing && dir.kind == absent {
		return nil, sql.Errorf(sql.UndefinedFile, sql.NoPos, "the folder of path %q has disappeared", d.path).
			WithHint("Put it back, or create an empty one to go on without its files.")
	}
	moved, folders := map[identity]entry{}, map[string]map[identity]entry{}
	for _, f := range unlisted {
		if f.path != "" {
			if found, err := statPath(f.path); err == nil && found.identity == f.Identity {
				moved[f.Identity] = entry{name: f.name, path: f.path, status: found}
				continue
			}
		}
		dir := filepath.Dir(f.name)
		if folders[dir] == nil {
			var err error
			if folders[dir], err = d.neighbours(dir); err != nil {
				return nil, err
			}
		}
		if e, ok := folders[dir][f.Identity]; ok {
			moved[f.Identity] = e
		}
	}
	return moved, nil
}

type diskFile struct {
	entry
	in *os.File // nil while it is released
}

func (*disk) open(_ context.Context, e entry) (handle, error) {
	f := &diskFile{entry: e}
	return f, f.open()
}

// open fails with ErrStale unless the path is still the listed file. That also
// keeps a link that was put there since from leading anywhere else.
func (f *diskFile) open() error {
	fd, err := syscall.Open(f.path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if connector.IsMissing(err) {
		return connector.ErrStale
	} else if err != nil {
		return connector.FileError(&os.PathError{Op: "open", Path: f.path, Err: err})
	}
	found, err := stat(fd, "")
	f.in = os.NewFile(uintptr(fd), f.path)
	switch {
	case err != nil:
		err = connector.FileError(&os.PathError{Op: "stat", Path: f.path, Err: err})
	case found.identity != f.identity:
		err = connector.ErrStale
	default:
		return nil
	}
	f.release()
	return err
}

func (f *diskFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.in == nil {
		if err := f.open(); err != nil {
			return 0, err
		}
	}
	n, err := f.in.ReadAt(p, offset)
	switch {
	case errors.Is(err, io.EOF):
		return n, connector.ErrStale
	case err != nil:
		return n, connector.FileError(err)
	case f.witness != nil:
		f.witness.note(p, offset)
	}
	return n, nil
}

func (f *diskFile) release() {
	if f.in != nil {
		f.in.Close()
		f.in = nil
	}
}
