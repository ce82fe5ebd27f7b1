package exec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// powerCut is what a disk held when the power failed, and what had been promised.
type powerCut struct {
	before       string // the operation that did not happen
	disk         *vfs.MemFS
	acknowledged int // transactions
}

// TestPowerCutAtEveryWrite runs a workload once, and recovers from the disk as it
// was before each write, sync and rename, with part of the unsynced data lost.
// Every acknowledged transaction must be there, the next one whole or not at all,
// and the file sink must deliver each change exactly once.
func TestPowerCutAtEveryWrite(t *testing.T) {
	for seed := range max(1, *seeds/6) {
		cuts, models, files := recordPowerCuts(t, seed)
		if len(cuts) < 100 {
			t.Fatalf("seed %d: only %d operations were seen", seed, len(cuts))
		}
		for i, cut := range cuts {
			t.Run(fmt.Sprintf("seed %d cut %d", seed, i), func(t *testing.T) {
				t.Log("before", cut.before)
				db := newDB(t, func(c *Config) { c.FS, c.FilesDir, c.Workers = cut.disk, files, 1+i%3 })
				var done int
				_, err := fmt.Sscan(db.run("SELECT count(*) FROM steps")[0], &done)
				if db.check(err); done != cut.acknowledged && done != cut.acknowledged+1 {
					t.Fatalf("%d transactions survived, and %d were acknowledged", done, cut.acknowledged)
				}
				db.expectViews(models[done], len(modelViews))
				db.expect("SELECT sum(replay_mismatches) FROM freshet.accuracy", "0")
				db.check(db.Flush(t.Context(), nil))
				if got, want := db.delivered(cut.disk, "out"), db.run("SELECT epoch, diff, n, groups FROM changes(sizes)"); !slices.Equal(got, want) {
					t.Fatalf("the sink holds\n%q, want\n%q", got, want)
				}
			})
		}
	}
}

func recordPowerCuts(t *testing.T, seed uint64) (cuts []powerCut, models []*model, files string) {
	var mu sync.Mutex
	loss, acknowledged := rand.New(rand.NewPCG(seed, 1)), -1
	db := newDB(t, func(c *Config) {
		disk := c.FS.(*vfs.MemFS)
		c.FS = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && acknowledged >= 0 {
				clone := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: loss.IntN(3) * 50, RNG: loss})
				cuts = append(cuts, powerCut{fmt.Sprint(op.Kind, " ", op.Path), clone, acknowledged})
			}
			return nil
		}))
	})
	db.run(append(modelTables, "CREATE TABLE steps (n int)")...)
	for i := range modelViews {
		db.run(createView(i))
	}
	db.run("CREATE SINK k FROM sizes WITH (connector = 'file', path = 'out')")

	r, m := rand.New(rand.NewPCG(seed, 0)), newModel()
	for step := 0; ; step++ {
		models = append(models, m.clone())
		mu.Lock()
		acknowledged = step
		mu.Unlock()
		if step%3 == 2 {
			db.check(db.Flush(t.Context(), nil))
		}
		if step%4 == 3 {
			db.check(db.Checkpoint(t.Context()))
		}
		if step == 9 {
			db.close()
			return cuts, models, db.config.FilesDir
		}
		txn := db.Begin()
		db.in(txn, slices.Concat(m.transact(r, 8), m.insertItem(r), []string{"INSERT INTO steps VALUES (1)"})...)
		db.check(db.commit(txn))
	}
}

// insertItem returns a statement that is sure to reach the sink.
func (m *model) insertItem(r *rand.Rand) []string {
	id := 1000 + len(m.events) + r.IntN(1_000_000)
	m.items[id] = randomItem(r)
	return []string{fmt.Sprintf("INSERT INTO items VALUES (%d, '%s', %s)", id, m.items[id].group, text(m.items[id].value))}
}

// delivered returns a file sink's changes to two numbers as "epoch diff values", sorted.
func (db *testDB) delivered(disk vfs.FS, folder string) (changes []string) {
	db.t.Helper()
	dir, err := db.env.Resolve(folder)
	db.check(err)
	names, err := disk.List(dir)
	db.check(err)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.ContainsAny(name[:1], "._") }) {
		file, err := disk.Open(filepath.Join(dir, name))
		db.check(err)
		data, err := io.ReadAll(file)
		db.check(err)
		db.check(file.Close())
		for line := range bytes.Lines(data) {
			var change struct {
				Epoch, Diff int
				Row         struct{ N, Groups int }
			}
			db.check(json.Unmarshal(line, &change))
			changes = append(changes, fmt.Sprint(change.Epoch, change.Diff, change.Row.N, change.Row.Groups))
		}
	}
	slices.Sort(changes)
	return changes
}
