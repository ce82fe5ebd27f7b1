//go:build integration

package cluster

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
)

func testFailures(t *testing.T, services *rig.Services) {
	x := startTrial(t, services, rig.Config{Proxied: true})
	x.step(t, "kill a follower", func() {
		n := x.follower()
		x.failOver(n, n.Kill)
		x.must(n.Wipe())
		x.must(rig.Start(n))
	})
	x.step(t, "kill the leader", func() {
		n := x.leader()
		x.failOver(n, n.Kill)
		x.must(rig.Start(n))
	})
	x.step(t, "freeze the leader", func() {
		n := x.leader()
		writer, reader := blackbox.Dial(x.t, n.URL()), blackbox.Dial(x.t, n.URL())
		x.failOver(n, n.Freeze)
		// These wait in its sockets, to be the first that it sees.
		var asking sync.WaitGroup
		var written error
		ctx, cancel := context.WithTimeout(x.t.Context(), blackbox.Patience)
		defer cancel()
		asking.Go(func() { written = x.transfer(ctx, writer.PgConn) })
		asking.Go(func() { _ = x.read(ctx, reader.PgConn) }) // which checks any answer
		x.awaitCommits()
		x.must(n.Thaw())
		asking.Wait()
		x.must(unless(written != nil, "a thawed leader has answered a commit"))
		x.must(ctx.Err())
	})
	x.step(t, "freeze a follower", func() {
		n := x.follower()
		x.failOver(n, n.Freeze)
		x.must(n.Thaw())
	})
	x.step(t, "cut off a follower", func() { x.cutOff(x.follower()) })
	x.step(t, "cut off the leader", func() { x.cutOff(x.leader()) })
	x.step(t, "kill all", func() {
		for _, n := range x.Nodes() {
			x.must(n.Kill())
		}
		x.must(rig.Start(x.Nodes()...))
	})
}

var gusts = flag.Int("gusts", 2, "how many runs of random faults the storm has")

// testStorm has faults overlap each other, and the recoveries from them.
func testStorm(t *testing.T, services *rig.Services) {
	x := startTrial(t, services, rig.Config{Proxied: true})
	x.step(t, "random faults", func() {
		for range *gusts {
			x.gust()
			x.awaitCommits()
		}
	})
}

func (x trial) gust() {
	mends := map[*rig.Node]func() error{}
	for range 1 + rand.IntN(5) {
		n := x.Nodes()[rand.IntN(len(x.Nodes()))]
		if mend := mends[n]; mend != nil {
			x.t.Log(time.Now().Format(time.StampMilli), n.Name, "is mended")
			x.must(mend())
			delete(mends, n)
		} else {
			mends[n] = x.strike(n)
		}
		time.Sleep(rand.N(2 * lease >> rand.IntN(4)))
	}
	for _, mend := range mends {
		x.must(mend())
	}
}

// strike deals a node a random fault, and returns what ends that.
func (x trial) strike(n *rig.Node) (mend func() error) {
	faults := []struct {
		name       string
		deal, mend func() error
	}{
		{"killed", n.Kill, n.Begin},
		{"killed and wiped", func() error { return errors.Join(n.Kill(), n.Wipe()) }, n.Begin},
		{"stopped", func() error { return n.Process().Signal(syscall.SIGTERM) }, func() error {
			_ = n.Kill() // whether it has got to its end or not
			return n.Begin()
		}},
		{"frozen", n.Freeze, n.Thaw},
		{"cut off", n.Cut, func() error { n.Heal(); return nil }},
	}
	fault := faults[rand.IntN(len(faults))]
	x.t.Log(time.Now().Format(time.StampMilli), n.Name, "is", fault.name)
	x.must(fault.deal())
	return fault.mend
}

// failOver loses a node, and waits until the others have its shards and commit again.
func (x trial) failOver(n *rig.Node, lose func() error) {
	x.t.Helper()
	others, began := x.without(n), time.Now()
	x.must(lose())
	x.settle(others...)
	x.awaitCommits()
	x.t.Logf("failed over in %v", time.Since(began))
	// The lost node may not answer, so it is not asked.
	rows, err := x.ask(others[0], "SELECT count(*) > 0 FROM freshet.recoveries WHERE kind = 'failover' AND shards > 0 AND cause LIKE '%%%s%%' AND started_at >= '%s'", n.Name, began.Add(-lease).UTC().Format(time.RFC3339Nano))
	x.must(err)
	x.must(unless(rows[0] == "t", "freshet.recoveries has no failover that names %s", n.Name))
}

// cutOff checks that a node on its own acknowledges nothing and shows nothing stale, to
// the clients that it has or to new ones.
func (x trial) cutOff(n *rig.Node) {
	writer, reader := blackbox.Dial(x.t, n.URL()), blackbox.Dial(x.t, n.URL())
	ctx, cancel := context.WithCancel(x.t.Context())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	var answered atomic.Bool
	x.failOver(n, func() error {
		err := n.Cut()
		asking.Go(func() {
			if x.transfer(ctx, writer.PgConn) == nil {
				answered.Store(true)
			}
		})
		return err
	})
	asking.Go(func() { _ = x.read(ctx, reader.PgConn) }) // which checks any answer
	asking.Go(func() {
		if _, err := try(ctx, n.URL(), "SELECT * FROM bank"); err == nil {
			answered.Store(true)
		}
	})
	x.awaitCommits()
	x.must(unless(!answered.Load(), "node %s has answered while it was cut off", n.Name))
	n.Heal()
}

func testOutages(t *testing.T, services *rig.Services) {
	x := startTrial(t, services, rig.Config{})
	x.step(t, "restart etcd", func() {
		services.Etcd.Stop(syscall.SIGKILL)
		x.must(services.Etcd.Start())
	})
	x.step(t, "lose etcd for longer than the lease", func() { x.outage(services.Etcd, 2*lease) })
	x.step(t, "restart the object store", func() { x.outage(services.Store.Service, lease) })
	x.step(t, "lose the leader without the object store", func() {
		n := x.leader()
		services.Store.Stop(syscall.SIGKILL)
		x.must(n.Kill())
		x.must(services.Store.Start())
		x.must(rig.Start(n))
	})
}

// outage kills a service, without which nothing may be committed, and starts it again.
func (x trial) outage(s *rig.Service, length time.Duration) {
	s.Stop(syscall.SIGKILL)
	before := x.commits.Load()
	time.Sleep(length)
	// Each writer may have had an answer on its way.
	x.must(unless(x.commits.Load() <= before+clients, "%d commits were acknowledged during the outage", x.commits.Load()-before))
	x.must(s.Start())
}
