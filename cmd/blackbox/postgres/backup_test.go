//go:build integration

package postgres

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSlotWaitsForTheBackup(t *testing.T) {
	r, folder := newRig(t), filepath.Join(t.TempDir(), "backup")
	r.freshet.Flags = append(r.freshet.Flags, "--backup", "file://"+folder)
	r.crash()
	r.mirror("t", "id int PRIMARY KEY", "INSERT INTO t VALUES (1)")
	r.local("CHECKPOINT")
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	move(folder, folder+".away")
	r.remote("INSERT INTO t VALUES (2)")
	lsn := r.remote("SELECT pg_current_wal_lsn()")[0]
	passed := "SELECT confirmed_flush_lsn >= '" + lsn + "' FROM pg_replication_slots"
	r.same("SELECT * FROM t")
	time.Sleep(1500 * time.Millisecond) // three acknowledgements
	r.expect(r.remote(passed), "f")

	r.freshet.Crash()
	move(folder+".away", folder)
	r.freshet.Data = filepath.Join(t.TempDir(), "data")
	r.freshet.Start()
	r.crash()
	r.remote("INSERT INTO t VALUES (3)")
	r.same("SELECT * FROM t")
	r.eventually("the slot moves", func() bool { return r.remote(passed)[0] == "t" })
}
