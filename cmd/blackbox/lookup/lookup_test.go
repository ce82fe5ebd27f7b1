//go:build integration

package lookup

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/sql/pgtest"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// far is a service that has the row (id, 2 * id) for each even id.
type far struct {
	options     string
	stop, start func()
}

func remote(t *testing.T, pg *pgtest.Server, text string) {
	t.Helper()
	if err := pg.Connect(t).Exec(t.Context(), text).Close(); err != nil {
		t.Fatal(err)
	}
}

func startPostgres(t *testing.T) far {
	pg := pgtest.Start(t)
	remote(t, pg, "CREATE TABLE doubles (id int PRIMARY KEY, twice int); INSERT INTO doubles SELECT n, 2 * n FROM generate_series(0, 9999, 2) n")
	return far{"connector = 'postgres', table = 'doubles', url = '" + pg.URL + "'", func() { pg.Stop(t) }, func() { pg.Start(t) }}
}

func startHTTP(t *testing.T) far {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var id int
		switch _, err := fmt.Sscanf(r.URL.Path, "/doubles/%d", &id); {
		case err != nil || r.Header.Get("Authorization") != "open-sesame":
			http.Error(w, "who is "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case id%2 == 1:
			http.NotFound(w, r)
		default:
			time.Sleep(rand.N(20 * time.Millisecond))
			fmt.Fprintf(w, `{"twice": %d}`, 2*id)
		}
	})
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.Close() })
	return far{"connector = 'http', header.authorization = SECRET token, url = '" + server.URL + "/doubles/{id}'", func() { server.Close() }, func() {
		listener, err := net.Listen("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
	}}
}

const events = 6000

// underLoad runs a test while events stream through a lookup into a window, and
// then checks that each has been joined once, with its own row.
func underLoad(t *testing.T, test func(*testing.T, *blackbox.Server, far)) {
	for name, start := range map[string]func(*testing.T) far{"postgres": startPostgres, "http": startHTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, server := start(t), blackbox.Start(t)
			server.Connect().Must(fmt.Sprintf(`CREATE SECRET token AS 'open-sesame';
				CREATE LOOKUP TABLE doubles (id int PRIMARY KEY, twice int) WITH (%s, cache_keys = 100);
				CREATE TABLE events (k int, ts timestamptz AS to_timestamp(k), WATERMARK FOR ts AS ts - INTERVAL '1 second')
				WITH (connector = 'generator', rows_per_second = 2000, rows = %d, fields.k.kind = 'sequence', fields.k.min = 0);
				CREATE MATERIALIZED VIEW joined AS SELECT k, ts, twice FROM events LEFT JOIN doubles FOR SYSTEM_TIME AS OF PROCTIME() ON id = k;
				CREATE MATERIALIZED VIEW closed AS SELECT window_end, count(*) AS n, count(twice) AS found
				FROM TUMBLE(joined, ts, INTERVAL '100 seconds') GROUP BY 1 EMIT ON WINDOW CLOSE`, f.options, events))
			test(t, server, f)
			conn := server.Connect()
			await(t, conn, "SELECT count(*) FROM events", fmt.Sprint(events))
			expect(t, conn, "FLUSH; SELECT count(*), count(DISTINCT k), bool_and(twice IS NOT DISTINCT FROM CASE k % 2 WHEN 0 THEN 2 * k END) FROM joined", fmt.Sprint(events, events, " t"))
			expect(t, conn, "SELECT n, found, count(*) >= 59 FROM closed GROUP BY 1, 2", "100 50 t")
			expect(t, conn, "SELECT DISTINCT status FROM freshet.accuracy", "exact")
		})
	}
}

func expect(t *testing.T, conn *blackbox.Conn, query string, want ...string) {
	t.Helper()
	if got := conn.Must(query).Rows; !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func await(t *testing.T, conn *blackbox.Conn, query, want string) {
	t.Helper()
	for deadline := time.Now().Add(blackbox.Patience); time.Now().Before(deadline) && !slices.Contains(conn.Must(query).Rows, want); {
		time.Sleep(20 * time.Millisecond)
	}
	expect(t, conn, query, want)
}

func fails(t *testing.T, conn *blackbox.Conn, text, part string) {
	t.Helper()
	if _, err := conn.Run(text, ""); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%s: got %v, want %s", text, err, part)
	}
}

func TestKillsUnderLoad(t *testing.T) {
	underLoad(t, func(_ *testing.T, server *blackbox.Server, _ far) {
		for i := range 8 {
			time.Sleep(rand.N(400 * time.Millisecond))
			server.Crash()
			server.Flags = []string{"--workers", fmt.Sprint(1 + i%3), "--checkpoint-interval", "200ms"}
			server.Start()
		}
	})
}

func TestRestartOfTheService(t *testing.T) {
	underLoad(t, func(t *testing.T, server *blackbox.Server, f far) {
		conn := server.Connect()
		conn.Must("CREATE TABLE more (k int) APPEND ONLY; CREATE MATERIALIZED VIEW v AS SELECT twice FROM more JOIN doubles FOR SYSTEM_TIME AS OF PROCTIME() ON id = k")
		await(t, conn, "SELECT count(*) > 0 FROM joined", "t")
		f.stop()
		conn.Must("INSERT INTO more VALUES (8000); CHECKPOINT")
		await(t, conn, "SELECT state, lag FROM freshet.sources WHERE reader = 'v'", "failing 1")
		fails(t, conn, "REFRESH MATERIALIZED VIEW v", `lookup table "doubles" is failing`)
		f.start()
		await(t, conn, "SELECT * FROM v", "16000")
	})
}

func TestSecretsAndRights(t *testing.T) {
	t.Parallel()
	f, server := startHTTP(t), blackbox.StartWithPassword(t, "for-the-admin")
	admin, create := server.Connect(), "CREATE LOOKUP TABLE doubles (id int PRIMARY KEY, twice int) WITH ("+f.options+")"
	admin.Must("CREATE SECRET token AS 'wrong-word'; CREATE USER ada PASSWORD 'for-ada'; GRANT CREATE ON SCHEMA public TO ada")
	ada, view := server.ConnectAs("ada", "for-ada"), "CREATE MATERIALIZED VIEW v AS SELECT twice FROM t JOIN doubles FOR SYSTEM_TIME AS OF PROCTIME() USING (id)"
	fails(t, ada, create, "42501")
	admin.Must(create)
	ada.Must("CREATE TABLE t (id int) APPEND ONLY")
	fails(t, ada, view, "42501")
	admin.Must("GRANT SELECT ON doubles TO ada")
	ada.Must(view + "; INSERT INTO t VALUES (4)")
	fails(t, ada, "ALTER LOOKUP TABLE doubles PAUSE", "42501")
	fails(t, admin, "FLUSH", "401 Unauthorized")
	if shown := fmt.Sprint(admin.Must("SELECT error FROM freshet.sources").Rows, server.Log()); strings.Contains(shown, "wrong-word") {
		t.Errorf("the secret is shown: %s", shown)
	}
	expect(t, ada, "SELECT state, error LIKE '%401%' FROM freshet.sources", "failing f")
	fails(t, admin, "DROP SECRET token", "2BP01")
	admin.Must("ALTER SECRET token AS 'open-sesame'")
	expect(t, ada, "REFRESH MATERIALIZED VIEW v; SELECT * FROM v", "8")
	expect(t, ada, "SELECT relkind FROM pg_class WHERE relname = 'doubles'", "f")
	if shown := strings.Join(ada.Must("EXPLAIN "+strings.Replace(view, " v ", " w ", 1)).Rows, "\n"); !strings.Contains(shown, "Scan answers of lookup table doubles (id, twice)") {
		t.Errorf("the plan is\n%s", shown)
	}
}

func TestPostgresKeysAndSchema(t *testing.T) {
	t.Parallel()
	pg, conn := pgtest.Start(t), blackbox.Start(t).Connect()
	remote(t, pg, `CREATE TYPE mood AS ENUM ('glad'); CREATE USER stranger PASSWORD 'x';
		CREATE TABLE "Odd ""t""" (n smallint, "Na""me" varchar(9), m mood, c char(3), d numeric, at timestamptz, v bigint);
		INSERT INTO "Odd ""t""" SELECT n, name, 'glad', 'ab', 1.50, '2024-01-01 00:00Z', v
		FROM (VALUES (1, 'NULL', 1), (1, E'a,"}\\''', 2), (1, '', 3), (2, 'big', 1e12), (3, 'twin', 1), (3, 'twin', 2)) x (n, name, v)`)
	with := ` WITH (connector = 'postgres', url = '` + pg.URL + `', table = '"Odd ""t"""')`
	fails(t, conn, "CREATE LOOKUP TABLE l (nn int PRIMARY KEY)"+with, "42703")
	fails(t, conn, "CREATE LOOKUP TABLE l (n int PRIMARY KEY, at date)"+with, "42804")
	fails(t, conn, "CREATE LOOKUP TABLE l (n text PRIMARY KEY)"+with, "42804")
	fails(t, conn, "CREATE LOOKUP TABLE l (n int PRIMARY KEY)"+strings.Replace(with, "Odd", "Even", 1), "42P01")
	fails(t, conn, "CREATE LOOKUP TABLE l (n int PRIMARY KEY)"+strings.Replace(with, "table =", "user = 'stranger', password = 'x', table =", 1), "42501")
	conn.Must(`CREATE LOOKUP TABLE l (n smallint, "Na""me" text, m text, c char(3), d numeric, at timestamptz, v int, PRIMARY KEY ("Na""me", n, m, c, d, at))` + with + `;
		CREATE TABLE t (i serial, n bigint, name text, m text DEFAULT 'glad') APPEND ONLY;
		CREATE MATERIALIZED VIEW v AS SELECT i, d, v FROM t LEFT JOIN l FOR SYSTEM_TIME AS OF PROCTIME()
		ON l.n = t.n AND "Na""me" = name AND l.m = t.m AND c = 'ab' AND d = 1.5 AND at = '2024-01-01 01:00+01';
		INSERT INTO t (n, name) VALUES (1, 'NULL'), (1, E'a,"}\\'''), (1, ''), (1, NULL), (1e12, 'far too long a name'), (2, 'big'), (3, 'twin');
		INSERT INTO t (n, name, m) VALUES (1, '', 'sad')`)
	expect(t, conn, "FLUSH; SELECT * FROM v ORDER BY i", "1 1.50 1", "2 1.50 2", "3 1.50 3", "4 NULL NULL", "5 NULL NULL", "8 NULL NULL")
	expect(t, conn, "SELECT bad_rows, error_rows FROM freshet.accuracy WHERE relation = 'v'", "2 2")

	remote(t, pg, `ALTER TABLE "Odd ""t""" ALTER v TYPE real`)
	conn.Must("INSERT INTO t (n, name) VALUES (2, 'big')")
	fails(t, conn, "FLUSH", "42804")
}
