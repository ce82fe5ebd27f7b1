package pgwire

import (
	"bytes"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

func TestValuesSurviveEachMode(t *testing.T) {
	conn := connect(t, start(t))
	instant := time.Date(2021, 3, 4, 5, 6, 7, 8000, time.UTC)
	values := map[string]any{
		"boolean": true, "smallint": int16(-3), "integer": int32(1 << 30), "bigint": int64(-1 << 62),
		"real": float32(0.1), "double precision": 1e-300, "numeric": 12.5,
		"text": "é'\\" + strings.Repeat("x", 3*flushBytes), "bytea": []byte{0, 255},
		"date": instant.Truncate(24 * time.Hour), "timestamp": instant,
		"interval": pgtype.Interval{Months: 14, Days: -2, Microseconds: 3, Valid: true},
		"uuid":     pgtype.UUID{Bytes: [16]byte{1, 15: 2}, Valid: true},
		"jsonb":    `{"a": [1, null]}`, "integer[]": []int32{1, 2}, "text[]": []string{"a,b", ""},
	}
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		for name, want := range values {
			got := reflect.New(reflect.TypeOf(want))
			err := conn.QueryRow(t.Context(), "SELECT $1::"+name, mode, want).Scan(got.Interface())
			if err != nil || !reflect.DeepEqual(got.Elem().Interface(), want) {
				t.Errorf("%v, %s: got %.60v, %v; want %.60v", mode, name, got.Elem(), err, want)
			}
		}
	}
}

func TestBinaryCopy(t *testing.T) {
	const rows = 20_000
	conn := connect(t, start(t), "CREATE TABLE a (n bigint, s text)", "CREATE TABLE b (n bigint, s text)")
	source := pgx.CopyFromSlice(rows, func(i int) ([]any, error) { return []any{i, "row"}, nil })
	if n, err := conn.CopyFrom(t.Context(), pgx.Identifier{"a"}, []string{"n", "s"}, source); err != nil || n != rows {
		t.Fatalf("copied %d rows: %v", n, err)
	}
	var dump bytes.Buffer
	if _, err := conn.PgConn().CopyTo(t.Context(), &dump, "COPY a TO STDOUT (FORMAT binary)"); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.PgConn().CopyFrom(t.Context(), &dump, "COPY b FROM STDIN (FORMAT binary)"); err != nil {
		t.Fatal(err)
	}
	wantValue(t, conn, rows*(rows-1)/2, "SELECT sum(n)::bigint FROM b WHERE s = 'row'")
}

func TestConcurrentIncrementsLoseNothing(t *testing.T) {
	const clients, rounds = 8, 10
	address := start(t)
	conn := connect(t, address, "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 0)")
	var running sync.WaitGroup
	for i := range clients {
		client := connect(t, address)
		mode := []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol}[i%2]
		running.Go(func() {
			for range rounds {
				if _, err := client.Exec(t.Context(), "UPDATE t SET n = n + $1", mode, 1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	wantValue(t, conn, clients*rounds, "SELECT n FROM t")
}

// No server could hold this result, so its first rows can only come by streaming.
func TestStalledReaderDelaysNobody(t *testing.T) {
	address := start(t)
	stalled := logIn(t, address, "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)", "BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
	stalled.exchange(`columns g:20/0, ["1"]`, query("SELECT g FROM generate_series(1, 1000000000000) g"))
	wantValue(t, connect(t, address, "INSERT INTO t VALUES (2)"), 3, "SELECT sum(n) FROM t")
}

func TestCursorTakesParameters(t *testing.T) {
	conn := connect(t, start(t), "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)", "BEGIN")
	if _, err := conn.Exec(t.Context(), "DECLARE q CURSOR FOR SELECT n + $1 FROM t", 41); err != nil {
		t.Fatal(err)
	}
	wantValue(t, conn, 42, "FETCH q")
}

func TestSubscriptionResumesAfterAnEpoch(t *testing.T) {
	address := start(t)
	connect(t, address, "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)")
	var epoch int64
	wantNext := func(conn *pgx.Conn, want int) {
		var diff, n int
		if err := conn.QueryRow(t.Context(), "FETCH 1 c").Scan(&epoch, &diff, &n); err != nil || diff != 1 || n != want {
			t.Fatalf("got diff %d, n %d, %v; want n %d", diff, n, err, want)
		}
	}
	first := connect(t, address, "DECLARE c CURSOR FOR SUBSCRIBE t WITH (snapshot = false)")
	connect(t, address, "INSERT INTO t VALUES (3)", "INSERT INTO t VALUES (4)")
	wantNext(first, 3)
	second := connect(t, address)
	if _, err := second.Exec(t.Context(), "DECLARE c CURSOR FOR SUBSCRIBE t AFTER $1", epoch); err != nil {
		t.Fatal(err)
	}
	wantNext(second, 4)
}

func BenchmarkPreparedPointRead(b *testing.B) {
	conn := connect(b, start(b), "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT n, n FROM generate_series(1, 1000) n", "CHECKPOINT")
	b.ReportAllocs()
	for b.Loop() {
		var n int
		if err := conn.QueryRow(b.Context(), "SELECT n FROM t WHERE id = $1", 500).Scan(&n); err != nil {
			b.Fatal(err)
		}
	}
}
