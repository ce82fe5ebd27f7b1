package exec

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// TestSessionsFollowUpdates checks that deletes and updates split and merge sessions.
func TestSessionsFollowUpdates(t *testing.T) {
	query := sessions("k", "3 hours").fill("SELECT k, window_start, window_end, count(*), sum(v) FROM $a GROUP BY 1, 2, 3")
	for seed := range *seeds {
		r, db := rand.New(rand.NewPCG(seed, 2)), newDB(t, nil)
		db.run("CREATE TABLE a (k int, v int, ts timestamptz)", "CREATE MATERIALIZED VIEW v AS "+query.stream)
		for range 25 {
			txn := db.Begin()
			for range 1 + r.IntN(12) {
				db.in(txn, fmt.Sprintf("INSERT INTO a VALUES (nullif(%d, 0), %d, to_timestamp(3600 * %d))", r.IntN(4), r.IntN(6), r.IntN(50)-25))
			}
			db.in(txn, fmt.Sprint("DELETE FROM a WHERE v = ", r.IntN(6)))
			db.check(db.commit(txn))
			db.disturb(r)
			db.expect(fmt.Sprint("SELECT * FROM v -- seed ", seed), db.run(query.batch)...)
		}
	}
}

// TestFirstToArriveIgnoresWorkers feeds epochs that all workers share.
func TestFirstToArriveIgnoresWorkers(t *testing.T) {
	for workers := 1; workers <= 4; workers++ {
		db := newDB(t, func(c *Config) { c.Workers = workers })
		db.run("CREATE TABLE t (k int, v int) APPEND ONLY",
			"CREATE MATERIALIZED VIEW v AS SELECT k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY proctime()) AS n FROM t) r WHERE n = 1",
			"INSERT INTO t SELECT i % 3000, -i FROM generate_series(0, 19999) i")
		db.config.Workers = 5 - workers
		db.crash()
		db.expect("SELECT count(*), count(*) FILTER (WHERE v = -k) FROM v", "3000 3000")
		db.expect("SELECT sum(replay_mismatches) FROM freshet.accuracy", "0")
	}
}
