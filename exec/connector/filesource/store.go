package filesource

import (
	"context"
	"io"
	"time"
)

// store is where the files of a source are: a file system or a bucket.
type store interface {
	list(ctx context.Context) (listing, error)

	// open fails with ErrStale, at once or in a read, unless the file is still the
	// one that was listed.
	open(ctx context.Context, e entry) (handle, error)

	// findMoved looks for files that the path no longer names, under other names.
	findMoved(unlisted []*file, found listing) (map[identity]entry, error)

	// stale reports whether it is worth listing again, the last time being age ago.
	stale(last listing, age, cost time.Duration) bool

	// sealed reports whether files never grow, and change only with their identity.
	sealed() bool

	// WouldRead reports whether a file at a resolved path would be read, links aside.
	WouldRead(path string) bool
}

type handle interface {
	io.ReaderAt

	// release frees what the system has few of. A later read takes it again.
	release()
}

// entry is a regular file as a poll has found it.
type entry struct {
	name string // as the user would write it
	path string // absolute and allowed by Resolve, or a key
	etag string
	status

	witness *witness // set if it is borrowed
}

// listing is what a source's path names. A file with several names appears once.
type listing struct {
	entries []entry
	folders []entry // those that were walked, as they were before
	root    string  // the part of the path before any wildcard
	glob    bool
	missing bool // root does not exist
	at      time.Time

	links []sign // met in the folders; what one leads to can change while its folder does not
}
