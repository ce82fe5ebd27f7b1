package exec

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/sql"
)

// gatedStore fails its uploads while it is shut.
type gatedStore struct {
	backup.Store
	shut atomic.Bool
}

func (g *gatedStore) Put(ctx context.Context, key string, write func(io.Writer) error) error {
	if g.shut.Load() {
		return io.ErrClosedPipe
	}
	return g.Store.Put(ctx, key, write)
}

func newBackedUpDB(t *testing.T) (*testDB, *gatedStore) {
	store := &gatedStore{Store: backup.Folder{FS: vfs.NewMem(), Path: "/backup"}}
	return newDB(t, func(c *Config) { c.Backup = store }), store
}

func TestRestoreStartsATimeline(t *testing.T) {
	db, store := newBackedUpDB(t)
	db.flushed("CREATE TABLE t (n int, groups int)", "CREATE TABLE u (n int)", "CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM t",
		"INSERT INTO t VALUES (1, 1)", "INSERT INTO u VALUES (1)", createSink, "CREATE SINK calm FROM u WITH (connector = 'file', path = 'calm')")
	db.check(db.Checkpoint(t.Context()))
	db.expect("SELECT state, uploaded_epoch > 0 FROM freshet.backup", "running t")
	kept := db.versions.peek().Epoch

	store.shut.Store(true)
	db.flushed("INSERT INTO t VALUES (2, 1)")
	lost := db.versions.peek().Epoch
	db.expectCode(db.Checkpoint(t.Context()), sql.IOError)
	db.expect("SELECT state FROM freshet.backup", "failing")
	db.expect("SELECT uploaded FROM freshet.checkpoints ORDER BY epoch DESC LIMIT 1", "f")
	db.close()
	store.shut.Store(false)
	db.config.DataDir = "/new"

	for round := range 2 {
		db.open()
		db.run("INSERT INTO t VALUES (10, 1)", "INSERT INTO u VALUES (2)")
		db.expect("SELECT * FROM v", fmt.Sprint(11+10*round))
		db.expect("SELECT count(*) FROM freshet.recoveries WHERE kind = 'restore'", "1")
		db.expect(fmt.Sprintf("SELECT count(*) FROM changes(t, %d)", kept-1), fmt.Sprint(1+round))
		db.refuses(fmt.Sprintf("SELECT * FROM changes(t, %d)", lost), sql.ObjectNotInPrerequisiteState)
		db.expectCode(db.Flush(t.Context(), nil), sql.ObjectNotInPrerequisiteState)
		db.check(db.Flush(t.Context(), db.Catalog().Lookup("public", "calm")))
		db.await("SELECT name, state, lag = 0 OR state = 'failing' FROM freshet.sinks", "calm running t", "k failing t")
		db.expect("SELECT name FROM freshet.sinks WHERE error LIKE '%lost in a restore%'", "k")
		db.close()
	}
}

func TestNamedCheckpointOutlivesItsState(t *testing.T) {
	const name = "../a/'b'\n"
	db := newDB(t, nil)
	db.run("CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)")
	db.check(db.KeepCheckpoint(t.Context(), name))
	db.expectCode(db.KeepCheckpoint(t.Context(), strings.Repeat("n", 257)), sql.ProgramLimitExceeded)
	db.run("DROP TABLE t")
	db.check(db.Checkpoint(t.Context()))
	db.crash()
	db.expect("SELECT name FROM freshet.checkpoints WHERE name IS NOT NULL", name)
	db.close()

	_, err := checkpoint.FromDirectory(t.Context(), checkpoint.Config{FS: db.disk, Path: "/new"}, "/data", name)
	db.check(err)
	db.config.DataDir = "/new"
	db.open()
	db.expect("SELECT * FROM t", "1")
}
