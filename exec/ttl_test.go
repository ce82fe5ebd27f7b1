package exec

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"freshet/planner/plan"
)

const ttlEvents = "CREATE TABLE e (k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '0 seconds') APPEND ONLY"

func (db *testDB) number(query string) int {
	db.t.Helper()
	n, err := strconv.Atoi(db.run(query)[0])
	db.check(err)
	return n
}

func TestExpiryIsSpreadAndFindsStateOnDisk(t *testing.T) {
	db := newDB(t, nil)
	db.run(ttlEvents, "CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM e GROUP BY k TTL INTERVAL '1600 seconds'",
		"INSERT INTO e SELECT k, 0, to_timestamp(0) FROM generate_series(1, 5000) k")
	db.close()
	db.open()
	left := 5000
	for _, second := range []int{1599, 1625, 1650, 1675, 1700} {
		db.run(fmt.Sprintf("INSERT INTO e VALUES (0, 0, to_timestamp(%d))", second))
		now := db.number("SELECT count(*) FROM v WHERE k > 0")
		if gone := left - now; second < 1600 && gone > 0 || second > 1600 && (gone < 1000 || gone > 1500) {
			t.Fatalf("%d of 5000 groups have gone in the step to second %d", gone, second)
		}
		left = now
	}
	db.expect("SELECT sum(entries) FROM freshet.state_tables", "1")
}

func TestAKeyThatNeverGoesQuietIsBounded(t *testing.T) {
	db := newDB(t, nil)
	db.run(ttlEvents)
	for i, query := range []string{
		"SELECT a.v FROM e a JOIN e b ON a.k = b.k AND a.v + b.v = 1",
		"SELECT sum(v) OVER w AS s, lag(v) OVER w AS l FROM e WINDOW w AS (PARTITION BY k ORDER BY ts)",
		"SELECT k, count(DISTINCT v) FROM e GROUP BY k",
		"SELECT v, count(*) FROM e GROUP BY v ORDER BY v DESC LIMIT 2",
	} {
		db.run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s TTL INTERVAL '8 seconds'", i, query))
	}
	for second := range 100 {
		db.run(fmt.Sprintf("INSERT INTO e VALUES (1, %d, to_timestamp(%[1]d))", second))
	}
	db.expect("SELECT relation, name, entries FROM freshet.state_tables WHERE entries > 10")
	db.expect("SELECT s, l FROM v1 WHERE l > 97", "4950 98")
	db.expect("SELECT relation FROM freshet.accuracy WHERE status <> 'exact'", "v0")
}

// A new view sees history in slices, and an index is filled while its table forgets.
func TestBackfillsUnderATTL(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Limits.BackfillRows = 1 })
	db.run(ttlEvents)
	for second := range 40 {
		db.run(fmt.Sprintf("INSERT INTO e VALUES (%d, 0, to_timestamp(%[1]d))", second))
	}
	db.run("CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM e GROUP BY k TTL INTERVAL '4 seconds'",
		"CREATE MATERIALIZED VIEW copy AS SELECT k FROM e TTL INTERVAL '4 seconds'", "CREATE INDEX ON copy (k)")
	db.expect("SELECT min(k) BETWEEN 35 AND 36, max(k) FROM v", "t 39")
	db.expect("SELECT min(k), max(k) FROM copy WHERE k >= 0", "36 39")
	db.expect("SELECT DISTINCT status FROM freshet.accuracy", "exact")
}

func TestRowsBeforeAnyEventTimeAreStampedWithTheFirst(t *testing.T) {
	db := newDB(t, nil)
	db.run(ttlEvents, "CREATE TABLE names (k int, name text)", "INSERT INTO names VALUES (1, 'one')",
		"CREATE MATERIALIZED VIEW v AS SELECT name FROM names JOIN e USING (k) TTL INTERVAL '80 seconds' ON EVENT TIME",
		"INSERT INTO e VALUES (2, 0, to_timestamp(1000))", "INSERT INTO e VALUES (2, 0, to_timestamp(1079))", "INSERT INTO e VALUES (1, 0, to_timestamp(1090))")
	db.expect("SELECT * FROM v", "one")
	db.expect("SELECT entries FROM freshet.state_tables ORDER BY entries", "0", "2")
}

// A TTL can therefore be given to a running view.
func TestATTLLeavesStateSignaturesAlone(t *testing.T) {
	db := newDB(t, nil)
	db.run(ttlTables...)
	signatures := func(query string) (list []string) {
		statement, err := db.plan("CREATE MATERIALIZED VIEW v AS " + query)
		db.check(err)
		for _, n := range statement.(*plan.Create).Plan.Nodes {
			for i := 0; i < len(n.State) && n.Expire == nil; i++ {
				list = append(list, n.State[i].Name+n.State[i].Signature)
			}
		}
		return list
	}
	for _, v := range ttlViews {
		if plain, bounded := signatures(v.query), signatures(v.query+" TTL INTERVAL '1 hour'"); !slices.Equal(plain, bounded) {
			t.Errorf("%s: %q became %q", v.name, plain, bounded)
		}
	}
}

func TestAnExpiredRowThatComesBackIsCounted(t *testing.T) {
	for name, writes := range map[string][]string{
		"the retraction takes a newer copy": {"INSERT INTO u VALUES (2, 1, 0, to_timestamp(100))", "DELETE FROM u WHERE id = 1"},
		"the change cancels out":            {"UPDATE u SET v = 1 WHERE id = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDB(t, nil)
			db.run("CREATE TABLE u (id int PRIMARY KEY, k int, v int, ts timestamptz, WATERMARK FOR ts AS ts)",
				"CREATE MATERIALIZED VIEW copies AS SELECT k FROM u TTL INTERVAL '8 seconds'",
				"CREATE MATERIALIZED VIEW keyed AS SELECT id, k FROM u TTL INTERVAL '8 seconds'",
				"INSERT INTO u VALUES (1, 1, 0, to_timestamp(0))", "INSERT INTO u VALUES (9, 9, 0, to_timestamp(100))", "UPDATE u SET k = 8 WHERE id = 9")
			db.expect("SELECT relation FROM freshet.accuracy WHERE status <> 'exact'")
			db.run(writes...)
			db.expect("SELECT relation, revived_keys FROM freshet.accuracy WHERE status = 'inexact' ORDER BY 1", "copies 1", "keyed 1")
		})
	}
}

func TestARevivedKeyCountsOnceOnItsWay(t *testing.T) {
	db := newDB(t, nil)
	db.run(ttlEvents, "CREATE MATERIALIZED VIEW uniques AS SELECT k, count(DISTINCT v) FROM e GROUP BY k TTL INTERVAL '8 seconds'",
		"CREATE MATERIALIZED VIEW branches AS SELECT k, count(*) FROM e GROUP BY k UNION ALL SELECT v, count(*) FROM e GROUP BY v TTL INTERVAL '8 seconds'",
		"INSERT INTO e VALUES (1, 5, to_timestamp(0)), (2, 6, to_timestamp(0))", "INSERT INTO e VALUES (0, 0, to_timestamp(100))",
		"INSERT INTO e VALUES (1, 5, to_timestamp(100)), (2, 6, to_timestamp(100))")
	db.expect("SELECT relation, revived_keys FROM freshet.accuracy WHERE status = 'inexact' ORDER BY 1", "branches 4", "uniques 2")
}

func TestTheChangelogOutlivesForgottenRows(t *testing.T) {
	db := newDB(t, nil)
	db.run(ttlEvents + " TTL INTERVAL '8 seconds'")
	for k := range 3 {
		db.run(fmt.Sprintf("INSERT INTO e VALUES (%d, 0, to_timestamp(%[1]d00))", k))
	}
	db.run("CREATE MATERIALIZED VIEW later AS SELECT k FROM e", "CREATE INDEX ON e (k)")
	for range 2 {
		db.expect("SELECT k FROM changes(e, 0) ORDER BY k", "0", "1", "2")
		for _, contents := range []string{"e", "e WHERE k >= 0", "later"} {
			db.expect("SELECT k FROM "+contents, "2")
		}
		db.close()
		db.open()
	}
	db.micros.Add((2 * time.Hour).Microseconds())
	db.run("INSERT INTO e VALUES (3, 0, to_timestamp(200))", "INSERT INTO e VALUES (4, 0, to_timestamp(200))")
	db.expect("SELECT k FROM changes(e) ORDER BY k", "2", "3", "4")
	db.expect("SELECT k FROM e ORDER BY k", "2", "3", "4")
}

func TestStateOverForgottenRowsIsUnbounded(t *testing.T) {
	db := newDB(t, nil)
	const perKey = "AS SELECT k, sum(n) FROM w GROUP BY k"
	db.run(ttlEvents, "CREATE MATERIALIZED VIEW w AS SELECT k, count(*) AS n FROM TUMBLE(e, ts, INTERVAL '1 second') GROUP BY k, window_end TTL INTERVAL '8 seconds'",
		"CREATE MATERIALIZED VIEW grows "+perKey, "CREATE MATERIALIZED VIEW bounded "+perKey+" TTL INTERVAL '1 hour'")
	db.expect("SELECT relation, retention FROM freshet.state_tables WHERE relation <> 'w' ORDER BY 1", "bounded ttl", "grows unbounded")
}
