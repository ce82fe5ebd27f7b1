package exec

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
)

const replaceView = "CREATE OR REPLACE MATERIALIZED VIEW v AS "

func (db *testDB) putFile(name, text string) {
	db.t.Helper()
	path := filepath.Join(db.config.FilesDir, name)
	db.check(os.MkdirAll(filepath.Dir(path), 0o700))
	db.check(os.WriteFile(path, []byte(text), 0o600))
	db.flushed()
}

func TestAReplacementGoesOnWhereASourceWasRead(t *testing.T) {
	db := newDB(t, nil)
	db.putFile("in/1.json", `{"k":1,"n":2}`+"\n"+`{"k":1,"n":3}`+"\nnonsense\n")
	db.flushed("CREATE SOURCE s (k int, n int) WITH (connector = 'file', path = 'in/') FORMAT PLAIN ENCODE JSON",
		"CREATE MATERIALIZED VIEW v AS SELECT k, sum(n) AS total FROM s GROUP BY k",
		"CREATE MATERIALIZED VIEW rows AS SELECT k, n FROM s", "CREATE MATERIALIZED VIEW above AS SELECT sum(total) FROM v")

	db.run(replaceView + "SELECT k, sum(n) AS total FROM s WHERE n > 2 GROUP BY k")
	db.expect("SELECT diff, sum FROM changes(above) WHERE sum IS NOT NULL", "1 5", "-1 5", "1 3")
	db.expect("SELECT bad_rows FROM freshet.accuracy WHERE relation = 'v'", "1")

	db.close()
	db.check(os.Remove(filepath.Join(db.config.FilesDir, "in/1.json")))
	db.open()
	db.run(replaceView+"SELECT k, sum(n) * 10 AS total FROM s WHERE n > 2 GROUP BY k",
		"CREATE OR REPLACE MATERIALIZED VIEW rows AS SELECT k, n, n * 2 AS twice FROM s WHERE n > 3")
	db.putFile("in/2.json", `{"k":1,"n":4}`+"\n"+`{"k":2,"n":1}`+"\n")
	db.crash()
	db.flushed()
	db.expect("SELECT * FROM v", "1 70")
	db.expect("SELECT * FROM rows", "1 2 NULL", "1 3 NULL", "1 4 8")
	db.expect("SELECT bad_rows, replay_mismatches FROM freshet.accuracy WHERE relation = 'v'", "1 0")
	db.refuses(replaceView+"SELECT k, count(*) AS total FROM s GROUP BY k", sql.ObjectNotInPrerequisiteState)
	db.run("CREATE OR REPLACE MATERIALIZED VIEW v WITH (allow_partial_history = true) AS SELECT k, count(*) AS total FROM s GROUP BY k")
	db.expect("SELECT v.*, partial_history FROM v, freshet.accuracy WHERE relation = 'above'", "1 1 t", "2 1 t")
}

func TestAReplacementRepairsAViewAndItsDependants(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (n int)")
	statement, err := db.plan("CREATE MATERIALIZED VIEW v AS SELECT 1 / n AS n FROM t WHERE n > 0")
	db.check(err)
	for _, node := range statement.(*plan.Create).Plan.Nodes {
		if node.Project != nil {
			node.Project.Exprs[0] = expr.Column(7, node.Columns[0].Type) // out of range
		}
	}
	db.check(db.Define(t.Context(), statement, db.call(nil)))
	db.flushed("CREATE INDEX ON v (n)", "CREATE MATERIALIZED VIEW plain AS SELECT n * 2 AS n FROM v", "CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM plain",
		"CREATE SINK k FROM total WITH (connector = 'file', path = 'out')")
	db.run("INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)")
	db.refuses("SELECT * FROM total", sql.ObjectNotInPrerequisiteState)

	db.run(replaceView + "SELECT n + 1 AS n FROM t")
	for range 2 {
		db.expect("SELECT DISTINCT state FROM freshet.views", "running")
		db.expect("SELECT * FROM total, v WHERE v.n = 3", "10 3")
		if got := db.delivered(db.flushed(), "out"); len(got) != 3 || !strings.Contains(strings.Join(got, ","), " 1 10 0") {
			t.Fatalf("the sink holds %q", got)
		}
		db.crash()
	}
}

func TestACancelledReplacementLeavesNothing(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Limits.BackfillRows = 1 })
	db.run("CREATE TABLE t (n int)", "INSERT INTO t SELECT generate_series(0, 20000)", "CREATE MATERIALIZED VIEW u AS SELECT 1")
	db.config.Limits.BackfillRows = 1 << 20
	db.crash()
	db.run("CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM t")
	db.config.Limits.BackfillRows = 1
	db.crash()

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := db.try(ctx, nil, replaceView+"SELECT count(DISTINCT 1 / n) AS n FROM t")
		done <- err
	}()
	db.await("SELECT relation FROM freshet.rejected_rows", "v")
	db.refuses(replaceView+"SELECT 1::bigint AS n", sql.ObjectInUse)
	db.run("INSERT INTO t VALUES (1)", "COMMENT ON MATERIALIZED VIEW v IS 'counts'")
	cancel()
	if err := <-done; err == nil {
		t.Fatal("the replacement was not cancelled")
	}
	db.expect("SELECT * FROM v", "20002")
	db.expect("SELECT count(*) FROM freshet.rejected_rows", "0")
	db.expect("SELECT relation, entries FROM freshet.state_tables", "v 1")
}

// TestATTLStampsKeptStateAtTheSwitch adds a TTL and changes it, over state that is
// partly on disk. Nothing may be read again, and all must go after just one TTL.
func TestATTLStampsKeptStateAtTheSwitch(t *testing.T) {
	for _, query := range []string{
		"SELECT k, sum(n) FROM e GROUP BY k",
		"SELECT k, count(DISTINCT n) FROM t GROUP BY k",
		"SELECT DISTINCT k FROM e",
		"SELECT k, n FROM e",
		"SELECT k, n FROM t",
		"SELECT t.k, t.n, e.n AS m FROM t LEFT JOIN e ON t.k = e.k",
		"SELECT * FROM (SELECT k, n, rank() OVER (PARTITION BY k ORDER BY n) AS r FROM t) r WHERE r <= 2",
		"SELECT * FROM (SELECT k, n, row_number() OVER (PARTITION BY k ORDER BY n) AS r FROM e) r WHERE r <= 2",
		"SELECT k, sum(n) OVER (PARTITION BY k ORDER BY n) FROM t",
	} {
		for _, lengths := range [][]int{{60}, {60, 6000}, {6000, 60}} {
			t.Run(fmt.Sprint(query, lengths), func(t *testing.T) {
				db := newDB(t, nil)
				fill := "INSERT INTO %s SELECT %d + i %% 7, i FROM generate_series(1, 30) i"
				db.run("CREATE TABLE t (k int, n int)", "CREATE TABLE e (k int, n int) APPEND ONLY", "CREATE MATERIALIZED VIEW v AS "+query, fmt.Sprintf(fill, "t", 0), fmt.Sprintf(fill, "e", 0))
				db.close()
				db.open()
				db.run(fmt.Sprintf(fill, "t", 5), fmt.Sprintf(fill, "e", 5))
				var length time.Duration
				for _, seconds := range lengths {
					db.micros.Add(50 * time.Second.Microseconds())
					alter := fmt.Sprintf("ALTER MATERIALIZED VIEW v SET TTL INTERVAL '%d seconds'", seconds)
					if lines := db.run("EXPLAIN " + alter); !slices.Contains(lines, "Reads again: nothing") {
						t.Fatalf("%s: %q", alter, lines)
					}
					db.run(alter)
					length = time.Duration(seconds) * time.Second
				}
				db.crash()
				db.micros.Add(length.Microseconds() - 1)
				db.run("CREATE TABLE tick ()")
				db.expect("SELECT * FROM v", db.run(query)...)
				db.micros.Add(length.Microseconds()/8 + 1)
				db.run("DROP TABLE tick")
				db.expect("SELECT count(*) FROM v", "0")
				db.expect("SELECT coalesce(sum(entries), 0) FROM freshet.state_tables", "0")
			})
		}
	}
}

func TestAReplacementLosesNoRowThatWaitsForALookup(t *testing.T) {
	db, service := newDB(t, nil), newDirectory(t)
	const from = " FROM visits LEFT" + withUsers + "ON id = who"
	db.run(visitsTable, service.create("/users", ""), "CREATE MATERIALIZED VIEW v AS SELECT n, name"+from,
		"CREATE MATERIALIZED VIEW counted AS SELECT count(name) AS n"+from)
	db.visit(1, 1)
	db.settle()
	db.run("ALTER LOOKUP TABLE users PAUSE")
	db.visit(2, 2)
	db.run(replaceView + "SELECT n, upper(name) AS name" + from) // which keeps the join
	db.crash()
	db.run("ALTER LOOKUP TABLE users RESUME")
	db.visit(3, 3)
	db.run(replaceView+"SELECT n, upper(name) AS name, boss"+from, "CREATE OR REPLACE MATERIALIZED VIEW counted AS SELECT sum(boss) AS n"+from)
	db.visit(4, 4)
	db.settle()
	db.expect("SELECT * FROM v", "1 u1 NULL", "2 U2 NULL", "3 U3 NULL", "4 U4 2")
	db.expect("SELECT * FROM counted", "4")
}
