package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/checkpoint/archive"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/exec/cluster/crew"
	"freshet/exec/cluster/peer"
	"freshet/state/durable"
)

// network lends out the endpoints of three nodes, whose keys are slow to derive.
type network struct {
	mu   sync.Mutex
	idle [][]*peer.Endpoint
}

// crewNetwork is set while newDB makes clusters.
var crewNetwork *network

// onCrews has newDB make clusters until t ends. T must not be parallel.
func onCrews(t *testing.T) {
	n := new(network)
	crewNetwork = n
	t.Cleanup(func() {
		crewNetwork = nil
		for _, e := range slices.Concat(n.idle...) {
			e.Close()
		}
	})
}

func (n *network) lend(db *testDB) (endpoints []*peer.Endpoint) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if last := len(n.idle) - 1; last >= 0 {
		endpoints, n.idle = n.idle[last], n.idle[:last]
	}
	for len(endpoints) < 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		db.check(err)
		e, err := peer.New(peer.Config{Listener: listener, Address: listener.Addr().String(), Secret: "of a test", Timeout: time.Minute})
		db.check(err)
		endpoints = append(endpoints, e)
	}
	db.t.Cleanup(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.idle = append(n.idle, endpoints)
	})
	return endpoints
}

// testCluster is a dimension of the harness. Each start of its engine has other nodes,
// another leader and another placement, and parcels move while it runs. The nodes, the
// object store and the arbiter are all on the testDB's disk, so a power cut is the
// same moment for all.
type testCluster struct {
	Cluster // but for Leading, no test here uses it

	endpoints []*peer.Endpoint
	parcels   int
	// place, if set, gives each parcel one of three nodes, and keeps it there.
	place   func(parcel int) int
	dice    *rand.Rand  // the mover's, while that runs
	spilled atomic.Bool // by a parcel

	// Of the present engine.
	disk    *vfs.MemFS
	end     context.CancelCauseFunc
	sites   []*vault.Site
	servers []*crew.Server
	crew    *crew.Crew
	seats   []*crew.Seat
	stop    context.CancelFunc // the mover
	moving  sync.WaitGroup
}

// newTestCluster takes its seed from the name of the test.
func newTestCluster(db *testDB) *testCluster {
	seed := fnv.New64()
	seed.Write([]byte(db.t.Name()))
	c := &testCluster{endpoints: crewNetwork.lend(db), dice: rand.New(rand.NewPCG(seed.Sum64(), *crewSeed))}
	c.parcels = 2 + c.dice.IntN(6)
	return c
}

func (*testCluster) Leading() bool { return true }

func (c *testCluster) open(db *testDB) {
	db.t.Helper()
	config, nodes := db.config, c.dice.Perm(len(c.endpoints)) // the first leads
	if c.place == nil {
		nodes = nodes[c.dice.IntN(2):]
	}
	store := backup.Folder{FS: config.FS, Path: config.DataDir + "/objects"}
	memory := max(cmp.Or(config.Limits.StateBytes, config.MemoryBytes), int64(2*c.parcels)) // no share may be 0, which means unlimited
	ctx, end := context.WithCancelCause(context.Background())
	c.disk, c.end, c.sites, c.servers, c.seats = db.disk, end, nil, nil, nil
	for _, n := range nodes {
		site, err := vault.OpenSite(vault.Config{
			FS: errorfs.Wrap(config.FS, errorfs.InjectorFunc(c.noteSpill)), Path: fmt.Sprint(config.DataDir, "/node", n), Store: store, MemoryBytes: memory, Log: config.Log,
		})
		db.check(err)
		c.sites = append(c.sites, site)
		c.servers = append(c.servers, crew.Serve(crew.ServerConfig{
			Endpoint: c.endpoints[n], Site: site, Workers: 1 + (config.Workers+n)%3, HoldBytes: config.EpochHoldBytes(),
			Figures: func() crew.Figures { return crew.Figures{} }, Commenced: func(bool) {}, StoreFault: end,
		}))
	}
	home, err := archive.Claim(ctx, archive.Config{
		Store: store, Arbiter: &diskArbiter{files: config.FS, path: config.DataDir + "/arbiter"}, Site: c.sites[0], Parcels: c.parcels, Log: config.Log, Now: config.Now, Fail: end,
	})
	db.check(err)
	c.crew = crew.New(ctx, crew.Config{Endpoint: c.endpoints[nodes[0]], Generation: home.Generation(), Images: home.Images(), Fail: end, Leaving: func(*crew.Seat) {}})
	home.Attach(c.crew)
	for _, n := range nodes {
		seat, err := c.crew.Seat(ctx, fmt.Sprint(n), c.endpoints[n].Address())
		db.check(err)
		c.seats = append(c.seats, seat)
	}
	owners := make([]*crew.Seat, c.crew.Workers())
	for parcel := range owners {
		if owners[parcel] = c.anySeat(); c.place != nil {
			owners[parcel] = c.seats[c.place(parcel)]
		}
	}
	db.check(c.crew.Introduce(ctx, c.seats))
	db.check(c.crew.Deal(owners))

	config.Home, config.Shards, config.Cluster, config.Generation = home, c.crew, c, home.Generation()
	engine, err := Open(config)
	db.check(err)
	db.Engine = engine
	context.AfterFunc(ctx, func() { engine.Abort(context.Cause(ctx)) })
	for _, seat := range c.seats {
		seat.Commence()
	}
	if ctx, c.stop = context.WithCancel(ctx); c.place == nil {
		c.moving.Go(func() { c.keepMoving(ctx, db.t, engine) })
	}
}

func (c *testCluster) noteSpill(op errorfs.Op) error {
	if strings.Contains(op.Path, "/parcel-") && strings.Contains(op.Path, "/scratch/") {
		c.spilled.Store(true)
	}
	return nil
}

func (c *testCluster) anySeat() *crew.Seat { return c.seats[c.dice.IntN(len(c.seats))] }

// stepsPerMove of the loop pass between two moves, on average.
const stepsPerMove = 12

// keepMoving also moves parcels that no checkpoint has prepared for it.
func (c *testCluster) keepMoving(ctx context.Context, t testing.TB, e *Engine) {
	for e.waitFor(ctx, e.progress.next()) == nil {
		parcel, to := c.dice.IntN(c.crew.Workers()), c.anySeat()
		if c.dice.IntN(stepsPerMove) > 0 || c.crew.Owners()[parcel] == to {
			continue
		}
		var err error
		if c.dice.IntN(4) == 0 {
			if err = e.Checkpoint(ctx); err == nil {
				_, _ = c.crew.Prefetch(context.Background(), parcel, to) // a later checkpoint may have freed its files
			}
		}
		if err == nil {
			err = e.BetweenCheckpoints(func(epoch uint64) error { return c.crew.Move(parcel, to, epoch) })
		}
		if err != nil && ctx.Err() == nil {
			t.Errorf("moving parcel %d: %v", parcel, err)
		}
	}
}

var errCut = errors.New("the test has cut a node off")

// close follows a power cut if the disk is another by now. Then it takes a node away,
// whatever is under way.
func (c *testCluster) close(e *Engine, disk *vfs.MemFS) error {
	if c.stop(); disk != c.disk {
		c.crew.Owners()[0].End(errCut)
	}
	c.moving.Wait()
	err := e.Close()
	if disk != c.disk {
		err = nil
	}
	c.end(nil)
	c.crew.Close()
	for node, site := range c.sites {
		c.stopNode(node)
		err = errors.Join(err, site.Close())
	}
	return err
}

// stopNode waits for no checkpoint.
func (c *testCluster) stopNode(node int) {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	c.servers[node].Close(now)
}

// diskArbiter stands in for etcd, for one leader.
type diskArbiter struct {
	files vfs.FS
	path  string
	mu    sync.Mutex
}

type arbitration struct {
	Identity string
	Parts    []backup.Part
}

func (a *diskArbiter) update(change func(*arbitration)) (arbitration, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	stored, err := durable.ReadJSON[arbitration](a.files, a.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil || change == nil {
		return stored, err
	}
	change(&stored)
	return stored, durable.WriteJSON(a.files, a.path, stored)
}

func (a *diskArbiter) Identity(context.Context) (string, error) {
	stored, err := a.update(nil)
	return stored.Identity, err
}

func (a *diskArbiter) Identify(_ context.Context, id string) error {
	_, err := a.update(func(s *arbitration) { s.Identity = id })
	return err
}

func (a *diskArbiter) Fence(context.Context, uint64) ([]backup.Part, error) {
	stored, err := a.update(nil)
	return stored.Parts, err
}

func (a *diskArbiter) Commit(_ context.Context, _ uint64, part backup.Part) error {
	_, err := a.update(func(s *arbitration) { s.Parts = append(s.Parts, part) })
	return err
}

func (a *diskArbiter) Forget(_ context.Context, through uint64) error {
	_, err := a.update(func(s *arbitration) {
		s.Parts = slices.DeleteFunc(s.Parts, func(p backup.Part) bool { return p.Last <= through })
	})
	return err
}
