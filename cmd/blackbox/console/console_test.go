//go:build integration

package console

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// They share a browser, which takes longer to start than most of them do to run.
func TestConsole(t *testing.T) {
	b := startBrowser(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *browser)
	}{
		{"FromNothingToALiveChangelog", fromNothing}, {"Trouble", trouble}, {"SQLBox", sqlBox}, {"MarkupStaysText", markup},
		{"ManyViews", manyViews}, {"LoginAndRights", loginAndRights}, {"Cluster", clusterPage},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := b.in(t)
			test.run(t, b)
			if complaints := b.complaints(); complaints != nil {
				t.Errorf("the browser complains: %q", complaints)
			}
		})
	}
	t.Run("OtherSites", func(t *testing.T) { otherSites(t, b.in(t)) })
}

func home(s *blackbox.Server) string { return "http://" + s.HTTP + "/" }

func pageOf(s *blackbox.Server, relation string) string {
	return home(s) + "#/relation/" + url.PathEscape(relation)
}

// section selects a card or a tile.
func section(title string) string { return fmt.Sprintf("section[aria-label=%q]", title) }

func (b *browser) runSQL(text string) {
	b.t.Helper()
	b.click(`nav a[href="#/sql"]`)
	b.fill("textarea", text)
	b.click("button.run")
}

func awaitRows(t *testing.T, conn *blackbox.Conn, query string, want ...string) {
	t.Helper()
	eventually(t, func() error {
		if got := conn.Must(query).Rows; !slices.Equal(got, want) {
			return fmt.Errorf("%s: got %q, want %q", query, got, want)
		}
		return nil
	})
}

const subscriptions = `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'freshet console' AND query LIKE 'SUBSCRIBE%'`

func fromNothing(t *testing.T, b *browser) {
	server := blackbox.Start(t)
	conn := server.Connect()
	b.visit(home(server))
	b.click(".welcome button")
	b.click("button.run")
	b.await(".result tbody", "home")
	awaitRows(t, conn, subscriptions, "1")

	b.click(`nav a[href="#/"]`)
	for _, question := range []string{"Current", "Right", "Bounded"} {
		b.await(section(question)+".good", "1of 1")
	}
	b.await(".graph .node", "clicks generator source", "per_second view")
	b.await(".graph .flow", "/s lag ")
	b.click(`.node[title="per_second"]`)
	b.await(section("Operators"), "Aggregate", "Scan source clicks", "watermark")
	b.await(section("Hottest keys"), "home", "search", "cart")
	b.await(section("Watermark"), "clicks sets it", "behind the clock")
	b.await(section("Size over time"), "State entries")
	b.await(section("Definition"), "TUMBLE(clicks")

	b.click(`nav a[href="#/sql"]`)
	b.click("button.cancel")
	b.await(".status", "cancelled")
	awaitRows(t, conn, subscriptions, "0")

	b.click(".relations button")
	awaitRows(t, conn, subscriptions, "1")
	server.Stop() // which an open subscription must not hold up
	b.await(".status", "failed")
	b.await(".top", "out of date")

	server.Start()
	server.Connect().Must(`CHECKPOINT 'before lunch'`)
	b.visit(home(server) + "#/durability")
	b.await(section("Checkpoints"), "before lunch")
	b.await(section("Recoveries"), "restart")
	b.click(`nav a[href="#/cluster"]`)
	b.await(section("Nodes"), "single", "256", "--cluster")
}

func trouble(t *testing.T, b *browser) {
	server := blackbox.Start(t)
	conn := server.Connect()
	write := func(name, line string) {
		path := filepath.Join(server.Files, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(line+"\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	write("feed.json", `{"n": 1}`)
	for _, statement := range []string{
		`CREATE TABLE events (k text, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '5 seconds') APPEND ONLY`,
		`CREATE MATERIALIZED VIEW counts AS SELECT k, count(*) FROM events GROUP BY k`,
		`CREATE SOURCE feed (n int) WITH (connector = 'file', path = 'feed.json')`,
		`CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM feed`,
		`CREATE MATERIALIZED VIEW doubled AS SELECT sum * 2 AS twice FROM total`,
		`INSERT INTO events VALUES ('punctual', '2020-01-01 12:00:00+00')`,
		`INSERT INTO events VALUES ('straggler', '2020-01-01 11:59:00+00')`,
		`ALTER SOURCE feed PAUSE`,
	} {
		conn.Must(statement)
	}
	b.visit(home(server))
	b.await(section("Current")+".warn", "1of 3", "total is paused, and 1 other")
	b.await(section("Right")+".warn", "2of 3", "counts is inexact")
	b.await(section("Bounded")+".warn", "counts is unbounded")
	conn.Must(`ALTER SOURCE feed RESUME`)
	b.await(section("Current")+".good", "3of 3")

	for name, at := range map[string]string{"ahead": "13", "stuck": "12"} {
		write("parts/"+name+".json", `{"ts": "2020-01-01 `+at+`:00:00+00"}`)
	}
	conn.Must(`CREATE SOURCE parts (ts timestamptz, WATERMARK FOR ts AS ts) WITH (connector = 'file', path = 'parts/')`)
	conn.Must(`CREATE MATERIALIZED VIEW newest AS SELECT max(ts) FROM parts`)
	b.await(section("Current")+".warn", "newest is held back")

	b.click(section("Right") + " a")
	b.await(section("Right"), "1 late row")
	b.await(section("Bounded"), "every group", "TTL")
	b.await(section("Accuracy"), "straggler", "The watermark delay of events is 5 s", "would have avoided")
}

func sqlBox(t *testing.T, b *browser) {
	server := blackbox.Start(t)
	conn := server.Connect()
	b.visit(home(server))
	b.runSQL("CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t VALUES (1, NULL); SELECT * FROM t;\nSELECT nope FROM t; DROP TABLE t")
	b.await("main", "INSERT 0 1", "1 NULL", `"nope" does not exist`, "42703", "LINE 2: SELECT nope")

	b.runSQL(`BEGIN; DELETE FROM t`)
	b.await("main", "rolled back")
	awaitRows(t, conn, `SELECT k FROM t`, "1")

	b.runSQL(`SELECT * FROM generate_series(1, 100000)`)
	b.await(".result header", "100,000 rows", "The first 500")

	b.runSQL(`COPY (SUBSCRIBE t) TO STDOUT`)
	b.await(".result", `1 1 \N`)
	b.click("button.cancel")

	b.runSQL(`SUBSCRIBE t`)
	b.await(".result", "1 change")
	conn.Must(`UPDATE t SET v = 'new'`)
	b.await(".result tr.bad", "-1 1 NULL")
	b.await(".result tr.good", "1 1 new")
	conn.Must(`INSERT INTO t SELECT generate_series(2, 5001)`)
	b.await(".result header", "5,003 changes", "came too fast to show")
	conn.Must(`SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'SUBSCRIBE%'`)
	b.await(".callout", "57014")

	const busy = `SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT sum%'`
	b.runSQL(`SELECT sum(i) FROM generate_series(1, 1000000000000) i; DROP TABLE t`)
	awaitRows(t, conn, busy, "1")
	b.click("button.cancel")
	awaitRows(t, conn, busy, "0")
	awaitRows(t, conn, `SELECT count(*) FROM t`, "5001")
}

func markup(t *testing.T, b *browser) {
	const (
		view   = `<img src=x id=planted>'";/+%&#`
		column = `<u id=planted>`
		data   = `</td><script id=planted>alert(1)</script>`
	)
	name := `"` + strings.ReplaceAll(view, `"`, `""`) + `"`
	server := blackbox.Start(t)
	conn := server.Connect()
	conn.Must(`CREATE TABLE "__proto__" ("` + column + `" text)`)
	conn.Must(`CREATE MATERIALIZED VIEW ` + name + ` AS SELECT "` + column + `", sum("` + column + `"::int) FROM "__proto__" GROUP BY 1`)
	conn.Must(`CREATE MATERIALIZED VIEW keyed AS SELECT "` + column + `", count(*) FROM "__proto__" GROUP BY 1`)
	conn.Must(`INSERT INTO "__proto__" VALUES ('` + data + `')`)
	conn.Must(`CHECKPOINT '` + column + `'`)
	shows := func(selector string, phrases ...string) {
		t.Helper()
		b.await(selector, phrases...)
		if b.eval(`return document.querySelector('#planted') !== null`) != "false" {
			t.Fatalf("text became an element beside %s", selector)
		}
	}
	b.visit(home(server))
	shows(".graph", view[:10], "__proto__")
	shows("table", view)
	b.click(section("Right") + " a")
	shows("h1", view)
	shows(section("Operators"), view, column)
	shows(section("Accuracy"), data)
	shows(section("Definition"), column)
	b.click(".heading button:last-child")
	shows(".result", column)
	b.click("button.cancel")
	b.visit(pageOf(server, "keyed"))
	shows(section("Hottest keys"), column, data)
	b.visit(pageOf(server, data))
	shows("main", "There is no relation named "+data)
	b.visit(home(server) + "#/durability")
	shows(section("Checkpoints"), column)
	b.runSQL(`SELECT * FROM keyed; SELECT '` + data + `'::int`)
	shows(".result", column, data)
	shows(".callout.bad", data)
}

func manyViews(t *testing.T, b *browser) {
	server := blackbox.Start(t)
	conn := server.Connect()
	conn.Must(`CREATE TABLE t (k int PRIMARY KEY)`)
	for i := range 200 {
		conn.Must(fmt.Sprintf(`CREATE MATERIALIZED VIEW v%03d AS SELECT 1000 / (k - %d) AS n FROM t`, i, i))
	}
	conn.Must(`INSERT INTO t VALUES (177)`)
	b.visit(home(server))
	b.await(section("Right"), "199of 200", "v177 is inexact")
	b.await(section("Dataflow"), "of 201 relations", "v177")
	b.await(section("Views and sinks")+" tbody tr:first-child", "v177")
	b.fill("input[type=search]", "v15")
	b.await(".graph", "v150", "v159")
	if text := b.text("table"); strings.Contains(text, "v177") {
		t.Errorf("the filter leaves %q", text)
	}
}
