// Package s3 is what backups and the file connectors need of an object store. It
// uses only keys that it is given, and never asks a metadata service for any.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// Scheme starts a path in an object store.
	Scheme = "s3://"

	requestTimeout = 2 * time.Minute
	tries          = 3 // of one request; the engine tries again after that
)

// Bucket is a client of one bucket. It is safe for concurrent use.
type Bucket struct {
	Name   string
	client minio.Core
	reword func(url string, err error) error
}

// transport is shared, so that a client needs no closing.
var transport = sync.OnceValue(func() http.RoundTripper {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression, t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = true, 16, time.Minute
	return t
})

// Config names a bucket. What it leaves out comes from the AWS_* variables.
type Config struct {
	Bucket, Region, Endpoint string
	KeyID, Secret, Token     string

	// Explain, unless nil, words the failures other than ErrMissing and ErrChanged.
	Explain func(url string, err error) error
}

// New returns a client without connecting. If the endpoint is bad, the bucket
// serves only to give names.
func New(c Config) (*Bucket, error) {
	if c.KeyID == "" && c.Secret == "" {
		c.KeyID, c.Secret, c.Token = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	}
	config := &minio.Options{
		Creds: credentials.NewStaticV4(c.KeyID, c.Secret, c.Token), Transport: transport(), MaxRetries: tries,
		Region: cmp.Or(c.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	address := cmp.Or(c.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if address == "" {
		address = "s3.amazonaws.com" // which tells a bucket's region
	} else if config.Region == "" {
		config.Region = "us-east-1"
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	b := &Bucket{Name: c.Bucket, reword: c.Explain}
	endpoint, err := url.Parse(address)
	if err == nil {
		config.Secure = endpoint.Scheme == "https"
		b.client.Client, err = minio.New(endpoint.Host, config)
	}
	if err != nil || !config.Secure && endpoint.Scheme != "http" || strings.Trim(endpoint.Path, "/") != "" {
		return b, errors.New("the endpoint must be an address such as http://localhost:9000")
	}
	return b, nil
}

// URL returns the name by which people know a key.
func (b *Bucket) URL(key string) string { return Scheme + b.Name + "/" + key }

// The errors that callers tell apart.
var (
	ErrMissing = errors.New("the object does not exist")
	ErrChanged = errors.New("the object has changed")
)

func (b *Bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey:
		err = ErrMissing
	case response.StatusCode == http.StatusPreconditionFailed:
		err = ErrChanged
	case b.reword != nil:
		return b.reword(b.URL(key), err)
	}
	return fmt.Errorf("%s: %w", b.URL(key), err)
}

// Object is one version of a key.
type Object struct {
	Key, ETag string
	Size      int64
	Modified  time.Time
}

// List visits the objects whose keys have a prefix, in order and page by page,
// for as long as visit returns true.
func (b *Bucket) List(ctx context.Context, prefix string, visit func(Object) bool) error {
	for o := range b.client.ListObjectsIter(ctx, b.Name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if o.Err != nil {
			return b.explain(prefix, o.Err)
		} else if !visit(Object{o.Key, o.ETag, o.Size, o.LastModified}) {
			return nil
		}
	}
	return b.explain(prefix, ctx.Err()) // a listing that is cut off must not pass for whole
}
