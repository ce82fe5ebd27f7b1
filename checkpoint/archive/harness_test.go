package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/checkpoint/vault/vaulttest"
	"freshet/state"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// world is what outlasts a leader: the bucket, etcd, and what clients were told.
type world struct {
	t       *testing.T
	bucket  vaulttest.Bucket
	parcels int

	mu     sync.Mutex
	etcd   etcd
	acked  vaulttest.History
	clocks int64
}

type etcd struct {
	leader     *node
	identity   string
	generation uint64
	parts      []backup.Part
}

func newWorld(t *testing.T, parcels int) *world {
	return &world{t: t, bucket: vaulttest.NewBucket(), parcels: parcels, acked: vaulttest.History{}}
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) now() (now time.Time) {
	w.locked(func() {
		w.clocks++
		now = time.Unix(1_700_000_000+w.clocks, 0)
	})
	return now
}

func (w *world) manifest() *backup.Manifest {
	m, err := backup.Newest(w.t.Context(), w.bucket)
	ok(w.t, err)
	return m
}

// loseEtcd also forgets the commits that only it knew of.
func (w *world) loseEtcd() {
	last := w.manifest().Epoch()
	w.locked(func() {
		w.etcd = etcd{}
		maps.DeleteFunc(w.acked, func(epoch uint64, _ string) bool { return epoch > last })
	})
}

// node is one term, with the sites of a whole cluster. It is its own Arbiter.
type node struct {
	*world
	ctx   context.Context
	end   context.CancelCauseFunc
	rng   *rand.Rand
	hook  vaulttest.Hook
	sites []*vault.Site
	hosts []*vault.Site

	mirrorInterval time.Duration
}

var errDeposed = errors.New("deposed")

func direct(_ context.Context, _, _ string, request func() error) error { return request() }

// elect deposes the last leader, which learns so only from its next request to etcd.
func (w *world) elect(seed uint64, hook vaulttest.Hook) *node {
	n := &node{world: w, rng: rand.New(rand.NewPCG(seed, 2)), hook: hook, mirrorInterval: time.Millisecond}
	n.ctx, n.end = context.WithCancelCause(w.t.Context())
	for range 2 {
		site, err := vault.OpenSite(vault.Config{FS: vfs.NewMem(), Path: "/node", Store: n.store(), MemoryBytes: 16 << 20})
		ok(w.t, err)
		w.t.Cleanup(func() { ok(w.t, site.Close()) })
		n.sites = append(n.sites, site)
	}
	w.locked(func() { w.etcd.leader = n })
	return n
}

// store fails the test if a leader misses an object.
func (n *node) store() backup.Store {
	return n.bucket.With(func(ctx context.Context, verb, key string, request func() error) error {
		err := n.hook(ctx, verb, key, request)
		if errors.Is(err, backup.ErrMissing) && !strings.HasPrefix(key, "manifests/") {
			n.locked(func() {
				if n.etcd.leader == n && ctx.Err() == nil {
					n.t.Errorf("the leader misses %v", err)
				}
			})
			n.end(err)
		}
		return err
	})
}

func (n *node) transact(ctx context.Context, verb string, change func(*etcd) bool) error {
	for ctx.Err() == nil {
		err := n.hook(ctx, verb, "etcd", func() (err error) {
			n.locked(func() {
				if n.etcd.leader != n || !change(&n.etcd) {
					err = errDeposed
				}
			})
			return err
		})
		if !errors.Is(err, vaulttest.ErrOutage) {
			return err
		}
	}
	return context.Cause(ctx)
}

func (n *node) Identity(ctx context.Context) (id string, err error) {
	err = n.transact(ctx, "identity", func(e *etcd) bool {
		id = e.identity
		return true
	})
	return id, err
}

func (n *node) Identify(ctx context.Context, id string) error {
	return n.transact(ctx, "identify", func(e *etcd) bool {
		e.identity = id
		return true
	})
}

func (n *node) Fence(ctx context.Context, generation uint64) (parts []backup.Part, err error) {
	err = n.transact(ctx, "fence", func(e *etcd) bool {
		e.generation, parts = generation, slices.Clone(e.parts)
		return true
	})
	return parts, err
}

func (n *node) Commit(ctx context.Context, generation uint64, part backup.Part) error {
	return n.transact(ctx, "commit", func(e *etcd) bool {
		if e.generation == generation && !slices.Contains(e.parts, part) {
			e.parts = append(e.parts, part)
		}
		return e.generation == generation
	})
}

func (n *node) Forget(ctx context.Context, through uint64) error {
	return n.transact(ctx, "forget", func(e *etcd) bool {
		e.parts = slices.DeleteFunc(e.parts, func(p backup.Part) bool { return p.Last <= through })
		return true
	})
}

// crew is a fleet that never presses.
type crew struct{ *vaulttest.Fleet }

func (crew) Load() Load { return Load{} }

// engine runs the workload in either kind of home.
type engine struct {
	checkpoint.Home
	world  *world
	rng    *rand.Rand
	tables interface {
		Apply(epoch uint64, record []byte) error
		Verify() (vaulttest.History, error)
	}
	node  *node            // nil on a single server
	fleet *vaulttest.Fleet // likewise

	last    uint64
	leaps   int
	running bool
	pending []chan error
}

func (n *node) claim() (*Archive, error) {
	return Claim(n.ctx, Config{
		Store: n.store(), Arbiter: n, Site: n.sites[0], Parcels: n.parcels, Now: n.now, MirrorInterval: n.mirrorInterval, Fail: func(error) {},
	})
}

// reign recovers the database.
func (n *node) reign() (*engine, error) {
	a, err := n.claim()
	if err != nil {
		return nil, err
	}
	for i := len(n.hosts); i < len(a.Images()); i++ {
		n.hosts = append(n.hosts, n.sites[i%len(n.sites)])
	}
	fleet, err := vaulttest.OpenFleet(a.ctx, a.Store(), n.hosts, a.Images(), a.Generation())
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	a.Attach(crew{fleet})
	e := &engine{Home: a, world: n.world, rng: n.rng, tables: fleet, node: n, fleet: fleet}
	if err := e.recover(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (n *node) mustReign() *engine {
	n.t.Helper()
	e, err := n.reign()
	ok(n.t, err)
	_, err = e.verify()
	ok(n.t, err)
	return e
}

func (w *world) openSingle(c checkpoint.Config, workers int) *engine {
	w.t.Helper()
	d, err := checkpoint.Open(c)
	ok(w.t, err)
	e := &engine{Home: d, world: w, rng: rand.New(rand.NewPCG(uint64(workers), 3))}
	e.tables = vaulttest.NewTables(d.Store(), slices.Repeat([]*state.Store{d.Store()}, workers)...)
	ok(w.t, e.recover())
	return e
}

// recover takes checkpoints within the replay, as an engine that is short of memory does.
func (e *engine) recover() error {
	e.last = e.Epoch()
	apply := func(epoch uint64, record []byte) error {
		if epoch != e.last+1 {
			return fmt.Errorf("epoch %d follows %d", epoch, e.last)
		}
		e.last = epoch
		if err := e.tables.Apply(epoch, record); err != nil || e.rng.IntN(4) > 0 {
			return err
		}
		return e.checkpoint()
	}
	err := e.Restore(apply, func(l checkpoint.Leap) error {
		if l.From != e.last {
			return fmt.Errorf("%+v follows epoch %d", l, e.last)
		}
		e.last, e.leaps = l.To, e.leaps+1
		return e.tables.Apply(l.To, vaulttest.Record(0))
	})
	if err != nil {
		return err
	}
	return e.Replay(apply)
}

// verify fails unless the state is that of a history with all that was acknowledged.
func (e *engine) verify() (vaulttest.History, error) {
	history, err := e.tables.Verify()
	e.world.locked(func() {
		for epoch, record := range e.world.acked {
			if history[epoch] != record && err == nil {
				err = fmt.Errorf("epoch %d is lost; the last is %d", epoch, e.last)
			}
		}
	})
	return history, err
}

func (e *engine) append() error {
	e.last++
	epoch, record, done := e.last, vaulttest.Record(e.rng.Uint64()), make(chan error, 1)
	if err := errors.Join(e.Reserve(len(record)), e.tables.Apply(epoch, record)); err != nil {
		return err
	}
	e.pending = append(e.pending, done)
	e.Append(epoch, [][]byte{record[:3], nil, record[3:]}, func(err error) {
		if err == nil {
			e.world.locked(func() { e.world.acked[epoch] = string(record) })
		}
		done <- err
	})
	e.Tidy()
	return nil
}

func (e *engine) await() (err error) {
	for ; len(e.pending) > 0; e.pending = e.pending[1:] {
		err = errors.Join(err, <-e.pending[0])
	}
	return err
}

func (e *engine) commit(epochs int) (err error) {
	for ; epochs > 0 && err == nil; epochs-- {
		err = errors.Join(e.append(), e.await())
	}
	return err
}

func (e *engine) finish() error {
	if !e.running {
		return nil
	}
	e.running = false
	return e.Finish().Err
}

func (e *engine) begin() error {
	err := e.finish()
	if err == nil {
		e.Begin()
		e.running = true
	}
	return err
}

func (e *engine) checkpoint() error { return errors.Join(e.begin(), e.finish()) }

// work takes random steps, and returns when all that it has begun has ended.
func (e *engine) work(steps int) (err error) {
	for ; steps > 0 && err == nil; steps-- {
		switch err = e.append(); e.rng.IntN(8) {
		case 0, 1:
			err = errors.Join(err, e.begin())
		case 2:
			if err = errors.Join(err, e.finish()); err == nil && e.fleet != nil {
				err = e.fleet.Move(e.rng.IntN(len(e.fleet.Vaults)), e.node.sites[e.rng.IntN(2)], e.last, e.rng.IntN(2) == 0)
			}
		case 3, 4, 5:
			err = errors.Join(err, e.await())
		}
	}
	return errors.Join(err, e.finish(), e.await())
}

func (e *engine) Close() error {
	err := e.Home.Close()
	if e.fleet != nil {
		err = errors.Join(err, e.fleet.Close())
	}
	return err
}

// garbage returns an error if the bucket or etcd holds more than the manifest names.
func (w *world) garbage(except ...string) error {
	m := w.manifest()
	listing, err := backup.ListObjects(w.t.Context(), w.bucket)
	ok(w.t, err)
	manifests, err := w.bucket.List(w.t.Context(), "manifests/")
	ok(w.t, err)
	for _, f := range m.Files() {
		delete(listing, f.Key)
	}
	for _, key := range except {
		delete(listing, key)
	}
	w.locked(func() {
		if len(listing)+len(m.Journal)+len(w.etcd.parts) > 0 || len(manifests) != 1 {
			err = fmt.Errorf("left over: %v, %v, and in etcd %v", listing, manifests, w.etcd.parts)
		}
	})
	return err
}

// settle expects all garbage to go, and nothing else.
func (e *engine) settle() {
	t := e.world.t
	t.Helper()
	eventually(t, func() error {
		ok(t, errors.Join(e.commit(1), e.checkpoint()))
		time.Sleep(2 * time.Millisecond)
		return e.world.garbage()
	})
	ok(t, backup.Check(t.Context(), e.world.bucket, e.world.manifest()))
}
