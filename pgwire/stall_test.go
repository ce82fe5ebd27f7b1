package pgwire

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// The subscriber keeps only what complete epochs gave it, and dies at random
// rows, within the first contents too.
func TestSubscriberThatDiesMissesAndRepeatsNothing(t *testing.T) {
	address := start(t)
	writer := connect(t, address, "CREATE TABLE t (k int PRIMARY KEY, n int)", "INSERT INTO t SELECT g, 0 FROM generate_series(1, 20) g",
		"CREATE MATERIALIZED VIEW v AS SELECT k, n FROM t")
	const rounds = 150
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for i := 1; i <= rounds; i++ {
			if _, err := writer.Exec(t.Context(), fmt.Sprintf("UPDATE t SET n = %d WHERE k %% 5 = %[1]d %% 5", i)); err != nil {
				t.Error(err)
			}
		}
	})
	random, after, rows := rand.New(rand.NewPCG(1, 2)), "", map[int]int{}
	for deaths := 0; rows[5] != rounds; deaths++ {
		conn := connect(t, address, "DECLARE c CURSOR FOR SUBSCRIBE v WITH (progress = true)"+after)
		next, last := maps.Clone(rows), 0
		for fetched := random.IntN(50); fetched >= 0 && rows[5] != rounds; fetched-- {
			var epoch, diff int
			var k, n *int
			if err := conn.QueryRow(t.Context(), "FETCH 1 c").Scan(&epoch, &diff, nil, &k, &n); err != nil {
				t.Fatal(err)
			}
			if last != 0 && epoch > last {
				rows, after = maps.Clone(next), fmt.Sprint(" AFTER ", last)
			}
			if last = epoch; diff == 0 {
				rows, after = maps.Clone(next), fmt.Sprint(" AFTER ", epoch)
				continue
			}
			if old, present := next[*k]; present != (diff < 0) || present && old != *n {
				t.Fatalf("after %d deaths, epoch %d has diff %d for (%d, %d), and the client holds %v", deaths, epoch, diff, *k, *n, next)
			}
			if next[*k] = *n; diff < 0 {
				delete(next, *k)
			}
		}
		_ = conn.PgConn().Conn().Close()
	}
	for k := 1; k <= 20; k++ {
		if want := rounds - (5-k%5)%5; rows[k] != want {
			t.Errorf("row %d is %d, want %d", k, rows[k], want)
		}
	}
}

// skipTo reads up to a reply that is no row, and returns the number of rows.
func (p peer) skipTo(want string) (rows int) {
	p.t.Helper()
	for ; ; rows++ {
		switch m, _ := p.Receive(); m := m.(type) {
		case *pgproto3.DataRow, *pgproto3.CopyData:
		case *pgproto3.ErrorResponse:
			if got := m.Severity + " " + m.Code; got != want {
				p.t.Fatalf("got %s, want %s", got, want)
			}
			return rows
		default:
			p.t.Fatalf("got %T, want %s", m, want)
		}
	}
}

// Each round leaves 8 MiB in a version of its own, and the server may keep 16.
func TestStalledReadersPinBoundedMemory(t *testing.T) {
	address := serve(t, Config{Engine: openEngineWith(t, 64<<20)})
	writer := connect(t, address, "CREATE TABLE big (s text) APPEND ONLY", "CREATE TABLE small (n int)", "CREATE TABLE loaded (n int)")
	rounds := 0
	round := func(stall func()) {
		rounds++
		fill := fmt.Sprintf("INSERT INTO big SELECT repeat('x', 1000) || g FROM generate_series(1, 8000) g; INSERT INTO small VALUES (%d)", rounds)
		if _, err := writer.Exec(t.Context(), fill); err != nil {
			t.Fatal(err)
		}
		stall()
		if _, err := writer.Exec(t.Context(), "CHECKPOINT"); err != nil {
			t.Fatal(err)
		}
	}
	var selecting, cursor, repeatable, contents, following, loading, newest peer
	round(func() {
		selecting = logIn(t, address)
		selecting.exchange("columns g:20/0", query("SELECT generate_series(n, 1000000000000) AS g FROM small"))
		cursor = logIn(t, address, "BEGIN; DECLARE c CURSOR FOR TABLE big")
		repeatable = logIn(t, address, "BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE small")
		contents = logIn(t, address, "DECLARE c CURSOR FOR SUBSCRIBE big")
		following = logIn(t, address, "DECLARE c CURSOR FOR SUBSCRIBE small")
		loading = logIn(t, address)
		loading.exchange("CopyInResponse", query("COPY loaded FROM STDIN"))
	})
	for range 4 {
		round(func() { newest = logIn(t, address, "BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE small") })
	}

	selecting.skipTo("ERROR 72000")
	selecting.exchange("ready I")
	cursor.exchange("ERROR 72000, ready E", query("MOVE ALL c"))
	contents.exchange("ERROR 72000, ready I", query("MOVE 100000 c"))
	repeatable.exchange("columns n:23/0, ERROR 72000, ready E", query("TABLE small"))
	newest.exchange(`columns count:20/0, ["5"], SELECT 1, ready T`, query("SELECT count(*) FROM small"))
	loading.exchange("COPY 1, ready I", &pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{})
	for n := 1; n <= 5; n++ {
		following.exchange("columns epoch:20/0 diff:20/0 n:23/0", query("FETCH 1 c"))
		if row := following.next(); !strings.HasSuffix(row, fmt.Sprintf(`"1" "%d"]`, n)) {
			t.Fatalf("got %s, want row %d", row, n)
		}
		following.exchange("FETCH 1, ready I")
	}
}

func TestSubscriberCatchesUpInParts(t *testing.T) {
	const epochs, each = 40, 100
	address := start(t)
	conn := connect(t, address, "CREATE TABLE t (n int, s text)", "DECLARE c CURSOR FOR SUBSCRIBE t")
	for i := range epochs {
		connect(t, address, fmt.Sprintf("INSERT INTO t SELECT g, repeat('x', 300) FROM generate_series(%d + 1, %[1]d + %d) g", i*each, each))
	}
	seen := map[string]bool{}
	for len(seen) < epochs*each {
		results, err := conn.PgConn().Exec(t.Context(), "FETCH 777 c WITH (timeout = '1 minute')").ReadAll()
		if err != nil || len(results[0].Rows) == 0 {
			t.Fatalf("after %d rows: %v", len(seen), err)
		}
		for _, row := range results[0].Rows {
			if seen[string(row[2])] {
				t.Fatalf("row %s came twice", row[2])
			}
			seen[string(row[2])] = true
		}
	}
}
