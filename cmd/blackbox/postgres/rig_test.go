//go:build integration

package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
	"freshet/sql/pgtest"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// rig is a Freshet and a PostgreSQL, with a connection to each.
type rig struct {
	t       testing.TB
	freshet *blackbox.Server
	pg      *pgtest.Server
	here    *blackbox.Conn
	there   *pgconn.PgConn
}

func newRig(t testing.TB, settings ...string) *rig {
	r := &rig{t: t, freshet: blackbox.Start(t), pg: pgtest.Start(t, append([]string{"wal_level=logical"}, settings...)...)}
	r.here, r.there = r.freshet.Connect(), r.pg.Connect(t)
	return r
}

// run runs a subtest on the same servers.
func (r *rig) run(name string, test func(*rig)) {
	parent := r.t.(*testing.T)
	parent.Run(name, func(t *testing.T) {
		r.t = t
		defer func() { r.t = parent }()
		test(r)
	})
}

// expand writes @cdc(table, options) and @sink(table, options) out.
func (r *rig) expand(text string) string {
	return strings.NewReplacer(
		"@cdc(", "WITH (connector = 'postgres-cdc', url = '"+r.pg.URL+"', table = ",
		"@sink(", "WITH (connector = 'postgres', url = '"+r.pg.URL+"', table = ").Replace(text)
}

func (r *rig) local(text string) []string {
	r.t.Helper()
	result, err := r.here.Run(r.expand(text), "")
	if err != nil {
		r.t.Fatalf("%s: %v", text, err)
	}
	return result.Rows
}

func (r *rig) remote(text string) []string {
	r.t.Helper()
	return r.on(r.there, text)
}

// on returns the rows of the last statement as blackbox.Result has them.
func (r *rig) on(conn *pgconn.PgConn, text string) (rows []string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), blackbox.Patience)
	defer cancel()
	results, err := conn.Exec(ctx, text).ReadAll()
	if err != nil {
		r.t.Fatalf("%s: %v", text, err)
	}
	for _, row := range results[len(results)-1].Rows {
		var words []string
		for _, value := range row {
			switch {
			case value == nil:
				words = append(words, "NULL")
			case len(value) == 0:
				words = append(words, "(empty)")
			default:
				words = append(words, string(value))
			}
		}
		rows = append(rows, blackbox.Squeeze(strings.Join(words, " ")))
	}
	return rows
}

func (r *rig) expect(got []string, want ...string) {
	r.t.Helper()
	slices.Sort(got)
	if slices.Sort(want); slices.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	r.t.Fatalf("got %d rows and want %d; from row %d they are\n%.300q and\n%.300q", len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
}

// same checks that after a FLUSH a query has the same rows on both sides.
func (r *rig) same(queries ...string) {
	r.t.Helper()
	r.local("FLUSH")
	for _, query := range queries {
		r.expect(r.local(query), r.remote(query)...)
	}
}

// fails checks the SQLSTATE of a statement, and a part of its message or hint.
func (r *rig) fails(text, code, part string) {
	r.t.Helper()
	_, err := r.here.Run(r.expand(text), "")
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != code || !strings.Contains(e.Message+" "+e.Hint, part) || strings.Contains(fmt.Sprintf("%+v", *e), "hunter2") {
		r.t.Errorf("%s: got %#v, want %s with %q", text, err, code, part)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(blackbox.Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("still not so: " + what)
		}
	}
}

// crash kills Freshet and starts it again.
func (r *rig) crash() {
	r.freshet.Crash()
	r.freshet.Start()
	r.here = r.freshet.Connect()
}

// restart stops PostgreSQL in some way, and starts it after calling meanwhile.
func (r *rig) restart(stop func(testing.TB), meanwhile func()) {
	stop(r.t)
	meanwhile()
	r.pg.Start(r.t)
	r.there = r.pg.Connect(r.t)
}

// hammer keeps sending statements until stop is called. It connects again after
// any error, and stop fails the test unless some have succeeded.
func (r *rig) hammer(url string, next func() string) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	var last error
	succeeded := 0
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			conn, err := pgconn.Connect(ctx, url)
			for ; err == nil && ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if err = conn.Exec(context.WithoutCancel(ctx), next()).Close(); err == nil {
					succeeded++
				}
			}
			if last = err; conn != nil {
				conn.Close(context.WithoutCancel(ctx))
			}
		}
	})
	r.t.Cleanup(running.Wait)
	return func() {
		cancel()
		if running.Wait(); succeeded == 0 {
			r.t.Errorf("no statement of the load has succeeded: %v", last)
		}
	}
}

// A value of each type, some awkward ones, and none.
const (
	everyColumn = `id int PRIMARY KEY, b boolean, i2 smallint, i8 bigint, f4 real, f8 double precision, n numeric, n2 numeric(8,2),
		t text, v varchar(9), c char(4), y bytea, d date, tm time, ts timestamp(3), tz timestamptz, iv interval, u uuid, j json, jb jsonb,
		ia int[], ta text[], "Odd ""name""" text`
	everyValue = `(1, true, -32768, 9223372036854775807, 0.1, 1e-300, 1.500, 12.3, E'tab\t line\n \\N é', 'NULL', 'ab', '\x00ff5c', '0044-03-15 BC', '24:00',
			'2024-02-29 23:59:59.123', '1900-01-01 00:00+05:30', '-1 year 2 days -00:00:00.000001', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":  1}', '{"b": [1.0, null]}',
			'{1,NULL}', '{"a,b","NULL",NULL,"","q\"\\"}', ''''),
		(2, false, 0, 0, 'NaN', '-Infinity', 12345678901234567890123456789.012345678, 0, '', '', '', '', 'infinity', '00:00', '-infinity', 'infinity', '0', NULL, 'null', '""', '{}', '{}', '\.'),
		(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`
)

// oddDefaults would change the text of values, if a connector left them in force.
const oddDefaults = `ALTER DATABASE postgres SET DateStyle = 'SQL, DMY'; ALTER DATABASE postgres SET TimeZone = 'Asia/Kolkata';
	ALTER DATABASE postgres SET IntervalStyle = sql_standard; ALTER DATABASE postgres SET bytea_output = escape;
	ALTER DATABASE postgres SET extra_float_digits = -5; ALTER DATABASE postgres SET standard_conforming_strings = off`
