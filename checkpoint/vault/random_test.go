package vault_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/checkpoint/vault/vaulttest"
)

var seeds = flag.Uint64("seeds", 4, "how many random histories to try")

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// disk can lose its power at any moment.
type disk struct {
	*vfs.MemFS
	mu sync.Mutex // a link that meets a clone deadlocks the memory file system
}

func newDisk() *disk { return &disk{MemFS: vfs.NewCrashableMem()} }

func (d *disk) Link(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.MemFS.Link(from, to)
}

func (d *disk) cut(keptPercent int, rng *rand.Rand) *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &disk{MemFS: d.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: keptPercent, RNG: rng})}
}

func openSite(t testing.TB, files vfs.FS, store backup.Store, memoryBytes int64) *vault.Site {
	t.Helper()
	site, err := vault.OpenSite(vault.Config{FS: files, Path: "/node", Store: store, MemoryBytes: memoryBytes})
	ok(t, err)
	return site
}

// trial is a cluster without a journal: a rollback loses the epochs since the checkpoint.
type trial struct {
	*testing.T
	rng    *rand.Rand
	bucket vaulttest.Bucket
	store  backup.Store

	disks        [3]*disk
	sites, hosts []*vault.Site
	head         *vault.Vault // at the first site
	fleet        *vaulttest.Fleet
	generation   uint64

	committed backup.Image
	history   vaulttest.History
}

func (c *trial) open() {
	c.sites, c.hosts, c.generation = nil, nil, c.generation+1
	for _, d := range c.disks {
		c.sites = append(c.sites, openSite(c, d, c.store, []int64{64 << 10, 16 << 20}[c.rng.IntN(2)]))
	}
	for i := range c.committed.Parcels {
		c.hosts = append(c.hosts, c.sites[(i+c.rng.IntN(4)/3)%len(c.sites)])
	}
	var err error
	c.head, err = c.sites[0].Open(c.Context(), vault.Options{Name: vault.Head, Image: c.committed, Generation: c.generation})
	ok(c, err)
	c.fleet, err = vaulttest.OpenFleet(c.Context(), c.head.Store(), c.hosts, c.committed.Parcels, c.generation)
	ok(c, err)
	maps.DeleteFunc(c.history, func(epoch uint64, _ string) bool { return epoch > c.committed.Epoch })
}

func (c *trial) close() {
	ok(c, c.fleet.Close())
	ok(c, c.head.Close())
	for _, site := range c.sites {
		ok(c, site.Close())
	}
}

func (c *trial) epoch() uint64 { return uint64(len(c.history)) }

func (c *trial) work() {
	for range c.rng.IntN(5) {
		record := vaulttest.Record(c.rng.Uint64())
		c.history[c.epoch()+1] = string(record)
		ok(c, c.fleet.Apply(c.epoch(), record))
		c.head.Tidy()
	}
}

func (c *trial) verify() {
	c.Helper()
	got, err := c.fleet.Verify()
	if ok(c, err); !maps.Equal(got, c.history) {
		c.Fatalf("the history has %d epochs, and should have %d", len(got), len(c.history))
	}
}

func (c *trial) checkpoint() {
	wait, upload := c.fleet.Begin(c.epoch()), c.head.Begin(c.epoch())
	c.work()
	saved, err := wait()
	ok(c, err)
	head, err := upload.Result()
	ok(c, err)
	c.committed = head.Image
	needs := head.Needs
	for _, s := range saved {
		c.committed.Parcels, needs = append(c.committed.Parcels, s.Image), append(needs, s.Needs...)
	}
	c.head.Committed(head.Image)
	c.fleet.Committed(c.committed.Parcels)
	c.head.Finish(upload)
	c.fleet.Finish()
	listing, err := backup.ListObjects(c.Context(), c.bucket)
	ok(c, err)
	m := backup.Manifest{Head: &c.committed}
	backup.Collect(c.Context(), c.bucket, zerolog.Nop(), m.Garbage(c.generation, listing, func(key string) bool { return slices.Contains(needs, key) }))
}

func (c *trial) rollBack() {
	if c.rng.IntN(2) == 0 {
		c.fleet.Begin(c.epoch())
		c.head.Begin(c.epoch())
	}
	for i, d := range c.disks {
		switch c.rng.IntN(4) {
		case 0:
			c.disks[i] = newDisk()
		case 1:
			c.disks[i] = d.cut(50*c.rng.IntN(3), c.rng)
		}
	}
	c.close()
	c.open()
}

// checkCaches follows a checkpoint, and a sweep.
func (c *trial) checkCaches() {
	for s, site := range c.sites {
		for _, name := range site.Unused() {
			site.Discard(name)
		}
		want := []string{"FORMAT", "IDENTITY", "LOCK"}
		if s == 0 {
			want = append(want, vault.Head)
		}
		for i, host := range c.hosts {
			if host == site {
				want = append(want, vault.ParcelName(i))
			}
		}
		if got := list(c, c.disks[s], "/node"); !slices.Equal(got, want) {
			c.Errorf("site %d holds %q, and should hold %q", s, got, want)
		}
		for _, name := range want[3:] {
			for _, file := range list(c, c.disks[s], "/node/"+name+"/files") {
				if !slices.ContainsFunc(c.committed.AllFiles(), func(f backup.File) bool { return path.Base(f.Key) == file }) {
					c.Errorf("%s keeps %s", name, file)
				}
			}
		}
	}
}

func list(t testing.TB, files vfs.FS, dir string) []string {
	t.Helper()
	names, err := files.List(dir)
	ok(t, err)
	return slices.Sorted(slices.Values(names))
}

func TestVaultsFollowTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			c := &trial{T: t, rng: rand.New(rand.NewPCG(seed, 1)), bucket: vaulttest.NewBucket(), history: vaulttest.History{}}
			c.store = c.bucket.With(vaulttest.Flaky(seed, 40))
			c.disks, c.committed.Parcels = [...]*disk{newDisk(), newDisk(), newDisk()}, make([]backup.Image, 1+seed%5)
			c.open()
			for range 40 {
				switch c.work(); c.rng.IntN(8) {
				case 0, 1, 2:
					c.checkpoint()
				case 3, 4:
					ok(t, c.fleet.Move(c.rng.IntN(len(c.hosts)), c.sites[c.rng.IntN(len(c.sites))], c.epoch(), c.rng.IntN(2) == 0))
				case 5:
					c.rollBack()
				default:
					c.verify()
				}
			}
			c.verify()
			for _, v := range append(c.fleet.Vaults, c.head) {
				awaitWhole(t, v)
			}
			c.checkpoint()
			c.checkCaches()
			c.close()
		})
	}
}
