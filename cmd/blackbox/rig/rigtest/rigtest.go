// Package rigtest ties the clusters of package rig to tests, whose TestMain must call
// blackbox.Main. A test fails if a node panics or exits unasked, and then shows the logs.
package rigtest

import (
	"os/exec"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
)

// shownLines is how much of each node's log a failed test shows.
const shownLines = 100

// Services starts etcd and an object store, which last as long as the test.
func Services(t testing.TB) *rig.Services {
	t.Helper()
	services, err := rig.StartServices()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(services.Close)
	return services
}

// Start starts a cluster of some nodes, or none. It fills in Command and Dir.
func Start(t testing.TB, services *rig.Services, nodes int, c rig.Config) *rig.Cluster {
	t.Helper()
	c.Dir, c.Command = t.TempDir(), func(args ...string) *exec.Cmd {
		cmd := blackbox.Command(t, args...)
		cmd.Cancel = nil // the cleanup stops it, to tell that from an exit of its own
		return cmd
	}
	cluster, err := services.NewCluster(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
		for _, n := range cluster.Nodes() {
			if _, trace, found := strings.Cut(n.Log(), "panic"); found {
				t.Errorf("node %s: panic%.4000s", n.Name, trace)
			}
		}
		for _, n := range cluster.Nodes() {
			if lines := strings.SplitAfter(n.Log(), "\n"); t.Failed() {
				t.Logf("the end of the log of %s:\n%s", n.Name, strings.Join(lines[max(0, len(lines)-shownLines):], ""))
			}
		}
	})
	if _, err := cluster.Add(nodes); err != nil {
		t.Fatal(err)
	}
	return cluster
}
