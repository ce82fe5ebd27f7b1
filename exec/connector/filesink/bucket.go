package filesink

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"freshet/checkpoint/s3"
)

// bucket is a volume in S3, where a request may take effect after its sender has
// died or given up. So each Open rewrites the marker with a new fence, the marker
// is replaced only on condition that it is unchanged, and hidden names carry the
// fence. A rename is a copy and a removal, and Open may repeat it.
type bucket struct {
	*s3.Bucket
	prefix string // empty, or ends in a slash
	ctx    context.Context
	etag   string // of the marker as it was last read or written
}

func (b *bucket) locate(ctx context.Context) (string, error) {
	b.ctx = ctx
	return strings.TrimSuffix(b.URL(b.prefix), "/"), nil
}

func (b *bucket) list() (names []string, err error) {
	for _, start := range []string{hiddenPrefix, visiblePrefix} {
		err := b.List(b.ctx, b.prefix+start, func(o s3.Object) bool {
			name := o.Key[len(b.prefix):]
			names = append(names, name)
			return !isName(name, visiblePrefix)
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (b *bucket) settle(bool) (string, error) {
	b.AbortUploads(b.ctx, b.prefix+hiddenPrefix)
	return rand.Text(), nil
}

func (b *bucket) release() {}

func (b *bucket) readMarker() (data []byte, err error) {
	if data, b.etag, err = b.Get(b.ctx, b.prefix+markerName, maxMarkerBytes); errors.Is(err, s3.ErrMissing) {
		return nil, nil
	}
	return data, err
}

func (b *bucket) writeMarker(data []byte) (err error) {
	b.etag, err = b.Replace(b.ctx, b.prefix+markerName, data, b.etag)
	return err
}

func (b *bucket) remove(name string) error { return b.Remove(b.ctx, b.prefix+name) }

func (b *bucket) rename(from, to string) error {
	if err := b.Copy(b.ctx, b.prefix+from, b.prefix+to); err != nil {
		return err
	}
	return b.remove(from)
}

func (b *bucket) create(name string) (draft, error) {
	return upload{b.NewUpload(b.ctx, b.prefix+name)}, nil
}

type upload struct{ *s3.Upload }

func (u upload) seal() error { return u.Finish() }

// abandon leaves any parts to the next Open.
func (upload) abandon() {}
