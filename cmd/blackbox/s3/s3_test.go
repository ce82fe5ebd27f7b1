//go:build integration

package s3

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

func TestS3(t *testing.T) {
	s := startStore(t)
	t.Run("reading", func(t *testing.T) { testReading(t, s) })
	t.Run("refusals", func(t *testing.T) { testRefusals(t, s) })
	t.Run("manual", func(t *testing.T) { testManual(t, s) })
	t.Run("large", func(t *testing.T) { testLarge(t, s) })
	t.Run("failures", func(t *testing.T) { testFailures(t, s) })
}

func expect(t *testing.T, conn *blackbox.Conn, query string, want ...string) {
	t.Helper()
	if got := conn.Must(query).Rows; !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func testReading(t *testing.T, s *store) {
	const objects = 1010 // over one page of a listing
	for i := range objects {
		s.put(fmt.Sprintf("in/%d/%d.json", i%3, i), `{"n":1}`)
	}
	for _, key := range []string{"in/_hidden.json", "in/notes.txt", "in-other/a.json"} {
		s.put(key, `{"n":1000000}`+"\n")
	}
	server := blackbox.Start(t)
	server.Stop()
	server.Env = []string{"AWS_ENDPOINT_URL=http://" + s.Address, "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey}
	server.Start()
	conn := server.Connect()
	conn.Must(`CREATE TABLE t (n int) WITH (connector = 's3', s3.bucket_name = 'lake', match_pattern = 'in/**/*.json')`)
	conn.Must(`CREATE TABLE one (n int) WITH (connector = 'file', path = 's3://lake/in/notes.txt')`)
	expect(t, conn, "FLUSH; SELECT sum(n) FROM t", fmt.Sprint(objects))
	server.Crash()
	s.put("in/new.json", `{"n":5}`)
	s.put("in/notes.txt", `{"n":1000000}`+"\n"+`{"n":1}`)
	server.Start()
	expect(t, server.Connect(), "FLUSH; SELECT (SELECT sum(n) FROM t), (SELECT sum(n) FROM one)", fmt.Sprint(objects+5, 1000001))
}

func testRefusals(t *testing.T, s *store) {
	conn := blackbox.Start(t).Connect()
	conn.Must(`CREATE TABLE t (n int) APPEND ONLY; INSERT INTO t VALUES (1)`)
	conn.Must(`CREATE SINK gone FROM t WITH (` + s.with("taken") + `); FLUSH; DROP SINK gone`)
	conn.Must(`CREATE SOURCE loop (n int) WITH (` + s.with("loop") + `)`)
	for statement, code := range map[string]string{
		`CREATE SINK k FROM t WITH (` + s.with("taken") + `)`:                                         "55006",
		`CREATE SINK k FROM loop WITH (` + s.with("loop/out") + `)`:                                   "22023",
		`CREATE SINK k FROM t WITH (` + strings.Replace(s.with("a"), secretKey, "wrong", 1) + `)`:     "28000",
		`CREATE SOURCE s (n int) WITH (` + strings.Replace(s.with("a"), bucket, "elsewhere", 1) + `)`: "58P01",
		`CREATE SOURCE s (n int) WITH (` + s.with("nothing") + `, follow = false)`:                    "58P01",
	} {
		_, err := conn.Run(statement, "")
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != code {
			t.Errorf("%s: got %v, want %s", statement, err, code)
		}
	}
}

// testLarge has files that take several parts to write, and several requests to read.
func testLarge(t *testing.T, s *store) {
	conn := blackbox.Start(t).Connect()
	conn.Must(`CREATE TABLE t (n int, v text) APPEND ONLY; INSERT INTO t SELECT n, repeat(md5(n::text), 32) FROM generate_series(1, 18000) n`)
	for _, encode := range []string{"CSV", "PARQUET"} {
		how := fmt.Sprintf(`WITH (%s, compression = 'none') FORMAT PLAIN ENCODE %s`, s.with("large"+encode), encode)
		conn.Must(`CREATE SINK k FROM t ` + how + `; FLUSH; DROP SINK k`)
		conn.Must(`CREATE TABLE back (n int, v text) ` + strings.Replace(how, "compression = 'none'", "follow = false", 1) + `; FLUSH`)
		expect(t, conn, `SELECT count(DISTINCT n), count(*) FROM back WHERE v = repeat(md5(n::text), 32)`, "18000 18000")
		conn.Must(`DROP TABLE back`)
	}
}

// testFailures sends a view through the store and back, while either end dies. The
// tables that read it back have no key, so that they show what is repeated.
func testFailures(t *testing.T, s *store) {
	server := blackbox.Start(t)
	conn := server.Connect()
	conn.Must(`CREATE TABLE numbers (n int, roll int) WITH (connector = 'generator', rows = 30000, rows_per_second = 1000, fields.n.kind = 'sequence', fields.roll.min = 1, fields.roll.max = 50)`)
	conn.Must(`CREATE MATERIALIZED VIEW v AS SELECT roll, count(*) AS times, sum(n) AS total FROM numbers GROUP BY roll`)
	copies := map[string]string{"gzip": "JSON", "zstd": "CSV", "snappy": "PARQUET", "none": "AVRO"}
	for name, encode := range copies {
		conn.Must(fmt.Sprintf(`CREATE SINK k_%s FROM v WITH (%s, compression = '%[1]s', roll_interval = '50 milliseconds') FORMAT CHANGELOG ENCODE %[3]s`, name, s.with(name), encode))
		conn.Must(fmt.Sprintf(`CREATE TABLE t_%s (roll int, times bigint, total bigint) WITH (%s, refresh_interval = '100 milliseconds') FORMAT CHANGELOG ENCODE %s`, name, s.with(name), encode))
	}
	for round := range 8 {
		time.Sleep(time.Duration(300+rand.IntN(700)) * time.Millisecond)
		if round == 4 {
			s.Stop(syscall.SIGTERM)
			if _, err := server.Connect().Run("FLUSH", ""); err == nil {
				t.Error("FLUSH succeeded without the store")
			}
			s.start()
			continue
		}
		server.Crash()
		server.Start()
	}
	conn = server.Connect()
	for conn.Must(`FLUSH; SELECT count(*) FROM numbers`).Rows[0] != "30000" {
		time.Sleep(200 * time.Millisecond)
	}
	conn.Must(`FLUSH`)
	want := conn.Must(`SELECT * FROM v ORDER BY 1`).Rows
	if len(want) != 50 {
		t.Fatalf("the view has %d rows", len(want))
	}
	for name, encode := range copies {
		conn.Must(fmt.Sprintf(`CREATE TABLE fresh_%s (roll int, times bigint, total bigint) WITH (%s) FORMAT CHANGELOG ENCODE %s; FLUSH`, name, s.with(name), encode))
		expect(t, conn, `SELECT * FROM fresh_`+name+` ORDER BY 1`, want...)
		expect(t, conn, `SELECT * FROM t_`+name+` ORDER BY 1`, want...)
	}
	expect(t, conn, `SELECT * FROM freshet.accuracy WHERE status <> 'exact'`)
}
