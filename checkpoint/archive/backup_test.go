package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/checkpoint/vault/vaulttest"
)

// restore returns a single server on a copy of the backup, and its history before the leap.
func (w *world) restore(from backup.Store, name string, c checkpoint.Config) (*engine, vaulttest.History) {
	w.t.Helper()
	c.FS, c.Path, c.MemoryBytes, c.Now = vfs.NewMem(), "/data", 16<<20, w.now
	copied := c
	copied.Backup = nil
	_, err := checkpoint.FromBackup(w.t.Context(), copied, from, name)
	ok(w.t, err)
	if left, _ := c.FS.List("/data/restore"); slices.Contains(left, "parcels") {
		w.t.Errorf("the restore has left %q", left)
	}
	e := w.openSingle(c, 3)
	history, err := e.tables.Verify()
	ok(w.t, err)
	delete(history, e.last)
	return e, history
}

func (w *world) expectRestore(from backup.Store, name string, want vaulttest.History) {
	w.t.Helper()
	e, got := w.restore(from, name, checkpoint.Config{})
	if ok(w.t, e.Close()); !maps.Equal(got, want) {
		w.t.Errorf("checkpoint %q has %d epochs, and should have %d", name, len(got), len(want))
	}
}

func (e *engine) keep(name string) vaulttest.History {
	t := e.world.t
	ok(t, errors.Join(e.checkpoint(), e.Shelved().Keep(name, e.world.now())))
	history, err := e.verify()
	ok(t, err)
	return history
}

// A database goes from a single server to a cluster and back, with another number of
// parcels each time.
func TestSplitAndMergeAreARoundTrip(t *testing.T) {
	w := newWorld(t, 0)
	named := map[string]vaulttest.History{}
	w.runSingle(func(e *engine) { named["single"] = e.keep("single") })
	counts := []int{3, 1, 24}
	if *stride == 1 {
		counts = append(counts, 256)
	}
	for _, w.parcels = range counts {
		e := w.elect(uint64(w.parcels), direct).mustReign()
		if got := len(e.fleet.Vaults); got != w.parcels || e.leaps != 1 {
			t.Fatalf("%d parcels of %d, after %d leaps", got, w.parcels, e.leaps)
		}
		ok(t, e.commit(5))
		named["cluster"] = e.keep("cluster")
		ok(t, errors.Join(e.commit(3), e.checkpoint(), e.commit(2)))
		want, err := e.verify()
		w.awaitUpload(e.last)
		ok(t, errors.Join(err, e.Close()))
		for name, history := range named {
			w.expectRestore(w.bucket, name, history)
		}
		clear(named)

		old := w.bucket
		w.loseEtcd()
		w.bucket = vaulttest.NewBucket()
		e, got := w.restore(old, "", checkpoint.Config{Backup: w.bucket, BackupInterval: time.Millisecond})
		if !maps.Equal(got, want) {
			t.Fatalf("%d parcels: %d epochs were restored of %d", w.parcels, len(got), len(want))
		}
		ok(t, errors.Join(e.commit(2), e.checkpoint(), e.Close()))
	}
}

func TestARestoreFollowsARunningCluster(t *testing.T) {
	w := newWorld(t, 3)
	e := w.elect(1, direct).mustReign()
	ok(t, errors.Join(e.commit(12), e.checkpoint()))
	for _, at := range []int64{3, 6, 9} { // in the head, and in the parcels
		var reads atomic.Int64
		var moving sync.Mutex
		restored, got := w.restore(w.bucket.With(func(_ context.Context, verb, _ string, request func() error) error {
			moving.Lock()
			defer moving.Unlock()
			if verb == "get" && reads.Add(1) == at {
				ok(t, e.work(12))
				e.settle()
			}
			return request()
		}), "", checkpoint.Config{})
		if ok(t, restored.Close()); uint64(len(got)) != e.last {
			t.Errorf("%d epochs were restored of %d", len(got), e.last)
		}
	}
	ok(t, e.Close())
}

func TestNamedCheckpoints(t *testing.T) {
	w := newWorld(t, 2)
	e := w.elect(1, direct).mustReign()
	ok(t, e.commit(8))
	kept := e.keep("kept")
	if err := e.Shelved().Keep("kept", w.now()); !errors.Is(err, checkpoint.ErrNameTaken) {
		t.Error(err)
	}
	ok(t, errors.Join(e.work(30), e.Close()))
	e = w.elect(2, direct).mustReign()
	e.settle()
	w.expectRestore(w.bucket, "kept", kept)
	ok(t, e.Shelved().Drop("kept"))
	eventually(t, func() error { return w.garbage() })
	if err := e.Shelved().Drop("kept"); !errors.Is(err, checkpoint.ErrNoSuchName) {
		t.Error(err)
	}
	ok(t, errors.Join(e.Close(), w.elect(3, direct).mustReign().Close()))
}

func TestAnOutageDelaysCommits(t *testing.T) {
	var away atomic.Bool
	w := newWorld(t, 2)
	e := w.elect(1, func(_ context.Context, _, key string, request func() error) error {
		if away.Load() && key != "etcd" {
			return vaulttest.ErrOutage
		}
		return request()
	}).mustReign()
	shows := func(want error) func() error {
		return func() error {
			if got := e.Uploads().Status().Err; !errors.Is(got, want) {
				return fmt.Errorf("the status shows %w", got)
			}
			return nil
		}
	}
	away.Store(true)
	ok(t, errors.Join(e.append(), e.begin(), e.append()))
	eventually(t, shows(vaulttest.ErrOutage))
	if len(e.pending[0]) > 0 {
		t.Errorf("a commit has ended with %v", <-e.pending[0])
	}
	away.Store(false)
	ok(t, errors.Join(e.await(), e.finish()))
	eventually(t, shows(nil))
	ok(t, errors.Join(e.Close(), w.elect(2, direct).mustReign().Close()))
}

func TestRefusals(t *testing.T) {
	refused := func(t *testing.T, err error, text string) {
		if t.Helper(); !backup.Refused(err) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want a refusal with %q", err, text)
		}
	}
	start := newWorld(t, 2)
	start.runCluster()
	t.Run("another bucket", func(t *testing.T) {
		w := start.clone(t)
		w.bucket = vaulttest.NewBucket()
		_, err := w.elect(1, direct).claim()
		if refused(t, err, "does not hold the cluster"); w.manifest() != nil {
			t.Error("it has written a manifest")
		}
	})
	t.Run("an older copy of the bucket", func(t *testing.T) {
		w := start.clone(t)
		n := w.elect(1, direct)
		n.mirrorInterval = time.Hour
		e := n.mustReign()
		ok(t, errors.Join(e.commit(1), e.Close()))
		w.bucket, w.etcd.parts = start.bucket.Clone(), w.etcd.parts[len(w.etcd.parts)-1:]
		_, err := w.elect(2, direct).claim()
		refused(t, err, "but etcd goes on with")
	})
	t.Run("a single server", func(t *testing.T) {
		_, err := checkpoint.Open(checkpoint.Config{FS: vfs.NewMem(), Path: "/data", Backup: start.bucket.Clone()})
		refused(t, err, "belongs to a cluster")
	})
	t.Run("a cluster whose backup another has adopted", func(t *testing.T) {
		w := start.clone(t)
		n, other := w.elect(1, direct), newWorld(t, 2)
		e := n.mustReign()
		other.bucket = w.bucket
		ok(t, other.elect(2, direct).mustReign().Close())
		if err := e.checkpoint(); !errors.As(err, new(Overtaken)) {
			t.Error(err)
		}
		ok(t, e.Close())
		_, err := n.claim()
		refused(t, err, "does not hold the cluster")
	})
}

func TestABackupThatLacksAnObjectIsNotAdopted(t *testing.T) {
	w := newWorld(t, 2)
	w.runSingle(nil)
	before := w.manifest()
	ok(t, w.bucket.Remove(t.Context(), before.Journal[0].Key))
	var n *node
	var listings atomic.Int64
	n = w.elect(1, func(_ context.Context, _, key string, request func() error) error {
		if key == backup.FilesDir && listings.Add(1) == 3 { // it would refuse only after some seconds
			n.end(nil)
		}
		return request()
	})
	if _, err := n.claim(); err == nil || w.manifest().Sequence != before.Sequence {
		t.Errorf("%v, and manifest %d after %d", err, w.manifest().Sequence, before.Sequence)
	}
}

// needy is a crew that has yet to fetch an object.
type needy struct {
	crew
	key string
}

func (n needy) Begin(epoch uint64) func() ([]vault.Saved, error) {
	wait := n.crew.Begin(epoch)
	return func() ([]vault.Saved, error) {
		saved, err := wait()
		saved[0].Needs = append(saved[0].Needs, n.key)
		return saved, err
	}
}

func TestWhatANodeHasYetToFetchIsSpared(t *testing.T) {
	w := newWorld(t, 2)
	e := w.elect(1, direct).mustReign()
	ok(t, e.commit(3))
	e.keep("kept")
	files := w.manifest().Head.Files
	needed := files[slices.IndexFunc(files, func(f backup.File) bool { return f.Size > 0 && !f.Shared() })].Key
	e.Home.(*Archive).Attach(needy{crew{e.fleet}, needed})
	ok(t, errors.Join(e.commit(1), e.checkpoint(), e.Shelved().Drop("kept")))
	eventually(t, func() error {
		ok(t, errors.Join(e.commit(1), e.checkpoint()))
		time.Sleep(2 * time.Millisecond)
		return w.garbage(needed)
	})
	_, err := w.bucket.Get(t.Context(), needed)
	ok(t, err)
	e.Home.(*Archive).Attach(crew{e.fleet})
	e.settle()
	ok(t, e.Close())
}

// The listing of a checkpoint shows a commit that only etcd knows of.
func TestACheckpointSparesLaterCommits(t *testing.T) {
	w, listable := newWorld(t, 2), make(chan struct{}, 1)
	listable <- struct{}{} // for the claim
	var late atomic.Bool
	n := w.elect(1, func(_ context.Context, verb, key string, request func() error) error {
		if verb == "list" && key == "journal/" {
			<-listable
		} else if verb == "commit" && late.Load() {
			defer eventually(t, func() error { // it is answered after the collection
				listing, err := w.bucket.List(t.Context(), "journal/")
				if len(listing) > 1 {
					return fmt.Errorf("%v are left", listing)
				}
				return err
			})
			listable <- struct{}{}
		}
		return request()
	})
	e := n.mustReign()
	ok(t, errors.Join(e.commit(2), e.begin()))
	late.Store(true)
	ok(t, errors.Join(e.commit(1), e.finish(), e.Close()))
	ok(t, w.elect(2, direct).mustReign().Close())
}
