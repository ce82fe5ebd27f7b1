package filesink

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEnv(t *testing.T) connector.Env {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return connector.Env{FilesDir: dir, Now: time.Now}
}

func newSink(t *testing.T, env connector.Env, fs vfs.FS, path, token string) *Sink {
	r := &catalog.Relation{
		Columns: []catalog.Column{{Name: "v", Type: types.Of(types.Text)}}, AppendOnly: true,
		Connector: &catalog.Connector{Format: "plain", Encode: "csv"},
	}
	s, err := New(env, fs, r, token, option.Read(option.Set{"path": path}), time.UTC)
	check(t, err)
	return s
}

func writeValues(s *Sink, epoch uint64, values ...string) error {
	for _, value := range values {
		b := vec.NewBatch([]types.Type{types.Of(types.Text)})
		b.Cols[0].AppendString(value)
		b.Weights = append(b.Weights, 1)
		if err := s.Write(epoch, b); err != nil {
			return err
		}
	}
	return s.EndEpoch(epoch)
}

// Epochs 3 and 4 are empty, and every second epoch is committed.
const lastEpoch = 8

func valuesOf(epoch uint64) []string {
	if epoch == 3 || epoch == 4 {
		return nil
	}
	return []string{fmt.Sprint(epoch, "a"), fmt.Sprint(epoch, "b")}
}

// deliver goes on from where the sink is, and returns the last epoch that it saw committed.
func deliver(t *testing.T, s *Sink, atLeast uint64) (committed uint64, err error) {
	defer s.Close()
	if committed, err = s.Open(t.Context()); err != nil {
		return atLeast, err
	}
	if committed < atLeast {
		t.Fatalf("the sink holds epoch %d after committing %d", committed, atLeast)
	}
	for epoch := committed + 1; epoch <= lastEpoch; epoch++ {
		if err := writeValues(s, epoch, valuesOf(epoch)...); err != nil {
			return committed, err
		}
		if epoch%2 == 0 {
			if err := s.Commit(); err != nil {
				return committed, err
			}
			committed = epoch
		}
	}
	return committed, nil
}

// readFolder returns the rows of the visible files in the order of their names.
// If take is set, it removes the files as a consumer might.
func readFolder(t *testing.T, fs vfs.FS, dir string, take bool) (rows []string) {
	names, err := fs.List(dir)
	if connector.IsMissing(err) {
		return nil
	}
	check(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if name[0] == '.' {
			continue
		}
		file, err := fs.Open(filepath.Join(dir, name))
		check(t, err)
		data, err := io.ReadAll(file)
		check(t, errors.Join(err, file.Close()))
		if !strings.HasPrefix(string(data), "v\n") || !strings.HasSuffix(string(data), "b\n") {
			t.Fatalf("%s is not whole: %q", name, data)
		}
		rows = append(rows, strings.Fields(string(data))[1:]...)
		if take {
			check(t, errors.Join(fs.Remove(filepath.Join(dir, name)), syncDir(fs, dir)))
		}
	}
	return rows
}

// The process dies before each call on the file system in turn, and then again
// while it recovers. With it the power fails, or does not.
func TestExactlyOnceAcrossCrashes(t *testing.T) {
	env := newEnv(t)
	dir := filepath.Join(env.FilesDir, "a", "out")
	var want []string
	for epoch := range uint64(lastEpoch) {
		want = append(want, valuesOf(epoch+1)...)
	}
	for step, finished := 0, false; !finished; step++ {
		for seed := range uint64(16) {
			r, disk := rand.New(rand.NewPCG(seed, uint64(step))), vfs.NewCrashableMem()
			check(t, disk.MkdirAll(env.FilesDir, 0o777))
			for parent := env.FilesDir; parent != "/"; parent = filepath.Dir(parent) {
				check(t, syncDir(disk, filepath.Dir(parent)))
			}
			var taken []string
			var committed uint64
			for life, calls := range []int{step, r.IntN(30), 1 << 30} {
				dying := errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
					if calls--; calls < 0 {
						return errorfs.ErrInjected
					}
					return nil
				}))
				var err error
				committed, err = deliver(t, newSink(t, env, dying, "a/out", "token"), committed)
				if err != nil && calls >= 0 {
					t.Fatalf("step %d, seed %d: %v", step, seed, err)
				}
				finished = finished || life == 0 && err == nil
				// A clone that keeps some unsynced changes can keep half of a rename,
				// which no sink could tell from a file that was not yet published.
				consumer, kept := seed%2 == 0, 0
				if !consumer {
					kept = 50 * r.IntN(3)
				}
				if r.IntN(3) > 0 {
					disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: r})
				}
				if consumer {
					taken = append(taken, readFolder(t, disk, dir, true)...)
				}
				got := slices.Concat(taken, readFolder(t, disk, dir, false))
				if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || committed == lastEpoch && len(got) < len(want) {
					t.Fatalf("step %d, seed %d, life %d: the folder gave %v", step, seed, life, got)
				}
			}
		}
	}
}

func TestRolling(t *testing.T) {
	env, now := newEnv(t), time.Unix(1000, 0)
	env.Now = func() time.Time { return now }
	s := newSink(t, env, vfs.Default, "out/", "token")
	defer s.Close()
	_, err := s.Open(t.Context())
	check(t, errors.Join(err, writeValues(s, 9, "b")))
	due := now.Add(defaultRollSeconds * time.Second)
	now = now.Add(time.Second)
	check(t, writeValues(s, 10, "b"))
	if rows := readFolder(t, vfs.Default, s.folder.path, false); !s.Due().Equal(due) || rows != nil {
		t.Errorf("due at %v, with %v visible", s.Due(), rows)
	}
	s.written += rollBytes
	if s.Due().After(now) {
		t.Errorf("a full file is due at %v", s.Due())
	}
	check(t, s.Commit())
	data, err := os.ReadFile(filepath.Join(env.FilesDir, "out", "part-00000000000000000010.csv"))
	if err != nil || string(data) != "v\nb\nb\n" || !s.Due().After(now) {
		t.Errorf("read %q, %v; next due at %v", data, err, s.Due())
	}
}

func expectCode(t *testing.T, what string, err error, want sql.Code) {
	t.Helper()
	if err == nil || sql.AsError(err).Code != want {
		t.Errorf("%s: got %v, want %s", what, err, want)
	}
}

func TestFolderBelongsToOneSink(t *testing.T) {
	env := newEnv(t)
	first, second := newSink(t, env, vfs.Default, "out", "first"), newSink(t, env, vfs.Default, "out", "second")
	_, err := second.Open(t.Context())
	check(t, err)
	_, err = deliver(t, first, 0) // the second has committed nothing
	check(t, errors.Join(err, writeValues(second, 20, "b")))
	expectCode(t, "commit after losing the folder", second.Commit(), sql.ObjectInUse)

	readFolder(t, vfs.Default, first.folder.path, true)
	_, err = second.Open(t.Context())
	expectCode(t, "open", err, sql.ObjectInUse)

	check(t, os.WriteFile(filepath.Join(env.FilesDir, "file"), nil, 0o666))
	others := map[string]*Sink{"k": newSink(t, env, vfs.Default, "./x/y/", "")}
	for path, want := range map[string]sql.Code{
		"out": sql.ObjectInUse, "x": sql.ObjectInUse, "x/y": sql.ObjectInUse, "x/y/z": sql.ObjectInUse,
		"file": sql.InvalidParameterValue, "*.csv": sql.InvalidParameterValue, "../outside": sql.InsufficientPrivilege,
	} {
		expectCode(t, path, newSink(t, env, vfs.Default, path, "").CheckAmong(others), want)
	}
	check(t, newSink(t, env, vfs.Default, "x/yz", "").CheckAmong(others))
}

func TestUnreadableMarkerIsNamed(t *testing.T) {
	env := newEnv(t)
	good, err := marker{Version: markerVersion, Token: "token", Epoch: 5}.encode()
	check(t, err)
	newer, err := marker{Version: markerVersion + 1, Token: "token"}.encode()
	check(t, err)
	for _, data := range []string{"", string(newer), strings.Replace(string(good), ":5", ":4", 1)} {
		check(t, os.WriteFile(filepath.Join(env.FilesDir, markerName), []byte(data), 0o666))
		_, err := newSink(t, env, vfs.Default, ".", "token").Open(t.Context())
		if expectCode(t, data, err, sql.DataCorrupted); err != nil && !strings.Contains(err.Error(), markerName) {
			t.Errorf("%v does not name the file", err)
		}
	}
}

func FuzzDecodeMarker(f *testing.F) {
	f.Add(`{"version":1,"token":"t","epoch":7,"files":1,"hidden":".writing-00000000000000000006","visible":"part-00000000000000000007.csv"}`)
	f.Fuzz(func(t *testing.T, line string) {
		m, err := decodeMarker([]byte(line + "\n" + checksum(line) + "\n"))
		if err != nil {
			return
		}
		data, err := m.encode()
		check(t, err)
		if again, err := decodeMarker(data); err != nil || again != m || strings.Contains(m.Hidden+m.Visible, "/") {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
