package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	partBytes    = 16 << 20 // with the limit of 10,000 parts, an object holds 156 GiB
	maxCopyBytes = 5 << 30  // in one request
	copyTimeout  = 30 * time.Minute
)

// digest is what the store checks a body against.
func digest(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (b *Bucket) put(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) (etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options.DisableContentSha256 = true
	info, err := b.client.PutObject(ctx, b.Name, key, bytes.NewReader(data), int64(len(data)), digest(data), "", options)
	return info.ETag, err
}

// Replace writes an object if it still has the given tag, or without one if it
// does not exist, and else fails with ErrChanged. A store that has no conditional
// writes just writes it.
func (b *Bucket) Replace(ctx context.Context, key string, data []byte, etag string) (next string, err error) {
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	if next, err = b.put(ctx, key, data, options); minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented {
		next, err = b.put(ctx, key, data, minio.PutObjectOptions{})
	}
	return next, b.explain(key, err)
}

// Remove removes an object if it exists.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.explain(key, b.client.RemoveObject(ctx, b.Name, key, minio.RemoveObjectOptions{}))
}

// Copy makes an object appear whole under another key.
func (b *Bucket) Copy(ctx context.Context, from, to string) error {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	source, target := minio.CopySrcOptions{Bucket: b.Name, Object: from}, minio.CopyDestOptions{Bucket: b.Name, Object: to}
	info, err := b.client.StatObject(ctx, b.Name, from, minio.StatObjectOptions{})
	if err == nil && info.Size > maxCopyBytes {
		_, err = b.client.ComposeObject(ctx, target, source)
	} else if err == nil {
		_, err = b.client.Client.CopyObject(ctx, target, source)
	}
	return b.explain(from, err)
}

// AbortUploads frees the parts of the unfinished uploads below a prefix, as far
// as it has the right to. They are invisible, and only cost money.
func (b *Bucket) AbortUploads(ctx context.Context, prefix string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, _ := b.client.ListMultipartUploads(ctx, b.Name, prefix, "", "", "", 1000)
	for _, upload := range found.Uploads {
		_ = b.client.AbortMultipartUpload(ctx, b.Name, upload.Key, upload.UploadID)
	}
}

// Upload writes an object of any size, and holds one part of it in memory.
type Upload struct {
	ctx    context.Context
	bucket *Bucket
	key    string
	id     string // once it has parts
	parts  []minio.CompletePart
	buffer []byte
}

// NewUpload starts an object, which exists once Finish has succeeded.
func (b *Bucket) NewUpload(ctx context.Context, key string) *Upload {
	return &Upload{ctx: ctx, bucket: b, key: key}
}

func (u *Upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(u.buffer) == partBytes {
			if err := u.sendPart(); err != nil {
				return 0, u.bucket.explain(u.key, err)
			}
		}
		n := min(len(rest), partBytes-len(u.buffer))
		u.buffer, rest = append(u.buffer, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *Upload) sendPart() (err error) {
	ctx, cancel := context.WithTimeout(u.ctx, requestTimeout)
	defer cancel()
	b := u.bucket
	if u.id == "" {
		if u.id, err = b.client.NewMultipartUpload(ctx, b.Name, u.key, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	options := minio.PutObjectPartOptions{Md5Base64: digest(u.buffer), DisableContentSha256: true}
	part, err := b.client.PutObjectPart(ctx, b.Name, u.key, u.id, len(u.parts)+1, bytes.NewReader(u.buffer), int64(len(u.buffer)), options)
	u.parts, u.buffer = append(u.parts, minio.CompletePart{PartNumber: len(u.parts) + 1, ETag: part.ETag}), u.buffer[:0]
	return err
}

// Finish makes the object.
func (u *Upload) Finish() (err error) {
	b := u.bucket
	if u.id == "" {
		_, err = b.put(u.ctx, u.key, u.buffer, minio.PutObjectOptions{})
	} else if err = u.sendPart(); err == nil {
		ctx, cancel := context.WithTimeout(u.ctx, copyTimeout)
		defer cancel()
		_, err = b.client.CompleteMultipartUpload(ctx, b.Name, u.key, u.id, u.parts, minio.PutObjectOptions{})
	}
	return b.explain(u.key, err)
}
