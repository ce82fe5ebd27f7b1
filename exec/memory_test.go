package exec

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/checkpoint"
)

const (
	manyGroups = "CREATE MATERIALIZED VIEW v AS SELECT k, count(*) AS n FROM g GROUP BY k"
	manyKeys   = "CREATE SOURCE g (k bigint) WITH (connector = 'generator', rows = 150000, fields.k.kind = 'sequence')"
)

func TestEpochsAreSizedToMemory(t *testing.T) {
	db := newDB(t, func(c *Config) { c.MemoryBytes = 16 << 20 })
	db.flushed(manyKeys, manyGroups)
	largest, err := strconv.Atoi(db.run("SELECT max(n) FROM (SELECT count(*) AS n FROM changes(v) GROUP BY epoch) e")[0])
	if db.check(err); largest > 50_000 {
		t.Fatalf("one epoch made %d groups", largest)
	}
}

func TestReplayCheckpointsWhenMemoryIsShort(t *testing.T) {
	db := newDB(t, func(c *Config) { c.MemoryBytes = 4 << 30 })
	db.flushed(manyKeys, manyGroups)
	config := db.config
	config.FS, config.MemoryBytes = db.disk.CrashClone(crashNow), 16<<20
	dir, err := checkpoint.Open(checkpoint.Config{FS: config.FS, Path: config.DataDir, MemoryBytes: config.MemoryBytes})
	db.check(err)
	_, err = recoverMachine(config, dir, nil)
	held := dir.Store().MemoryBytes()
	if db.check(errors.Join(err, dir.Close())); held > config.MemoryBytes {
		t.Errorf("replay has left %d MiB in memory", held>>20)
	}
	db.close()
	db.config = config
	db.open()
	db.expect("SELECT count(*), sum(n) FROM v", "150000 150000")
}

func TestFailingCheckpointsStopWritesBeforeMemoryIsFull(t *testing.T) {
	db, broken := faulty(t, errors.New("no checkpoint today"), func(op errorfs.Op) bool { return op.Kind == errorfs.OpCreate && strings.Contains(op.Path, "staging") },
		func(c *Config) { c.MemoryBytes = 16 << 20 })
	db.run("CREATE TABLE t (s text) APPEND ONLY", "CREATE TABLE other (n int)")
	broken.Store(true)
	const megabyte = "INSERT INTO t VALUES (repeat('x', 1000000))"
	written := 0
	for ; written < 16; written++ {
		_, err := db.try(t.Context(), nil, megabyte)
		if err != nil && strings.Contains(err.Error(), "no checkpoint today") {
			break
		}
		db.check(err)
	}
	if written == 16 {
		t.Fatal("changes pile up in memory")
	}
	db.run("DROP TABLE other")
	broken.Store(false)
	db.check(db.Checkpoint(t.Context()))
	db.run(megabyte)
	db.crash()
	db.expect("SELECT count(*) FROM t", strconv.Itoa(written+1))
}
