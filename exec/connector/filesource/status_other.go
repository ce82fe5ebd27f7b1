//go:build !linux

package filesource

import "golang.org/x/sys/unix"

// stat looks at a path, or at the open file fd if path is empty.
func stat(fd int, path string) (status, error) {
	var s unix.Stat_t
	var err error
	if path == "" {
		err = unix.Fstat(fd, &s)
	} else {
		err = unix.Lstat(path, &s)
	}
	if err != nil {
		return status{}, err
	}
	return status{kindOf(uint32(s.Mode)), identity{Device: uint64(s.Dev), Inode: s.Ino}, s.Size, s.Mtim.Nano()}, nil
}
