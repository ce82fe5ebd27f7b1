// Package durable has the file operations that the store and the journal share:
// directory changes that a power cut cannot undo, and direct writes.
package durable

import (
	"errors"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SyncDir makes the entries of a directory durable.
func SyncDir(files vfs.FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// MakeDir makes a directory and any missing parents, durably.
func MakeDir(files vfs.FS, path string) error {
	if _, err := files.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := files.PathDir(files.PathJoin(path))
	if parent != path && parent != "." {
		if err := MakeDir(files, parent); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDir(files, parent)
}
