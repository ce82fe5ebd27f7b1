package exec

import "testing"

func TestChangesOfAViewStartWithItsWholeResult(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Limits.BackfillRows = 3 })
	db.run("CREATE TABLE t (n int PRIMARY KEY)", "INSERT INTO t SELECT generate_series(1, 10)")
	db.run("CREATE MATERIALIZED VIEW v AS SELECT n % 2 AS odd, sum(n) FROM t GROUP BY 1", "DELETE FROM t WHERE n = 10")
	db.expect("SELECT dense_rank() OVER (ORDER BY epoch), diff, sum FROM changes(v) ORDER BY 1, 2, 3", "1 1 25", "1 1 30", "2 -1 30", "2 1 20")
}
