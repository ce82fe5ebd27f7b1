package exec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// All times of the model are in seconds. Each transaction brings every table to the
// same time, with a row of key -1 that the plain views hide.
const (
	ttlSeconds   = 32
	ttlDelay     = 3
	ttlFirstTime = 1000
)

var ttlTables = []string{
	"CREATE TABLE e_all (k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '3 seconds') APPEND ONLY",
	"CREATE TABLE f_all (k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '3 seconds') APPEND ONLY",
	"CREATE TABLE u_all (id int PRIMARY KEY, k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '3 seconds')",
	"CREATE TABLE other (n int)",
	"CREATE VIEW e AS SELECT * FROM e_all WHERE k >= 0",
	"CREATE VIEW f AS SELECT * FROM f_all WHERE k >= 0",
	"CREATE VIEW u AS SELECT * FROM u_all WHERE k >= 0",
}

// ttlView is a query whose first column is the key k.
type ttlView struct {
	name, query string

	wholeKeys string // a table, each change of which keeps all rows of its key
	windowed  bool   // the last column is the end of a window
	mixesKeys bool   // one row's expiry can change another
	renumbers bool   // a row changes without being touched
	onlyLive  bool   // it is compared with itself alone, having no batch answer
}

const (
	ttlRanked = "SELECT k, v, i FROM (SELECT *, %s OVER (PARTITION BY k ORDER BY %s) AS i FROM %s) r WHERE i <= %d"
	ttlCounts = "(SELECT k, v, count(*) AS n FROM e GROUP BY k, v)"
)

var ttlViews = []ttlView{
	{name: "sums", query: "SELECT k, count(*) AS n, sum(v) AS s FROM e GROUP BY k", wholeKeys: "e"},
	{name: "peaks", query: "SELECT k, max(v) AS m FROM e GROUP BY k HAVING max(v) > 0", wholeKeys: "e"},
	{name: "uniques", query: "SELECT k, count(DISTINCT v) AS d FROM e GROUP BY k", wholeKeys: "e"},
	{name: "actives", query: "SELECT DISTINCT k FROM e", wholeKeys: "e"},
	{name: "pairs", query: "SELECT DISTINCT k, v FROM e"},
	{name: "statistics", wholeKeys: "u", query: `SELECT k, min(v) AS a, count(DISTINCT v) AS b, mode() WITHIN GROUP (ORDER BY v) AS c,
		percentile_disc(0.5) WITHIN GROUP (ORDER BY v) AS d, string_agg(v::text, ',' ORDER BY v) AS e, stddev(v) AS f, avg(v::float8) AS g,
		sum(DISTINCT v * 1.0) AS h, corr(v, id) AS i, bit_or(v) AS j, approx_percentile(v, 0.5) AS l, var_pop(v::float8) AS m, avg(nullif(v, 1)) AS n,
		approx_percentile(nullif(v, 1), 0.9) AS o, stddev(nullif(v, 2)) AS p, regr_slope(nullif(v, 2), id) AS q FROM u GROUP BY k`},
	{name: "nested", query: "SELECT k, count(*) AS d, max(n) AS m FROM " + ttlCounts + " c GROUP BY k", wholeKeys: "e"},
	{name: "rollups", query: "SELECT k, v, count(*) AS n FROM e GROUP BY k, ROLLUP (v)"},
	{name: "copies", query: "SELECT k, v FROM u"},
	{name: "keyed_copies", query: "SELECT k, v, id FROM u"},
	{name: "appended", query: "SELECT k, v FROM e"},

	{name: "inner_streams", query: "SELECT e.k, e.v, f.v AS w FROM e JOIN f USING (k)"},
	{name: "inner_mixed", query: "SELECT e.k, e.v, u.id, u.v AS w FROM e JOIN u USING (k)"},
	{name: "lefts", query: "SELECT e.k, e.v, f.v AS w FROM e LEFT JOIN f USING (k)"},
	{name: "fulls", query: "SELECT coalesce(e.k, u.k) AS k, e.v, u.v AS w FROM e FULL JOIN u ON e.k = u.k AND e.v + u.v <> 3"},
	{name: "semis", query: "SELECT k, v FROM e WHERE EXISTS (SELECT FROM f WHERE f.k = e.k)"},
	{name: "antis", query: "SELECT k, id FROM u WHERE NOT EXISTS (SELECT FROM e WHERE e.k = u.k AND e.v > u.v)"},
	{name: "nearest", query: "SELECT e.k, e.v, u.id FROM e ASOF LEFT JOIN u ON e.k = u.k AND e.v >= u.v"},
	{name: "over_join", query: "SELECT u.k, count(f.v) AS n, max(f.v) AS m FROM u LEFT JOIN f USING (k) GROUP BY u.k"},
	{name: "stacked_joins", query: "SELECT u.k, u.v, f.v AS w, m FROM u LEFT JOIN f USING (k) JOIN (SELECT k, max(v) AS m FROM e GROUP BY k) p USING (k)"},
	{name: "one_sided", query: "SELECT e.k, e.v, f.v AS w FROM e JOIN f ON e.k = f.k AND f.ts >= e.ts"},
	{name: "lookups", query: "SELECT e.k, e.v, r.v AS w FROM e JOIN f FOR SYSTEM_TIME AS OF PROCTIME() AS r ON r.k = e.k", onlyLive: true},

	{name: "firsts", query: fmt.Sprintf(ttlRanked, "row_number()", "ts, v", "e", 1), wholeKeys: "e"},
	{name: "arrivals", query: "SELECT k, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY proctime()) AS i FROM e) r WHERE i = 1", onlyLive: true},
	{name: "final_firsts", query: "SELECT DISTINCT ON (k) k, v FROM e ORDER BY k, ts EMIT ON WINDOW CLOSE", onlyLive: true},
	{name: "bests", query: fmt.Sprintf(ttlRanked, "row_number()", "v DESC", "e", 2), wholeKeys: "e"},
	{name: "ranks", query: fmt.Sprintf(ttlRanked, "rank()", "v", "e", 2), wholeKeys: "e"},
	{name: "latest", query: fmt.Sprintf(ttlRanked, "row_number()", "v DESC", "u", 1), wholeKeys: "u"},
	{name: "live_ranks", query: fmt.Sprintf(ttlRanked, "dense_rank()", "v", "u", 2), mixesKeys: true, renumbers: true},
	{name: "popular", query: fmt.Sprintf(ttlRanked, "row_number()", "n DESC, v", ttlCounts+" c", 2), mixesKeys: true, renumbers: true},
	{name: "leaders", query: "SELECT k, count(*) AS n FROM e GROUP BY k ORDER BY n DESC, k LIMIT 3", mixesKeys: true},
	{name: "running", query: "SELECT k, v, sum(v) OVER (PARTITION BY k ORDER BY ts) AS s FROM e"},
	{name: "neighbours", query: `SELECT k, v, rank() OVER w AS r, lag(v, 2) OVER w AS a, lead(v) OVER w AS b, max(v) OVER (w ROWS 1 PRECEDING) AS c,
		count(*) OVER (w RANGE INTERVAL '4 seconds' PRECEDING) AS d FROM e WINDOW w AS (PARTITION BY k ORDER BY ts)`},
	{name: "shares", query: "SELECT k, id, count(*) OVER (PARTITION BY k) AS n FROM u"},
	{name: "final_sums", query: "SELECT k, v, lead(v) OVER (PARTITION BY k ORDER BY ts) AS l FROM e EMIT ON WINDOW CLOSE", onlyLive: true},

	{name: "tumbling", windowed: true, query: `SELECT k, count(*) AS n, extract(epoch FROM window_end)::int AS t
		FROM TUMBLE(e, ts, INTERVAL '100 seconds') GROUP BY k, window_end`},
	{name: "visits", query: "SELECT k, window_start, count(*) AS n FROM SESSION(u PARTITION BY k, ts, INTERVAL '5 seconds') GROUP BY k, window_start"},
}

// ttlWorld writes skewed changes, and knows when each key was last touched.
type ttlWorld struct {
	*rand.Rand
	// calm confines the changes of each key to less than one TTL.
	calm bool

	now     int
	past    []int                  // earlier values of now
	born    []int                  // by key
	touched map[string]map[int]int // by table and key
	rows    []ttlRow               // of u
	nextID  int
}

type ttlRow struct{ id, k int }

func newTTLWorld(r *rand.Rand, calm bool) *ttlWorld {
	return &ttlWorld{Rand: r, calm: calm, now: ttlFirstTime, touched: map[string]map[int]int{"e": {}, "f": {}, "u": {}}}
}

func (w *ttlWorld) usable(k int) bool { return w.now-w.born[k] < ttlSeconds-ttlDelay }

// key prefers new keys, and now and then takes an old one.
func (w *ttlWorld) key() int {
	k := len(w.born) - 1 - int(w.ExpFloat64()*2)
	if k < 0 || w.IntN(4) == 0 || !w.usable(k) && (w.calm || w.IntN(4) > 0) {
		w.born, k = append(w.born, w.now), len(w.born)
	}
	return k
}

func (w *ttlWorld) passTime() {
	w.past = append(w.past, w.now)
	w.now += []int{0, 1, 2, 3, 5, 9, 17, 33}[w.IntN(8)]
}

// longClosed reports whether a window had closed an eighth of the TTL ago.
func (w *ttlWorld) longClosed(end int) bool {
	return slices.ContainsFunc(w.past, func(then int) bool { return then <= w.now-ttlSeconds/8 && end <= then-ttlDelay })
}

func (w *ttlWorld) transact() (statements []string) {
	values := func(table string, k int) string {
		w.touched[table][k] = w.now
		return fmt.Sprintf("%d, %d, to_timestamp(%d)", k, w.IntN(4), w.now-w.IntN(ttlDelay+1))
	}
	beat := fmt.Sprintf("-1, 0, to_timestamp(%d)", w.now)
	for _, table := range []string{"e", "f"} {
		rows := []string{beat}
		for range w.IntN(5) {
			rows = append(rows, values(table, w.key()))
		}
		statements = append(statements, fmt.Sprintf("INSERT INTO %s_all VALUES (%s)", table, strings.Join(rows, "), (")))
	}
	if i := len(w.rows) - 1 - int(w.ExpFloat64()*3); i >= 0 && (w.usable(w.rows[i].k) || !w.calm && w.IntN(3) == 0) {
		row := w.rows[i]
		if w.touched["u"][row.k] = w.now; w.IntN(2) == 0 {
			statements, w.rows = append(statements, fmt.Sprint("DELETE FROM u_all WHERE id = ", row.id)), slices.Delete(w.rows, i, i+1)
		} else {
			statements = append(statements, fmt.Sprint("UPDATE u_all SET v = (v + 1) % 4 WHERE id = ", row.id))
		}
	}
	w.nextID++
	rows := []string{fmt.Sprintf("%d, %s", w.nextID, beat)}
	for range w.IntN(4) {
		w.nextID++
		w.rows = append(w.rows, ttlRow{w.nextID, w.key()})
		rows = append(rows, fmt.Sprintf("%d, %s", w.nextID, values("u", w.rows[len(w.rows)-1].k)))
	}
	return append(statements, "INSERT INTO u_all VALUES ("+strings.Join(rows, "), (")+")")
}

// ttlOracle follows the batch answer of one view.
type ttlOracle struct {
	ttlView
	answer  map[string]int
	changed map[string]int // when each row last gained a copy
}

func countRows(rows []string) map[string]int {
	copies := map[string]int{}
	for _, row := range rows {
		copies[row]++
	}
	return copies
}

func (o *ttlOracle) follow(answer []string, now int) {
	copies := countRows(answer)
	for row, n := range copies {
		if n > o.answer[row] {
			o.changed[row] = now
		}
	}
	o.answer = copies
}

func intField(row string, i int) int {
	fields := strings.Fields(row)
	n, _ := strconv.Atoi(fields[(i+len(fields))%len(fields)])
	return n
}

// judge returns what is wrong with a view's rows, given the time by which they expire
// and the watermark. Only an exact view must agree with the batch answer.
func (o *ttlOracle) judge(w *ttlWorld, rows []string, exact bool, reached, watermark int) string {
	held := countRows(rows)
	for row, n := range held {
		k := intField(row, 0)
		last := max(w.touched["e"][k], w.touched["f"][k], w.touched["u"][k])
		open := o.windowed && !w.longClosed(intField(row, -1))
		if reached >= last+ttlSeconds*9/8 && !open && !o.mixesKeys && !o.onlyLive {
			return fmt.Sprintf("%q is still there, though its key was last touched at %d", row, last)
		}
		if exact && !o.onlyLive && n > o.answer[row] {
			return fmt.Sprintf("%q is there %d times, but %d times in the batch answer", row, n, o.answer[row])
		}
	}
	for row := range o.answer {
		last := max(o.changed[row], w.touched[o.wholeKeys][intField(row, 0)])
		if exact && held[row] == 0 && !o.renumbers && (reached < last+ttlSeconds || o.windowed && intField(row, -1) > watermark) {
			return fmt.Sprintf("%q is missing, though it was touched at %d", row, last)
		}
	}
	return ""
}
