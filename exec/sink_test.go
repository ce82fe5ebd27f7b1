package exec

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/sql"
)

const createSink = "CREATE SINK k FROM t WITH (connector = 'file', path = 'out')"

// putFolder makes a folder what it is on another disk, or removes it if that is nil.
func (db *testDB) putFolder(name string, from vfs.FS) {
	db.t.Helper()
	path := filepath.Join(db.config.FilesDir, name)
	db.check(db.disk.RemoveAll(path))
	if from != nil {
		_, err := vfs.Clone(from, db.disk, path, path, vfs.CloneSync)
		db.check(err)
		db.makeDurable(path)
	}
}

func (db *testDB) flushed(statements ...string) *vfs.MemFS {
	db.t.Helper()
	db.run(statements...)
	db.check(db.Flush(db.t.Context(), nil))
	return db.disk.CrashClone(crashNow)
}

func TestSinkWaitsForATargetThatHasLostEpochs(t *testing.T) {
	for _, loss := range []string{"removed", "older copy"} {
		t.Run(loss, func(t *testing.T) {
			db := newDB(t, nil)
			var damaged vfs.FS
			whole := db.flushed("CREATE TABLE t (n int, groups int)", "INSERT INTO t VALUES (1, 1)", createSink)
			if loss == "older copy" {
				damaged, whole = whole, db.flushed("UPDATE t SET n = 2")
			}
			db.putFolder("out", damaged)
			db.run("UPDATE t SET n = 3")
			for range 3 {
				if db.Flush(t.Context(), nil) == nil {
					t.Fatal("the sink went on after a gap")
				}
			}
			db.close()
			db.open()
			db.expectCode(db.Flush(t.Context(), nil), sql.ObjectNotInPrerequisiteState)

			db.close()
			db.putFolder("out", whole)
			db.open()
			before := db.delivered(whole, "out")
			if got := db.delivered(db.flushed(), "out"); len(got) != len(before)+2 {
				t.Fatalf("the sink holds %q, after %q and one update", got, before)
			}
		})
	}
}

func TestSinkFailsForGoodIfItsTargetIsAhead(t *testing.T) {
	db := newDB(t, nil)
	backup := db.flushed("CREATE TABLE t (n int, groups int)", createSink)
	later := db.flushed("INSERT INTO t VALUES (1, 1)", "INSERT INTO t VALUES (2, 2)")
	db.close()
	db.disk, db.config.FS = backup, backup
	db.putFolder("out", later)
	db.open()
	db.expectCode(db.Flush(t.Context(), nil), sql.ObjectNotInPrerequisiteState)
	for range 10 { // the server's epoch passes the target's
		db.run("INSERT INTO t VALUES (3, 3)")
	}
	db.crash()
	db.expectCode(db.Flush(t.Context(), nil), sql.ObjectNotInPrerequisiteState)
	db.expect("SELECT state FROM freshet.sinks", "failing")
	if got, want := db.delivered(db.disk, "out"), db.delivered(later, "out"); !slices.Equal(got, want) {
		t.Fatalf("the target holds %q, want %q", got, want)
	}
}

func TestRefreshOfADroppedViewFails(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (n int)", "CREATE MATERIALIZED VIEW v AS SELECT n FROM t")
	relations := db.versions.peek().Relations
	db.run("DROP MATERIALIZED VIEW v")
	db.expectCode(db.Flush(t.Context(), relations[len(relations)-1].Relation), sql.UndefinedTable)
}

func TestSinkCannotFeedItself(t *testing.T) {
	for _, c := range []struct {
		source, sink string
		loops        bool
	}{
		{"in", "in", true}, {".", "out", true}, {"**/*.jsonl", "a/b", true}, {"in/*", "in/out", true},
		{"in", "in2", false}, {"in", "in/_out", false}, {"in/*.csv", "in", false}, {"in/a.jsonl", "in", false},
	} {
		db := newDB(t, nil)
		db.run("CREATE SOURCE s (n int) WITH (connector = 'file', path = '"+c.source+"')", "CREATE MATERIALIZED VIEW v AS SELECT n FROM s")
		_, err := db.try(t.Context(), nil, "CREATE SINK k FROM v WITH (connector = 'file', path = '"+c.sink+"')")
		if (err != nil) != c.loops || c.loops && sql.AsError(err).Code != sql.InvalidParameterValue {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
