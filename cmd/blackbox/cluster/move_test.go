//go:build integration

package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"freshet/cmd/blackbox/rig"
)

func testMoves(t *testing.T, services *rig.Services) {
	// Here no node is ever given up, however slow the machine is.
	x := startTrial(t, services, rig.Config{Flags: []string{"--parcels", "12", "--grace", "10m"}})
	x.step(t, "add and drain a node", func() {
		before, found := x.placement(), x.recoveries()
		added, err := x.Add(1)
		x.must(err)
		n := added[0]
		x.settle(x.Nodes()...)
		x.await(func() error {
			after := x.placement()
			for name, parcels := range before {
				if len(after[name]) != len(parcels)-1 || slices.ContainsFunc(after[name], func(p string) bool { return !slices.Contains(parcels, p) }) {
					return fmt.Errorf("node %s should give one of %s away, and has %s", name, parcels, after[name])
				}
			}
			return nil
		})
		moved := x.query("SELECT shards FROM freshet.nodes WHERE name = '%s'", n.Name)[0]
		x.awaitCommits()
		x.query("ALTER SYSTEM DRAIN NODE '%s'", n.Name)
		x.expect("SELECT name, state FROM freshet.nodes WHERE shards = 0", n.Name+" drained")
		x.same("the rebalances", found("cause, shards, bytes > 0", "kind = 'rebalance'"), []string{
			fmt.Sprintf("node %s has joined %s t", n.Name, moved), fmt.Sprintf("node %s is drained %s t", n.Name, moved),
		})
		x.must(n.Stop())
	})
	x.step(t, "return within the grace", func() {
		x.keepShards(func() {
			for _, n := range []*rig.Node{x.follower(), x.leader()} {
				x.must(n.Kill())
				x.must(rig.Start(n))
				x.awaitCommits()
			}
		})
	})
	x.step(t, "rolling restart", func() {
		x.keepShards(func() {
			for _, n := range x.running() {
				x.must(n.Stop())
				x.must(rig.Start(n))
				x.awaitCommits()
			}
		})
	})
	x.step(t, "kill a giver", func() { x.interrupt(func(drained *rig.Node) *rig.Node { return drained }) })
	x.step(t, "kill a receiver", func() {
		leader := x.leader()
		x.interrupt(func(drained *rig.Node) *rig.Node {
			return slices.DeleteFunc(x.without(drained), func(n *rig.Node) bool { return n == leader })[0]
		})
	})
	x.step(t, "kill the leader of a rebalance", func() {
		leader := x.leader()
		x.interrupt(func(*rig.Node) *rig.Node { return leader })
	})
}

// placement returns the parcels that each running node has files of, once no two have the same.
func (x trial) placement() (parcels map[string][]string) {
	x.t.Helper()
	x.await(func() error {
		parcels = map[string][]string{}
		owners := map[string]string{}
		for _, n := range x.running() {
			paths, err := filepath.Glob(filepath.Join(n.Data, "parcel-*"))
			x.must(err)
			for _, path := range paths {
				parcel := filepath.Base(path)
				if owners[parcel] != "" {
					return fmt.Errorf("%s and %s have files of %s", owners[parcel], n.Name, parcel)
				}
				owners[parcel], parcels[n.Name] = n.Name, append(parcels[n.Name], parcel)
			}
		}
		return unless(len(parcels) == len(x.running()), "some nodes have no files of parcels: %v", parcels)
	})
	return parcels
}

// keepShards checks that an event moves none.
func (x trial) keepShards(event func()) {
	before, found := x.placement(), x.recoveries()
	event()
	x.settle(x.running()...)
	x.must(unless(fmt.Sprint(x.placement()) == fmt.Sprint(before), "the parcels were %v, and are %v", before, x.placement()))
	x.same("the recoveries that moved shards", found("*", "shards > 0"), nil)
}

// interrupt kills a node when a follower that is being drained has given some of its
// parcels away, but not all.
func (x trial) interrupt(victimOf func(drained *rig.Node) *rig.Node) {
	leader, drained := x.leader(), x.follower()
	victim := victimOf(drained)
	parcels := func() int {
		return number(x.query("SELECT sum(parcels) FROM freshet.nodes WHERE name = '%s'", drained.Name)[0])
	}
	x.await(func() error {
		x.settle(x.running()...)
		all, left := parcels(), 0
		var draining sync.WaitGroup
		draining.Go(func() { _, _ = x.ask(leader, "ALTER SYSTEM DRAIN NODE '%s'", drained.Name) }) // the kill may end it
		x.await(func() error {
			left = parcels()
			return unless(left < all, "node %s gives no parcel away", drained.Name)
		})
		if left > 0 {
			x.must(victim.Kill())
			x.must(rig.Start(victim))
		}
		draining.Wait()
		x.query("ALTER SYSTEM RESUME NODE '%s'", drained.Name)
		return unless(left > 0, "no rebalance was seen under way")
	})
}
