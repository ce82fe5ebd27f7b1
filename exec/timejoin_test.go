package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const eventTable = "CREATE TABLE %s (k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '3 seconds') APPEND ONLY"

// The table changes twice in one epoch, whose net change would hide a version.
func TestTemporalJoinSeesEveryVersionOfAConnectorTable(t *testing.T) {
	db := newDB(t, nil)
	db.check(os.Mkdir(filepath.Join(db.config.FilesDir, "r"), 0o700))
	db.run(fmt.Sprintf(eventTable, "a"),
		"CREATE TABLE r (k int PRIMARY KEY, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '0 seconds') "+
			"WITH (connector = 'file', path = 'r/') FORMAT PLAIN ENCODE CSV",
		"CREATE MATERIALIZED VIEW v AS SELECT a.v AS at, r.v FROM a JOIN r FOR SYSTEM_TIME AS OF a.ts USING (k)",
		"INSERT INTO a SELECT 1, s, to_timestamp(s) FROM unnest(ARRAY[10, 19, 20, 29, 30]) s")
	lines := "k,v,ts\n1,1,1970-01-01 00:00:10\n1,2,1970-01-01 00:00:20\n2,0,1970-01-01 00:00:30\n1,3,1970-01-01 00:00:15\n2,0,1970-01-01 00:00:40\n"
	db.check(os.WriteFile(filepath.Join(db.config.FilesDir, "r", "1.csv"), []byte(lines), 0o600))
	db.await("SELECT count(*) FROM v", "5")
	db.crash()
	db.expect("SELECT at * 10 + v FROM v", "101", "191", "202", "292", "303")
	db.expect("SELECT late_rows FROM freshet.accuracy WHERE relation = 'v'", "1")
}

// The rows of a union reach the join in an order that depends on the workers.
func TestTemporalJoinBreaksTiesWithinAnEpochOfAViewByValue(t *testing.T) {
	for _, workers := range []int{1, 3} {
		db := newDB(t, func(c *Config) { c.Workers = workers })
		const join = "AS SELECT r.v FROM a JOIN r FOR SYSTEM_TIME AS OF a.ts USING (k)"
		db.run(fmt.Sprintf(eventTable, "a"), fmt.Sprintf(eventTable, "b"),
			"CREATE MATERIALIZED VIEW r AS SELECT k, v + 10 AS v, ts FROM b UNION ALL SELECT k, v, ts FROM b",
			"CREATE MATERIALIZED VIEW early "+join,
			"INSERT INTO b VALUES (1, 9, 'epoch')", "INSERT INTO b VALUES (1, 2, 'epoch'), (1, 1, 'epoch')",
			"INSERT INTO a VALUES (1, 0, 'epoch')", "ALTER TABLE b ADVANCE WATERMARK TO '1971-01-01'",
			"CREATE MATERIALIZED VIEW late "+join)
		db.expect("SELECT * FROM early UNION ALL SELECT * FROM late", "12", "12")
	}
}

func TestTemporalJoinAdmitsThatItMissedADeletedKey(t *testing.T) {
	const join = "CREATE MATERIALIZED VIEW %s AS SELECT a.v FROM a JOIN r FOR SYSTEM_TIME AS OF a.ts USING (k) WHERE a.v = %d"
	db := newDB(t, nil)
	db.run(fmt.Sprintf(eventTable, "a"), "CREATE TABLE r (k int PRIMARY KEY, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '0 seconds')",
		"INSERT INTO r VALUES (1, to_timestamp(10)), (2, to_timestamp(20))", "DELETE FROM r WHERE k = 1",
		fmt.Sprintf(join, "earlier", 19), fmt.Sprintf(join, "later", 20), "ALTER TABLE r ADVANCE WATERMARK TO '1971-01-01'")
	db.check(db.Checkpoint(t.Context()))
	db.crash()
	db.run("INSERT INTO a VALUES (1, 19, to_timestamp(19)), (1, 20, to_timestamp(20))")
	db.expect("SELECT relation FROM freshet.accuracy WHERE partial_history", "earlier")
}

func TestLookupJoinLoadsItsRightSideFirst(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Limits.BackfillRows = 8 })
	db.check(os.WriteFile(filepath.Join(db.config.FilesDir, "s.csv"), []byte("k\n1\n2000\n"), 0o600))
	db.run(fmt.Sprintf(eventTable, "a"), "CREATE TABLE names (k int PRIMARY KEY)",
		"CREATE SOURCE s (k int) WITH (connector = 'file', path = 's.csv', follow = false) FORMAT PLAIN ENCODE CSV",
		"INSERT INTO names SELECT generate_series(1, 2000)",
		"INSERT INTO a SELECT k, k, 'epoch' FROM names",
		"CREATE MATERIALIZED VIEW stored AS SELECT count(*) FROM a JOIN names FOR SYSTEM_TIME AS OF PROCTIME() USING (k)",
		"CREATE MATERIALIZED VIEW read AS SELECT count(*) FROM s JOIN names FOR SYSTEM_TIME AS OF PROCTIME() USING (k)")
	db.expect("SELECT * FROM stored", "2000")
	db.await("SELECT * FROM read", "2")
}

func TestTemporalFilterFreesTheStateOfAJoin(t *testing.T) {
	db := newDB(t, nil)
	db.run(fmt.Sprintf(eventTable, "a"), "CREATE TABLE names (k int PRIMARY KEY, name text)",
		"CREATE MATERIALIZED VIEW v AS SELECT v, name FROM a LEFT JOIN names USING (k) WHERE ts > now() - INTERVAL '10 seconds'",
		"INSERT INTO a SELECT mod(i, 2), i, TIMESTAMPTZ '2025-01-01' - i * INTERVAL '4 seconds' FROM generate_series(0, 99) i",
		"INSERT INTO names VALUES (1, 'one')")
	db.expect("SELECT * FROM v", "0 NULL", "1 one", "2 NULL")
	db.micros.Add(10_000_000)
	db.await("SELECT count(*) FROM v", "0")
	db.expect("SELECT sum(entries) FROM freshet.state_tables", "1")
}

func TestTemporalFilterRunsEpochsOnlyWhenRowsAreDue(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (id int PRIMARY KEY, ts timestamptz)",
		"CREATE MATERIALIZED VIEW v AS SELECT id FROM t WHERE ts <= now() AND now() - ts < INTERVAL '10 seconds'",
		"INSERT INTO t SELECT i, TIMESTAMPTZ '2025-01-01' + i * INTERVAL '5 seconds' FROM generate_series(-2, 2) i",
		"DELETE FROM t WHERE id = 2")
	db.expect("SELECT * FROM v", "-1", "0")
	due := func(after time.Duration) (due bool) {
		db.check(db.submit(&request{run: func(d *draft) error {
			due = d.loop.machine.Expiring(db.micros.Load() + after.Microseconds())
			return nil
		}}))
		return due
	}
	if due(5*time.Second-time.Microsecond) || !due(5*time.Second) {
		t.Error("no epoch is due exactly when a row leaves")
	}
	db.close()
	db.open()
	db.micros.Add(5_000_000)
	db.await("SELECT * FROM v", "0", "1")

	// The view's clock stays when the server's goes back.
	db.micros.Add(-60_000_000)
	db.run("INSERT INTO t VALUES (7, '2025-01-01')")
	db.crash()
	db.expect("SELECT * FROM v", "0", "1", "7")

	db.micros.Add(70_000_000)
	db.await("SELECT count(*) FROM v", "0")
	db.expect("SELECT sum(entries) FROM freshet.state_tables", "0")
	if due(time.Minute) {
		t.Error("an epoch is due although no row waits")
	}
}
