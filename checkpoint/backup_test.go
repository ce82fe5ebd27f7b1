package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint/backup"
	"freshet/state"
	"freshet/state/durable"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func folderOn(files vfs.FS) backup.Store { return backup.Folder{FS: files, Path: "/backup"} }

func backedUp(files vfs.FS, path string) Config {
	return Config{FS: files, Path: path, MemoryBytes: 32 << 20, Backup: folderOn(files), BackupInterval: time.Millisecond}
}

// reopen is openLedger for a directory that may be restored. After a leap, last
// counts the epochs before it, and the ledger takes no more.
func reopen(c Config) (*ledger, error) {
	d, err := Open(c)
	if err != nil {
		return nil, err
	}
	l := newLedger(d)
	l.last = uint64(l.log.Bytes())
	apply := func(epoch uint64, record []byte) error {
		if epoch != l.last+1 || !bytes.Equal(record, recordOf(epoch)) {
			return fmt.Errorf("epoch %d after %d has a record of %d bytes", epoch, l.last, len(record))
		}
		return l.apply(epoch)
	}
	err = d.Restore(apply, func(leap Leap) error {
		if leap.From != max(l.last, d.Epoch()) || leap.To < 1<<32 {
			return fmt.Errorf("%+v after epoch %d", leap, l.last)
		}
		return nil
	})
	if err == nil {
		err = d.Replay(apply)
	}
	if err == nil {
		err = l.verify()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return l, nil
}

func mustOpen(t *testing.T, c Config) *ledger {
	t.Helper()
	l, err := reopen(c)
	ok(t, err)
	return l
}

func epochsIn(t *testing.T, c Config) uint64 {
	t.Helper()
	l := mustOpen(t, c)
	ok(t, l.Close())
	return l.last
}

func (l *ledger) advance(t *testing.T, epochs int, checkpoint bool) {
	t.Helper()
	for range epochs {
		ok(t, l.commit())
	}
	if checkpoint {
		l.Begin()
		ok(t, l.Finish().Err)
	}
}

func (l *ledger) awaitUpload(t *testing.T) {
	t.Helper()
	eventually(t, "the upload", func() bool {
		m := l.Backup().Status().Manifest
		return m.Head != nil && m.Epoch() >= l.last
	})
}

// powerCuts keeps what a power cut would leave before each write.
type powerCuts struct {
	vfs.FS
	mu      sync.Mutex // a link that meets a clone deadlocks the memory file system
	promise promise
	cuts    []powerCut
}

type promise struct {
	local, uploaded uint64
	named           bool
}

type powerCut struct {
	disk *vfs.MemFS
	promise
}

func (p *powerCuts) Link(from, to string) error {
	p.cut(errorfs.Op{Kind: errorfs.OpLink})
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.Unwrap().Link(from, to)
}

func (p *powerCuts) cut(op errorfs.Op) {
	if op.Kind.ReadOrWrite() == errorfs.OpIsRead || op.Kind == errorfs.OpFileClose {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.cuts)
	how := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 50, 100}[n%3], RNG: rand.New(rand.NewPCG(1, uint64(n)))}
	p.cuts = append(p.cuts, powerCut{p.Unwrap().(*vfs.MemFS).CrashClone(how), p.promise})
}

func (p *powerCuts) expect(promised promise) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.promise = promised
}

func (p *powerCuts) Unwrap() vfs.FS { return vfs.Root(p.FS) }

func cutting(disk *vfs.MemFS) *powerCuts {
	p := new(powerCuts)
	p.FS = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		p.cut(op)
		return nil
	}))
	return p
}

func TestPowerCutsDuringUploadAndCollection(t *testing.T) {
	disk := cutting(vfs.NewCrashableMem())
	l := mustOpen(t, backedUp(disk, "/data"))
	l.advance(t, 2, true)
	ok(t, l.Shelf().Keep("kept", time.Now()))
	ok(t, l.Backup().Sync(t.Context()))
	disk.expect(promise{2, 2, true})
	l.advance(t, 2, false)
	l.awaitUpload(t)
	disk.expect(promise{4, 4, true})
	l.advance(t, 1, true)
	ok(t, errors.Join(l.Shelf().Keep("dropped", time.Now()), l.Shelf().Drop("dropped"), l.Close()))

	for i, cut := range sampled(disk.cuts) {
		lost := cut.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
		if got := epochsIn(t, backedUp(cut.disk, "/data")); got < cut.local {
			t.Fatalf("cut %d: a restart has %d epochs of %d", i, got, cut.local)
		}
		if got := epochsIn(t, backedUp(lost, "/new")); got < cut.uploaded {
			t.Fatalf("cut %d: the backup has %d epochs of %d", i, got, cut.uploaded)
		}
		if cut.named {
			to := Config{FS: lost, Path: "/named", MemoryBytes: 32 << 20}
			_, err := FromBackup(t.Context(), to, folderOn(lost), "kept")
			if ok(t, err); epochsIn(t, to) != 2 {
				t.Fatalf("cut %d: the named checkpoint has changed", i)
			}
		}
	}
}

var bulkID = state.TableID{Index: 2}

func bulkValue(i int) []byte {
	value := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(value)
	return value
}

func (l *ledger) checkBulk(t *testing.T, values int) {
	t.Helper()
	n := 0
	ok(t, l.Store().Keyed(bulkID, state.Owner{Workers: 1}).Scan(func(key, value []byte) error {
		if n++; !bytes.Equal(value, bulkValue(int(key[0]))) {
			return fmt.Errorf("value %d has changed", key[0])
		}
		return nil
	}))
	if n != values {
		t.Fatalf("%d values are left of %d", n, values)
	}
}

// filledBackup has a checkpoint "kept" of 2 epochs and some bulk, a later one, and a journal up to epoch 5.
func filledBackup(t *testing.T, values int) *vfs.MemFS {
	disk := vfs.NewCrashableMem()
	l := mustOpen(t, backedUp(disk, "/data"))
	bulk := l.Store().Keyed(bulkID, state.Owner{Workers: 1})
	for i := range values {
		e, err := bulk.Find([]byte{byte(i)})
		ok(t, err)
		bulk.Set(e, bulkValue(i))
	}
	l.advance(t, 2, true)
	ok(t, l.Shelf().Keep("kept", time.Now()))
	l.advance(t, 1, true)
	l.advance(t, 2, false)
	l.awaitUpload(t)
	ok(t, l.Close())
	return disk
}

func TestPowerCutsDuringRestoreAndWarmUp(t *testing.T) {
	disk := cutting(filledBackup(t, 9))
	l := mustOpen(t, backedUp(disk, "/new"))
	eventually(t, "the warm-up", func() bool {
		unfetched, _ := l.config.unfetched()
		return !unfetched
	})
	ok(t, l.Close())
	if got := epochsIn(t, Config{FS: disk.Unwrap(), Path: "/new"}); got != 5 {
		t.Fatalf("without the backup there are %d epochs", got)
	}
	for i, cut := range sampled(disk.cuts) {
		l := mustOpen(t, backedUp(cut.disk, "/new"))
		if l.checkBulk(t, 9); l.last != 5 || len(l.Shelf().List()) != 1 {
			t.Fatalf("cut %d: %d epochs and %d names", i, l.last, len(l.Shelf().List()))
		}
		ok(t, l.Close())
	}
}

func TestAnInterruptedRestoreIsNotServed(t *testing.T) {
	disk := cutting(filledBackup(t, 1))
	_, err := FromDirectory(t.Context(), Config{FS: disk, Path: "/new"}, "/data", "kept")
	ok(t, err)
	refused := 0
	for _, cut := range sampled(disk.cuts) {
		to := Config{FS: cut.disk, Path: "/new"}
		if to.checkNoRestore() == nil {
			continue // nothing had begun
		}
		if l, err := reopen(to); err == nil {
			ok(t, l.Close())
		} else {
			fails(t, err, "did not finish")
			_, err = FromDirectory(t.Context(), to, "/data", "kept")
			ok(t, err)
			refused++
		}
		if got := epochsIn(t, to); got != 2 {
			t.Fatalf("the copy has %d epochs", got)
		}
	}
	if refused == 0 {
		t.Fatal("no restore was interrupted")
	}
}

// flaky is a store that can be down, or lose the answer to a commit.
type flaky struct {
	backup.Store
	down, deaf atomic.Bool
	putBytes   atomic.Int64
	readBytes  atomic.Int64
}

var errDown = errors.New("the store is down")

func (f *flaky) List(ctx context.Context, dir string) (map[string]int64, error) {
	if f.down.Load() {
		return nil, errDown
	}
	return f.Store.List(ctx, dir)
}

func (f *flaky) Put(ctx context.Context, key string, write func(io.Writer) error) error {
	if f.down.Load() {
		return errDown
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	f.putBytes.Add(int64(data.Len()))
	return f.Store.Put(ctx, key, durable.Bytes(data.Bytes()))
}

func (f *flaky) Create(ctx context.Context, key string, data []byte) error {
	err := f.Store.Create(ctx, key, data)
	if f.deaf.Swap(false) {
		return errDown
	}
	return err
}

func (f *flaky) ReadAt(ctx context.Context, key string, p []byte, offset int64) error {
	f.readBytes.Add(int64(len(p)))
	return f.Store.ReadAt(ctx, key, p, offset)
}

func TestOutage(t *testing.T) {
	var log bytes.Buffer
	disk := vfs.NewMem()
	c, store := backedUp(disk, "/data"), &flaky{Store: folderOn(disk)}
	c.Backup, c.MemoryBytes, c.Log = store, 128<<10, zerolog.New(zerolog.SyncWriter(&log))
	store.down.Store(true)
	_, err := reopen(c)
	fails(t, err, "down") // it might hold a backup to start from
	store.down.Store(false)
	ok(t, mustOpen(t, c).Close())

	store.down.Store(true)
	l := mustOpen(t, c)
	l.advance(t, 20, false) // more than the tail holds
	fails(t, l.Backup().Sync(t.Context()), "down")
	store.down.Store(false)
	eventually(t, "the call for a checkpoint", l.Pressing)
	l.advance(t, 0, true)
	l.awaitUpload(t)
	if ok(t, l.Close()); strings.Count(log.String(), "is failing") != 1 {
		t.Errorf("the outage is not logged once:\n%s", &log)
	}

	l = mustOpen(t, c)
	ok(t, l.Backup().Sync(t.Context()))
	store.deaf.Store(true)
	l.advance(t, 1, false)
	l.awaitUpload(t)
	ok(t, l.Close())
	if got := epochsIn(t, backedUp(disk, "/new")); got != 21 {
		t.Errorf("the backup has %d epochs", got)
	}
}

func TestOneWriter(t *testing.T) {
	disk := vfs.NewMem()
	copyTo := func(path string) {
		_, err := vfs.Clone(disk, disk, "/data", path)
		ok(t, err)
	}
	ok(t, mustOpen(t, backedUp(disk, "/data")).Close())
	copyTo("/cold")
	ok(t, mustOpen(t, Config{FS: disk, Path: "/foreign"}).Close())
	c := backedUp(disk, "/data")
	c.BackupInterval = time.Hour // it sleeps through the takeover
	old := mustOpen(t, c)
	ok(t, old.Backup().Sync(t.Context()))
	copyTo("/hot")
	old.advance(t, 2, true)
	ok(t, old.Backup().Sync(t.Context()))
	for path, text := range map[string]string{"/cold": "taken over", "/hot": "older copy", "/foreign": "does not belong"} {
		_, err := reopen(backedUp(disk, path))
		fails(t, err, text)
	}
	ok(t, old.Backup().Sync(t.Context()))

	ok(t, mustOpen(t, backedUp(disk, "/new")).Close())
	old.advance(t, 3, true)
	fails(t, old.Backup().Sync(t.Context()), "another server has taken over")
	ok(t, old.Close())
	_, err := reopen(c)
	fails(t, err, "taken over")
	if got := epochsIn(t, backedUp(disk, "/third")); got != 2 {
		t.Errorf("the backup has %d epochs", got)
	}
}

func TestRestoreAndUploadFollowTheChange(t *testing.T) {
	const values, bulkBytes = 128, 128 * 64 << 10
	disk := filledBackup(t, values)
	c, store := backedUp(disk, "/new"), &flaky{Store: folderOn(disk)}
	c.Backup = store
	d, err := Open(c)
	ok(t, err)
	if read := store.readBytes.Load(); read > bulkBytes/4 || d.UnfetchedBytes() < bulkBytes/2 {
		t.Errorf("opening has fetched %d bytes, and left %d", read, d.UnfetchedBytes())
	}
	ok(t, d.Close())
	_, err = reopen(Config{FS: disk, Path: "/new"})
	fails(t, err, "start with --backup file:///backup")

	c = backedUp(filledBackup(t, values), "/data")
	store = &flaky{Store: c.Backup}
	c.Backup = store
	l := mustOpen(t, c)
	ok(t, l.Backup().Sync(t.Context()))
	store.putBytes.Store(0)
	ok(t, l.Shelf().Keep("again", time.Now()))
	if ok(t, l.Backup().Sync(t.Context())); store.putBytes.Load() > bulkBytes/4 {
		t.Errorf("a name has cost an upload of %d bytes", store.putBytes.Load())
	}
	l.advance(t, 1, true)
	ok(t, errors.Join(l.Shelf().Drop("kept"), l.Shelf().Drop("again"), l.Close()))
	m, err := backup.Newest(t.Context(), store)
	ok(t, err)
	want := slices.DeleteFunc(m.Files(), func(f backup.File) bool { return f.Size == 0 })
	for dir, want := range map[string]int{"files/": len(want), "journal/": 0, "manifests/": 1} {
		if listing, _ := store.List(t.Context(), dir); len(listing) != want {
			t.Errorf("%s holds %v, and not %d objects", dir, listing, want)
		}
	}
}

func TestDamageIsRefusedByName(t *testing.T) {
	whole := filledBackup(t, 1)
	m, err := backup.Newest(t.Context(), folderOn(whole))
	ok(t, err)
	keys, err := folderOn(whole).List(t.Context(), "manifests/")
	ok(t, err)
	keys[m.Journal[0].Key] = 0
	for _, f := range m.Head.Files {
		keys[f.Key] = 0
	}
	delete(keys, "")
	for key := range keys {
		for _, damage := range []string{"missing", "short", "flipped"} {
			disk, path := vfs.NewMem(), "/backup/"+key
			_, err := vfs.Clone(whole, disk, "/backup", "/backup")
			ok(t, err)
			data, err := durable.ReadFile(disk, path)
			ok(t, errors.Join(err, disk.Remove(path)))
			if data[len(data)/2] ^= 1; damage == "short" {
				ok(t, durable.WriteFile(disk, path, durable.Bytes(data[:len(data)/2])))
			} else if damage == "flipped" {
				ok(t, durable.WriteFile(disk, path, durable.Bytes(data)))
			}
			name := key
			if damage == "missing" && strings.HasPrefix(key, "manifests/") {
				name = "manifest is missing"
			}
			_, err = FromBackup(t.Context(), Config{FS: disk, Path: "/copy"}, folderOn(disk), "")
			fails(t, err, name)

			c, failed := backedUp(disk, "/new"), make(chan error, 1)
			c.Fail = func(err error) { failed <- err }
			l, err := reopen(c)
			if err == nil { // until the warm-up gets there
				err = <-failed
				_ = l.Close() // which reports it again
			}
			fails(t, err, name)
		}
	}
}
