//go:build integration

// Package samesql plays the scripts under testdata/scripts on three nodes, which must
// answer as one server does. To kill nodes after every statement of each:
//
//	go test -tags integration ./cmd/blackbox/samesql -crash -timeout 1h
package samesql

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
	"freshet/cmd/blackbox/rig/rigtest"
	"freshet/cmd/blackbox/script"
)

var (
	crash = flag.Bool("crash", false, "kill nodes after every statement")
	seed  = flag.Uint64("seed", 0, "chooses the parcels, and the nodes to connect to and to stop")
)

const (
	root = "../../../testdata/scripts/"
	// alwaysCrashed is short, and has views with state.
	alwaysCrashed = "time/interval_join"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob(root + "*/*.slt")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no scripts", err)
	}
	services := rigtest.Services(t)
	for i, path := range paths {
		dice := rand.New(rand.NewPCG(*seed, uint64(i)))
		name := strings.TrimSuffix(strings.TrimPrefix(path, root), ".slt")
		if testing.Short() && name != alwaysCrashed {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, err := script.Load(path)
			if err != nil {
				t.Fatal(err)
			}
			flags := []string{"--workers", strconv.Itoa(1 + dice.IntN(3)), "--parcels", strconv.Itoa(3 + dice.IntN(6))}
			c := &cluster{t: t, dice: dice, Cluster: rigtest.Start(t, services, 3, rig.Config{Flags: flags})}
			c.awaitShards()
			s.PlayOn(t, script.Target{
				Cluster: true, Files: c.Files, Connect: c.connect, Start: c.start,
				Stop:  func() { c.stop((*rig.Node).Stop) },
				Crash: func() { c.stop((*rig.Node).Kill) },
			}, script.Mode{CrashAlways: *crash || name == alwaysCrashed})
		})
	}
}

type cluster struct {
	*rig.Cluster
	t       *testing.T
	dice    *rand.Rand
	stopped []*rig.Node
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) anyNode() *rig.Node { return c.Nodes()[c.dice.IntN(len(c.Nodes()))] }

func (c *cluster) connect() *blackbox.Conn { return blackbox.Dial(c.t, c.anyNode().URL()) }

// awaitShards waits until each node has some, since the first to start may take all.
func (c *cluster) awaitShards() {
	conn, deadline := c.connect(), time.Now().Add(blackbox.Patience)
	defer conn.Close(c.t.Context())
	for conn.Must("SELECT count(*) FROM freshet.nodes WHERE shards > 0").Rows[0] != "3" {
		if time.Sleep(20 * time.Millisecond); time.Now().After(deadline) {
			c.t.Fatal("a node has no shards:", conn.Must("TABLE freshet.nodes").Rows)
		}
	}
}

// stop ends all nodes, the leader, or any one.
func (c *cluster) stop(how func(*rig.Node) error) {
	leader, err := c.Leader()
	c.check(err)
	c.stopped = [][]*rig.Node{c.Nodes(), {leader}, {c.anyNode()}}[c.dice.IntN(3)]
	for _, n := range c.stopped {
		c.check(how(n))
	}
}

func (c *cluster) start() { c.check(rig.Start(c.stopped...)) }
