//go:build integration

package cluster

import (
	"strings"
	"testing"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
)

// testBackups takes one database from a single server to a cluster, to another, and back.
func testBackups(t *testing.T, services *rig.Services) {
	const backup = "s3://" + rig.Bucket + "/travels"
	single := blackbox.New(t, append([]string{"--backup", backup}, commonFlags...)...)
	single.Env = services.Store.Env()
	single.Start()
	b := openBank(t, single.Files, func() []string { return []string{single.URL()} })
	b.during(t, func() {})
	single.Stop()

	adopt := func(nodes int) trial {
		x := trial{b, startCluster(t, services, nodes, rig.Config{Files: b.files, Backup: backup})}
		b.urls = urlsOf(x.Cluster)
		b.during(t, func() { x.settle(x.Nodes()...) })
		return x
	}
	// lose kills a cluster once the bucket has a checkpoint, and a journal after it.
	lose := func(x trial) {
		b.query("CHECKPOINT")
		b.during(t, func() {})
		epoch := b.query("SELECT current_epoch()")[0]
		b.await(func() error {
			return unless(b.query("SELECT uploaded_epoch >= %s FROM freshet.backup", epoch)[0] == "t", "the backup does not reach epoch %s", epoch)
		})
		must(t, x.Close())
	}
	lose(adopt(3))
	lose(adopt(2)) // under another prefix in etcd, and on empty directories

	restored := blackbox.New(t, commonFlags...)
	restored.Files = b.files
	restore := blackbox.Command(t, "restore", "--from", backup, "--data", restored.Data)
	restore.Env = append(restore.Env, services.Store.Env()...)
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	restored.Start()
	b.urls = func() []string { return []string{restored.URL()} }
	b.during(t, func() {})
	b.expect("SELECT count(*) FROM freshet.recoveries WHERE kind = 'restore'", "3")
}

func testSecret(t *testing.T, services *rig.Services) {
	x := startTrial(t, services, rig.Config{Env: []string{"FRESHET_CLUSTER_SECRET=the one that all nodes share"}})
	x.step(t, "a node with another is refused", func() {
		x.keepShards(func() {
			n, err := x.NewNode()
			x.must(err)
			n.Env = []string{"FRESHET_CLUSTER_SECRET=the one that has a mistake"}
			err = rig.Start(n)
			x.must(unless(err != nil && strings.Contains(err.Error(), "exit status 1") && strings.Contains(n.Log(), "FRESHET_CLUSTER_SECRET"), "its start: %v", err))
			x.expect("SELECT name FROM freshet.nodes", "n1", "n2", "n3")
		})
	})
}
