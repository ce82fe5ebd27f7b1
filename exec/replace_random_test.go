package exec

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// replacements all begin with the columns (k int, n bigint). Many share a part of their plans.
var replacements = []string{
	"SELECT k, count(*) AS n, %s FROM a GROUP BY k",
	"SELECT k, count(*) * 2 AS n, %s FROM a GROUP BY k HAVING count(*) > 1",
	"SELECT k, sum(v) AS n, %s FROM a WHERE v > 3 GROUP BY k",
	"SELECT k, (max(v) + count(DISTINCT v)) AS n, %s FROM a GROUP BY k",
	"SELECT k, (max(v) - count(DISTINCT v)) AS n, %s FROM a GROUP BY k",
	"SELECT c::int AS k, count(*) AS n, %s FROM (SELECT k, count(*) AS c FROM a GROUP BY k) g GROUP BY c",
	"SELECT k, v::bigint AS n, %s FROM a",
	"SELECT id AS k, v::bigint AS n, %s FROM a",
	"SELECT a.k, (a.v + b.w)::bigint AS n, %s FROM a JOIN b ON a.k = b.k",
	"SELECT a.k, (a.v - b.w)::bigint AS n, %s FROM a JOIN b ON a.k = b.k",
	"SELECT a.k, sum(a.v * b.w) AS n, %s FROM a JOIN b ON a.k = b.k GROUP BY a.k",
	"SELECT a.k, (a.v + b.w)::bigint AS n, %s FROM a LEFT JOIN b ON a.k = b.k",
	"SELECT g.k, g.c + b.w AS n, %s FROM (SELECT k, count(*) AS c FROM a GROUP BY k) g JOIN b ON g.k = b.k",
	"SELECT g.k, g.c + a.k AS n, %s FROM (SELECT k, count(*) AS c FROM a GROUP BY k) g JOIN a ON g.k = a.k",
	"SELECT k, w::bigint AS n, %s FROM b",
	"SELECT k, n, %s FROM (SELECT k, v::bigint AS n, row_number() OVER (PARTITION BY k ORDER BY v, id) AS place FROM a) r WHERE place <= 2",
	"SELECT 0 AS k, count(*) AS n, %s FROM a",
	"SELECT 1 AS k, count(*) + 1 AS n, %s FROM a",
	"SELECT k, sum(w) AS n, %s FROM later GROUP BY k",
}

func randomWrite(r *rand.Rand) string {
	var rows []string
	switch r.IntN(5) {
	case 0:
		return fmt.Sprintf("DELETE FROM a WHERE id %% 7 = %d", r.IntN(7))
	case 1:
		return fmt.Sprintf("UPDATE a SET k = (k + 1) %% 9, v = %d WHERE id %% 5 = %d", r.IntN(9), r.IntN(5))
	case 2:
		return fmt.Sprintf("INSERT INTO b VALUES (%d, %d), (NULL, 1)", r.IntN(9), r.IntN(9))
	}
	for range 1 + r.IntN(20) {
		rows = append(rows, fmt.Sprintf("(%d, %d, %d)", r.IntN(80), r.IntN(9), r.IntN(9)))
	}
	return "INSERT INTO a VALUES " + strings.Join(rows, ", ") + " ON CONFLICT DO NOTHING"
}

// TestAReplacedViewEqualsOneOfItsQueries replaces a view again and again under
// writes, cancels and crashes. At every epoch that is read, the view is the old
// query or the new one, and its changelog, an index and a dependant agree with it.
func TestAReplacedViewEqualsOneOfItsQueries(t *testing.T) {
	squeeze := newSqueeze(t)
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			db := squeeze.newDB(t, seed, func(c *Config) { c.Workers, c.Limits.BackfillRows = 1+r.IntN(5), 1+r.IntN(12) })
			extras, ttl := "0 AS x0", ""
			query := fmt.Sprintf(replacements[r.IntN(len(replacements)-1)], extras)
			db.run("CREATE TABLE a (id int PRIMARY KEY, k int, v int)", "CREATE TABLE b (k int, w int) APPEND ONLY",
				"CREATE MATERIALIZED VIEW v AS "+fmt.Sprintf(replacements[0], extras), "CREATE OR REPLACE MATERIALIZED VIEW v AS "+query,
				"CREATE INDEX ON v (n)", "CREATE MATERIALIZED VIEW above AS SELECT n, count(*) AS copies FROM v WHERE n IS NOT NULL GROUP BY n",
				"CREATE MATERIALIZED VIEW later AS SELECT k, max(w) AS w FROM b GROUP BY k")
			for step := range 30 {
				if r.IntN(10) == 0 {
					extras += fmt.Sprintf(", %d AS x%d", step, step+1)
				}
				if r.IntN(4) == 0 { // which never passes, since the clock stands still
					ttl = []string{"", " TTL INTERVAL '1 hour'", " TTL INTERVAL '2 hours'"}[r.IntN(3)]
				}
				next := fmt.Sprintf(replacements[r.IntN(len(replacements))], extras)
				if r.IntN(5) == 0 && strings.Contains(query, extras+" FROM") {
					next = query
				}
				t.Log(next, ttl)
				query = db.replaceUnderWrites(r, query, next, ttl)
				db.run(randomWrite(r))
				db.disturb(r)
				want := db.run(query)
				db.expect("SELECT * FROM v", want...)
				if got := applyChanges(t, db.run("SELECT * FROM changes(v)")); !slices.Equal(got, want) {
					t.Fatalf("the changes add up to\n%q, want\n%q", got, want)
				}
				db.expect("SELECT * FROM v WHERE n BETWEEN 2 AND 6", db.run("SELECT * FROM ("+query+") q WHERE n BETWEEN 2 AND 6")...)
				db.expect("SELECT * FROM v WHERE k = 3", db.run("SELECT * FROM ("+query+") q WHERE k = 3")...)
				db.expect("SELECT name FROM freshet.views", "above", "later", "v")
			}
			db.expect("SELECT * FROM freshet.accuracy WHERE status <> 'exact'")
		})
	}
}

// replaceUnderWrites returns the query that v has afterwards.
func (db *testDB) replaceUnderWrites(r *rand.Rand, old, next, ttl string) string {
	ctx, cancel := context.WithCancel(db.t.Context())
	defer cancel()
	statement, done := "CREATE OR REPLACE MATERIALIZED VIEW v AS "+next+ttl, make(chan error, 1)
	go func() {
		_, err := db.try(ctx, nil, statement)
		done <- err
	}()
	disk := db.disk
	for range r.IntN(4) {
		db.run(randomWrite(r))
		db.expectEither(old, next)
		switch r.IntN(12) {
		case 0:
			cancel()
		case 1:
			db.check(db.Checkpoint(db.t.Context()))
		case 2, 3:
			disk = db.disk.CrashClone(crashNow)
		}
	}
	if err := <-done; ctx.Err() == nil {
		db.check(err)
	}
	if disk != db.disk {
		db.close()
		db.disk, db.config.FS = disk, disk
		db.open()
	}
	if db.Catalog().Lookup("public", "v").Definition == statement {
		return next
	}
	return old
}

func (db *testDB) expectEither(old, next string) {
	db.t.Helper()
	differs := func(query string) string {
		return fmt.Sprintf("EXISTS ((SELECT k, n FROM v EXCEPT ALL SELECT k, n FROM (%[1]s) q) UNION ALL (SELECT k, n FROM (%[1]s) q EXCEPT ALL SELECT k, n FROM v))", query)
	}
	db.expect("SELECT "+differs(old)+" AND "+differs(next), "f")
	db.expect("SELECT n, count(*) FROM v WHERE n IS NOT NULL GROUP BY n EXCEPT SELECT * FROM above")
	db.expect("SELECT (SELECT count(n) FROM v) = (SELECT coalesce(sum(copies), 0) FROM above)", "t")
}
