package exec

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	tickDelay = 4 // hours
	onClose   = " EMIT ON WINDOW CLOSE"
	bounds    = "(extract(epoch FROM window_start) / 3600)::int AS s, (extract(epoch FROM window_end) / 3600)::int AS e"
	tickHour  = "(extract(epoch FROM ts) / 3600)::int AS h"
)

// windowView is a query over ticks, and its model.
type windowView struct {
	query string
	rows  func(ticks) []string
	keeps bool // some state outlives every finite watermark
}

// windowKind is a windowing function, and its model.
type windowKind struct {
	from    string
	assign  assigner
	keyless bool
}

var windowKinds = []windowKind{
	{from: "TUMBLE(ticks, ts, INTERVAL '5 hours', INTERVAL '-3 hours')", assign: hopping(5, 5, 2)},
	{from: "HOP(ticks, ts, INTERVAL '2 hours', INTERVAL '7 hours', INTERVAL '1 hour')", assign: hopping(2, 7, 1)},
	{from: "CUMULATE(ticks, ts, INTERVAL '3 hours', INTERVAL '12 hours', INTERVAL '1 hour')", assign: cumulating(3, 12, 1)},
	{from: "SESSION(ticks PARTITION BY k, ts, INTERVAL '3 hours')", assign: inSessions(3, true)},
	{from: "SESSION(ticks, ts, INTERVAL '2 hours')", assign: inSessions(2, false), keyless: true},
	{from: "TUMBLE(ticks, ts, INTERVAL '1 day', time_zone => 'America/Havana')", assign: byClock("America/Havana", time.Time.YearDay)},
	{from: "TUMBLE(ticks, ts, INTERVAL '1 day', INTERVAL '6 hours', time_zone => 'America/New_York')", assign: byClock("America/New_York", func(t time.Time) int {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour()-6, 0, 0, 0, time.UTC).YearDay()
	})},
	{from: "TUMBLE(ticks, ts, INTERVAL '1 week', time_zone => 'America/New_York')", assign: byClock("America/New_York", func(t time.Time) int {
		_, week := t.ISOWeek()
		return week
	})},
	{from: "TUMBLE(ticks, ts, INTERVAL '1 month', time_zone => 'America/Havana')", assign: byClock("America/Havana", func(t time.Time) int { return int(t.Month()) })},
}

// views returns queries over k's windows, provisional or final.
func (k windowKind) views(final bool) []windowView {
	key, by, emit, session := "k", "k, window_start, window_end", "", strings.HasPrefix(k.from, "SESSION")
	if k.keyless {
		key, by = "'all' AS k", "window_start, window_end"
	}
	if final {
		emit = onClose
	}
	perGroup := func(query string, lines func(rows []tick) []string) windowView {
		return windowView{query: query + emit, rows: func(s ticks) (all []string) {
			closed := math.MaxInt
			if final {
				if closed = s.watermark; session {
					closed--
				}
			}
			for g, rows := range s.groups(k.assign, !k.keyless, closed) {
				for _, line := range lines(rows) {
					all = append(all, g.String()+" "+line)
				}
			}
			return all
		}}
	}
	head := "SELECT " + key + ", " + bounds + ", "
	ranked := func(ranking, filter string) string {
		return head + "v, n FROM (SELECT k, window_start, window_end, v, " + ranking + " OVER (PARTITION BY " + by + " ORDER BY v) AS n FROM " + k.from + ") r" + filter
	}
	numbered := func(number func(values []int, i int) int, limit int) func([]tick) []string {
		return func(rows []tick) (lines []string) {
			values := valuesOf(rows)
			for i, v := range values {
				if n := number(values, i); n <= limit {
					lines = append(lines, fmt.Sprint(v, n))
				}
			}
			return lines
		}
	}
	rank := func(values []int, i int) int { return 1 + slices.Index(values, values[i]) }
	return []windowView{
		perGroup(head+"count(*), sum(v), max(v) FROM "+k.from+" GROUP BY "+by, func(rows []tick) []string {
			return []string{fmt.Sprint(len(rows), total(rows), slices.Max(valuesOf(rows)))}
		}),
		perGroup(head+"count(DISTINCT v), string_agg(v::text, ' ' ORDER BY v) FROM "+k.from+" GROUP BY "+by, func(rows []tick) []string {
			return []string{fmt.Sprint(len(slices.Compact(valuesOf(rows))), " ", strings.Trim(fmt.Sprint(valuesOf(rows)), "[]"))}
		}),
		perGroup(head+"count(DISTINCT v), min(v) FROM "+k.from+" WHERE v > 1 GROUP BY "+by, func(rows []tick) []string {
			if large := slices.DeleteFunc(slices.Compact(valuesOf(rows)), func(v int) bool { return v <= 1 }); len(large) > 0 {
				return []string{fmt.Sprint(len(large), large[0])}
			}
			return nil
		}),
		perGroup(head+"count(*), max(n) FROM (SELECT k, window_start, window_end, count(*) AS n FROM "+k.from+" GROUP BY k, v, window_start, window_end) c GROUP BY "+by,
			func(rows []tick) []string {
				counts := map[tick]int{}
				for _, t := range rows {
					counts[tick{key: t.key, value: t.value}]++
				}
				return []string{fmt.Sprint(len(counts), slices.Max(slices.Collect(maps.Values(counts))))}
			}),
		perGroup(ranked("row_number()", " WHERE n <= 2"), numbered(func(_ []int, i int) int { return i + 1 }, 2)),
		perGroup(ranked("rank()", " WHERE n <= 3"), numbered(rank, 3)),
		perGroup(ranked("rank()", ""), numbered(rank, math.MaxInt)),
	}
}

// overTime is window functions over each key's ticks by time. Result is given those
// that the watermark has passed, and returns "" for a row that is not final.
func overTime(calls string, keeps bool, result func(rows []tick, i, watermark int) string) windowView {
	return windowView{
		query: "SELECT k, " + tickHour + ", v, " + calls + " FROM ticks WINDOW w AS (PARTITION BY k ORDER BY ts)" + onClose, keeps: keeps,
		rows: func(s ticks) (lines []string) {
			for _, rows := range s.inTimeOrder() {
				rows = between(rows, math.MinInt, s.watermark-1)
				for i, t := range rows {
					if line := result(rows, i, s.watermark); line != "" {
						lines = append(lines, fmt.Sprint(t.key, " ", t.hour, " ", t.value, " ", line))
					}
				}
			}
			return lines
		},
	}
}

var orderedViews = []windowView{
	overTime("sum(v) OVER (w RANGE INTERVAL '5 hours' PRECEDING)", false, func(rows []tick, i, _ int) string {
		return fmt.Sprint(total(between(rows, rows[i].hour-5, rows[i].hour)))
	}),
	overTime("count(*) OVER (w RANGE BETWEEN INTERVAL '1 day' PRECEDING AND INTERVAL '3 hours' FOLLOWING)", false, func(rows []tick, i, watermark int) string {
		if rows[i].hour+3 >= watermark {
			return ""
		}
		return fmt.Sprint(len(between(rows, rows[i].hour-24, rows[i].hour+3)))
	}),
	overTime("row_number() OVER w, rank() OVER w, sum(v) OVER w, sum(v) OVER (w ROWS 2 PRECEDING) AS recent", true, func(rows []tick, i, _ int) string {
		upTo := func(hour int) []tick { return between(rows, math.MinInt, hour) }
		return fmt.Sprint(i+1, len(upTo(rows[i].hour-1))+1, total(upTo(rows[i].hour)), total(rows[max(i-2, 0):i+1]))
	}),
	overTime("lead(v) OVER w, sum(v) OVER (w ROWS UNBOUNDED PRECEDING)", true, func(rows []tick, i, _ int) string {
		if rows[i] == rows[len(rows)-1] { // copies of a row wait together
			return ""
		}
		return fmt.Sprint(rows[i+1].value, total(rows[:i+1]))
	}),
	{
		query: "SELECT k, " + tickHour + ", v FROM (SELECT *, row_number() OVER (PARTITION BY k, v ORDER BY ts) AS n FROM ticks) r WHERE n = 1" + onClose, keeps: true,
		rows: func(s ticks) (lines []string) {
			for _, rows := range s.inTimeOrder() {
				lines = append(lines, firstOfEachValue(between(rows, math.MinInt, s.watermark-1))...)
			}
			return lines
		},
	},
	{
		query: "SELECT k, " + tickHour + ", v FROM (SELECT *, row_number() OVER (PARTITION BY k, v ORDER BY proctime()) AS n FROM ticks) r WHERE n = 1", keeps: true,
		rows: func(s ticks) []string { return firstOfEachValue(s.rows) },
	},
	stacked("SELECT k, window_time AS t FROM SESSION(ticks PARTITION BY k, ts, INTERVAL '3 hours') GROUP BY k, window_end, window_time", 1, func(s ticks) (ends []tick) {
		for g := range s.groups(inSessions(3, true), true, math.MaxInt) {
			ends = append(ends, tick{hour: g.end - 1})
		}
		return ends
	}),
	stacked("SELECT window_time AS t FROM (SELECT window_time, row_number() OVER (PARTITION BY k, window_start ORDER BY v) AS n "+
		"FROM TUMBLE(ticks, ts, INTERVAL '2 hours')) r WHERE n = 1", 0, func(s ticks) (ends []tick) {
		for g := range s.groups(hopping(2, 2, 0), true, math.MaxInt) {
			ends = append(ends, tick{hour: g.end - 1})
		}
		return ends
	}),
	stacked("SELECT ts AS t FROM (SELECT ts, rank() OVER (PARTITION BY window_end ORDER BY v) AS n "+
		"FROM HOP(ticks, ts, INTERVAL '3 hours', INTERVAL '3 hours')) r WHERE n <= 1000", 3, func(s ticks) []tick { return s.rows }),
	closedDays("window_start", "window_time"),
	closedDays("window_end", "window_start"),
	stacked("SELECT * FROM (SELECT ts AS t, count(*) OVER (ORDER BY ts RANGE BETWEEN CURRENT ROW AND INTERVAL '2 hours' FOLLOWING) AS n FROM ticks) r WHERE n > 0",
		2, func(s ticks) []tick { return s.rows }),
}

// stacked counts the rows of a query in windows over its column t, whose watermark
// trails that of ticks by some hours.
func stacked(query string, trails int, rows func(ticks) []tick) windowView {
	return windowView{
		query: "SELECT " + bounds + ", count(*) FROM TUMBLE((" + query + "), t, INTERVAL '6 hours') GROUP BY window_start, window_end" + onClose,
		rows: func(s ticks) (lines []string) {
			for g, rows := range (ticks{rows: rows(s)}).groups(hopping(6, 6, 0), false, s.watermark-trails) {
				lines = append(lines, fmt.Sprint(g.start, g.end, len(rows)))
			}
			return lines
		},
	}
}

// closedDays ranks rows per calendar day, which it knows by one column, and then
// counts them by another. That must not delay them.
func closedDays(ranked, counted string) windowView {
	const zone = "America/Havana"
	return windowView{
		query: "SELECT count(*), max(n) FROM (SELECT " + counted + " AS t, row_number() OVER (PARTITION BY " + ranked + " ORDER BY v) AS n " +
			"FROM TUMBLE(ticks, ts, INTERVAL '1 day', time_zone => '" + zone + "')) r GROUP BY t" + onClose,
		rows: func(s ticks) (lines []string) {
			for _, rows := range s.groups(byClock(zone, time.Time.YearDay), false, s.watermark) {
				lines = append(lines, fmt.Sprint(len(rows), len(rows)))
			}
			return lines
		},
	}
}

func firstOfEachValue(rows []tick) (lines []string) {
	seen := map[tick]bool{}
	for _, t := range rows {
		if id := (tick{key: t.key, value: t.value}); !seen[id] {
			seen[id], lines = true, append(lines, fmt.Sprint(t.key, " ", t.hour, " ", t.value))
		}
	}
	return lines
}

// tickStarts are shortly before 1970, and before the clocks of New York and Havana
// go back and forward. Havana's change at midnight.
var tickStarts = []string{"1969-12-30", "2024-03-08", "2024-10-31", "1969-10-25"}

// feed adds some rows to s, and returns the statement that inserts them.
func (s *ticks) feed(r *rand.Rand) string {
	var values []string
	newest, base := s.watermark+tickDelay, s.watermark+r.IntN(2)*r.IntN(12)
	for range 1 + r.IntN(12) {
		t := tick{[]string{"a", "b", "c", "NULL"}[r.IntN(4)], r.IntN(6), base + r.IntN(10)}
		s.rows, newest = append(s.rows, t), max(newest, t.hour)
		values = append(values, fmt.Sprintf("(nullif('%s', 'NULL'), %d, to_timestamp(%d))", t.key, t.value, 3600*t.hour))
	}
	s.watermark = newest - tickDelay
	return "INSERT INTO ticks VALUES " + strings.Join(values, ", ")
}

// TestWindowsEqualTheirModels checks the law for every kind of window, whenever the
// view is created, and that the last watermark leaves no state.
func TestWindowsEqualTheirModels(t *testing.T) {
	views := slices.Clone(orderedViews)
	for _, kind := range windowKinds {
		views = slices.Concat(views, kind.views(false), kind.views(true))
	}
	const shares = 3 // each seed takes one share of the views
	for seed := range max(*seeds/2, shares) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var share []windowView
			for i := int(seed % shares); i < len(views); i += shares {
				share = append(share, views[i])
			}
			runWindows(t, rand.New(rand.NewPCG(seed, 1)), tickStarts[seed%uint64(len(tickStarts))], share)
		})
	}
}

func runWindows(t *testing.T, r *rand.Rand, day string, views []windowView) {
	const steps = 14
	db := newDB(t, func(c *Config) { c.Workers, c.Limits.BackfillRows = 1+r.IntN(4), 1+r.IntN(60) })
	start, err := time.Parse(time.DateOnly, day)
	db.check(err)
	s, created := &ticks{watermark: int(start.Unix() / 3600)}, make([]int, len(views))
	for i := range created {
		created[i] = r.IntN(2) * r.IntN(steps)
	}
	advance := func() {
		db.run(fmt.Sprintf("ALTER TABLE ticks ADVANCE WATERMARK TO '%s'", time.Unix(3600*int64(s.watermark), 0).UTC().Format(time.RFC3339)))
	}
	db.run(fmt.Sprintf("CREATE TABLE ticks (k text, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '%d hours') APPEND ONLY", tickDelay))
	advance()
	for step := range steps + 1 {
		if step < steps {
			db.run(s.feed(r))
		} else {
			s.watermark += 1000
			advance()
		}
		db.disturb(r)
		for i, view := range views {
			if step == created[i] {
				db.run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, view.query))
			}
			if step >= created[i] {
				db.expect(fmt.Sprintf("SELECT * FROM v%d /* %s */", i, view.query), view.rows(*s)...)
			}
		}
	}
	for i, view := range views {
		if !view.keeps {
			db.expect(fmt.Sprintf("SELECT coalesce(sum(entries), 0) FROM freshet.state_tables WHERE relation = 'v%d' /* %s */", i, view.query), "0")
		}
		if strings.HasSuffix(view.query, onClose) {
			db.expect(fmt.Sprintf("SELECT count(*) FROM changes(v%d) WHERE diff < 0", i), "0")
		} else if !view.keeps {
			db.expect(view.query, view.rows(*s)...)
		}
	}
	db.expect("SELECT sum(replay_mismatches) FROM freshet.accuracy", "0")
}

// TestSessionsFollowUpdates checks that deletes and updates split and merge sessions.
func TestSessionsFollowUpdates(t *testing.T) {
	for seed := range *seeds {
		r, view := rand.New(rand.NewPCG(seed, 2)), windowKinds[3].views(false)[0]
		db, s := newDB(t, nil), ticks{}
		db.run("CREATE TABLE ticks (k text, v int, ts timestamptz)", "CREATE MATERIALIZED VIEW v AS "+view.query)
		for range 25 {
			s.watermark = r.IntN(30) - 15
			value := r.IntN(6)
			statements := []string{s.feed(r), fmt.Sprint("DELETE FROM ticks WHERE v = ", value)}
			s.rows = slices.DeleteFunc(s.rows, func(t tick) bool { return t.value == value })
			txn := db.Begin()
			db.in(txn, statements...)
			db.check(db.commit(txn))
			db.disturb(r)
			db.expect(fmt.Sprint("SELECT * FROM v -- seed ", seed), view.rows(s)...)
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
