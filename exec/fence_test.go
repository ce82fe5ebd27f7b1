package exec

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/exec/connector"
)

// leadership is a cluster that only says who leads.
type leadership struct {
	Cluster
	deposed atomic.Bool
}

func (l *leadership) Leading() bool { return !l.deposed.Load() }

func TestDeposedLeaderDeliversNothing(t *testing.T) {
	cluster := new(leadership)
	db := newDB(t, func(c *Config) { c.Cluster = cluster })
	before := db.delivered(db.flushed("CREATE TABLE t (n int, groups int)", "INSERT INTO t VALUES (1, 1)", createSink), "out")
	cluster.deposed.Store(true)
	db.run("INSERT INTO t VALUES (2, 2)")
	for range 2 { // the sink is open, and then it is not
		if err := db.Flush(t.Context(), nil); err == nil || !strings.Contains(err.Error(), connector.ErrDeposed.Message) {
			t.Fatalf("FLUSH gave %v", err)
		}
	}
	db.close()
	db.open()
	if got := db.delivered(db.disk, "out"); len(before) != 1 || !slices.Equal(got, before) {
		t.Errorf("the sink went from %q to %q", before, got)
	}
}

// The former leader may have delivered files that no epoch has heard of.
func TestLeaderWithAnotherDiskDoesNotStartASinkAgain(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Cluster = new(leadership) })
	db.run("CREATE TABLE t (n int, groups int)", "INSERT INTO t VALUES (1, 1)", createSink)
	db.crash()
	db.close()
	first := db.disk.CrashClone(crashNow)
	db.putFolder("out", nil)
	db.open()
	db.run("INSERT INTO t VALUES (2, 2)")
	if err := db.Flush(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "lacks the sink's marker") {
		t.Fatalf("FLUSH gave %v", err)
	}
	db.close()
	db.putFolder("out", first)
	db.open()
	if got := db.delivered(db.flushed(), "out"); len(got) != 2 {
		t.Errorf("back on the first disk, the sink holds %q", got)
	}
}
