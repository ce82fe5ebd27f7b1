package exec

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/sql"
)

// directory is a service that knows the users whose IDs are no multiples of 5.
type directory struct {
	*httptest.Server
	asked atomic.Int64 // keys

	mu      sync.Mutex
	suffix  string
	trouble func(id int) (status int, row string) // zero values leave the answer alone
}

func newDirectory(t testing.TB) *directory {
	d := new(directory)
	d.Server = httptest.NewServer(d)
	t.Cleanup(d.Close)
	return d
}

func (d *directory) set(suffix string, trouble func(id int) (int, string)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.suffix, d.trouble = suffix, trouble
}

func (d *directory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	suffix, trouble := d.suffix, d.trouble
	d.mu.Unlock()
	var ids []int
	if id, err := strconv.Atoi(filepath.Base(r.URL.Path)); err == nil {
		ids = []int{id}
	} else if json.NewDecoder(r.Body).Decode(&ids) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	d.asked.Add(int64(len(ids)))
	var rows []string
	for _, id := range ids {
		status, row := 0, ""
		if trouble != nil {
			status, row = trouble(id)
		}
		switch {
		case status != 0:
			w.WriteHeader(status)
			return
		case row != "":
			rows = append(rows, row)
		case id%5 != 0:
			rows = append(rows, fmt.Sprintf(`{"id": %d, "name": "u%d%s", "boss": %d}`, id, id, suffix, id/2))
		}
	}
	rand.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	switch {
	case r.Method == http.MethodPost:
		fmt.Fprintf(w, "[%s]", strings.Join(rows, ",\n"))
	case rows == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprint(w, rows[0])
	}
}

// lookupPaths choose between a GET for each key and a POST for many.
var lookupPaths = []string{"/users/{id}", "/users"}

func (d *directory) create(path, options string) string {
	return "CREATE LOOKUP TABLE users (id int PRIMARY KEY, name text NOT NULL, boss int) WITH (connector = 'http', url = '" + d.URL + path + "'" + options + ")"
}

const (
	visitsTable = "CREATE TABLE visits (n int, who bigint, ts timestamp, WATERMARK FOR ts AS ts - INTERVAL '2 seconds') APPEND ONLY"
	withUsers   = " JOIN users FOR SYSTEM_TIME AS OF PROCTIME() "
	namedView   = "CREATE MATERIALIZED VIEW named AS SELECT n, name, ts FROM visits LEFT" + withUsers + "ON id = who"
)

func (db *testDB) settle() {
	db.t.Helper()
	db.check(db.Flush(db.t.Context(), nil))
}

func (db *testDB) visit(n, who int) {
	db.t.Helper()
	db.run(fmt.Sprintf("INSERT INTO visits VALUES (%d, %d, timestamp '2024-01-01' + %d * INTERVAL '1 second')", n, who, n))
}

// Whatever the order of answers, the failures and the crashes, views over a lookup
// table end up as the same queries over a stored copy of it.
func TestLookupsAgainstAStoredCopy(t *testing.T) {
	views := [][2]string{
		{"named", "SELECT n, name, ts FROM visits LEFT JOIN @users ON id = who"},
		{"chained", "SELECT n, u.name, b.name AS boss FROM visits JOIN @users u ON u.id = who AND n % 7 <> u.boss LEFT JOIN @users b ON b.id = u.boss"},
		{"counted", "SELECT window_end, name, count(*) FROM TUMBLE(visits, ts, INTERVAL '5 seconds') LEFT JOIN @users ON id = who GROUP BY 1, 2 @close"},
		{"stacked", "SELECT window_end, count(*) AS n, count(name) FROM TUMBLE(named, ts, INTERVAL '3 seconds') GROUP BY 1 @close"},
		{"twice", "SELECT window_end, count(*), sum(id) FROM TUMBLE(named, ts, INTERVAL '4 seconds') JOIN @users ON id = n % 40 GROUP BY 1 @close"},
		{"totals", "SELECT name, count(*) FROM visits JOIN @users ON id = who GROUP BY name"},
	}
	live := strings.NewReplacer("@users", "users FOR SYSTEM_TIME AS OF PROCTIME()", "@close", "EMIT ON WINDOW CLOSE")
	stored := strings.NewReplacer("@users", "kept", "@close", "")
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			dice, d := rand.New(rand.NewPCG(seed, 1)), newDirectory(t)
			db := newDB(t, func(c *Config) { c.Limits.BackfillRows = 1 + dice.IntN(60) })
			var calls atomic.Uint64
			unsteady := func(int) (int, string) {
				dice := rand.New(rand.NewPCG(seed, calls.Add(1)))
				if time.Sleep(time.Duration(dice.IntN(3)) * time.Millisecond); dice.IntN(25) == 0 {
					return http.StatusInternalServerError, ""
				}
				return 0, ""
			}
			d.set("", unsteady)
			db.run(visitsTable, d.create(lookupPaths[seed%2], fmt.Sprintf(", cache_keys = %d", seed/2*20)),
				"CREATE TABLE kept AS SELECT id, 'u' || id AS name, id / 2 AS boss FROM generate_series(0, 99) id WHERE id % 5 <> 0")
			for step, created := 0, 0; step < 40 || created < len(views); step++ {
				db.run(fmt.Sprintf(`INSERT INTO visits SELECT n, nullif(n * %d %% 61, 7), timestamp '2024-01-01' + (%d + n %% 3) * INTERVAL '1 second'
					FROM generate_series(%d, %d) n`, 1+dice.IntN(60), step, 100*step, 100*step+dice.IntN(30)))
				switch dice.IntN(10) {
				case 0:
					db.config.Workers = 1 + dice.IntN(4)
					db.crash()
				case 1:
					db.close()
					db.config.Workers = 1 + dice.IntN(4)
					db.open()
				case 2, 3, 4:
					if created < len(views) {
						db.run("CREATE MATERIALIZED VIEW " + views[created][0] + " AS " + live.Replace(views[created][1]))
						created++
					}
				}
			}
			db.run("ALTER TABLE visits ADVANCE WATERMARK TO '2024-06-01'")
			db.settle()
			for _, view := range views {
				db.expect("SELECT * FROM "+view[0], db.run(stored.Replace(view[1]))...)
			}
			db.expect("SELECT DISTINCT status FROM freshet.accuracy", "exact")
			db.expect("SELECT sum(entries) FROM freshet.state_tables WHERE name = 'waiting'", "0")
		})
	}
}

func TestLookupAnswersAreCachedAndJournaled(t *testing.T) {
	d, db := newDirectory(t), newDB(t, nil)
	db.run(visitsTable, d.create("/users/{id}", ", cache_ttl = '1 minute'"), namedView)
	round := func(n int, asked int64) {
		t.Helper()
		db.visit(n, 1)
		db.visit(n, 5)
		if db.settle(); d.asked.Load() != asked {
			t.Fatalf("round %d: %d keys were asked for, want %d", n, d.asked.Load(), asked)
		}
	}
	round(1, 2)
	d.set("-new", nil)
	round(2, 2)
	db.micros.Add(time.Minute.Microseconds())
	round(3, 4)
	db.run("ALTER LOOKUP TABLE users SET (cache_ttl = '0')")
	round(4, 6)
	round(5, 8)
	d.set("-newest", nil)
	db.crash()
	db.settle()
	db.expect("SELECT n, name FROM named WHERE name IS NOT NULL", "1 u1", "2 u1", "3 u1-new", "4 u1-new", "5 u1-new")
	if d.asked.Load() != 8 {
		t.Errorf("recovery has asked the service")
	}
}

func TestAPoisonousKeyBlocksOnlyItsRows(t *testing.T) {
	for _, path := range lookupPaths {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			d, db := newDirectory(t), newDB(t, nil)
			d.set("", func(id int) (int, string) { return map[int]int{13: http.StatusInternalServerError}[id], "" })
			db.run(visitsTable, d.create(path, ""), namedView,
				"CREATE MATERIALIZED VIEW closed AS SELECT window_end, count(*) FROM TUMBLE(named, ts, INTERVAL '10 seconds') GROUP BY 1 EMIT ON WINDOW CLOSE",
				"INSERT INTO visits SELECT n, n, timestamp '2024-01-01' + n * INTERVAL '1 second' FROM generate_series(0, 49) n")
			db.await("SELECT count(*) FROM named", "49")
			db.await("SELECT count FROM closed", "10")
			db.crash()
			db.await("SELECT relation, reader, state, lag, error LIKE 'key (13): %500%' FROM freshet.sources", "users named failing 1 t")
			db.expect("SELECT held_back_by, extract(second FROM watermark)::int FROM freshet.views WHERE name = 'named'", "users 13")
			db.expectCode(db.Flush(t.Context(), db.Catalog().Lookup("public", "closed")), sql.IOError)

			d.set("", nil)
			db.settle()
			db.expect("SELECT count FROM closed", "10", "10", "10", "10")
			db.expect("SELECT state, lag, error FROM freshet.sources", "running 0 NULL")
		})
	}
}

func TestBadAnswersGoToTheSideOutput(t *testing.T) {
	for _, path := range lookupPaths {
		d, db := newDirectory(t), newDB(t, nil)
		d.set("", func(id int) (int, string) {
			return 0, map[int]string{2: `{"id": 2, "name": "x", "boss": "none"}`, 3: `{"id": 3}`}[id]
		})
		db.run(visitsTable, d.create(path, ""), namedView, "INSERT INTO visits SELECT n, n, '2024-01-01' FROM generate_series(1, 3) n")
		db.settle()
		db.crash()
		db.expect("SELECT n, name FROM named", "1 u1")
		db.expect("SELECT relation, reader, reason, position, detail ~ 'column \"(boss|name)\"' FROM freshet.rejected_rows",
			"users named malformed key (2) t", "users named malformed key (3) t", "named NULL error NULL f", "named NULL error NULL f")
		db.expect("SELECT relation, status, bad_rows, error_rows FROM freshet.accuracy", "named inexact 2 2", "users inexact 2 0", "visits exact 0 0")
	}
}

func TestABacklogPausesSourcesAndRefusesWrites(t *testing.T) {
	d := newDirectory(t)
	db := newDB(t, func(c *Config) { c.Limits.BackfillRows, c.Limits.SinkBytes = 10, 64<<10 })
	write := func(name string) {
		db.check(os.WriteFile(filepath.Join(db.config.FilesDir, name), []byte(strings.Repeat("{\"who\": 1}\n", 20)), 0o600))
	}
	db.run(visitsTable, d.create("/users", ""), "CREATE SOURCE s (who int) WITH (connector = 'file', path = '*.json')", namedView,
		"CREATE MATERIALIZED VIEW v AS SELECT count(name) FROM s"+withUsers+"ON id = who", "CREATE MATERIALIZED VIEW other AS SELECT count(*) FROM s",
		"ALTER LOOKUP TABLE users PAUSE")
	write("a.json")
	db.check(db.Flush(t.Context(), db.Catalog().Lookup("public", "other")))
	db.await("SELECT relation, state FROM freshet.sources WHERE reader = 'v'", "s paused", "users paused")
	write("b.json")
	db.check(db.Flush(t.Context(), db.Catalog().Lookup("public", "other")))
	db.expect("SELECT lag FROM freshet.sources WHERE reader = 'v' AND relation = 'users'", "20")
	db.expectCode(db.Flush(t.Context(), nil), sql.ObjectNotInPrerequisiteState)

	db.run("INSERT INTO visits SELECT n, n, '2024-01-01' FROM generate_series(1, 1000) n")
	db.refuses("INSERT INTO visits VALUES (0, 0, '2024-01-01')", sql.ConfigurationLimitExceeded)
	db.refuses("CREATE MATERIALIZED VIEW above AS SELECT * FROM named", sql.ObjectNotInPrerequisiteState)
	db.refuses(strings.Replace(namedView, "named", "beside", 1), sql.ObjectNotInPrerequisiteState)

	db.run("ALTER LOOKUP TABLE users RESUME", "CREATE MATERIALIZED VIEW above AS SELECT count(*) FROM named", strings.Replace(namedView, "named", "beside", 1))
	db.expect("SELECT * FROM above, (SELECT count(name) FROM beside) b", "1000 800")
	db.settle()
	db.expect("SELECT * FROM v", "40")
}

func TestLookupTablesRefuseOtherUses(t *testing.T) {
	d, db := newDirectory(t), newDB(t, nil)
	db.run(visitsTable, d.create("/users/{id}", ""), "CREATE TABLE t (k int PRIMARY KEY)",
		"CREATE VIEW plain AS SELECT n, name FROM visits"+withUsers+"ON id = who", "CREATE MATERIALIZED VIEW v AS SELECT * FROM plain TTL INTERVAL '1 day'",
		"CREATE SINK k AS SELECT name FROM visits"+withUsers+"ON id = NULL WITH (connector = 'file', path = 'out/')")
	view, table := "CREATE MATERIALIZED VIEW w AS SELECT 1 FROM ", "CREATE LOOKUP TABLE l "
	with := " WITH (connector = 'http', url = '" + d.URL
	for text, code := range map[string]sql.Code{
		"SELECT * FROM users":                         sql.FeatureNotSupported,
		"SELECT * FROM plain":                         sql.FeatureNotSupported,
		view + "users":                                sql.FeatureNotSupported,
		view + "visits JOIN users ON id = who":        sql.FeatureNotSupported,
		view + "users u" + withUsers + "USING (id)":   sql.FeatureNotSupported,
		view + "visits" + withUsers + "ON boss = who": sql.FeatureNotSupported,
		view + "visits" + withUsers + "ON id > who":   sql.FeatureNotSupported,
		view + "t" + withUsers + "ON id = k":          sql.FeatureNotSupported,

		view + "visits JOIN users FOR SYSTEM_TIME AS OF ts ON id = who":       sql.FeatureNotSupported,
		view + "visits JOIN plain FOR SYSTEM_TIME AS OF PROCTIME() USING (n)": sql.FeatureNotSupported,

		"INSERT INTO users VALUES (1, 'a')":                            sql.WrongObjectType,
		"DROP TABLE users":                                             sql.WrongObjectType,
		"DROP LOOKUP TABLE users":                                      sql.DependentObjectsStillExist,
		"ALTER LOOKUP TABLE users SET (cache_tll = '1 hour')":          sql.InvalidParameterValue,
		table + "(a int)" + with + "')":                                sql.InvalidTableDefinition,
		table + "(a int PRIMARY KEY, b int DEFAULT 1)" + with + "')":   sql.FeatureNotSupported,
		table + "(a int PRIMARY KEY)" + with + "/{b}')":                sql.InvalidParameterValue,
		table + "(a int, b int, PRIMARY KEY (a, b))" + with + "/{b}')": sql.InvalidParameterValue,
		table + "(a int PRIMARY KEY) WITH (connector = 'kafka')":       sql.FeatureNotSupported,
	} {
		if _, err := db.try(t.Context(), nil, text); err == nil || sql.AsError(err).Code != code {
			t.Errorf("%s: got %v, want SQLSTATE %s", text, err, code)
		}
	}
	db.visit(1, 1)
	db.settle()
	db.expect("SELECT * FROM v", "1 u1")
	db.expect("SHOW LOOKUP TABLES", "users")
	db.run("ALTER LOOKUP TABLE users RENAME TO people")
	db.expect("SHOW CREATE LOOKUP TABLE people", "people "+strings.Replace(d.create("/users/{id}", ""), "users", "people", 1))
	db.run("DROP LOOKUP TABLE people CASCADE")
	db.expect("SELECT count(*) FROM freshet.sources", "0")
	d.Close()
	db.refuses(d.create("/users", ""), sql.ConnectionFailure)
}

// BenchmarkLookupTable takes distinct keys through a service that needs 10 ms for each request.
func BenchmarkLookupTable(b *testing.B) {
	const rows = 20_000
	for i, method := range []string{"GET", "POST"} {
		b.Run(method, func(b *testing.B) {
			d := new(directory)
			d.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(10 * time.Millisecond)
				d.ServeHTTP(w, r)
			}))
			b.Cleanup(d.Close)
			db := newDB(b, func(c *Config) { c.FS, c.DataDir = nil, b.TempDir() })
			db.run(visitsTable, d.create(lookupPaths[i], ""), namedView)
			total := 0
			for ; b.Loop(); total += rows {
				db.run(fmt.Sprintf("INSERT INTO visits SELECT n, n, '2024-01-01' FROM generate_series(%d, %d) n", total+1, total+rows))
				db.settle()
			}
			db.expect("SELECT count(*), count(name) FROM named", fmt.Sprint(total, total/5*4))
			b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
