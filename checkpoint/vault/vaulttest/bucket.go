// Package vaulttest has what the tests of vaults and archives share: an object store in
// memory, a workload that has a model, and parcels on several sites.
package vaulttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/s3"
)

// Hook stands around a request. It may delay it, fail it, or lose its answer.
type Hook func(ctx context.Context, verb, key string, request func() error) error

// Bucket is one client's view of a backup.Store in memory.
type Bucket struct {
	mu      *sync.Mutex
	objects map[string][]byte
	hook    Hook
}

// NewBucket returns an empty one that never fails.
func NewBucket() Bucket { return Bucket{mu: new(sync.Mutex), objects: map[string][]byte{}} }

// With returns another client of the same objects.
func (b Bucket) With(hook Hook) Bucket { return Bucket{b.mu, b.objects, hook} }

// Clone returns a bucket with a copy of the objects.
func (b Bucket) Clone() Bucket {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Bucket{mu: new(sync.Mutex), objects: maps.Clone(b.objects)}
}

// ErrOutage is the failure of Flaky.
var ErrOutage = errors.New("the store is away")

// Flaky fails one request in so many, half of them after they have taken effect.
func Flaky(seed uint64, oneIn int) Hook {
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(seed, 0))
	return func(_ context.Context, _, _ string, request func() error) error {
		mu.Lock()
		fate := rng.IntN(2 * oneIn)
		mu.Unlock()
		switch fate {
		case 0:
			_ = request() // its answer is lost
			return ErrOutage
		case 1:
			return ErrOutage
		}
		return request()
	}
}

func (b Bucket) do(ctx context.Context, verb, key string, effect func() error) error {
	request := func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if err := effect(); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	} else if b.hook == nil {
		return request()
	}
	return b.hook(ctx, verb, key, request)
}

// URL implements backup.Store.
func (Bucket) URL(key string) string { return "s3://bucket/" + key }

// Prepare implements backup.Store.
func (Bucket) Prepare() error { return nil }

// Present implements backup.Store.
func (Bucket) Present() error { return nil }

// Put implements backup.Store.
func (b Bucket) Put(ctx context.Context, key string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return b.Create(ctx, key, data.Bytes())
}

// Create implements backup.Store.
func (b Bucket) Create(ctx context.Context, key string, data []byte) error {
	return b.do(ctx, "put", key, func() error {
		if b.objects[key] != nil {
			return s3.ErrChanged
		}
		b.objects[key] = data
		return nil
	})
}

// Get implements backup.Store.
func (b Bucket) Get(ctx context.Context, key string) (data []byte, err error) {
	err = b.do(ctx, "get", key, func() error {
		if data = b.objects[key]; data == nil {
			return backup.ErrMissing
		}
		return nil
	})
	return data, err
}

// ReadAt implements backup.Store.
func (b Bucket) ReadAt(ctx context.Context, key string, p []byte, offset int64) error {
	data, err := b.Get(ctx, key)
	if err == nil {
		_, err = bytes.NewReader(data).ReadAt(p, offset)
	}
	return err
}

// List implements backup.Store.
func (b Bucket) List(ctx context.Context, dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := b.do(ctx, "list", dir, func() error {
		for key, data := range b.objects {
			if strings.HasPrefix(key, dir) {
				sizes[key] = int64(len(data))
			}
		}
		return nil
	})
	return sizes, err
}

// Remove implements backup.Store.
func (b Bucket) Remove(ctx context.Context, key string) error {
	return b.do(ctx, "remove", key, func() error {
		delete(b.objects, key)
		return nil
	})
}
