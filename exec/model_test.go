package exec

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// model is a database in plain Go. It evaluates each view from scratch, and
// shares no code with the engine.
type model struct {
	items     map[int]item // an updating table
	bag       []int        // one without a key
	events    []event      // an append-only one
	watermark int
	late      int
}

type item struct {
	group string
	value int // null is NULL
}

type event struct {
	item
	second int
}

const (
	null  = math.MinInt
	delay = 3
)

var modelTables = []string{
	"CREATE TABLE items (id int PRIMARY KEY, g text, v int)",
	"CREATE TABLE bag (v int)",
	"CREATE TABLE events (g text, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '3 seconds') APPEND ONLY",
}

const (
	summaryColumns = "count(*) AS n, count(v) AS nv, sum(v) AS s, min(v) AS lo, max(v) AS hi, count(DISTINCT v) AS kinds"
	paneColumns    = "count(*) AS n, count(v) AS nv, sum(v) AS s, min(v) AS lo, max(v) AS hi"
	windowColumns  = "g, extract(epoch FROM window_start)::int AS at, "
)

// modelViews are in an order in which they can be created.
var modelViews = []struct {
	name, query string
	rows        func(*model) []string
}{
	{"totals", "SELECT " + summaryColumns + " FROM items", func(m *model) []string {
		return []string{summary(slices.Collect(maps.Values(m.items)), true)}
	}},
	{"by_group", "SELECT g, " + summaryColumns + " FROM items GROUP BY g", func(m *model) (rows []string) {
		for g, items := range m.groups() {
			rows = append(rows, g+" "+summary(items, true))
		}
		return rows
	}},
	{"sizes", "SELECT n, count(*) AS groups FROM by_group GROUP BY n", func(m *model) (rows []string) {
		sizes := map[int]int{}
		for _, items := range m.groups() {
			sizes[len(items)]++
		}
		for n, groups := range sizes {
			rows = append(rows, fmt.Sprint(n, groups))
		}
		return rows
	}},
	{"shares", "SELECT g, 60 / v AS share FROM items WHERE v > -3", func(m *model) (rows []string) {
		for _, it := range m.items {
			if it.value > -3 && it.value != 0 {
				rows = append(rows, fmt.Sprint(it.group, " ", 60/it.value))
			}
		}
		return rows
	}},
	{"parity", "SELECT v % 2 AS odd FROM bag UNION ALL SELECT v % 2 FROM events WHERE v > 3", func(m *model) (rows []string) {
		for _, v := range m.bag {
			rows = append(rows, fmt.Sprint(v%2))
		}
		for _, e := range m.events {
			if e.value > 3 {
				rows = append(rows, fmt.Sprint(e.value%2))
			}
		}
		return rows
	}},
	{"live", "SELECT " + windowColumns + summaryColumns + " FROM HOP(events, ts, INTERVAL '2 seconds', INTERVAL '5 seconds') GROUP BY g, window_start",
		func(m *model) []string { return m.windows(2, 5, math.MaxInt, true) }},
	{"sliding", "SELECT " + windowColumns + paneColumns + " FROM HOP(events, ts, INTERVAL '2 seconds', INTERVAL '7 seconds') GROUP BY g, window_start EMIT ON WINDOW CLOSE",
		func(m *model) []string { return m.windows(2, 7, m.watermark, false) }},
	{"passed", "SELECT * FROM events", func(m *model) (rows []string) {
		for _, e := range m.events {
			rows = append(rows, fmt.Sprintf("%s %s %s", e.group, text(e.value), timestamp(e.second)))
		}
		return rows
	}},
	{"tumbling", "SELECT " + windowColumns + summaryColumns + " FROM TUMBLE(passed, ts, INTERVAL '4 seconds') GROUP BY g, window_start EMIT ON WINDOW CLOSE",
		func(m *model) []string { return m.windows(4, 4, m.watermark, true) }},
	{"late", "SELECT count(*) AS n FROM freshet.rejected_rows WHERE reason = 'late'", func(m *model) []string {
		return []string{fmt.Sprint(m.late)}
	}},
}

func newModel() *model { return &model{items: map[int]item{}, watermark: math.MinInt} }

func (m *model) clone() *model {
	return &model{maps.Clone(m.items), slices.Clone(m.bag), slices.Clone(m.events), m.watermark, m.late}
}

func text(value int) string {
	if value == null {
		return "NULL"
	}
	return fmt.Sprint(value)
}

func timestamp(second int) string {
	if second < 0 {
		return fmt.Sprintf("1969-12-31 23:59:%02d+00", 60+second)
	}
	return fmt.Sprintf("1970-01-01 00:%02d:%02d+00", second/60, second%60)
}

func summary(items []item, distinct bool) string {
	var values []int
	sum := 0
	for _, it := range items {
		if it.value != null {
			values, sum = append(values, it.value), sum+it.value
		}
	}
	slices.Sort(values)
	row := fmt.Sprint(len(items), " 0 NULL NULL NULL")
	if len(values) > 0 {
		row = fmt.Sprint(len(items), len(values), sum, values[0], values[len(values)-1])
	}
	if distinct {
		row += fmt.Sprint(" ", len(slices.Compact(values)))
	}
	return row
}

func (m *model) groups() map[string][]item {
	groups := map[string][]item{}
	for _, it := range m.items {
		groups[it.group] = append(groups[it.group], it)
	}
	return groups
}

// windows returns the rows of the windows that end by closed.
func (m *model) windows(slide, size, closed int, distinct bool) (rows []string) {
	windows := map[string][]item{}
	for _, e := range m.events {
		for start := e.second - size + 1; start <= e.second; start++ {
			if start%slide == 0 && start+size <= closed {
				key := fmt.Sprint(e.group, " ", start)
				windows[key] = append(windows[key], e.item)
			}
		}
	}
	for key, items := range windows {
		rows = append(rows, key+" "+summary(items, distinct))
	}
	return rows
}

func randomItem(r *rand.Rand) item {
	it := item{string(rune('a' + r.IntN(4))), r.IntN(12) - 4}
	if r.IntN(8) == 0 {
		it.value = null
	}
	return it
}

// transact applies a random transaction to m, and returns its statements.
func (m *model) transact(r *rand.Rand, maxRows int) (statements []string) {
	before := m.watermark
	for range 1 + r.IntN(3) {
		statements = append(statements, m.change(r, 1+r.IntN(maxRows), before))
	}
	return statements
}

func (m *model) change(r *rand.Rand, rows, watermark int) string {
	var values []string
	switch pivot := r.IntN(8) - 2; r.IntN(8) {
	case 0, 1:
		for id := r.IntN(50); len(values) < rows; id++ {
			if _, taken := m.items[id]; !taken {
				m.items[id] = randomItem(r)
				values = append(values, fmt.Sprintf("(%d, '%s', %s)", id, m.items[id].group, text(m.items[id].value)))
			}
		}
		return "INSERT INTO items VALUES " + strings.Join(values, ", ")
	case 2:
		for id, it := range m.items {
			if it.value > pivot {
				m.items[id] = item{min(it.group, "b"), it.value - 2}
			}
		}
		return fmt.Sprintf("UPDATE items SET g = least(g, 'b'), v = v - 2 WHERE v > %d", pivot)
	case 3:
		maps.DeleteFunc(m.items, func(id int, _ item) bool { return id%5 == pivot })
		return fmt.Sprintf("DELETE FROM items WHERE id %% 5 = %d", pivot)
	case 4:
		m.bag = append(m.bag, slices.Repeat([]int{pivot}, rows)...)
		return fmt.Sprintf("INSERT INTO bag SELECT %d FROM generate_series(1, %d)", pivot, rows)
	case 5:
		for i, v := range m.bag {
			if v <= pivot {
				m.bag[i]++
			}
		}
		return fmt.Sprintf("UPDATE bag SET v = v + 1 WHERE v <= %d", pivot)
	}
	for range rows {
		e := event{randomItem(r), cmp.Or(max(watermark, -9), 1) - 2 + r.IntN(10)}
		values = append(values, fmt.Sprintf("('%s', %s, to_timestamp(%d))", e.group, text(e.value), e.second))
		if e.second < watermark {
			m.late++
		} else {
			m.events, m.watermark = append(m.events, e), max(m.watermark, e.second-delay)
		}
	}
	return "INSERT INTO events VALUES " + strings.Join(values, ", ")
}
