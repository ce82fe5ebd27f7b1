package filesource

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"freshet/checkpoint/s3"
	"freshet/exec/connector"
	"freshet/exec/connector/s3option"
	"freshet/sql/option"
)

// bucket is a store in S3. An object is known by its key and its tag, so one that
// is copied to another key is a new file.
type bucket struct {
	*s3.Bucket
	root     string // a key, or what precedes a slash in the keys
	folder   bool   // root can only be the second
	patterns []string
	interval time.Duration
}

func newBucket(options *option.Reader) (*bucket, string) {
	client, path := s3option.New(options)
	b := &bucket{Bucket: client, root: path}
	options.Spelling("refresh_interval", "refresh.interval.sec") // refuses both at once
	seconds := options.Int("refresh.interval.sec", 1, 1, 1<<20)
	b.interval = options.Duration("refresh_interval", time.Duration(seconds)*time.Second)
	if first := strings.IndexAny(path, wildcards); first >= 0 {
		b.root = path[:strings.LastIndexByte(path[:first], '/')+1]
		b.patterns = strings.Split(path[len(b.root):], "/")
	}
	if pattern, given := options.Lookup("match_pattern"); given && b.patterns != nil {
		options.Invalid("match_pattern", "either this option or a pattern in the path")
	} else if given {
		if b.patterns = strings.Split(pattern, "/"); len(b.patterns) == 1 {
			b.patterns = []string{"**", pattern}
		}
		for len(b.patterns) > 1 && !strings.ContainsAny(b.patterns[0], wildcards) {
			b.root, b.patterns = strings.TrimLeft(strings.TrimSuffix(b.root, "/")+"/"+b.patterns[0], "/"), b.patterns[1:]
		}
	}
	b.folder = b.root == "" || b.patterns != nil || strings.HasSuffix(b.root, "/")
	b.root = strings.TrimSuffix(b.root, "/")
	return b, client.URL(path)
}

func (b *bucket) prefix() string { return strings.TrimPrefix(b.root+"/", "/") }

func (b *bucket) WouldRead(path string) bool {
	below, inside := strings.CutPrefix(path, b.URL(b.prefix()))
	return inside && !strings.HasSuffix(below, "/") && below != "" && matches(b.patterns, strings.FieldsFunc(below, func(c rune) bool { return c == '/' }))
}

func (b *bucket) list(ctx context.Context) (found listing, err error) {
	if err := checkPatterns(b.URL(b.prefix()+strings.Join(b.patterns, "/")), b.patterns); err != nil {
		return found, err
	}
	add := func(o s3.Object) {
		sum := xxh3.HashString128(o.Key + "\x00" + o.ETag)
		found.entries = append(found.entries, entry{b.URL(o.Key), o.Key, o.ETag, status{regular, identity{sum.Hi, sum.Lo, o.Size}, o.Size, o.Modified.UnixNano()}, nil})
	}
	err = b.List(ctx, b.prefix(), func(o s3.Object) bool {
		if b.WouldRead(b.URL(o.Key)) {
			add(o)
		}
		return true
	})
	if err == nil && len(found.entries) == 0 && !b.folder {
		err = b.List(ctx, b.root, func(o s3.Object) bool {
			if o.Key == b.root {
				add(o)
			}
			return false
		})
	}
	found.missing = len(found.entries) == 0
	return found, err
}

func (*bucket) findMoved([]*file, listing) (map[identity]entry, error) { return nil, nil }
func (*bucket) sealed() bool                                           { return true }

func (b *bucket) stale(_ listing, age, cost time.Duration) bool {
	return age >= max(b.interval, busyListShare*cost)
}

func (b *bucket) open(ctx context.Context, e entry) (handle, error) {
	return object{b.NewReader(ctx, s3.Object{Key: e.path, ETag: e.etag, Size: e.size})}, nil
}

type object struct{ *s3.Reader }

func (object) release() {}

func (o object) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.Reader.ReadAt(p, offset)
	if errors.Is(err, s3.ErrChanged) || errors.Is(err, s3.ErrMissing) {
		err = connector.ErrStale
	}
	return n, err
}
