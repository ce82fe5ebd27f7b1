package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"freshet/checkpoint/s3"
)

// The errors that callers tell apart.
var (
	ErrMissing = s3.ErrMissing
	ErrDamaged = errors.New("the object is damaged")
	errExists  = s3.ErrChanged
)

// Refusal is a failure that no retry mends.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// Refuse returns a Refusal.
func Refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// Refused reports whether err is a Refusal.
func Refused(err error) bool { return errors.As(err, new(Refusal)) }

// Store holds objects. It is safe for concurrent use, and a write that has
// returned is durable.
type Store interface {
	URL(key string) string
	// Prepare precedes the first write.
	Prepare() error
	// Present fails if what Prepare made is gone, as with a volume that is not mounted.
	Present() error
	// Put writes an object under a key that was never used. A failure may leave a part of it.
	Put(ctx context.Context, key string, write func(io.Writer) error) error
	// Create makes an object appear whole, unless the key is taken.
	Create(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	ReadAt(ctx context.Context, key string, p []byte, offset int64) error
	// List returns the sizes of the objects in a directory, by key.
	List(ctx context.Context, dir string) (map[string]int64, error)
	Remove(ctx context.Context, key string) error
}

// OpenStore returns the store at s3://BUCKET/PREFIX or file://DIR, without touching it.
func OpenStore(location string) (Store, error) {
	if dir, ok := strings.CutPrefix(location, FolderScheme); ok && dir != "" {
		dir, err := filepath.Abs(dir)
		return Folder{vfs.Default, dir}, err
	}
	rest, ok := strings.CutPrefix(location, s3.Scheme)
	name, prefix, _ := strings.Cut(rest, "/")
	if !ok || s3utils.CheckValidBucketName(name) != nil {
		return nil, fmt.Errorf("%q is neither s3://BUCKET/PREFIX nor file://DIR", location)
	}
	client, err := s3.New(s3.Config{Bucket: name})
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL: %w", err)
	}
	return bucket{client, strings.TrimLeft(strings.TrimRight(prefix, "/")+"/", "/")}, nil
}

// ListObjects returns the stored sizes of all but the manifests.
func ListObjects(ctx context.Context, s Store) (map[string]int64, error) {
	listing, err := s.List(ctx, FilesDir)
	if err != nil {
		return nil, err
	}
	parts, err := s.List(ctx, journalDir)
	maps.Copy(listing, parts)
	return listing, err
}

const (
	// smallTimeout bounds the requests that carry little, so that a store that hangs is soon noticed.
	smallTimeout     = 20 * time.Second
	maxManifestBytes = 256 << 20
)

type bucket struct {
	client *s3.Bucket
	prefix string
}

func (b bucket) URL(key string) string { return b.client.URL(b.prefix + key) }

func (bucket) Prepare() error { return nil }

func (bucket) Present() error { return nil }

func (b bucket) Put(ctx context.Context, key string, write func(io.Writer) error) error {
	upload := b.client.NewUpload(ctx, b.prefix+key)
	if err := write(upload); err != nil {
		return err
	}
	return upload.Finish()
}

func (b bucket) Create(ctx context.Context, key string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, smallTimeout)
	defer cancel()
	_, err := b.client.Replace(ctx, b.prefix+key, data, "")
	return err
}

func (b bucket) Get(ctx context.Context, key string) ([]byte, error) {
	data, _, err := b.client.Get(ctx, b.prefix+key, maxManifestBytes)
	return data, err
}

func (b bucket) ReadAt(ctx context.Context, key string, p []byte, offset int64) error {
	return b.client.ReadAt(ctx, b.prefix+key, p, offset)
}

func (b bucket) List(ctx context.Context, dir string) (map[string]int64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled, sizes := time.AfterFunc(smallTimeout, cancel), map[string]int64{}
	defer stalled.Stop()
	err := b.client.List(ctx, b.prefix+dir, func(o s3.Object) bool {
		stalled.Reset(smallTimeout)
		sizes[strings.TrimPrefix(o.Key, b.prefix)] = o.Size
		return true
	})
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%s: the store does not answer", b.URL(dir))
	}
	return sizes, err
}

func (b bucket) Remove(ctx context.Context, key string) error {
	return b.client.Remove(ctx, b.prefix+key)
}
