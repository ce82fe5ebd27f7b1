package s3

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/minio/minio-go/v7"
)

// A run of reads in order fetches ahead, by steps that double between these.
const (
	minAheadBytes = 256 << 10
	maxAheadBytes = 4 << 20

	headBytes = 4 << 10 // of the object's start, which is kept
)

// Reader reads one version of an object, and fails with ErrChanged or ErrMissing
// once that is gone. It belongs to one goroutine at a time.
type Reader struct {
	ctx    context.Context
	bucket *Bucket
	object Object

	head  []byte
	block []byte
	start int64 // of block
}

// NewReader returns a reader, which holds no connection between calls.
func (b *Bucket) NewReader(ctx context.Context, o Object) *Reader {
	return &Reader{ctx: ctx, bucket: b, object: o}
}

// ReadAt reads all of p, which lies within the object.
func (r *Reader) ReadAt(p []byte, offset int64) (n int, err error) {
	end := r.start + int64(len(r.block))
	switch {
	case offset < 0 || offset+int64(len(p)) > r.object.Size:
		return 0, io.ErrUnexpectedEOF
	case offset+int64(len(p)) <= int64(len(r.head)), len(p) == 0:
		return copy(p, r.head[min(offset, int64(len(r.head))):]), nil
	case offset < r.start || offset > end:
		if err := r.fetch(p, offset); err != nil {
			return 0, err
		} else if len(p) > headBytes { // it may start a run
			r.block, r.start = r.block[:0], offset+int64(len(p))
		}
		return len(p), nil
	}
	if n = copy(p, r.block[offset-r.start:]); n == len(p) {
		return n, nil
	}
	size := min(int64(max(len(p)-n, min(2*len(r.block), maxAheadBytes), minAheadBytes)), r.object.Size-end)
	r.block, r.start = slices.Grow(r.block[:0], int(size)), end
	if err := r.fetch(r.block[:size], end); err != nil {
		return 0, err
	}
	if r.block = r.block[:size]; end == 0 {
		r.head = bytes.Clone(r.block[:min(size, headBytes)])
	}
	return n + copy(p[n:], r.block), nil
}

func (r *Reader) fetch(p []byte, offset int64) error {
	ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
	defer cancel()
	var options minio.GetObjectOptions
	_, _ = options.SetMatchETag(r.object.ETag), options.SetRange(offset, offset+int64(len(p))-1) // without a tag there is no condition
	body, _, _, err := r.bucket.client.GetObject(ctx, r.bucket.Name, r.object.Key, options)
	if err == nil {
		defer body.Close()
		_, err = io.ReadFull(body, p)
	}
	return r.bucket.explain(r.object.Key, err)
}

// Get returns up to limit bytes of an object, and its tag.
func (b *Bucket) Get(ctx context.Context, key string, limit int64) (data []byte, etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, info, _, err := b.client.GetObject(ctx, b.Name, key, minio.GetObjectOptions{})
	if err == nil {
		defer body.Close()
		data, err = io.ReadAll(io.LimitReader(body, limit))
	}
	return data, info.ETag, b.explain(key, err)
}

// ReadAt reads all of p from an object that never changes, in one request.
func (b *Bucket) ReadAt(ctx context.Context, key string, p []byte, offset int64) error {
	return b.NewReader(ctx, Object{Key: key}).fetch(p, offset)
}
