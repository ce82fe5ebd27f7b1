package exec

import (
	"fmt"
	"slices"
	"strings"
)

const onClose = " EMIT ON WINDOW CLOSE"

// timeView is a view, and plain SQL for its rows. There, @a is the watermark of a.
type timeView struct {
	stream, batch string

	atEnd     bool // the batch query holds only after the last watermark
	keeps     bool // some state outlives that
	fromStart bool // it must see every change of r
	failed    bool
}

func plain(query string) timeView { return timeView{stream: query, batch: query} }

// when keeps the rows that meet a condition on the watermarks.
func (v timeView) when(due string) timeView {
	v.batch = "SELECT * FROM (" + v.batch + ") q WHERE " + due
	return v
}

func (v timeView) final() timeView {
	v.stream += onClose
	return v
}

func (v timeView) eventually() timeView {
	v.atEnd = true
	return v
}

func (v timeView) keeping() timeView {
	v.keeps = true
	return v
}

// windowKind is a windowing function of the input %s, and its meaning.
type windowKind struct {
	call   string
	bounds string // a query for all its windows, given the hours h, numbered n from 1970
	plain  string // of sessions: the rows of %s with their bounds
}

func hopping(call string, slide, size, offset int) windowKind {
	return windowKind{call: call, bounds: fmt.Sprintf("SELECT h, h + INTERVAL '%d hours' FROM hours WHERE mod(n - %d, %d) = 0", size, offset, slide)}
}

// byClock makes a window of each run of hours to which a zone's clock gives one label.
func byClock(call, label string) windowKind {
	return windowKind{call: call, bounds: "SELECT min(h), max(h) + INTERVAL '1 hour' FROM hours GROUP BY " + label}
}

func sessions(key, gap string) windowKind {
	if key != "" {
		key = " PARTITION BY " + key
	}
	return windowKind{
		call: "SESSION(%s" + key + ", ts, INTERVAL '" + gap + "')",
		plain: strings.NewReplacer("$key", key, "$gap", "INTERVAL '"+gap+"'").Replace(`
			SELECT x.*, max(CASE WHEN opens THEN ts END) OVER ($key ORDER BY ts) AS window_start,
				min(CASE WHEN closes THEN ts END) OVER ($key ORDER BY ts DESC) + $gap AS window_end
			FROM (SELECT x.*, coalesce(ts - lag(ts) OVER w > $gap, true) AS opens, coalesce(lead(ts) OVER w - ts > $gap, true) AS closes
				FROM %s x WINDOW w AS ($key ORDER BY ts)) x`),
	}
}

var windowKinds = []windowKind{
	hopping("TUMBLE(%s, ts, INTERVAL '5 hours', INTERVAL '-3 hours')", 5, 5, 2),
	hopping("HOP(%s, ts, INTERVAL '2 hours', INTERVAL '7 hours', INTERVAL '1 hour')", 2, 7, 1),
	hopping("HOP(%s, ts, INTERVAL '1 hour', INTERVAL '12 hours')", 1, 12, 0),
	hopping("HOP(%s, ts, INTERVAL '5 hours', INTERVAL '3 hours')", 5, 3, 0),
	{
		call:   "CUMULATE(%s, ts, INTERVAL '3 hours', INTERVAL '12 hours', INTERVAL '1 hour')",
		bounds: "SELECT h, h + i * INTERVAL '3 hours' FROM hours, generate_series(1, 4) i WHERE mod(n - 1, 12) = 0",
	},
	sessions("k", "3 hours"),
	sessions("", "2 hours"),
	byClock("TUMBLE(%s, ts, INTERVAL '1 day', time_zone => 'America/Havana')", "(h AT TIME ZONE 'America/Havana')::date"),
	byClock("TUMBLE(%s, ts, INTERVAL '1 day', INTERVAL '6 hours', time_zone => 'America/New_York')", "((h AT TIME ZONE 'America/New_York') - INTERVAL '6 hours')::date"),
	byClock("TUMBLE(%s, ts, INTERVAL '1 week', time_zone => 'America/New_York')", "date_trunc('week', h AT TIME ZONE 'America/New_York')"),
	byClock("TUMBLE(%s, ts, INTERVAL '1 month', time_zone => 'America/Havana')", "date_trunc('month', h AT TIME ZONE 'America/Havana')"),
	{
		call: "CUMULATE(%s, ts, INTERVAL '4 hours', INTERVAL '1 day', time_zone => 'America/Havana')",
		bounds: "SELECT DISTINCT s, least(e, s + i * INTERVAL '4 hours') FROM generate_series(1, 7) i, (" +
			byClock("", "(h AT TIME ZONE 'America/Havana')::date").bounds + ") d (s, e)",
	},
	{
		call: "CUMULATE(%s, ts, INTERVAL '1 day', INTERVAL '1 week', time_zone => 'America/New_York')",
		bounds: "SELECT s, day_end FROM (" + byClock("", "date_trunc('week', h AT TIME ZONE 'America/New_York')").bounds + ") w (s, e) JOIN (" +
			byClock("", "(h AT TIME ZONE 'America/New_York')::date").bounds + ") d (day_start, day_end) ON day_start >= s AND day_end <= e",
	},
}

// over returns the windows of a table or a subquery, as an item of FROM.
func (k windowKind) over(input timeView, alias string) timeView {
	rows := k.plain
	if rows == "" {
		rows = "SELECT x.*, window_start, window_end FROM %s x JOIN grid ON ts >= window_start AND ts < window_end AND name = $$" + strings.ReplaceAll(k.call, "%", "%%") + "$$"
	}
	return timeView{
		stream: fmt.Sprintf(k.call, input.stream) + " " + alias,
		batch:  "(SELECT x.*, window_end - INTERVAL '1 microsecond' AS window_time FROM (" + fmt.Sprintf(rows, input.batch) + ") x) " + alias,
	}
}

func (v timeView) with(name string, part timeView) timeView {
	v.stream, v.batch = strings.ReplaceAll(v.stream, name, part.stream), strings.ReplaceAll(v.batch, name, part.batch)
	return v
}

// fill puts the windows of a and b in place of $a and $b.
func (k windowKind) fill(query string) timeView {
	return plain(query).with("$a", k.over(plain("a"), "a")).with("$b", k.over(plain("b"), "b"))
}

// stack aggregates the windows of a query with the columns k, v and ts.
func (k windowKind) stack(v timeView) timeView {
	outer := plain("SELECT window_start, window_end, count(*), sum(v), count(DISTINCT k) AS keys FROM $rows GROUP BY 1, 2")
	return outer.with("$rows", k.over(plain("($)").with("$", v), "s"))
}

// perWindow are queries whose rows are final when their window_end closes.
var perWindow = []string{
	"SELECT k, window_start, window_end, count(*), sum(v), max(v), min(ts) FROM $a GROUP BY 1, 2, 3",
	"SELECT window_end, count(v), min(v), bool_or(k = 1), avg(v) FROM $a GROUP BY window_start, window_end",
	"SELECT k * 0.5, window_end, count(DISTINCT v), sum(DISTINCT v) FILTER (WHERE mod(id, 3) > 0), max(id) FROM $a GROUP BY 1, 2",
	"SELECT window_end, count(DISTINCT k), avg(DISTINCT v), count(DISTINCT v / 2.0) AS halves FROM $a WHERE v > 1 GROUP BY window_end",
	"SELECT k, window_end, string_agg(v::text, ',' ORDER BY ts, id), array_agg(DISTINCT v ORDER BY v), min(v), count(DISTINCT v) FROM $a GROUP BY k, window_end",
	"SELECT k, window_end, mode() WITHIN GROUP (ORDER BY v), percentile_cont(0.5) WITHIN GROUP (ORDER BY v), " +
		"percentile_disc(ARRAY[0.25, 0.9]) WITHIN GROUP (ORDER BY id DESC) FROM $a GROUP BY k, window_end",
	"SELECT window_end, sum(DISTINCT v::numeric), bit_xor(DISTINCT v), count(DISTINCT k || ' ' || v), count(DISTINCT v) FILTER (WHERE k = 1) AS n FROM $a GROUP BY 1",
	"SELECT k, window_end, grouping(k), count(*), count(DISTINCT v) AS n FROM $a GROUP BY window_end, ROLLUP (k) HAVING count(*) > 1",
	"SELECT window_end, max(ts - window_start) FROM $a WHERE ts + INTERVAL '1 hour' < window_end GROUP BY window_end",
	"SELECT DISTINCT k, window_end FROM $a",
	"SELECT window_end, count(*), max(n) FROM (SELECT window_end, count(*) AS n FROM $a GROUP BY k, v, window_end) c GROUP BY window_end",
	"SELECT * FROM (SELECT k, v, window_end, row_number() OVER (PARTITION BY k, window_start, window_end ORDER BY v) AS n FROM $a) r WHERE n <= 2",
	"SELECT * FROM (SELECT k, v, window_end, rank() OVER (PARTITION BY window_end ORDER BY v DESC) AS n FROM $a) r WHERE n <= 3",
	"SELECT * FROM (SELECT *, rank() OVER (PARTITION BY window_end ORDER BY n DESC) AS place FROM (SELECT k, window_end, count(*) AS n FROM $a GROUP BY 1, 2) c) r WHERE place = 1",
	"SELECT DISTINCT ON (k, window_end) k, window_end, id FROM $a ORDER BY k, window_end, ts DESC, id",
	"SELECT id, window_end, sum(v) OVER (PARTITION BY k, window_end ORDER BY ts), count(*) OVER (PARTITION BY window_end) FROM $a",
}

const windowTotals = "WITH x AS (SELECT k, window_end, sum(v) AS n FROM $a GROUP BY 1, 2), y AS (SELECT k, window_end, max(v) AS m FROM $b GROUP BY 1, 2) "

func (k windowKind) views() (views []timeView) {
	closed := "window_end <= "
	if k.plain != "" {
		closed = "window_end < "
	}
	for _, query := range perWindow {
		views = append(views, k.fill(query), k.fill(query).final().when(closed+"@a"))
	}
	inner := k.fill(windowTotals + "SELECT * FROM x JOIN y USING (k, window_end)")
	rows := k.fill("SELECT k, window_time AS ts, sum(v) AS v FROM $a GROUP BY k, window_end, window_time")
	both := closed + "least(@a, @b)"
	return append(views,
		inner, inner.final().when(both),
		k.fill(windowTotals+"SELECT * FROM x FULL JOIN y USING (k, window_end) WHERE k > 0").final().when(both),
		k.fill(windowTotals+"SELECT * FROM x FULL JOIN y USING (k, window_end)").final().eventually(),
		k.fill("SELECT a.id, b.v, a.window_end FROM $a JOIN $b ON a.k = b.k AND a.window_end = b.window_end"),
		k.fill("SELECT a.id, b.v FROM $a LEFT JOIN $b ON a.k = b.k AND a.window_end = b.window_end").final().eventually(),
		k.fill("SELECT id, window_end FROM $a WHERE NOT EXISTS (SELECT FROM $b WHERE a.k = b.k AND a.window_end = b.window_end)").final().eventually(),
		windowKinds[0].stack(rows).final().eventually(),
		k.stack(windowKinds[1].fill("SELECT k, window_end AS ts, max(v) AS v FROM $a GROUP BY 1, 2")).final().eventually(),
		k.stack(plain("SELECT k, v, ts FROM a UNION ALL SELECT k, v, ts + INTERVAL '1 hour' FROM b")).final().when(closed+"least(@a, @b + INTERVAL '1 hour')"),
	)
}

// inTimeOrder returns window functions and deduplication by event time and arrival.
func inTimeOrder() []timeView {
	over := func(calls string) timeView {
		return plain("SELECT id, ts, " + calls + " FROM a WINDOW w AS (PARTITION BY k ORDER BY ts), u AS (PARTITION BY k ORDER BY ts, id)").final()
	}
	first := plain("SELECT id, ts FROM (SELECT *, row_number() OVER (PARTITION BY k, v ORDER BY $order) AS n FROM a) r WHERE n = 1").keeping()
	stack := func(v timeView, mark string) timeView {
		return windowKinds[0].stack(v).final().when("window_end <= " + mark)
	}
	days := windowKinds[7]
	return []timeView{
		over("sum(v) OVER (w RANGE INTERVAL '5 hours' PRECEDING)").when("ts < @a"),
		over("count(*) OVER (w RANGE BETWEEN INTERVAL '1 day' PRECEDING AND INTERVAL '3 hours' FOLLOWING)").when("ts + INTERVAL '3 hours' < @a"),
		over("rank() OVER w, sum(v) OVER w").when("ts < @a").keeping(),
		over("row_number() OVER u, lag(v, 2) OVER u, sum(v) OVER (u ROWS 2 PRECEDING)").when("ts < @a").keeping(),
		over("lead(ts) OVER u AS next, sum(v) OVER (u ROWS UNBOUNDED PRECEDING)").when("next < @a OR @a > (SELECT max(ts) FROM a) + INTERVAL '100 days'").keeping(),
		first.with("$order", plain("ts, id")).final().when("ts < @a"),
		first.with("$order", timeView{stream: "proctime()", batch: "id"}),
		stack(windowKinds[5].fill("SELECT k, count(*) AS v, window_time AS ts FROM $a GROUP BY k, window_end, window_time"), "@a - INTERVAL '1 microsecond'"),
		stack(windowKinds[0].fill("SELECT k, v, window_time AS ts FROM (SELECT k, v, window_time, row_number() OVER (PARTITION BY k, window_start ORDER BY v) AS n FROM $a) r WHERE n = 1"), "@a"),
		stack(windowKinds[0].fill("SELECT k, v, ts FROM (SELECT k, v, ts, rank() OVER (PARTITION BY window_end ORDER BY v) AS n FROM $a) r WHERE n <= 3"), "@a + INTERVAL '1 microsecond' - INTERVAL '5 hours'"),
		stack(plain("SELECT k, ts, count(*) OVER (ORDER BY ts RANGE BETWEEN CURRENT ROW AND INTERVAL '2 hours' FOLLOWING) AS v FROM a"), "@a - INTERVAL '2 hours'"),
		// Knowing a day by another of its columns must not delay it.
		days.fill("SELECT window_time, max(n) FROM (SELECT window_time, row_number() OVER (PARTITION BY window_start ORDER BY v) AS n FROM $a) r GROUP BY 1").final().when("window_time < @a"),
		days.fill("SELECT window_start, max(e) AS e, max(n) FROM (SELECT window_start, window_end AS e, row_number() OVER (PARTITION BY window_end ORDER BY v) AS n FROM $a) r GROUP BY 1").final().when("e <= @a"),
	}
}

// joinBounds are conditions, and when the watermarks rule out a match for a row of a and of b.
var joinBounds = [][3]string{
	{"b.ts BETWEEN a.ts AND a.ts + INTERVAL '3 hours'", "a.ts + INTERVAL '3 hours' < @b", "b.ts < @a"},
	{"b.ts > a.ts - INTERVAL '2 hours' AND b.ts - a.ts < INTERVAL '4 hours' AND a.v < b.v", "a.ts + INTERVAL '4 hours' <= @b", "b.ts + INTERVAL '2 hours' <= @a"},
	{"a.ts - INTERVAL '1 hour' >= b.ts AND a.ts - b.ts <= INTERVAL '6 hours'", "a.ts - INTERVAL '1 hour' < @b", "b.ts + INTERVAL '6 hours' < @a"},
	{"a.ts = b.ts", "a.ts < @b", "b.ts < @a"},
	{"b.ts < a.ts", "a.ts <= @b", "b.ts + INTERVAL '100 days' < @a"},
}

func intervalJoins() (views []timeView) {
	for _, bound := range joinBounds {
		on := "a.k = b.k AND " + bound[0]
		// A NULL key can match nothing, so its row need not wait.
		left, right := "(a.k IS NULL OR "+bound[1]+")", "(b.k IS NULL OR "+bound[2]+")"
		due := func(query, condition string) timeView {
			return timeView{stream: query + onClose, batch: query + " AND (" + condition + ")"}
		}
		for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
			join := " FROM a " + kind + " JOIN b ON " + on
			views = append(views, due("SELECT a.v, b.id"+join+" WHERE true", "a.id + b.id > 0 OR a.id > 0 AND "+left+" OR b.id > 0 AND "+right))
			for _, side := range []string{"a", "b"} {
				byTime := plain("SELECT " + side + ".ts, count(*)" + join + " GROUP BY 1").eventually()
				byTime.keeps = kind == "FULL" || kind == "LEFT" && side == "b" || kind == "RIGHT" && side == "a"
				if bound != joinBounds[4] {
					views = append(views, byTime, windowKinds[1].stack(plain("SELECT a.k, b.v, "+side+".ts"+join)).final().eventually())
				}
			}
		}
		views = append(views,
			plain("SELECT a.id, b.id AS other FROM a, b WHERE "+bound[0]).final(),
			plain("SELECT v FROM a WHERE EXISTS (SELECT FROM b WHERE "+on+")").final(),
			due("SELECT v FROM a WHERE NOT EXISTS (SELECT FROM b WHERE "+on+")", left),
			plain("SELECT v, EXISTS (SELECT FROM b WHERE "+on+") FROM a").eventually(),
			plain("SELECT a.v, count(*) FROM a JOIN b ON "+on+" JOIN a c ON c.ts = b.ts GROUP BY a.v, c.ts").keeping(),
		)
	}
	const peaks = "(SELECT window_start, window_end, max(v) FROM $b GROUP BY 1, 2) p"
	within := windowKinds[1].fill("SELECT id, window_end FROM a JOIN " + peaks + " ON v < max AND ts >= window_start AND ts < window_end")
	return append(views, within, within.final().when("window_end <= @b"),
		windowKinds[1].fill("SELECT id, max FROM $a JOIN "+peaks+" ON a.window_end = p.window_start + INTERVAL '1 hour'"))
}

func temporalJoins() (views []timeView) {
	for _, table := range []string{"b", "r"} {
		versions := timeView{
			stream: table + " FOR SYSTEM_TIME AS OF a.ts AS x ON x.k = a.k AND",
			batch:  "LATERAL (SELECT * FROM " + table + " x WHERE x.k = a.k AND x.ts <= a.ts ORDER BY ts DESC, id DESC LIMIT 1) x ON",
		}
		due := "k IS NULL OR ts < @" + table
		for _, join := range []string{"JOIN $x x.v >= 0", "LEFT JOIN $x x.v >= 0", "LEFT JOIN $x x.v > a.v"} {
			rows := plain("SELECT a.k, a.ts, x.id AS v FROM a "+join).with("$x", versions)
			for _, v := range []timeView{rows.when(due), windowKinds[1].stack(rows).final().when("window_end <= least(@a, @" + table + ")")} {
				v.fromStart = table == "r"
				views = append(views, v)
			}
		}
	}
	return views
}

func timeViews() []timeView {
	views := slices.Concat(inTimeOrder(), intervalJoins(), temporalJoins())
	for _, kind := range windowKinds {
		views = append(views, kind.views()...)
	}
	return views
}
