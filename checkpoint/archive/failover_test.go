package archive

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint"
	"freshet/checkpoint/vault/vaulttest"
)

var (
	seeds  = flag.Uint64("seeds", 2, "how many random histories to try")
	stride = flag.Int64("stride", 53, "stop a leader at one step in so many; 1 also tries 256 parcels")
)

// origins are what a leader may find, and whether it must then start a timeline.
var origins = []struct {
	name    string
	adopted bool
	make    func(*world)
}{
	{"nothing", false, func(*world) {}},
	{"its own cluster", false, func(w *world) { w.runCluster() }},
	{"a dead cluster", true, func(w *world) {
		w.runCluster()
		w.loseEtcd()
	}},
	{"a single server", true, func(w *world) { w.runSingle(nil) }},
}

// runCluster leaves some commits in the manifest, and some in etcd only.
func (w *world) runCluster() {
	n := w.elect(100, direct)
	n.mirrorInterval = time.Hour
	for range 2 {
		e := n.mustReign()
		ok(w.t, errors.Join(e.commit(4), e.checkpoint(), e.commit(3), e.Close()))
	}
	a, err := n.claim()
	ok(w.t, err)
	ok(w.t, a.Close())
	e := n.mustReign()
	ok(w.t, errors.Join(e.commit(2), e.Close()))
}

// runSingle leaves a backup with a journal, and calls checkpointed at its checkpoint.
func (w *world) runSingle(checkpointed func(*engine)) {
	e := w.openSingle(checkpoint.Config{FS: vfs.NewMem(), Path: "/data", MemoryBytes: 16 << 20, Backup: w.bucket, BackupInterval: time.Millisecond}, 2)
	ok(w.t, errors.Join(e.commit(9), e.checkpoint()))
	if checkpointed != nil {
		checkpointed(e)
	}
	ok(w.t, errors.Join(e.Uploads().Sync(w.t.Context()), e.commit(4)))
	w.awaitUpload(e.last)
	ok(w.t, e.Close())
}

func (w *world) awaitUpload(epoch uint64) {
	eventually(w.t, func() error {
		if got := w.manifest().Epoch(); got < epoch {
			return fmt.Errorf("the backup is at epoch %d of %d", got, epoch)
		}
		return nil
	})
}

// sleeper stops all requests and answers of a node from some step on.
type sleeper struct {
	left         atomic.Int64
	asleep, wake chan struct{}
	dead         bool // is set before it wakes
}

func (s *sleeper) hook(_ context.Context, _, _ string, request func() error) error {
	passes := func() bool {
		switch left := s.left.Add(-1); {
		case left > 0:
			return true
		case left == 0:
			close(s.asleep)
		}
		<-s.wake
		return !s.dead
	}
	if !passes() {
		return context.Canceled
	}
	err := request()
	if !passes() {
		return context.Canceled
	}
	return err
}

// interrupt puts a leader to sleep at a step, and reports whether it had as many.
func interrupt(t *testing.T, w *world, adopted bool, step int64, dies bool) (reached bool) {
	s := &sleeper{asleep: make(chan struct{}), wake: make(chan struct{})}
	s.left.Store(step)
	former, ended := w.elect(1, s.hook), make(chan struct{})
	go func() {
		defer close(ended)
		if e, err := former.reign(); err == nil {
			_, _ = e.work(10), e.Close() // what counts is what it has acknowledged
		}
	}()
	wake := sync.OnceFunc(func() {
		if s.dead = dies; dies {
			former.end(nil)
		}
		close(s.wake)
		<-ended
	})
	defer wake()
	select {
	case <-s.asleep:
	case <-ended:
		return false
	}
	next := w.elect(uint64(step), direct)
	e := next.mustReign()
	if step%3 > 0 {
		ok(t, errors.Join(e.work(3), e.checkpoint()))
	}
	wake()
	_, err := e.verify()
	ok(t, errors.Join(err, e.work(3), e.Close()))

	e = w.elect(3, direct).mustReign()
	history, _ := e.verify()
	leaps := 0
	for epoch := range history {
		if epoch > 1 && history[epoch-1] == "" {
			leaps++
		}
	}
	if leaps > 1 || leaps == 1 != adopted {
		t.Errorf("the history has %d leaps: %v", leaps, slices.Sorted(maps.Keys(history)))
	}
	e.settle()
	ok(t, e.Close())
	return true
}

// A leader dies or sleeps before or after any request. If it wakes, it neither
// acknowledges what its successor lacks, nor disturbs that.
func TestALeaderStopsAtAnyStep(t *testing.T) {
	const claimSteps, maxSteps = 14, 2000 // the first are all tried on a new cluster
	for i, origin := range origins {
		t.Run(origin.name, func(t *testing.T) {
			t.Parallel()
			start := newWorld(t, 2)
			origin.make(start)
			for step, reached := int64(1), true; reached && step < maxSteps && !t.Failed(); step++ {
				if step > claimSteps || i > 0 {
					step += *stride - 1
				}
				for _, dies := range []bool{false, true} {
					if !dies || step%2 == 0 || *stride == 1 {
						t.Run(fmt.Sprint(step, dies), func(t *testing.T) { reached = interrupt(t, start.clone(t), origin.adopted, step, dies) })
					}
				}
			}
		})
	}
}

func (w *world) clone(t *testing.T) *world {
	c := &world{t: t, bucket: w.bucket.Clone(), parcels: w.parcels, etcd: w.etcd, acked: maps.Clone(w.acked), clocks: w.clocks}
	c.etcd.parts = slices.Clone(w.etcd.parts)
	return c
}

// Reigns end with commits and checkpoints under way, over a store that fails and is slow.
func TestRandomReigns(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, rng, flaky := newWorld(t, 1+int(seed%4)), rand.New(rand.NewPCG(seed, 4)), vaulttest.Flaky(seed, 30)
			hook := func(ctx context.Context, verb, key string, request func() error) error {
				if rand.IntN(8) == 0 {
					time.Sleep(rand.N(2 * time.Millisecond))
				}
				return flaky(ctx, verb, key, request)
			}
			n := w.elect(seed, hook)
			for range 8 {
				e := n.mustReign()
				ok(t, e.work(rng.IntN(16)))
				if ok(t, e.append()); rng.IntN(2) == 0 {
					ok(t, errors.Join(e.begin(), e.append()))
				}
				ok(t, e.Close())
				if rng.IntN(6) == 0 {
					w.loseEtcd()
					n = w.elect(rng.Uint64(), hook)
				} else if rng.IntN(3) == 0 {
					n = w.elect(rng.Uint64(), hook)
				}
			}
			e := w.elect(seed, direct).mustReign()
			e.settle()
			ok(t, e.Close())
		})
	}
}
