package exec

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
)

// faulty returns a database whose disk fails the chosen operations while the
// switch is on.
func faulty(t *testing.T, fault error, chosen func(errorfs.Op) bool, change func(*Config)) (*testDB, *atomic.Bool) {
	on := new(atomic.Bool)
	return newDB(t, func(c *Config) {
		c.FS = errorfs.Wrap(c.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if on.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && chosen(op) {
				return fault
			}
			return nil
		}))
		change(c)
	}), on
}

func TestStuckSinkHoldsBackOnlyItsOwnInputs(t *testing.T) {
	db, broken := faulty(t, errors.New("target is away"), func(op errorfs.Op) bool { return strings.Contains(op.Path, "/out") },
		func(c *Config) { c.Limits.SinkBytes = 1000 })
	db.run("CREATE TABLE t (n int, groups int)", "CREATE TABLE other (n int)", "CREATE SINK k FROM t WITH (connector = 'file', path = 'out')")
	db.check(db.Flush(t.Context(), nil))
	broken.Store(true)
	db.run("INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i")
	if err := db.Flush(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "target is away") {
		t.Fatalf("FLUSH returned %v", err)
	}
	db.expect("SELECT state FROM freshet.sinks", "failing")
	db.refuses("INSERT INTO t VALUES (0, 0)", sql.ConfigurationLimitExceeded)
	db.run("INSERT INTO other VALUES (1)")
	db.check(db.Checkpoint(t.Context()))

	broken.Store(false)
	db.check(db.Flush(t.Context(), nil))
	db.run("INSERT INTO t VALUES (0, 0)")
	db.check(db.Flush(t.Context(), nil))
	if got, want := db.delivered(db.disk, "out"), db.run("SELECT * FROM changes(t)"); !slices.Equal(got, want) {
		t.Fatalf("the sink holds %d changes, want %d", len(got), len(want))
	}
}

func TestFullDiskRefusesWritesAndServesReads(t *testing.T) {
	db, full := faulty(t, syscall.ENOSPC, func(op errorfs.Op) bool { return op.Kind == errorfs.OpFilePreallocate }, func(*Config) {})
	db.run("CREATE TABLE t (s text) APPEND ONLY", "INSERT INTO t VALUES ('a')")
	const big = "INSERT INTO t SELECT repeat('x', 1000000) FROM generate_series(1, 10)"
	full.Store(true)
	db.refuses(big, sql.DiskFull)
	db.expect("SELECT s FROM t", "a")
	full.Store(false)
	db.run("INSERT INTO t VALUES ('b')")
	db.crash()
	db.expect("SELECT s FROM t", "a", "b")
}

func TestFailedSyncAcknowledgesNothing(t *testing.T) {
	db, broken := faulty(t, syscall.EIO, func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileSyncData || op.Kind == errorfs.OpFileSync }, func(*Config) {})
	db.run("CREATE TABLE t (n int)")
	broken.Store(true)
	db.refuses("INSERT INTO t VALUES (1)", sql.IOError)
	<-db.Failed()
	db.expect("SELECT count(*) FROM t", "0")
	if err := db.Close(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Close returned %v", err)
	}
	db.Engine = nil
}

func TestPanicFailsOnlyItsViewAndDependants(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (n int)", "CREATE MATERIALIZED VIEW sound AS SELECT sum(n) AS n FROM t")
	statement, err := db.plan("CREATE MATERIALIZED VIEW broken AS SELECT n + 1 AS n FROM t")
	db.check(err)
	for _, node := range statement.(*plan.Create).Plan.Nodes {
		if node.Project != nil {
			node.Project.Exprs[0] = expr.Column(7, node.Columns[0].Type) // out of range
		}
	}
	db.check(db.Define(t.Context(), statement, db.call(nil)))
	db.run("CREATE MATERIALIZED VIEW dependant AS SELECT count(*) FROM broken", "INSERT INTO t VALUES (1)")
	for _, disturb := range []func(){func() {}, db.crash, func() { db.close(); db.open() }} {
		disturb()
		db.refuses("SELECT * FROM broken", sql.ObjectNotInPrerequisiteState)
		db.refuses("SELECT * FROM dependant", sql.ObjectNotInPrerequisiteState)
		db.expectCode(db.Flush(t.Context(), nil), sql.ObjectNotInPrerequisiteState)
		db.run("INSERT INTO t VALUES (1)")
	}
	db.expect("SELECT * FROM sound", "4")
	db.run("DROP MATERIALIZED VIEW broken CASCADE")
	db.check(db.Flush(t.Context(), nil))
}

func TestRetentionIsAnErrorAndNeverAGap(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (n int) WITH (changelog_retention = '1 minute')", "INSERT INTO t VALUES (1)")
	epoch := db.run("SELECT current_epoch()")[0]
	db.micros.Add(50 * time.Second.Microseconds())
	db.run("INSERT INTO t VALUES (2)")
	db.micros.Add(20 * time.Second.Microseconds())
	db.await("SELECT n FROM changes(t)", "2")
	db.crash()
	db.expect("SELECT n FROM changes(t, "+epoch+")", "2")
	db.refuses("SELECT n FROM changes(t, "+epoch+" - 1)", sql.ObjectNotInPrerequisiteState)
	if !strings.Contains(strings.Join(db.notices, "\n"), "no longer kept") {
		t.Fatalf("no warning among %q", db.notices)
	}
}

func TestRejectedRowsExpireAndStayCounted(t *testing.T) {
	db := newDB(t, nil)
	db.check(os.WriteFile(filepath.Join(db.config.FilesDir, "in.jsonl"), []byte("{\"n\": 1}\n{\"n\": \"x\"}\n{\"n\": 1}\n"), 0o600))
	db.run("CREATE TABLE t (n int PRIMARY KEY) WITH (connector = 'file', path = 'in.jsonl')")
	db.check(db.Flush(t.Context(), nil))
	db.expect("SELECT relation, reason FROM freshet.rejected_rows", "t malformed")
	db.crash()
	db.micros.Add(8 * 24 * time.Hour.Microseconds())
	db.await("SELECT count(*) FROM freshet.rejected_rows", "0")
	db.expect("SELECT status, bad_rows FROM freshet.accuracy", "inexact 1")
	db.expect("SELECT * FROM t", "1")
}
