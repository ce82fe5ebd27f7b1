package exec

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/state/durable"
)

var update = flag.Bool("update", false, "remake the newest data directory and backup in testdata/stored")

// A stored directory has a checkpoint of some rounds, and the last in its journal.
const storedRounds, laterRounds = 4, 4

// workload is a numbered folder of testdata/stored.
type workload string

// workloads returns all, oldest first.
func workloads(t testing.TB) (all []workload) {
	for n := 1; ; n++ {
		path := filepath.Join("..", "testdata", "stored", strconv.Itoa(n))
		if _, err := os.Stat(path); err != nil && n == 1 {
			t.Fatal(err)
		} else if err != nil {
			return all
		}
		all = append(all, workload(path))
	}
}

func newestWorkload(t testing.TB) workload { return workloads(t)[len(workloads(t))-1] }

func (w workload) play(db *testDB, file string, round int) {
	db.t.Helper()
	text, err := os.ReadFile(filepath.Join(string(w), file))
	db.check(err)
	db.setRound(round)
	db.run(strings.Split(strings.ReplaceAll(strings.TrimSpace(string(text)), ":n", strconv.Itoa(round)), ";\n")...)
}

func (db *testDB) setRound(round int) {
	db.micros.Store(time.Date(2025, 1, 1, 0, 0, 10*round, 0, time.UTC).UnixMicro())
}

// start returns a database that has run the stored rounds.
func (w workload) start(t testing.TB) *testDB {
	db := newDB(t, nil)
	w.playStored(db)
	return db
}

func (w workload) playStored(db *testDB) {
	w.play(db, "schema.sql", 0)
	for round := range storedRounds {
		if round == storedRounds-1 {
			db.check(db.Checkpoint(db.t.Context()))
		}
		w.play(db, "round.sql", round)
	}
}

// finish runs the later rounds, and returns the rows of each view after each.
func (w workload) finish(db *testDB) (rounds []map[string][]string) {
	for round := range laterRounds {
		w.play(db, "round.sql", storedRounds+round)
		rounds = append(rounds, db.allViews())
	}
	return rounds
}

func (db *testDB) allViews() map[string][]string {
	views := map[string][]string{}
	for _, name := range db.run("SELECT name FROM freshet.views") {
		views[name] = db.run("SELECT * FROM " + name)
	}
	return views
}

func sameViews(t *testing.T, got, want []map[string][]string, except ...string) {
	t.Helper()
	for round := range want {
		for name, rows := range want[round] {
			if !slices.Equal(got[round][name], rows) && !slices.Contains(except, name) {
				t.Errorf("%s in round %d:\n got %q\nwant %q", name, round, got[round][name], rows)
			}
		}
	}
}

// saveTo writes what a kill would leave of the data directory, without the zeros
// that the journal has in reserve.
func (db *testDB) saveTo(path string) string {
	db.t.Helper()
	_, err := vfs.Clone(db.disk, vfs.Default, db.config.DataDir, path)
	db.check(err)
	segments, err := filepath.Glob(filepath.Join(path, "journal", "*"))
	db.check(err)
	for _, segment := range segments {
		data, err := os.ReadFile(segment)
		db.check(err)
		const block = durable.BlockBytes
		db.check(os.Truncate(segment, int64((len(bytes.TrimRight(data, "\x00"))+block-1)/block*block)))
	}
	return path
}

// openCopy starts an engine on a copy of a directory, at the time of the last stored round.
func openCopy(t testing.TB, path string, workers int) *testDB {
	return newDB(t, func(c *Config) {
		c.Workers = workers
		if _, err := vfs.Clone(vfs.Default, c.FS, path, c.DataDir, vfs.CloneSync); err != nil {
			t.Fatal(err)
		}
	})
}

// Views go on from every directory that a release has written, as if they had been
// computed from the start by this one.
func TestStoredDirectories(t *testing.T) {
	if w := newestWorkload(t); *update {
		db, path := w.start(t), filepath.Join(string(w), "data")
		db.check(os.RemoveAll(path))
		db.saveTo(path)
	}
	for _, w := range workloads(t) {
		db := openCopy(t, filepath.Join(string(w), "data"), 3)
		db.await("SELECT replayed_epochs > 0 FROM freshet.recoveries", "t")
		db.expect("SELECT relation FROM freshet.accuracy WHERE replay_mismatches > 0")
		sameViews(t, w.finish(db), w.finish(w.start(t)))
		for _, r := range db.versions.peek().Relations {
			if r.Kind != catalog.MaterializedView {
				continue
			}
			// Without time, a view's own query says what it should hold.
			_, query, _ := strings.Cut(db.run("SHOW CREATE MATERIALIZED VIEW " + r.Name)[0], " AS ")
			if !slices.ContainsFunc([]string{"EMIT", "TTL", "SYSTEM_TIME", "proctime", "BETWEEN", "now("}, func(word string) bool { return strings.Contains(query, word) }) {
				db.expect("SELECT * FROM "+r.Name, db.run(query)...)
			}
		}
	}
}

func TestStoredDirectoryHasEveryOperator(t *testing.T) {
	path := filepath.Join(string(newestWorkload(t)), "data")
	db := openCopy(t, path, 1)
	used := map[string]bool{"Sort": true, "Recursive": true} // which only one-off queries have
	for _, r := range db.versions.peek().Relations {
		for i := 0; r.Plan != nil && i < len(r.Plan.Nodes); i++ {
			used[r.Plan.Nodes[i].Operator()] = true
		}
	}
	for field := range reflect.TypeFor[plan.Node]().Fields() {
		if field.Type.Kind() == reflect.Pointer && !used[field.Name] {
			t.Errorf("no view has a %s: add one to schema.sql, and run this with -update", field.Name)
		}
	}
	db.expect("SELECT operator, name FROM freshet.state_tables GROUP BY 1, 2 HAVING sum(entries) = 0")
	var size int64
	db.check(filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		size += info.Size()
		return err
	}))
	if size > 600<<10 {
		t.Errorf("the directory takes %d KiB", size>>10)
	}
}
