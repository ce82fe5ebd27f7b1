package filesource

import "golang.org/x/sys/unix"

// stat looks at a path, or at the open file fd if path is empty.
func stat(fd int, path string) (status, error) {
	var s unix.Statx_t
	err := unix.Statx(fd, path, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	if err != nil {
		return status{}, err
	}
	id := identity{Device: unix.Mkdev(s.Dev_major, s.Dev_minor), Inode: s.Ino}
	if s.Mask&unix.STATX_BTIME != 0 {
		id.BornNanos = nanos(s.Btime)
	}
	return status{kindOf(uint32(s.Mode)), id, int64(s.Size), nanos(s.Mtime)}, nil
}

func nanos(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
