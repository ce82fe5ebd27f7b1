//go:build integration

package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
	"freshet/cmd/blackbox/rig/rigtest"
)

const (
	lease  = 3 * time.Second
	shards = 256
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// TestCluster runs its clusters side by side, whatever -parallel says, since they mostly wait.
func TestCluster(t *testing.T) {
	shared, fragile := prepare(t)
	var running sync.WaitGroup
	defer running.Wait()
	for _, lane := range []map[string]func(*testing.T, *rig.Services){
		{"failures": testFailures},
		{"moves": testMoves, "backups": testBackups, "storm": testStorm},
		{"outages": func(t *testing.T, _ *rig.Services) { testOutages(t, fragile) }, "secret": testSecret},
	} {
		running.Go(func() {
			for name, test := range lane {
				t.Run(name, func(t *testing.T) { test(t, shared) })
			}
		})
	}
}

// prepare starts two sets of services, and meanwhile builds the server.
func prepare(t *testing.T) (one, other *rig.Services) {
	var starting sync.WaitGroup
	defer starting.Wait()
	for _, services := range []**rig.Services{&one, &other} {
		starting.Go(func() {
			var err error
			if *services, err = rig.StartServices(); err != nil {
				t.Error(err)
			} else {
				t.Cleanup((*services).Close)
			}
		})
	}
	blackbox.Command(t)
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	return one, other
}

// trial is a bank on a cluster.
type trial struct {
	*bank
	*rig.Cluster
}

var commonFlags = []string{"--workers", "2", "--memory", "256MiB", "--checkpoint-interval", "2s"}

// startCluster starts nodes, whose flags may overrule these.
func startCluster(t *testing.T, services *rig.Services, nodes int, c rig.Config) *rig.Cluster {
	c.Flags = slices.Concat(commonFlags, []string{"--lease-timeout", lease.String(), "--parcels", "6"}, c.Flags)
	return rigtest.Start(t, services, nodes, c)
}

func urlsOf(c *rig.Cluster) func() []string {
	return func() (urls []string) {
		for i, n := range c.Nodes() {
			if i == 0 || n.Running() { // so that there is always one
				urls = append(urls, n.URL())
			}
		}
		return urls
	}
}

func startTrial(t *testing.T, services *rig.Services, c rig.Config) trial {
	cluster := startCluster(t, services, 3, c)
	x := trial{openBank(t, cluster.Files, urlsOf(cluster)), cluster}
	x.settle(x.Nodes()...)
	return x
}

// step runs an event under load, after which all nodes must take their share again.
// The steps of a trial do not depend on each other, but none follows one that failed.
func (x trial) step(t *testing.T, name string, event func()) {
	if !t.Run(name, func(t *testing.T) {
		x.during(t, func() {
			event()
			x.settle(x.running()...)
		})
		for _, n := range x.running() { // none of the faults is a node's own
			for line := range strings.Lines(n.Log()) {
				if strings.Contains(line, `"level":"error"`) {
					t.Errorf("node %s: %s", n.Name, line)
				}
			}
		}
	}) {
		t.FailNow()
	}
	x.t = t
}

func (x trial) must(err error) {
	x.t.Helper()
	must(x.t, err)
}

func (x trial) running() []*rig.Node {
	return slices.DeleteFunc(x.Nodes(), func(n *rig.Node) bool { return n.Process() == nil })
}

func (x trial) without(left *rig.Node) []*rig.Node {
	return slices.DeleteFunc(x.running(), func(n *rig.Node) bool { return n == left })
}

func (x trial) leader() *rig.Node {
	x.t.Helper()
	n, err := x.Leader()
	x.must(err)
	return n
}

func (x trial) follower() *rig.Node { return x.without(x.leader())[0] }

// ask is try for one node.
func (x trial) ask(n *rig.Node, format string, args ...any) ([]string, error) {
	ctx, cancel := context.WithTimeout(x.t.Context(), blackbox.Patience)
	defer cancel()
	return try(ctx, n.URL(), fmt.Sprintf(format, args...))
}

// settle waits until some nodes, and no others, have even shares of all shards, and each
// takes clients.
func (x trial) settle(nodes ...*rig.Node) {
	x.t.Helper()
	var want []string
	for _, n := range nodes {
		want = append(want, n.Name)
	}
	for _, n := range nodes {
		x.await(func() error {
			rows, err := x.ask(n, "SELECT string_agg(name, ' ' ORDER BY name), sum(shards), max(parcels) - min(parcels) <= 1 FROM freshet.nodes WHERE shards > 0 AND state = 'active'")
			if err != nil {
				return err
			}
			return unless(rows[0] == fmt.Sprint(strings.Join(want, " "), " ", shards, " t"), "the nodes with shards, their sum and whether they are even: got %s, want %s", rows[0], want)
		})
	}
}

// recoveries returns what finds the rows of freshet.recoveries that begin after this call.
func (x trial) recoveries() func(columns, condition string) []string {
	since := time.Now().UTC().Format(time.RFC3339Nano)
	return func(columns, condition string) []string {
		x.t.Helper()
		return x.query("SELECT %s FROM freshet.recoveries WHERE started_at >= '%s' AND %s ORDER BY started_at", columns, since, condition)
	}
}
