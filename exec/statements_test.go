package exec

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/planner/plan"
	"freshet/sql"
)

// sheetRun plays random statements on an engine and on a sheet.
type sheetRun struct {
	*testDB
	r         *rand.Rand
	committed sheet
	script    []string
}

// newSheetRun creates one of the four kinds of table, with a view of each kind.
func newSheetRun(db *testDB, r *rand.Rand, kind uint64) *sheetRun {
	s := sheet{name: "t", appendOnly: kind&2 != 0, columns: []string{"a", "b"}, indexes: map[string]sheetIndex{}}
	create := "CREATE TABLE t (a int, b int)"
	if kind&1 != 0 {
		create, s.indexes[primaryKey] = "CREATE TABLE t (a int PRIMARY KEY, b int)", sheetIndex{[]int{0}, true}
	}
	if s.appendOnly {
		create += " APPEND ONLY"
	}
	db.run(create, "CREATE VIEW plain AS SELECT * FROM t", "CREATE MATERIALIZED VIEW kept AS SELECT * FROM t", "CREATE INDEX ON kept (b)")
	return &sheetRun{db, r, s, []string{create}}
}

// play runs a statement, which must have that error or none, and reports success.
func (p *sheetRun) play(txn *Txn, statement string, want sql.Code) bool {
	p.t.Helper()
	p.script = append(p.script, statement)
	if _, err := p.try(p.t.Context(), txn, statement); want != "" {
		p.expectCode(err, want)
	} else {
		p.check(err)
	}
	return want == ""
}

// define plays DDL. It takes effect at once, also for the pending rows of a transaction.
func (p *sheetRun) define(pending ...*sheet) {
	statement, apply := p.committed.randomDDL(p.r, fmt.Sprint("n", len(p.script)))
	next := p.committed.clone()
	if apply(&next); p.play(nil, statement, next.violation()) {
		p.committed = next
		for _, s := range pending {
			apply(s)
		}
	}
}

func (p *sheetRun) writeAlone() {
	next := p.committed.clone()
	if statement, code := next.write(p.r); p.play(nil, statement, code) {
		p.committed = next
	}
}

func (p *sheetRun) transact() {
	txn, pending := p.Begin(), p.committed.clone()
	defer txn.Rollback()
	p.script = append(p.script, "BEGIN")
	defer func() { p.script = append(p.script, "END") }()
	for range 1 + p.r.IntN(4) {
		if statement, code := pending.write(p.r); !p.play(txn, statement, code) {
			return
		}
		if p.r.IntN(4) == 0 {
			p.define(&pending)
		}
		if code := pending.violation(); code != "" { // of a new index
			p.expectCode(p.commit(txn), code)
			return
		}
		p.probe(txn, &pending)
	}
	p.check(p.commit(txn))
	p.committed = pending
}

// probe compares some queries that keys and indexes can serve.
func (p *sheetRun) probe(txn *Txn, s *sheet) {
	for range 3 {
		where, match := s.predicate(p.r)
		query := "SELECT * FROM " + s.name + " WHERE " + where
		if got, want := p.in(txn, query), s.matching(len(s.columns), match); !slices.Equal(got, want) {
			p.t.Fatalf("%s:\n got %q\nwant %q", query, got, want)
		}
	}
}

func (p *sheetRun) verify() {
	s := &p.committed
	whole := s.matching(len(s.columns), anyRow)
	p.expect("SELECT * FROM "+s.name, whole...)
	p.expect("SELECT * FROM plain", s.matching(2, anyRow)...)
	p.expect("SELECT * FROM kept WHERE b >= 1", s.matching(2, func(row []int) bool { return row[1] >= 1 })...)
	if got := applyChanges(p.t, p.run("SELECT * FROM changes("+s.name+")")); !slices.Equal(got, whole) {
		p.t.Fatalf("the changes add up to\n%q, want\n%q", got, whole)
	}
	p.probe(nil, s)
}

// TestStatementsAgainstModel mixes writes with DDL, also within transactions, and
// with checkpoints and crashes.
func TestStatementsAgainstModel(t *testing.T) {
	for seed := range max(4, *seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			p := newSheetRun(newDB(t, func(c *Config) { c.Limits.BackfillRows = 1 + r.IntN(20) }), r, seed)
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(p.script, ";\n"))
				}
			}()
			for step := range 50 {
				[]func(){p.writeAlone, p.transact, p.transact, func() { p.define() }}[r.IntN(4)]()
				if step%3 == 0 {
					p.script = append(p.script, "-- "+p.disturb(r))
				}
				p.verify()
			}
			p.run("CREATE MATERIALIZED VIEW newest AS SELECT * FROM " + p.committed.name)
			p.expect("SELECT * FROM newest", p.committed.matching(len(p.committed.columns), anyRow)...)
			p.expect("SELECT sum(replay_mismatches) FROM freshet.accuracy", "0")
		})
	}
}

// TestPowerCutDuringDDL recovers from the disk as it was before each sync. Each
// statement must have happened wholly or not at all.
func TestPowerCutDuringDDL(t *testing.T) {
	statements := []string{
		"CREATE SCHEMA s",
		"CREATE TABLE s.t AS SELECT i AS a FROM generate_series(1, 5) i",
		"CREATE UNIQUE INDEX by_a ON s.t (a)",
		"ALTER TABLE s.t ADD b int DEFAULT 7",
		"CREATE TABLE s.u (id serial, a int UNIQUE)",
		"INSERT INTO s.u (a) SELECT a FROM s.t",
		"ALTER SCHEMA s RENAME TO z",
		"TRUNCATE z.t, z.u",
		"DROP SCHEMA z CASCADE",
	}
	var mu sync.Mutex
	var cuts []powerCut
	acknowledged := -1
	db := newDB(t, func(c *Config) {
		disk := c.FS.(*vfs.MemFS)
		c.Limits.BackfillRows, c.FS = 2, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if acknowledged >= 0 && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
				cuts = append(cuts, powerCut{op.Path, disk.CrashClone(crashNow), acknowledged})
			}
			return nil
		}))
	})
	states := []string{db.dump()}
	for i, statement := range statements {
		mu.Lock()
		acknowledged = i
		mu.Unlock()
		if db.run(statement); i == 3 {
			db.check(db.Checkpoint(t.Context()))
		}
		states = append(states, db.dump())
	}
	if db.close(); len(cuts) < len(statements) {
		t.Fatalf("only %d syncs were seen", len(cuts))
	}
	for _, cut := range cuts {
		recovered := newDB(t, func(c *Config) { c.FS = cut.disk })
		if got := recovered.dump(); got != states[cut.acknowledged] && got != states[cut.acknowledged+1] {
			t.Fatalf("a cut during %s left\n%s", statements[cut.acknowledged], got)
		}
		recovered.close()
	}
}

// dump describes all schemas and relations, with the rows that a column a finds.
func (db *testDB) dump() string {
	lines := slices.Clone(db.Catalog().Schemas())
	for _, r := range db.Catalog().Relations() {
		if lines = append(lines, r.DisplayName()); slices.Contains(r.ColumnNames(), "a") {
			lines = append(lines, db.run("SELECT * FROM "+r.DisplayName()+" WHERE a > 0")...)
		}
	}
	return strings.Join(lines, "\n")
}

// concurrently runs the statements of several connections, and plans one again as
// a session would.
func (db *testDB) concurrently(connections ...[]string) {
	var group sync.WaitGroup
	for _, statements := range connections {
		group.Go(func() {
			for _, statement := range statements {
				err := error(ErrStalePlan)
				for errors.Is(err, ErrStalePlan) {
					_, err = db.try(db.t.Context(), nil, statement)
				}
				if err != nil {
					db.t.Errorf("%s: %v", statement, err)
				}
			}
		})
	}
	group.Wait()
}

func TestLoneUpsertsLoseNothingUnderDDL(t *testing.T) {
	db := newDB(t, func(c *Config) { c.Limits.BackfillRows = 3 })
	db.run("CREATE TABLE t (id serial PRIMARY KEY, k int UNIQUE, n int)")
	var upserts, ddl []string
	for i := range 60 {
		upserts = append(upserts, fmt.Sprintf("INSERT INTO t (k, n) VALUES (%d, 1) ON CONFLICT (k) DO UPDATE SET n = t.n + 1", i%20))
	}
	for i := range 4 {
		ddl = append(ddl, fmt.Sprintf("ALTER TABLE t ADD c%d int DEFAULT 0", i), fmt.Sprintf("UPDATE t SET c%d = 1 WHERE k = 0", i), "CREATE INDEX ON t (n)")
	}
	db.run(upserts[0])
	db.concurrently(upserts[1:], upserts, upserts, upserts, upserts, ddl)
	db.expect("SELECT count(*), sum(c0 + c1 + c2 + c3) FROM t WHERE n = 15", "20 4")
	db.expect("SELECT count(*) FROM t WHERE n >= 0", "20")
}

func TestRivalClaimsOfOneKey(t *testing.T) {
	for _, test := range []struct {
		first, rival string
		want         sql.Code
	}{
		{"INSERT INTO t VALUES (2, 2)", "INSERT INTO t VALUES (3, 2)", sql.UniqueViolation},
		{"UPDATE t SET u = 2", "INSERT INTO t VALUES (3, 2)", sql.UniqueViolation},
		{"INSERT INTO t VALUES (2, 2) ON CONFLICT (u) DO NOTHING", "INSERT INTO t VALUES (3, 2)", sql.SerializationFailure},
		{"INSERT INTO t VALUES (2, 1) ON CONFLICT (u) DO UPDATE SET id = 2", "DELETE FROM t", sql.SerializationFailure},
		{"INSERT INTO empty VALUES (1)", "ALTER TABLE empty ADD must int NOT NULL", sql.SerializationFailure},
	} {
		db := newDB(t, nil)
		db.run("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE)", "CREATE TABLE empty (n int)", "INSERT INTO t VALUES (1, 1)")
		txn := db.Begin()
		db.in(txn, test.first)
		db.run(test.rival)
		db.expectCode(db.commit(txn), test.want)
	}
}

func TestPlansThatDDLOvertakes(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (a int, b int)", "INSERT INTO t VALUES (1, 2)")
	old := db.Begin()
	defer old.Rollback()
	old.RepeatReads()
	db.in(old, "SELECT 1")
	db.run("CREATE INDEX by_b ON t (b)")
	planned := map[string]plan.Statement{}
	for name, text := range map[string]string{
		"read": "SELECT * FROM t WHERE b = 2", "write": "UPDATE t SET a = 5", "view": "CREATE VIEW v AS SELECT * FROM t", "rename": "ALTER TABLE t RENAME TO u",
	} {
		var err error
		planned[name], err = db.plan(text)
		db.check(err)
	}
	db.run("ALTER TABLE t ADD c int DEFAULT 3", "UPDATE t SET c = 4")
	if got := db.in(old, "SELECT * FROM t WHERE b = 2"); !slices.Equal(got, []string{"1 2 3"}) {
		t.Errorf("an epoch before the index and the column reads %q", got)
	}

	db.run("DROP INDEX by_b")
	var rows []string
	call, txn := db.call(func(row string) { rows = append(rows, row) }), db.Begin()
	defer txn.Rollback()
	if db.check(txn.Query(t.Context(), planned["read"].(*plan.Query), call)); !slices.Equal(rows, []string{"1 2"}) {
		t.Errorf("an old plan reads %q", rows)
	}
	_, err := db.WriteAlone(t.Context(), planned["write"].(*plan.Write), call)
	for i, err := range []error{err, db.Define(t.Context(), planned["view"], call), db.Define(t.Context(), planned["rename"], call)} {
		if !errors.Is(err, ErrStalePlan) {
			t.Errorf("old plan %d: got %v", i, err)
		}
	}
	db.expect("SELECT * FROM t", "1 2 4")
}

// BenchmarkLookup finds one of many rows, through an index and without one.
func BenchmarkLookup(b *testing.B) {
	db := newDB(b, nil)
	db.run("CREATE TABLE t AS SELECT i AS plain, i AS indexed FROM generate_series(1, 100000) i", "CREATE INDEX ON t (indexed)")
	for _, column := range []string{"plain", "indexed"} {
		b.Run(column, func(b *testing.B) {
			for b.Loop() {
				db.expect("SELECT * FROM t WHERE "+column+" = 777", "777 777")
			}
		})
	}
}
