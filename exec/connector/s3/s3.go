// Package s3 is what the file connectors need of an object store. It uses only
// keys that it is given, and never asks a metadata service for any.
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
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

const (
	// Scheme starts a path in an object store.
	Scheme = "s3://"

	requestTimeout = 2 * time.Minute
	tries          = 3 // of one request; the engine tries again after that
)

// Named reports whether a connector's files are in an object store.
func Named(c *catalog.Connector, options *option.Reader) bool {
	return strings.HasPrefix(strings.ToLower(c.Name), "s3") || strings.HasPrefix(options.String("path", ""), Scheme)
}

// Bucket is a client of one bucket. It is safe for concurrent use.
type Bucket struct {
	Name   string
	client minio.Core
}

// transport is shared, so that a client needs no closing.
var transport = sync.OnceValue(func() http.RoundTripper {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression, t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = true, 16, time.Minute
	return t
})

// New reads the options that name a place, and returns its bucket and its path
// within that. After a bad option the bucket must not be used.
func New(options *option.Reader) (b *Bucket, path string) {
	either := func(name, other string) string { return options.String(name, options.String(other, "")) }
	b, path = &Bucket{Name: either("bucket", "s3.bucket_name")}, either("path", "s3.path")
	if rest, ok := strings.CutPrefix(path, Scheme); ok {
		given := b.Name
		if b.Name, path, _ = strings.Cut(rest, "/"); given != "" && given != b.Name {
			options.Invalid("path", "a path within the bucket that s3.bucket_name gives")
		}
	}
	if b.Name == "" && path == "" {
		options.Required("path")
	} else if s3utils.CheckValidBucketName(b.Name) != nil {
		options.Invalid("path", "'s3://BUCKET/PREFIX' with a valid name of a bucket, or the option s3.bucket_name")
	}

	id, secret := either("access_key_id", "s3.credentials.access"), either("secret_access_key", "s3.credentials.secret")
	token := either("session_token", "s3.credentials.session_token")
	switch {
	case id == "" && secret == "":
		id, secret, token = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	case id == "":
		options.Required("s3.credentials.access")
	case secret == "":
		options.Required("s3.credentials.secret")
	}
	config := &minio.Options{
		Creds: credentials.NewStaticV4(id, secret, token), Transport: transport(), MaxRetries: tries,
		Region: cmp.Or(either("region", "s3.region_name"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	address := cmp.Or(either("endpoint", "s3.endpoint_url"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if address == "" {
		address = "s3.amazonaws.com" // which tells a bucket's region
	} else if config.Region == "" {
		config.Region = "us-east-1"
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err := url.Parse(address)
	if err == nil {
		config.Secure = endpoint.Scheme == "https"
		b.client.Client, err = minio.New(endpoint.Host, config)
	}
	if err != nil || !config.Secure && endpoint.Scheme != "http" || strings.Trim(endpoint.Path, "/") != "" {
		name := "s3.endpoint_url"
		if _, given := options.Lookup("endpoint"); given {
			name = "endpoint"
		}
		options.Invalid(name, "an address such as 'http://localhost:9000', here or in AWS_ENDPOINT_URL")
	}
	return b, strings.TrimLeft(path, "/")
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
	failure := func(code sql.Code) *sql.Error { return sql.Errorf(code, sql.NoPos, "%s: %v", b.URL(key), err) }
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchBucket:
		return failure(sql.UndefinedFile).WithHint("Create the bucket, or check its name.")
	case response.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", b.URL(key), ErrMissing)
	case response.StatusCode == http.StatusPreconditionFailed:
		return fmt.Errorf("%s: %w", b.URL(key), ErrChanged)
	case response.StatusCode == http.StatusForbidden, response.StatusCode == http.StatusUnauthorized:
		return failure(sql.InvalidAuthorization).
			WithHint("Check s3.credentials.access and s3.credentials.secret, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and their rights.")
	case response.StatusCode == 0:
		return failure(sql.ConnectionFailure).WithHint("Check s3.endpoint_url, or AWS_ENDPOINT_URL.")
	}
	return failure(sql.IOError)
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
