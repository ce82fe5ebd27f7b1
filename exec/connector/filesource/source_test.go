package filesource

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// rig reads CSV files without a header, of one number a line.
type rig struct {
	t      *testing.T
	dir    string
	ahead  time.Duration // of the clock
	source connector.Source
	scan   connector.Scan

	restarts   bool // before each drain
	partitions map[string]connector.Partition
	lost       int
}

func newRig(t *testing.T, path string, follow bool) *rig {
	r := &rig{t: t, dir: t.TempDir(), partitions: map[string]connector.Partition{}}
	env := connector.Env{FilesDir: r.dir, DataDir: r.path("data"), Now: func() time.Time { return time.Now().Add(r.ahead) }}
	relation := &catalog.Relation{Columns: []catalog.Column{{Name: "n", Type: types.Of(types.Int8)}}, Connector: &catalog.Connector{Encode: "csv"}}
	var err error
	r.source, err = New(env, relation, option.Read(option.Set{"path": path, "follow": fmt.Sprint(follow), "header": "false"}), time.UTC)
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string, mode int) {
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|mode, 0o644)
	r.must(err)
	_, err = f.WriteString(text)
	r.must(errors.Join(err, f.Close()))
}

func (r *rig) append(name, text string) { r.write(name, text, os.O_APPEND) }

func (r *rig) rename(from, to string) { r.must(os.Rename(r.path(from), r.path(to))) }

func (r *rig) note(p connector.Partition) {
	if r.partitions[p.ID] = p; p.Phase == connector.Gone {
		delete(r.partitions, p.ID)
	}
	if p.Lost {
		r.lost++
	}
}

func (r *rig) poll() error {
	if r.scan == nil || r.restarts {
		positions := map[string][]byte{}
		for id, p := range r.partitions {
			positions[id] = p.Position
		}
		var err error
		r.scan, err = r.source.Open([]int{0}, positions)
		r.must(err)
	}
	changed, err := r.scan.Poll(r.t.Context())
	for _, p := range changed {
		r.note(p)
	}
	return err
}

// read reads all that the last poll has found.
func (r *rig) read() (numbers []int64, err error) {
	var records connector.Records
	records.Rows = vec.NewBatch([]types.Type{types.Of(types.Int8)})
	for _, id := range slices.Sorted(maps.Keys(r.partitions)) {
		for r.partitions[id].Phase == connector.Behind {
			p, err := r.scan.Read(r.t.Context(), id, 64, &records, func() { numbers = append(numbers, records.Rows.Cols[0].Ints...) })
			if r.note(p); err != nil {
				return numbers, err
			}
		}
	}
	return numbers, nil
}

func (r *rig) expect(want ...int64) {
	r.t.Helper()
	r.must(r.poll())
	got, err := r.read()
	if r.must(err); !slices.Equal(got, want) {
		r.t.Fatalf("read %v, want %v", got, want)
	}
}

func (r *rig) expectPhase(id string, want connector.Phase) {
	r.t.Helper()
	if got := r.partitions[id].Phase; got != want {
		r.t.Fatalf("%s is in phase %d, want %d", id, got, want)
	}
}

func TestFollow(t *testing.T) {
	for _, c := range []struct {
		name, path string
		lost       int
		story      func(r *rig)
	}{
		{"an unfinished line waits", "in", 0, func(r *rig) {
			r.append("in/a", "3")
			r.expect()
			r.append("in/a", "4\n")
			r.append("in/b", "5\n")
			r.expect(34, 5)
		}},
		{"a line longer than a read", "in", 0, func(r *rig) {
			r.append("in/a", strings.Repeat(" ", 512<<10)+"3\n4\n")
			r.expect(3, 4)
		}},
		{"rename", "in", 0, func(r *rig) {
			r.rename("in/a", "in/z")
			r.append("in/z", "3\n")
			r.append("in/a", "1\n2\n")
			r.expect(3, 1, 2)
		}},
		{"rotation out of the path", "in/a", 0, func(r *rig) {
			r.append("in/a", "3\n")
			r.rename("in/a", "in/a.1")
			r.append("in/a", "5\n")
			r.expect(3, 5)
			r.append("in/a.1", "4\n")
			r.expect(4)
		}},
		{"truncation after reading", "in", 0, func(r *rig) {
			r.write("in/a", "7\n8\n9\n", os.O_TRUNC)
			r.expect(7, 8, 9)
		}},
		{"truncation before reading", "in", 1, func(r *rig) {
			r.append("in/a", "3\n")
			r.must(r.poll())
			r.write("in/a", "7\n", os.O_TRUNC)
			if _, err := r.read(); !errors.Is(err, connector.ErrStale) {
				r.t.Fatalf("got %v", err)
			}
			r.expect(7)
		}},
		{"removal before reading", "in", 1, func(r *rig) {
			r.append("in/a", "3\n")
			r.must(r.poll())
			r.must(os.Remove(r.path("in/a")))
			r.expect()
		}},
		{"a new file may get the inode", "in", 0, func(r *rig) {
			r.must(os.Remove(r.path("in/a")))
			r.append("in/b", "5\n6\n7\n")
			r.expect(5, 6, 7)
		}},
		{"replacement by a longer copy", "in", 0, func(r *rig) {
			r.append("in/.new", "1\n2\n3\n")
			r.rename("in/.new", "in/a")
			r.expect(3)
		}},
		{"the folder is away", "in", 0, func(r *rig) {
			r.rename("in", "away")
			if err := r.poll(); err == nil {
				r.t.Fatal("no error")
			}
			r.rename("away", "in")
			r.expect()
		}},
		{"an old file is quiet", "in", 0, func(r *rig) {
			r.expectPhase("in/a", connector.CaughtUp)
			r.ahead = 2 * quietAfter
			r.expect()
			r.expectPhase("in/a", connector.Quiet)
		}},
		{"an unclosed quote is shown", "in", 0, func(r *rig) {
			r.append("in/a", "\"3\n4\n")
			r.expect()
			r.ahead = 2 * stuckAfter
			r.must(r.poll())
			_, err := r.read()
			if err == nil || !strings.Contains(err.Error(), `file "in/a": the record at byte 4`) {
				r.t.Fatalf("got %v", err)
			}
			r.write("in/a", "1\n2\n\"3\"\n4\n", os.O_TRUNC)
			r.expect(3, 4)
		}},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restarts=%v", c.name, restarts), func(t *testing.T) {
				r := newRig(t, c.path, true)
				r.restarts = restarts
				r.expect()
				r.append("in/a", "1\n2\n")
				r.expect(1, 2)
				c.story(r)
				if r.expect(); r.lost != c.lost {
					t.Errorf("%d lost ranges, want %d", r.lost, c.lost)
				}
			})
		}
	}
}

func TestIdlePollReportsNothing(t *testing.T) {
	r := newRig(t, "in", true)
	r.append("in/a", "1\n2")
	r.expect(1)
	if changed, err := r.scan.Poll(t.Context()); len(changed) > 0 || err != nil {
		t.Errorf("got %v, %v", changed, err)
	}
}

func TestBoundedReadsWhatItFirstFound(t *testing.T) {
	r := newRig(t, "in", false)
	r.restarts = true
	r.append("in/a", "1\n2")
	r.append("in/b", "3\n")
	r.must(r.poll())
	r.append("in/a", "0\n")
	r.append("in/c", "4\n")
	r.must(os.Remove(r.path("in/b")))
	r.expect(1, 2)
	r.expectPhase("in/a", connector.Ended)
	r.expectPhase("in/b", connector.Ended)
	if r.expect(); r.lost != 1 {
		t.Errorf("%d lost ranges", r.lost)
	}
}

func TestPaths(t *testing.T) {
	for path, want := range map[string][]int64{
		".": {1, 2, 3, 4}, "in/": {1, 2, 3}, "in/*.csv": {1}, "*/*.csv": {1}, "in/**/*.csv": {1, 3}, "i?/[st]*": {3},
		"in/_hidden": {5}, "odd[1]": {4}, "in/none*": nil,
	} {
		t.Run(path, func(t *testing.T) {
			r := newRig(t, path, true)
			for i, name := range []string{"in/a.csv", "in/b.txt", "in/sub/c.csv", "odd[1]", "in/_hidden", "in/.tmp/d.csv", "data/e.csv"} {
				r.append(name, fmt.Sprintln(i+1))
			}
			r.must(os.Symlink("a.csv", r.path("in/latest")))
			r.must(os.Symlink(".", r.path("in/loop")))
			r.expect(want...)
		})
	}
}

func TestCheck(t *testing.T) {
	for path, want := range map[string]sql.Code{
		"missing": sql.UndefinedFile, "*.csv": sql.UndefinedFile, "a[": sql.InvalidParameterValue, "a.gz": sql.BadCopyFileFormat,
		"..": sql.InsufficientPrivilege, "../*": sql.InsufficientPrivilege, "data": sql.InsufficientPrivilege, "links": sql.InsufficientPrivilege,
		"empty": "",
	} {
		r := newRig(t, path, false)
		r.append("a.gz", "\x1f\x8b\x08")
		r.must(errors.Join(os.Mkdir(r.path("empty"), 0o755), os.Mkdir(r.path("links"), 0o755), os.Symlink(t.TempDir(), r.path("links/out"))))
		if err := r.source.Check(t.Context()); (err == nil) != (want == "") || err != nil && sql.AsError(err).Code != want {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestPositionOfAFileNotBegunHasNoContext(t *testing.T) {
	var p position
	if err := p.decode((&position{mark{Size: 9}, "a", nil}).encode()); err != nil || p.context != nil {
		t.Errorf("got %#v, %v", p.context, err)
	}
}

func FuzzPosition(f *testing.F) {
	f.Add((&position{mark{Offset: 3, Size: 9}, "a", []byte{1, 1}}).encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		var p, again position
		if p.decode(stored) != nil {
			return
		}
		if err := again.decode(p.encode()); err != nil || again.mark != p.mark || again.name != p.name || string(again.context) != string(p.context) {
			t.Errorf("%+v became %+v, %v", p, again, err)
		}
	})
}

func TestFileThatMovesDuringAListingIsNotReadAgain(t *testing.T) {
	r := newRig(t, "in", true)
	r.append("in/a/other", "1\n")
	r.append("in/b/moving", "2\n")
	r.expect(1, 2)

	// Folder a is listed before the move, and folder b after it.
	sc := r.scan.(*scan)
	found, err := sc.list(t.Context())
	r.must(err)
	found.entries = found.entries[:1]
	r.rename("in/b/moving", "in/a/moved")
	r.must(sc.match(t.Context(), found))

	r.append("in/a/moved", "3\n")
	r.expect(3)
}
