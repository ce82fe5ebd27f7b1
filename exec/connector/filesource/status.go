package filesource

import (
	"io/fs"

	"golang.org/x/sys/unix"

	"freshet/exec/connector"
)

// identity tells a file from all others, whatever its name. Inodes are reused,
// so it includes the time of birth where the file system keeps one.
type identity struct {
	Device, Inode uint64
	BornNanos     int64
}

// status is what a stat says of a path.
type status struct {
	kind kind
	identity
	size          int64
	modifiedNanos int64
}

type kind uint8

const (
	absent kind = iota
	regular
	folder
	special // a link, pipe or device
)

// statPath does not follow a link at the end of path.
func statPath(path string) (status, error) {
	found, err := stat(unix.AT_FDCWD, path)
	if err != nil && !connector.IsMissing(err) {
		return status{}, connector.FileError(&fs.PathError{Op: "stat", Path: path, Err: err})
	}
	return found, nil
}

func kindOf(mode uint32) kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return regular
	case unix.S_IFDIR:
		return folder
	}
	return special
}
