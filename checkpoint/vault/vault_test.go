package vault_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/checkpoint/vault/vaulttest"
	"freshet/state"
	"freshet/state/durable"
)

const valueBytes = 200

var parcelName = vault.ParcelName(0)

func awaitWhole(t testing.TB, v *vault.Vault) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !v.Whole(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("holes are left")
		}
	}
}

// parcel is a vault with one table, whose values do not compress.
type parcel struct {
	*vault.Vault
	t     testing.TB
	table *state.Keyed
}

func openParcel(ctx context.Context, t testing.TB, site *vault.Site, image backup.Image) parcel {
	t.Helper()
	v, err := site.Open(ctx, vault.Options{Name: parcelName, Image: image, Generation: 1})
	ok(t, err)
	return parcel{v, t, v.Store().Keyed(state.TableID{Group: 1}, state.Owner{Workers: 1})}
}

func keyOf(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func (p parcel) fill(from, to int) {
	value, noise := make([]byte, valueBytes), rand.NewChaCha8([32]byte{byte(from)})
	for n := from; n < to; n++ {
		entry, err := p.table.Find(keyOf(n))
		ok(p.t, err)
		_, _ = noise.Read(value)
		p.table.Set(entry, value)
	}
}

func (p parcel) save(epoch uint64) vault.Saved {
	p.t.Helper()
	u := p.Begin(epoch)
	saved, err := u.Result()
	ok(p.t, err)
	p.Finish(u)
	return saved
}

func (p parcel) count() (n int, err error) {
	err = p.table.Scan(func(_, _ []byte) error {
		n++
		return nil
	})
	return n, err
}

func (p parcel) expect(entries int) {
	p.t.Helper()
	if n, err := p.count(); n != entries || err != nil {
		p.t.Fatalf("%d entries of %d: %v", n, entries, err)
	}
}

// counted is a bucket that notes requests, and can be away.
type counted struct {
	vaulttest.Bucket
	requests, tableReads, refused atomic.Int64
	away                          atomic.Bool
}

func newCounted() *counted {
	c := new(counted)
	c.Bucket = vaulttest.NewBucket().With(func(_ context.Context, verb, key string, request func() error) error {
		if c.away.Load() {
			c.refused.Add(1)
			return vaulttest.ErrOutage
		}
		if c.requests.Add(1); verb == "get" && strings.HasSuffix(key, ".sst") {
			c.tableReads.Add(1)
		}
		return request()
	})
	return c
}

// imageOf returns one with so many entries, whose site is gone.
func imageOf(t testing.TB, store backup.Store, entries int) backup.Image {
	site := openSite(t, vfs.NewMem(), store, 1<<30)
	p := openParcel(t.Context(), t, site, backup.Image{})
	p.fill(0, entries)
	image := p.save(1).Image
	ok(t, errors.Join(p.Close(), site.Close()))
	return image
}

func TestAReturningNodeDownloadsNoTable(t *testing.T) {
	store, files := newCounted(), newDisk()
	image := imageOf(t, store, 1000)
	site := openSite(t, files, store, 16<<20)
	p := openParcel(t.Context(), t, site, image)
	awaitWhole(t, p.Vault)
	p.fill(1000, 2000)
	image = p.save(2).Image
	p.Committed(image)
	for epoch := range 8 { // compactions replace the tables, in images that are never committed
		p.fill(0, 2000+epoch)
		p.save(uint64(3 + epoch))
	}
	killed := files.cut(100, rand.New(rand.NewPCG(1, 1)))
	ok(t, errors.Join(p.Close(), site.Close()))
	if left := list(t, files, "/node/"+parcelName); !slices.Equal(left, []string{"files"}) {
		t.Errorf("a closed vault has %q", left)
	}
	for _, files := range []*disk{files, killed} {
		store.tableReads.Store(0)
		site = openSite(t, files, store, 16<<20)
		p = openParcel(t.Context(), t, site, image)
		if p.expect(2000); store.tableReads.Load() > 0 {
			t.Errorf("%d reads of tables", store.tableReads.Load())
		}
		ok(t, errors.Join(p.Close(), site.Close()))
	}
}

func TestAnUnchangedParcelMakesNoRequest(t *testing.T) {
	store := newCounted()
	site := openSite(t, vfs.NewMem(), store, 16<<20)
	p := openParcel(t.Context(), t, site, backup.Image{})
	if saved := p.save(1); len(saved.Image.Files) > 0 || store.requests.Load() > 0 {
		t.Errorf("an empty parcel has made %d requests, for %+v", store.requests.Load(), saved)
	}
	p.fill(0, 100)
	first := p.save(2)
	store.requests.Store(0)
	p.expect(100)
	if again := p.save(3); !slices.Equal(again.Image.Files, first.Image.Files) || store.requests.Load() > 0 {
		t.Errorf("%d requests, and %+v after %+v", store.requests.Load(), again, first)
	}
	p.Store().Drop(1)
	dropped := p.save(4).Image
	ok(t, p.Close())
	p = openParcel(t.Context(), t, site, dropped)
	p.expect(0)
	ok(t, errors.Join(p.Close(), site.Close()))
}

func TestAMoveFetchesOnlyWhatIsNew(t *testing.T) {
	store := newCounted()
	image, site := imageOf(t, store, 5000), openSite(t, vfs.NewMem(), store, 16<<20)
	replaced := backup.File{Name: "000099.sst", Object: backup.NewObject(backup.FilesDir, 1, "000099.sst", 10)}
	for _, want := range []bool{true, false} {
		lacked, err := site.Prefetch(t.Context(), parcelName, backup.Image{Files: append([]backup.File{replaced}, image.Files...)})
		if ok(t, err); lacked > 5000*valueBytes != want {
			t.Errorf("%d bytes were lacking", lacked)
		}
	}
	store.tableReads.Store(0)
	p := openParcel(t.Context(), t, site, image)
	if p.expect(5000); store.tableReads.Load() > 0 {
		t.Errorf("%d reads of tables", store.tableReads.Load())
	}
	if site.Discard(parcelName); len(site.Unused()) > 0 {
		t.Errorf("%q counts as unused", site.Unused())
	}
	p.fill(5000, 5001)
	before := store.requests.Load()
	if saved := p.save(2); store.requests.Load()-before != 2 || saved.NewBytes > 4<<10 {
		t.Errorf("one entry took %d requests and %d bytes", store.requests.Load()-before, saved.NewBytes)
	}
	ok(t, errors.Join(p.Close(), site.Close()))
}

// slowStart lets a vault open, but holds back the middle of its largest table.
type slowStart struct {
	backup.Store
	away    atomic.Bool
	refused atomic.Int64
}

func (s *slowStart) ReadAt(ctx context.Context, key string, p []byte, offset int64) error {
	const middle = 1 << 20
	if s.away.Load() && offset <= middle && middle < offset+int64(len(p)) {
		s.refused.Add(1)
		return vaulttest.ErrOutage
	}
	return s.Store.ReadAt(ctx, key, p, offset)
}

func TestHolesWaitOutAnOutage(t *testing.T) {
	const entries = 10_000
	store := &slowStart{Store: vaulttest.NewBucket()}
	image, site := imageOf(t, store, entries), openSite(t, vfs.NewMem(), store, 16<<20)
	store.away.Store(true)
	for _, ends := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		p := openParcel(ctx, t, site, image)
		if saved := p.save(2); len(saved.Needs) != 1 || p.UnfetchedBytes() == 0 {
			t.Errorf("it needs %q, and lacks %d bytes", saved.Needs, p.UnfetchedBytes())
		}
		var mending sync.WaitGroup
		mending.Go(func() {
			for until := store.refused.Load() + 4; store.refused.Load() < until; {
				time.Sleep(time.Millisecond)
			}
			if store.away.Store(ends); ends {
				cancel()
			}
		})
		if n, err := p.count(); (err != nil) != ends || err == nil && n != entries {
			t.Errorf("%d entries: %v", n, err)
		}
		mending.Wait()
		ok(t, p.Close())
		cancel()
	}
	ok(t, site.Close())
}

func TestCloseAbandonsAnUpload(t *testing.T) {
	store := newCounted()
	site := openSite(t, vfs.NewMem(), store, 16<<20)
	p := openParcel(t.Context(), t, site, backup.Image{})
	p.fill(0, 10)
	store.away.Store(true)
	u := p.Begin(1)
	for store.refused.Load() < 4 {
		time.Sleep(time.Millisecond)
	}
	ok(t, errors.Join(p.Close(), site.Close()))
	if _, err := u.Result(); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestAFailingDiskIsNoOutage(t *testing.T) {
	files := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && strings.Contains(op.Path, "outbox") {
			return syscall.EIO
		}
		return nil
	}))
	site := openSite(t, files, vaulttest.NewBucket(), 16<<20)
	p := openParcel(t.Context(), t, site, backup.Image{})
	p.fill(0, 10)
	if _, err := p.Begin(1).Result(); !errors.Is(err, syscall.EIO) {
		t.Error(err)
	}
	ok(t, errors.Join(p.Close(), site.Close()))
}

func TestADamagedCacheIsFetchedAgain(t *testing.T) {
	store, files := vaulttest.NewBucket(), vfs.NewMem()
	image, site := imageOf(t, store, 1000), openSite(t, files, store, 16<<20)
	_, err := site.Prefetch(t.Context(), parcelName, image)
	ok(t, err)
	table := image.Files[slices.IndexFunc(image.Files, backup.File.Shared)]
	file, err := files.OpenReadWrite("/node/"+parcelName+"/files/"+path.Base(table.Key), vfs.WriteCategoryUnspecified)
	ok(t, err)
	_, err = file.WriteAt([]byte("damage"), table.Size/2)
	ok(t, errors.Join(err, file.Close()))
	p := openParcel(t.Context(), t, site, image)
	if _, err := p.count(); err == nil {
		t.Error("the damage went unseen")
	}
	_ = p.Close() // it repeats the error
	p = openParcel(t.Context(), t, site, image)
	p.expect(1000)
	ok(t, errors.Join(p.Close(), site.Close()))
}

func TestDirectoriesAreToldApart(t *testing.T) {
	files := vfs.NewMem()
	refused := func(closer io.Closer, err error) string {
		if err == nil {
			ok(t, closer.Close())
			return ""
		}
		return err.Error()
	}
	expect := func(got, want string) {
		if t.Helper(); !strings.Contains(got, want) {
			t.Errorf("got %q, want an error with %q", got, want)
		}
	}
	asNode := func(path string) string { return refused(vault.OpenSite(vault.Config{FS: files, Path: path})) }
	site := openSite(t, files, nil, 1<<20)
	expect(asNode("/node"), "in use")
	ok(t, site.Close())
	again := openSite(t, files, nil, 1<<20)
	if ok(t, again.Close()); again.Identity() != site.Identity() || site.Identity() == "" {
		t.Errorf("%q became %q", site.Identity(), again.Identity())
	}
	expect(refused(checkpoint.Open(checkpoint.Config{FS: files, Path: "/node"})), "belongs to a node of a cluster")
	single, err := checkpoint.Open(checkpoint.Config{FS: files, Path: "/single"})
	ok(t, err)
	ok(t, errors.Join(single.Replay(nil), single.Close()))
	expect(asNode("/single"), "If a single server has used it")
	expect(asNode("/single/state"), "choose an empty or new directory")
	ok(t, durable.WriteFile(files, "/node/FORMAT", durable.Bytes([]byte(vault.FormatPrefix+"2\n"))))
	expect(asNode("/node"), `names format "2"`)
}

// BenchmarkLargeParcel measures what epochs wait for, with 100 MB in a parcel.
func BenchmarkLargeParcel(b *testing.B) {
	const entries = 100_000_000 / valueBytes
	store := backup.Folder{FS: vfs.Default, Path: b.TempDir()}
	ok(b, store.Prepare())
	image := imageOf(b, store, entries)
	site, err := vault.OpenSite(vault.Config{FS: vfs.Default, Path: b.TempDir(), Store: store, MemoryBytes: 256 << 20})
	ok(b, err)
	open := func(b *testing.B) {
		for b.Loop() {
			p := openParcel(b.Context(), b, site, image)
			b.StopTimer()
			ok(b, p.Close())
			b.StartTimer()
		}
	}
	b.Run("open with holes", open)
	_, err = site.Prefetch(b.Context(), parcelName, image)
	ok(b, err)
	b.Run("open from the cache", open)
	b.Run("save 1000 changes", func(b *testing.B) {
		p := openParcel(b.Context(), b, site, image)
		var paused time.Duration
		for n := 0; b.Loop(); n++ {
			b.StopTimer()
			p.fill(1000*n%entries, 1000*n%entries+1000)
			b.StartTimer()
			began, u := time.Now(), p.Begin(uint64(2+n))
			paused += time.Since(began)
			_, err := u.Result()
			ok(b, err)
			p.Finish(u)
		}
		b.ReportMetric(float64(paused)/float64(b.N), "ns/Begin")
		ok(b, p.Close())
	})
	ok(b, site.Close())
}
