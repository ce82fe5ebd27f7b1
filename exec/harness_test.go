package exec

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/planner"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/parse"
	"freshet/sql/vec"
)

// testDB is an engine on a file system that can lose power, with a clock that
// only the test moves.
type testDB struct {
	*Engine
	t       testing.TB
	config  Config
	disk    *vfs.MemFS
	micros  *atomic.Int64
	closing func()       // may be nil
	cluster *testCluster // nil for a single server

	mu      sync.Mutex
	notices []string
}

func newDB(t testing.TB, change func(*Config)) *testDB {
	db := unopenedDB(t, change)
	db.open()
	return db
}

func unopenedDB(t testing.TB, change func(*Config)) *testDB {
	db := &testDB{t: t, disk: vfs.NewCrashableMem(), micros: new(atomic.Int64)}
	db.micros.Store(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	db.config = Config{
		DataDir: "/data", FilesDir: t.TempDir(), FS: db.disk, Workers: 2, MemoryBytes: 256 << 20, Limits: DefaultLimits,
		CheckpointInterval: 365 * 24 * time.Hour, Log: zerolog.Nop(), Now: func() time.Time { return time.UnixMicro(db.micros.Load()) },
	}
	db.makeDurable(db.config.FilesDir)
	if change != nil {
		change(&db.config)
	}
	if crewNetwork != nil {
		db.cluster = newTestCluster(db)
	}
	t.Cleanup(db.close)
	return db
}

// makeDurable creates a folder that no crash loses.
func (db *testDB) makeDurable(path string) {
	db.check(db.disk.MkdirAll(path, 0o700))
	for path != "/" {
		path = filepath.Dir(path)
		parent, err := db.disk.OpenDir(path)
		db.check(err)
		db.check(errors.Join(parent.Sync(), parent.Close()))
	}
}

func (db *testDB) check(err error) {
	db.t.Helper()
	if err != nil {
		db.t.Fatal(err)
	}
}

func (db *testDB) open() {
	db.t.Helper()
	if db.cluster != nil {
		db.cluster.open(db)
		return
	}
	var err error
	db.Engine, err = Open(db.config)
	db.check(err)
}

func (db *testDB) close() {
	e := db.Engine
	if e == nil {
		return
	}
	if db.closing != nil {
		db.closing()
	}
	if db.Engine = nil; db.cluster != nil {
		db.check(db.cluster.close(e, db.disk))
	} else {
		db.check(e.Close())
	}
}

// crashNow loses all that is not synced.
var crashNow vfs.CrashCloneCfg

// crash goes on from what a power cut leaves.
func (db *testDB) crash() {
	db.t.Helper()
	db.disk = db.disk.CrashClone(crashNow)
	db.close()
	db.config.FS = db.disk
	db.open()
}

func (db *testDB) plan(text string) (plan.Statement, error) {
	statements, err := parse.Statements(text)
	if err != nil {
		return nil, err
	}
	planned, err := planner.Plan(planner.Context{Catalog: db.Catalog(), Zone: time.UTC, Running: db.Running}, statements[0])
	if err != nil {
		return nil, err
	}
	return planned.Statement, nil
}

func (db *testDB) notice(n sql.Notice) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.notices = append(db.notices, n.Message)
}

// call hands each row to visit, with its values separated by spaces.
func (db *testDB) call(visit func(row string)) Call {
	return Call{Env: fn.Env{Zone: time.UTC}, Notice: db.notice, Emit: func(b *vec.Batch) error {
		for i := range b.Len() {
			values := make([]string, len(b.Cols))
			for c, v := range b.Cols {
				if values[c] = "NULL"; !v.IsNull(i) {
					values[c] = string(form.AppendText(nil, v, i, time.UTC))
				}
			}
			visit(strings.Join(values, " "))
		}
		return nil
	}}
}

// try runs one statement in txn, or by itself if txn is nil, and sorts its rows.
func (db *testDB) try(ctx context.Context, txn *Txn, text string) (rows []string, err error) {
	statement, err := db.plan(text)
	if err != nil {
		return nil, err
	}
	call := db.call(func(row string) { rows = append(rows, row) })
	switch s := statement.(type) {
	case *plan.Query:
		if txn == nil {
			txn = db.Begin()
			defer txn.Rollback()
		}
		err = txn.Query(ctx, s, call)
	case *plan.CreateAs:
		if txn == nil {
			txn = db.Begin()
			defer txn.Rollback()
		}
		_, err = txn.CreateAs(ctx, s, call)
	case *plan.Write:
		if txn == nil {
			_, err = db.WriteAlone(ctx, s, call)
		} else {
			_, err = txn.Write(ctx, s, call)
		}
	default:
		err = db.Define(ctx, s, call)
	}
	slices.Sort(rows)
	return rows, err
}

// in runs statements that must succeed, and returns the rows of the last.
func (db *testDB) in(txn *Txn, statements ...string) (rows []string) {
	db.t.Helper()
	for _, text := range statements {
		var err error
		if rows, err = db.try(db.t.Context(), txn, text); err != nil {
			db.t.Fatalf("%s: %v", text, err)
		}
	}
	return rows
}

func (db *testDB) run(statements ...string) []string {
	db.t.Helper()
	return db.in(nil, statements...)
}

func (db *testDB) commit(txn *Txn) error {
	_, err := txn.Commit(db.t.Context(), db.notice)
	return err
}

func (db *testDB) expect(query string, want ...string) {
	db.t.Helper()
	if got := db.run(query); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		db.t.Fatalf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (db *testDB) expectCode(err error, code sql.Code) {
	db.t.Helper()
	if err == nil || sql.AsError(err).Code != code {
		db.t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
}

func (db *testDB) refuses(text string, code sql.Code) {
	db.t.Helper()
	_, err := db.try(db.t.Context(), nil, text)
	db.expectCode(err, code)
}

// await runs a query after every step of the loop until it returns want.
func (db *testDB) await(query string, want ...string) {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(db.t.Context(), time.Minute)
	defer cancel()
	for {
		moved := db.progress.next()
		if slices.Equal(db.run(query), want) {
			return
		}
		if db.waitFor(ctx, moved) != nil {
			db.expect(query, want...)
		}
	}
}
