//go:build integration && linux

package pgbench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
	"freshet/sql/pgtest"
)

var seconds = flag.Int("seconds", 10, "the length of each run of pgbench")

func TestMain(m *testing.M) { blackbox.Main(m) }

const (
	accounts = 100_000
	events   = "CREATE TABLE events (account int, amount int)"
	totals   = "SELECT account, sum(amount) AS total, count(*) AS n FROM events GROUP BY account"
	view     = "CREATE MATERIALIZED VIEW totals AS " + totals
)

// BenchmarkPointRead reads one row of a view, and in PostgreSQL of a table with a primary key.
func BenchmarkPointRead(b *testing.B) {
	fill := fmt.Sprintf("INSERT INTO events SELECT g, g %% 100 FROM generate_series(1, %d) g", accounts)
	const script = "SELECT total, n FROM totals WHERE account = :account"
	b.Run("freshet", func(b *testing.B) { freshet(b, events, fill, view, "CHECKPOINT").measure(b, 8, script) })
	b.Run("postgres", func(b *testing.B) {
		postgres(b, events, fill, "CREATE TABLE totals AS "+totals, "ALTER TABLE totals ADD PRIMARY KEY (account)", "VACUUM ANALYZE", "CHECKPOINT").measure(b, 8, script)
	})
}

// BenchmarkInsert commits single rows. Freshet keeps a view current, and PostgreSQL has none.
func BenchmarkInsert(b *testing.B) {
	const script = "INSERT INTO events VALUES (:account, 1)"
	b.Run("freshet", func(b *testing.B) {
		s := freshet(b, events, view)
		if commits, counted := s.measure(b, 16, script), s.value(b, "SELECT sum(n) FROM totals"); counted != commits {
			b.Fatalf("the view counts %s of %s rows", counted, commits)
		}
	})
	b.Run("postgres", func(b *testing.B) { postgres(b, events).measure(b, 16, script) })
}

// BenchmarkIdleConnections reports what 500 connections that have each run a query add to the resident memory.
func BenchmarkIdleConnections(b *testing.B) {
	s := freshet(b, events, view)
	const residentPages = 24
	before := stat(b, s.pid, residentPages)
	for range 500 {
		connect(b, s.url, "SELECT * FROM totals WHERE account = 1")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((stat(b, s.pid, residentPages)-before)*float64(os.Getpagesize())/(1<<20), "MiB")
}

type server struct {
	url  string
	conn *pgconn.PgConn
	pid  int
}

func freshet(b *testing.B, setup ...string) server {
	s := blackbox.Start(b)
	return server{s.URL(), connect(b, s.URL(), setup...), s.PID()}
}

func postgres(b *testing.B, setup ...string) server {
	url := pgtest.Start(b, "fsync=on").URL
	s := server{url: url, conn: connect(b, url, setup...)}
	if s.value(b, "SHOW fsync") != "on" {
		b.Fatal("PostgreSQL does not sync")
	}
	const parent = 4
	s.pid = int(stat(b, int(s.conn.PID()), parent))
	return s
}

func connect(b *testing.B, url string, setup ...string) *pgconn.PgConn {
	conn, err := pgconn.Connect(b.Context(), url)
	check(b, err)
	b.Cleanup(func() { _ = conn.Conn().Close() })
	for _, statement := range setup {
		check(b, conn.Exec(b.Context(), statement).Close())
	}
	return conn
}

func (s server) value(b *testing.B, query string) string {
	results, err := s.conn.Exec(b.Context(), query).ReadAll()
	check(b, err)
	return string(results[0].Rows[0][0])
}

var summary = regexp.MustCompile(`(?s)actually processed: (\d+).*tps = ([\d.]+)`)

// measure reports the rate, and the server's CPU time for each transaction. It returns their number.
func (s server) measure(b *testing.B, clients int, statement string) string {
	cmd := exec.CommandContext(b.Context(), "pgbench", "-n", "-M", "prepared", "-c", strconv.Itoa(clients), "-T", strconv.Itoa(*seconds), "-f", "-", s.url)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("\\set account random(1, %d)\n%s\n", accounts, statement))
	before := s.cpuMicros(b)
	output, err := cmd.CombinedOutput()
	found := summary.FindStringSubmatch(string(output))
	if err != nil || found == nil {
		b.Fatalf("pgbench: %v\n%s", err, output)
	}
	time.Sleep(time.Second) // PostgreSQL's backends count once they have exited
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(number(b, found[2]), "txn/s")
	b.ReportMetric((s.cpuMicros(b)-before)/number(b, found[1]), "cpu-µs/txn")
	return found[1]
}

// cpuMicros returns the time of the process and of its children that have ended.
func (s server) cpuMicros(b *testing.B) float64 {
	const userTicks, microsPerTick = 14, 10_000
	ticks := 0.0
	for field := range 4 {
		ticks += stat(b, s.pid, userTicks+field)
	}
	return ticks * microsPerTick
}

// stat returns a field of /proc/PID/stat, counted from 1.
func stat(b *testing.B, pid, field int) float64 {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	check(b, err)
	return number(b, strings.Fields(string(data))[field-1])
}

func number(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	check(b, err)
	return n
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
