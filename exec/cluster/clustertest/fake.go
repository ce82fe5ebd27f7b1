// Package clustertest gives tests an engine that believes it leads a cluster, in
// states that a real one passes through too quickly to be looked at.
package clustertest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/exec"
	"freshet/exec/machine"
)

// Lead returns the engine of a leader named "a", whose heartbeats are late. Node "b" has
// just started, and the node named lost is missing. After a failover for that one, which
// took 3 s, a rebalance took 2 s. No drain ever ends.
func Lead(t testing.TB, lost string) *exec.Engine {
	t.Helper()
	const ms = time.Millisecond
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	config := exec.Config{
		DataDir: "/data", FilesDir: t.TempDir(), FS: vfs.NewMem(), Workers: 1, MemoryBytes: 256 << 20, CheckpointInterval: time.Hour,
		Log: zerolog.Nop(), Now: func() time.Time { return now },
		Cluster: &fake{nodes: []exec.Node{
			{Name: "a", Address: "10.0.0.1:5456", Version: "v1", State: exec.NodeActive, Leader: true, Workers: 2, Parcels: 15, Shards: 160, StartedAt: now, Figures: &exec.NodeFigures{
				MemoryBytes: 1 << 10, DiskBytes: 2 << 10, UnfetchedBytes: 3 << 10, SentBytes: 4 << 10, ReceivedBytes: 5 << 10,
				GapP50: 1000 * ms, GapP99: 1500 * ms, GapP999: 2500 * ms, GapMax: 6000 * ms, LeaseTimeout: 10_000 * ms,
			}},
			{Name: "b", State: exec.NodeActive, Parcels: 9, Shards: 96, Figures: &exec.NodeFigures{LeaseTimeout: 10_000 * ms}},
			{Name: lost, State: exec.NodeMissing},
		}},
	}
	open := func() *exec.Engine {
		engine, err := exec.Open(config)
		if err != nil {
			t.Fatal(err)
		}
		return engine
	}
	stop := func(engine *exec.Engine) {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	}
	first := open()
	first.NoteRebalance(time.Now().Add(-time.Hour), machine.Change{Rebalance: true, Cause: "long ago", Shards: 1})
	stop(first)

	config.Began, config.Change = time.Now().Add(-3*time.Second), machine.Change{Failover: true, Cause: "node " + lost + " was lost", Shards: 85, Bytes: 7 << 20}
	engine := open()
	t.Cleanup(func() { stop(engine) })
	engine.NoteRebalance(time.Now().Add(-2*time.Second), machine.Change{Rebalance: true, Cause: "node b has joined", Shards: 96, Bytes: 9 << 20, Pause: 40 * ms})
	return engine
}

type fake struct {
	mu    sync.Mutex
	nodes []exec.Node
}

func (*fake) Leading() bool { return true }

func (f *fake) Nodes(context.Context) []exec.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.nodes)
}

func (f *fake) Drain(ctx context.Context, name string, drained bool) error {
	if !drained {
		f.set(name, exec.NodeActive)
		return nil
	}
	f.set(name, exec.NodeDraining)
	<-ctx.Done()
	return context.Cause(ctx)
}

func (f *fake) set(name string, state exec.NodeState) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes[slices.IndexFunc(f.nodes, func(n exec.Node) bool { return n.Name == name })].State = state
}
