package exec

import (
	"context"
	"fmt"
	"math/rand/v2"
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

func (db *testDB) flush() error { return db.Flush(db.t.Context(), nil) }

func (db *testDB) pass(d time.Duration) { db.micros.Add(d.Microseconds()) }

// putInput replaces the text of an input file, in place.
func (db *testDB) putInput(name, text string) {
	db.t.Helper()
	db.check(os.WriteFile(filepath.Join(db.config.FilesDir, name), []byte(text), 0o600))
}

// createUnsteady creates a view whose plan has a fault: its pi() draws a random number.
func (db *testDB) createUnsteady(text string) {
	db.t.Helper()
	statement, err := db.plan(text)
	db.check(err)
	random, err := expr.Call("random")
	db.check(err)
	for _, node := range statement.(*plan.Create).Plan.Nodes {
		if node.Project != nil {
			node.Project.Exprs[len(node.Project.Exprs)-1] = random
		}
	}
	db.check(db.Define(db.t.Context(), statement, db.call(nil)))
}

func TestReplayMismatchPausesSinks(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (k int) APPEND ONLY")
	db.createUnsteady("CREATE MATERIALIZED VIEW unsteady AS SELECT k, pi() AS x FROM t")
	db.run("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM unsteady",
		"CREATE SINK direct FROM unsteady WITH (connector = 'blackhole')",
		"CREATE SINK indirect FROM counted WITH (connector = 'file', path = 'out')",
		"CREATE SINK apart FROM t WITH (connector = 'blackhole')",
		"INSERT INTO t VALUES (1)",
		// These come before the mismatch is found, so they do not answer it.
		"ALTER SINK direct PAUSE", "ALTER SINK direct RESUME", "ALTER MATERIALIZED VIEW unsteady RESET ACCURACY")
	for range 2 {
		db.crash()
		db.expect("SELECT relation, status, replay_mismatches FROM freshet.accuracy WHERE relation IN ('t', 'unsteady', 'counted')",
			"t exact 0", "unsteady inexact 1", "counted inexact 1")
		db.expect(`SELECT name, state, error LIKE '%recovery computed epoch % of "unsteady" differently' FROM freshet.sinks`,
			"apart running NULL", "direct paused t", "indirect paused t")
	}
	db.expect("SELECT replay_mismatches > 0 FROM freshet.recoveries", "f", "t")
	db.run("INSERT INTO t VALUES (2)")
	db.expectCode(db.flush(), sql.ObjectNotInPrerequisiteState)
	db.expect("SELECT name FROM freshet.sinks WHERE position < current_epoch() - 1 AND lag > 0 AND name <> 'apart'", "direct", "indirect")

	db.run("ALTER SINK direct RESUME", "ALTER SINK indirect RESUME", "ALTER MATERIALIZED VIEW unsteady RESET ACCURACY")
	db.check(db.flush())
	db.expect("SELECT DISTINCT state, lag FROM freshet.sinks", "running 0")
	db.expect("SELECT status FROM freshet.accuracy WHERE relation = 'counted'", "exact")
}

func TestTruncatedInputIsALostRange(t *testing.T) {
	db := newDB(t, nil)
	db.putInput("in.jsonl", "{\"k\": 1}\n")
	db.run("CREATE SOURCE s (k int) WITH (connector = 'file', path = 'in.jsonl') FORMAT PLAIN ENCODE JSON",
		"CREATE MATERIALIZED VIEW v AS SELECT sum(k) FROM s")
	db.check(db.flush())
	db.run("ALTER SOURCE s PAUSE")
	db.putInput("in.jsonl", "{\"k\": 1}\n{\"k\": 10}\n{\"k\": 100}\n")
	db.await("SELECT state, lag > 0 FROM freshet.sources", "paused t")
	db.putInput("in.jsonl", "")
	db.run("ALTER SOURCE s RESUME")
	db.check(db.flush())
	db.crash()
	db.expect("SELECT relation, status, lost_ranges FROM freshet.accuracy", "s inexact 1", "v inexact 1")
	db.run("ALTER SOURCE s RESET ACCURACY")
	db.expect("SELECT DISTINCT status FROM freshet.accuracy", "exact")
}

func TestPauseIsNoIdleness(t *testing.T) {
	db := newDB(t, nil)
	const first = `{"ts": "2024-01-01 00:00:00"}` + "\n"
	db.putInput("in.jsonl", first)
	db.run("CREATE TABLE t (ts timestamp, WATERMARK FOR ts AS ts) APPEND ONLY " +
		"WITH (connector = 'file', path = 'in.jsonl', idle_timeout = '10 seconds') FORMAT PLAIN ENCODE JSON")
	db.check(db.flush())
	db.run("ALTER TABLE t PAUSE")
	db.pass(time.Hour)
	db.expectCode(db.flush(), sql.ObjectNotInPrerequisiteState)
	db.run("ALTER TABLE t RESUME")
	db.check(db.flush())
	db.expect("SELECT watermark FROM freshet.watermarks", "2024-01-01 00:00:00+00")
	db.putInput("in.jsonl", first+`{"ts": "2024-01-01 00:00:01"}`+"\n")
	db.check(db.flush())
	db.expect("SELECT count(*) FROM t", "2")
}

func TestInexactViewWarnsOnce(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (k int)", "CREATE MATERIALIZED VIEW v AS SELECT 1 / k AS q FROM t", "CREATE VIEW plain AS SELECT * FROM v",
		"CREATE MATERIALIZED VIEW sound AS SELECT k FROM t", "INSERT INTO t VALUES (0), (1)")
	want := []string{`materialized view "v" is inexact: 1 row with an error in "v"`}
	for text, want := range map[string][]string{
		"TABLE v": want, "TABLE plain": want, "SELECT * FROM changes(v)": want, "SUBSCRIBE v": want, "TABLE sound": nil,
	} {
		statement, err := db.plan(text)
		db.check(err)
		call := db.call(func(string) {})
		call.Warned, db.notices = new(Warned), nil
		for range 2 {
			if query, ok := statement.(*plan.Query); ok {
				db.check(db.Begin().Query(t.Context(), query, call))
			} else {
				_ = db.Subscribe(t.Context(), statement.(*plan.Subscribe), call, func() error { return context.Canceled })
			}
		}
		if !slices.Equal(db.notices, want) {
			t.Errorf("%s: got %q, want %q", text, db.notices, want)
		}
	}
}

// A view over the side output has a digest, so replay with other workers shows
// whether the same rows are listed.
func TestFloodOfErrors(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (k int, s text) APPEND ONLY", "CREATE MATERIALIZED VIEW v AS SELECT s::int FROM t",
		"CREATE MATERIALIZED VIEW listed AS SELECT left(data, 8) AS data FROM freshet.rejected_rows")
	const rounds, rows = 10, 200
	for round := range rounds {
		db.run(fmt.Sprintf("INSERT INTO t SELECT k, k || repeat('x', 50000) FROM generate_series(%d, %d) k", round*rows, (round+1)*rows-1))
		if db.pass(time.Second); round == 0 {
			db.config.Workers = 5
			db.crash()
			db.expect("SELECT count(*) BETWEEN 100 AND 199 FROM listed", "t")
		}
	}
	db.expect("SELECT relation, error_rows, replay_mismatches FROM freshet.accuracy WHERE relation <> 't'", fmt.Sprintf("v %d 0", rounds*rows), "listed 0 0")
	db.expect("SELECT sum(length(data)) BETWEEN 40e6 AND 68e6, max(rejected_at) - min(rejected_at) < '9 seconds', max(rejected_at) "+
		"FROM freshet.rejected_rows", "t t 2025-01-01 00:00:09+00")
}

func TestFloodOfLateRows(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (s text, ts timestamptz, WATERMARK FOR ts AS ts) APPEND ONLY", "INSERT INTO t VALUES ('', to_timestamp(1))",
		"INSERT INTO t SELECT repeat('x', 100000), to_timestamp(0) FROM generate_series(1, 200)")
	db.expect("SELECT late_rows FROM freshet.accuracy", "200")
	db.expect("SELECT count(*) < 100, min(length(data::json ->> 's')) FROM freshet.rejected_rows", "t 100000")
	db.pass(8 * 24 * time.Hour)
	db.await("SELECT count(*) FROM freshet.rejected_rows", "0")
	db.expect("SELECT late_rows FROM freshet.accuracy", "200")
}

func TestAdviceKeepsLateRows(t *testing.T) {
	db, rng := newDB(t, nil), rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&text, "{\"ts\": %d}\n", 1000*i-int(4000*rng.ExpFloat64()))
	}
	db.putInput("in.jsonl", text.String())
	late := func(name, delay string) (rows int) {
		db.run(fmt.Sprintf("CREATE SOURCE %s (ts timestamp, WATERMARK FOR ts AS ts - INTERVAL '%s') WITH (connector = 'file', path = 'in.jsonl', "+
			"timestamp_unit = 'milliseconds') FORMAT PLAIN ENCODE JSON", name, delay), "CREATE MATERIALIZED VIEW of_"+name+" AS SELECT max(ts) FROM "+name)
		db.check(db.flush())
		_, err := fmt.Sscan(db.run("SELECT late_rows FROM freshet.accuracy WHERE relation = '" + name + "'")[0], &rows)
		db.check(err)
		return rows
	}
	before := late("tight", "1 second")
	advised := strings.Fields(db.run("SELECT keeps_99, keeps_all, keeps_all - '1 microsecond' FROM freshet.advice WHERE relation = 'tight'")[0])
	if most, all, almost := late("most", advised[0]), late("every", advised[1]), late("almost", advised[2]); before < 500 || most == 0 || most > before/100 || all != 0 || almost == 0 {
		t.Errorf("%d late rows; with delays of %v: %d, %d and %d", before, advised, most, all, almost)
	}
}

func TestAdviceKeepsRevivedKeys(t *testing.T) {
	db := newDB(t, nil)
	revived := func(name, ttl string) (keys int) {
		db.run("CREATE TABLE "+name+" (k int, ts timestamptz, WATERMARK FOR ts AS ts) APPEND ONLY",
			fmt.Sprintf("CREATE MATERIALIZED VIEW of_%s AS SELECT k, count(*) FROM %s GROUP BY k TTL INTERVAL '%s'", name, name, ttl))
		rng := rand.New(rand.NewPCG(3, 4))
		for second := range 150 {
			db.run(fmt.Sprintf("INSERT INTO %s SELECT k, to_timestamp(%d) FROM unnest(ARRAY[%d, %d, %d]) k", name, second, rng.IntN(30), rng.IntN(30), rng.IntN(30)))
		}
		_, err := fmt.Sscan(db.run("SELECT revived_keys FROM freshet.accuracy WHERE relation = 'of_" + name + "'")[0], &keys)
		db.check(err)
		return keys
	}
	before := revived("tight", "4 seconds")
	advised := strings.Fields(db.run("SELECT keeps_99, keeps_all FROM freshet.advice WHERE relation = 'of_tight' AND keeps_all < '100 seconds'")[0])
	if most, all := revived("most", advised[0]), revived("every", advised[1]); before < 200 || most > before/100 || all != 0 {
		t.Errorf("%d revived keys; with TTLs of %v: %d and %d", before, advised, most, all)
	}
}

func TestSampledKeysAreUnverified(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (k int, ts timestamptz, WATERMARK FOR ts AS ts) APPEND ONLY",
		"CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k TTL INTERVAL '1 second'", "CREATE VIEW over_v AS TABLE v",
		"INSERT INTO t SELECT k, to_timestamp(0) FROM generate_series(1, 200000) k", "INSERT INTO t VALUES (0, to_timestamp(10))")
	db.check(db.Checkpoint(t.Context()))
	db.crash()
	db.expect("SELECT relation, status FROM freshet.accuracy", "t exact", "v unverified", "over_v unverified")
	db.run("INSERT INTO t SELECT k, to_timestamp(10) FROM generate_series(1, 1000) k")
	db.expect("SELECT status, revived_keys BETWEEN 950 AND 1000 FROM freshet.accuracy WHERE relation = 'over_v'", "inexact t")
}

func TestStalledSinkOfTheSideOutput(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Limits.ChangelogBytes = 1 << 10 })
	db.run("CREATE TABLE t (s text, ts timestamptz, WATERMARK FOR ts AS ts) APPEND ONLY",
		"CREATE SINK rejects FROM freshet.rejected_rows WITH (connector = 'blackhole')", "ALTER SINK rejects PAUSE")
	const (
		reject = "INSERT INTO t VALUES (repeat('x', 2000), NULL)"
		counts = "SELECT bad_rows, (SELECT count(*) FROM freshet.rejected_rows) FROM freshet.accuracy WHERE relation = 't'"
	)
	db.run(reject, reject, reject)
	db.expect(counts, "3 1")
	db.run("ALTER SINK rejects RESUME")
	db.check(db.flush())
	db.run(reject)
	db.expect(counts, "4 2")
}

func TestHistoryIsDurableAndBounded(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (k int)", "CREATE TABLE still (k int)", "CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k")
	const rounds = 100
	for k := range rounds {
		db.run(fmt.Sprintf("INSERT INTO t VALUES (%d)", k))
		db.check(db.Checkpoint(t.Context()))
		db.pass(time.Minute)
	}
	epoch := db.run("SELECT current_epoch()")
	db.check(db.Checkpoint(t.Context()))
	db.expect("SELECT current_epoch()", epoch...)
	db.crash()
	// The last 60, one for every ten minutes before them, and the present.
	db.expect("SELECT count(*), min(entries), max(entries), max(stored_rows), max(disk_bytes) > 0 FROM freshet.state_history WHERE relation = 'v'", "65 10 100 100 t")
	db.expect("SELECT count(*) FROM freshet.state_history WHERE relation = 'still'", "2")

	db.run("INSERT INTO t VALUES (0)")
	db.crash()
	db.expect("SELECT kind, replayed_epochs, duration_ms > 0 FROM freshet.recoveries", "restart 0 t", "restart 2 t")
	for range 100 {
		db.close()
		db.open()
	}
	db.expect("SELECT count(*), max(replayed_epochs) FROM freshet.recoveries", "100 0")
}
