//go:build integration

package differential

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
	"freshet/sql/pgtest"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the seed of the first trial")
	duration    = flag.Duration("duration", 0, "how long each random test starts new trials, in place of -trials")
	trials      = flag.Uint64("trials", 60, "how many trials each random test plays")
	maxFailures = flag.Int("failures", 5, "how many distinct failures end a random test")
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// findings are the distinct failures of a random test.
type findings map[string]bool

// isNew records a failure, and reports whether it is the first of its kind.
func (f findings) isNew(kind string) bool {
	seen := f[kind]
	f[kind] = true
	return !seen
}

// seeds yields the seeds of the trials, while there is room for findings. They are
// counted by default, so that a faster machine runs the same test.
func (f findings) seeds() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		end := time.Now().Add(*duration)
		for n := uint64(0); time.Now().Before(end) || *duration == 0 && n < *trials; n++ {
			if len(f) >= *maxFailures || !yield(*firstSeed+n) {
				return
			}
		}
	}
}

// answer is what the last statement of a message gave, or the first error.
type answer struct {
	types []uint32
	rows  []string // values are quoted, except NULL
	tag   string

	code, message string
}

const (
	codeLost     = "08006" // given here to a connection that broke or fell silent
	codeInternal = "XX000"
)

func (a answer) failed() bool { return a.code != "" }

func (a answer) equal(b answer) bool {
	return a.code == b.code && a.tag == b.tag && slices.Equal(a.types, b.types) && slices.Equal(a.rows, b.rows)
}

func (a answer) String() string {
	if a.failed() {
		return "ERROR " + a.code + ": " + a.message
	}
	return fmt.Sprintf("%s of types %v: %.600s", a.tag, a.types, strings.Join(a.rows, "; "))
}

func ask(conn *pgconn.PgConn, text string) (a answer) {
	ctx, cancel := context.WithTimeout(context.Background(), blackbox.Patience)
	defer cancel()
	results := conn.Exec(ctx, text)
	for results.NextResult() {
		a = read(results.ResultReader())
	}
	err := results.Close()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer{code: failure.Code, message: failure.Message}
	} else if err != nil {
		return answer{code: codeLost, message: err.Error()}
	}
	return a
}

func read(result *pgconn.ResultReader) (a answer) {
	for _, field := range result.FieldDescriptions() {
		a.types = append(a.types, field.DataTypeOID)
	}
	for result.NextRow() {
		var row []string
		for _, value := range result.Values() {
			if value == nil {
				row = append(row, "NULL")
			} else {
				row = append(row, strconv.Quote(string(value)))
			}
		}
		a.rows = append(a.rows, strings.Join(row, " "))
	}
	tag, _ := result.Close() // closing the whole message repeats the error
	a.tag = tag.String()
	return a
}

// pair is a Freshet and a PostgreSQL, with a connection to each.
type pair struct {
	t                 *testing.T
	server            *blackbox.Server
	workers           int
	freshet, postgres *pgconn.PgConn
}

func startPair(t *testing.T) *pair {
	p := &pair{t: t, workers: 2, postgres: pgtest.Start(t, "statement_timeout=5s").Connect(t)}
	p.replaceFreshet()
	return p
}

// replaceFreshet starts a server on an empty directory.
func (p *pair) replaceFreshet() {
	if p.server != nil {
		p.server.Crash()
	}
	p.server = blackbox.Start(p.t, serveFlags(p.workers)...)
	p.freshet = p.server.Connect().PgConn
}

// crash kills Freshet, and starts it again with some number of workers.
func (p *pair) crash(workers int) {
	p.server.Crash()
	p.workers, p.server.Flags = workers, serveFlags(workers)
	p.server.Start()
	p.freshet = p.server.Connect().PgConn
}

func serveFlags(workers int) []string { return []string{"--workers", strconv.Itoa(workers)} }

// must runs text on both servers, and ends the test on an error.
func (p *pair) must(text string) {
	p.t.Helper()
	if got, want := ask(p.freshet, text), ask(p.postgres, text); got.failed() || want.failed() {
		p.t.Fatalf("%.2000s\nFreshet:    %s\nPostgreSQL: %s", text, got, want)
	}
}
