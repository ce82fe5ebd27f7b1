package archive

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/retry"
)

const (
	// maxWaitingBytes of records make Append wait.
	maxWaitingBytes = 64 << 20

	// An upload that takes longer than this, and a microsecond for each byte, is begun again.
	uploadPatience = 10 * time.Second
)

// journal commits the records that wait together, one part at a time.
type journal struct {
	*Archive

	mu       sync.Mutex
	changed  sync.Cond
	waiting  []entry
	bytes    int
	through  uint64        // the last epoch that is committed
	unlisted []backup.Part // committed, and perhaps in no manifest
}

type entry struct {
	epoch  uint64
	pieces [][]byte
	done   func(error)
}

func (j *journal) init(a *Archive) {
	m := a.manifest()
	j.Archive, j.through, j.changed.L = a, m.Epoch(), &j.mu
	context.AfterFunc(a.ctx, func() { j.change(func() {}) })
}

func (j *journal) change(apply func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	apply()
	j.changed.Broadcast()
}

// await runs under the lock, and fails if the archive ends first.
func (j *journal) await(ready func() bool) error {
	for j.ctx.Err() == nil && !ready() {
		j.changed.Wait()
	}
	return context.Cause(j.ctx)
}

// Reserve implements checkpoint.Home.
func (a *Archive) Reserve(int) error { return nil }

// Append implements checkpoint.Home.
func (a *Archive) Append(epoch uint64, pieces [][]byte, done func(error)) {
	j := &a.journal
	a.last = epoch
	j.mu.Lock()
	err := j.await(func() bool { return j.bytes < maxWaitingBytes })
	if err == nil {
		j.waiting = append(j.waiting, entry{epoch, pieces, done})
		for _, piece := range pieces {
			j.bytes += len(piece)
		}
		j.changed.Broadcast()
	}
	if j.mu.Unlock(); err != nil {
		done(err)
	}
}

func (j *journal) run() {
	for {
		j.mu.Lock()
		ended := j.await(func() bool { return len(j.waiting) > 0 })
		taken, bytes := j.waiting, j.bytes
		j.waiting, j.bytes = nil, 0
		j.changed.Broadcast()
		j.mu.Unlock()
		err := ended
		if err == nil {
			if err = j.commit(taken, bytes); err != nil {
				j.fail(err)
			}
		}
		for _, e := range taken {
			e.done(err)
		}
		if ended != nil {
			return
		}
	}
}

func (j *journal) commit(entries []entry, bytes int) error {
	records := make([][][]byte, len(entries))
	for i, e := range entries {
		records[i] = e.pieces
	}
	var part backup.Part
	err := j.persist(func() (err error) {
		ctx, cancel := context.WithTimeout(j.ctx, uploadPatience+time.Duration(bytes)*time.Microsecond)
		defer cancel()
		part, err = backup.UploadPart(ctx, j.config.Store, j.generation, entries[0].epoch, records)
		return err
	})
	if err == nil {
		err = j.config.Arbiter.Commit(j.ctx, j.generation, part)
	}
	if err == nil {
		j.change(func() { j.through, j.unlisted = part.Last, append(j.unlisted, part) })
	}
	return err
}

// awaitCommit returns when an epoch is committed.
func (j *journal) awaitCommit(epoch uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.await(func() bool { return j.through >= epoch })
}

func (j *journal) committedParts() []backup.Part {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.unlisted)
}

// mirror moves the committed parts from the arbiter's list to the manifest's.
func (a *Archive) mirror() {
	j, forgotten := &a.journal, uint64(0)
	for retry.Wait(a.ctx, cmp.Or(a.config.MirrorInterval, time.Second)) {
		parts, m := j.committedParts(), a.manifest()
		if len(parts) > 0 && parts[len(parts)-1].Last > m.Epoch() && a.publish(func(m *backup.Manifest) { m.Extend(parts...) }) != nil {
			return
		}
		j.change(func() { j.unlisted = j.unlisted[len(parts):] })
		if m = a.manifest(); m.Epoch() > forgotten {
			forgotten = m.Epoch()
			if err := a.config.Arbiter.Forget(a.ctx, forgotten); err != nil {
				a.fail(err)
			}
		}
	}
}
