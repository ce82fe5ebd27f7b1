package archive

import (
	"bytes"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
)

// A replay fetches ahead by up to so many parts, and so many bytes unless one has more.
const (
	aheadParts = 16
	aheadBytes = 128 << 20
)

// Restore implements checkpoint.Home, for a backup that has just been adopted.
func (a *Archive) Restore(apply func(epoch uint64, record []byte) error, leap func(checkpoint.Leap) error) error {
	if !a.manifest().Adopted {
		return nil
	}
	if err := a.Replay(apply); err != nil {
		return err
	}
	l := checkpoint.NewLeap(a.last, a.config.Now())
	if err := leap(l); err != nil {
		return err
	}
	a.last = l.To
	a.journal.change(func() { a.journal.through = l.To })
	a.begin(true)
	return a.Finish().Err
}

// Replay implements checkpoint.Home.
func (a *Archive) Replay(apply func(epoch uint64, record []byte) error) error {
	// A checkpoint during the replay drops only parts that have been fetched.
	parts := a.manifest().Journal
	ctx, cancel := context.WithCancel(a.ctx)
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer cancel()
	room, ahead := semaphore.NewWeighted(aheadBytes), make(chan func() ([][]byte, error), aheadParts)
	fetching.Go(func() {
		defer close(ahead)
		for _, part := range parts {
			if room.Acquire(ctx, min(part.Size, aheadBytes)) != nil {
				return
			}
			fetch := sync.OnceValues(func() ([][]byte, error) { return a.fetch(ctx, part) })
			select {
			case ahead <- fetch:
				fetching.Go(func() { _, _ = fetch() })
			case <-ctx.Done():
				return
			}
		}
	})
	for _, part := range parts {
		fetch, ok := <-ahead
		if !ok {
			return context.Cause(ctx)
		}
		records, err := fetch()
		for i := 0; i < len(records) && err == nil; i++ {
			if epoch := part.First + uint64(i); epoch > a.last {
				a.last = epoch
				err = apply(epoch, records[i])
			}
		}
		if room.Release(min(part.Size, aheadBytes)); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) fetch(ctx context.Context, part backup.Part) ([][]byte, error) {
	contents := bytes.NewBuffer(make([]byte, 0, part.Size))
	err := backup.Persist(ctx, a.config.Log, func() error {
		contents.Reset()
		return part.Download(ctx, a.config.Store, contents)
	})
	if err != nil {
		return nil, err
	}
	records, ok := part.Records(contents.Bytes())
	if !ok {
		return nil, backup.Refuse("%s: %w", a.config.Store.URL(part.Key), backup.ErrDamaged)
	}
	return records, nil
}
