package spread

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"freshet/exec/intake"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/option"
)

// author makes the records of some partitions, of which a few are late or malformed.
type author struct {
	*rand.Rand
	made map[int]int
}

func newAuthor(seed uint64) *author { return &author{rand.New(rand.NewPCG(seed, 1)), map[int]int{}} }

func (a *author) records(partition, count int) (records [][]byte) {
	for range count {
		a.made[partition]++
		n := a.made[partition]
		record := fmt.Appendf(nil, `{"n":%d,"ts":%d,"pad":"%s"}`, partition*perPartition+n, 1000+n-a.IntN(5), strings.Repeat("x", 400))
		switch a.IntN(100) {
		case 0:
			record = fmt.Appendf(nil, `{"n":%d,"ts":%d}`, partition*perPartition+n, 1000+n-10-a.IntN(50))
		case 1:
			record = []byte(`{"n":"none"}`)
		}
		records = append(records, record)
	}
	return records
}

func (a *author) lines(partition, count int) []byte {
	return append(bytes.Join(a.records(partition, count), []byte("\n")), '\n')
}

func files() *catalog.Relation {
	return source("file", option.Set{"path": ".", "timestamp_unit": "seconds"})
}

func (r *rig) writeFiles(a *author, files, lines int) {
	for i := range files {
		r.appendTo(r.dir, fmt.Sprint("f", i), a.lines(i, lines))
	}
}

// disturb now and then kills, drains or restarts a node.
func (r *rig) disturb(random *rand.Rand) {
	switch name := []string{"b", "c"}[random.IntN(2)]; random.IntN(12) {
	case 0:
		r.endpoints[name].Close()
	case 1:
		r.unlist(name)
	case 2, 3, 4:
		r.start(name, r.dir)
	}
}

// compareAtRandom has grow add to a source, which is read with and without the other
// nodes, while those come and go and the reader crashes.
func compareAtRandom(r *rig, relation *catalog.Relation, a *author, grow func()) {
	grow()
	spread, local := r.consume(relation, r), r.consume(relation, nil)
	if a.IntN(2) == 0 {
		spread.config.Output = []*expr.Expr{expr.Column(0, relation.Columns[0].Type), expr.Column(1, relation.Columns[1].Type)}
	}
	spread.matches(local)
	if r.sent("b") < 1000 || r.sent("c") < 1000 {
		r.Fatalf("the nodes have sent only %d and %d bytes; the log has %q", r.sent("b"), r.sent("c"), r.lines(""))
	}
	chaos := rand.New(rand.NewPCG(a.Uint64(), 2))
	for range 3 {
		if grow(); a.IntN(3) == 0 {
			spread.take()
			spread.crash()
		}
		spread.catchUp(func() { r.disturb(chaos) })
		spread.matches(local)
	}
	if local.Counts[intake.Late] == 0 || local.Counts[intake.Malformed] == 0 {
		r.Fatalf("too tame: %v", local.Counts)
	}
	if blamed := r.lines("cannot read"); len(blamed) > 0 {
		r.Fatalf("a node is blamed: %q", blamed)
	}
}

func seeds() uint64 {
	if testing.Short() {
		return 1
	}
	return 2
}

func TestFilesAtRandom(t *testing.T) {
	t.Parallel()
	for seed := range seeds() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, a := newRig(t, "").run(), newAuthor(seed)
			compareAtRandom(r, files(), a, func() {
				for i := range 5 {
					text := a.lines(i, 1+a.IntN(4000))
					if i == 4 {
						var packed bytes.Buffer
						w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
						_, err := w.Write(text)
						r.must(err)
						r.must(w.Close())
						text = packed.Bytes()
					}
					r.appendTo(r.dir, fmt.Sprint("f", i), text)
				}
			})
		})
	}
}

func TestOneLongFileIsSplitThere(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").run()
	r.writeFiles(newAuthor(1), 1, 20_000)
	spread := r.consume(files(), r)
	spread.config.Pool.Observe(16<<20, 1, 1)
	spread.matches(r.consume(files(), nil))
	if got := spread.shares(); got != "b" || spread.reader.Status().Partitions != 1 || len(r.lines("fewer partitions")) != 1 {
		t.Errorf("it is read by %q, and the log has %q", got, r.lines(""))
	}
}

func TestGenerator(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").run()
	relation := source("generator", option.Set{"rows": "60000", "partitions": "6", "fields.n.kind": "sequence", "start_time": "2020-01-01"})
	spread, local := r.consume(relation, r), r.consume(relation, nil)
	for _, c := range []*consumer{spread, local} {
		r.must(c.flush(nil))
		byNumber := make([][2]int64, 60001)
		for _, row := range c.Rows[0] {
			byNumber[row[0]] = row
		}
		c.Rows[0] = byNumber
	}
	if spread.matches(local); spread.shares() != "aabbcc" || spread.Records != 60000 {
		t.Errorf("%d rows were made by %q", spread.Records, spread.shares())
	}
}

func TestAssignmentFollowsTheNodes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").run()
	r.writeFiles(newAuthor(1), 6, 10)
	c := r.consume(files(), r)
	step := func(hosts int, want string, wantMoved int) {
		t.Helper()
		before, moved := c.placed(), 0
		r.awaitHosts(hosts)
		r.must(c.flush(nil))
		for id, node := range c.placed() {
			if before[id] != node {
				moved++
			}
		}
		// Polls go on by themselves, so some may have moved before.
		if c.shares() != want || moved > wantMoved {
			t.Fatalf("got %q after %d moves, want %q after %d", c.shares(), moved, want, wantMoved)
		}
	}
	step(3, "aabbcc", 6)
	step(3, "aabbcc", 0)
	r.unlist("b")
	step(2, "aaaccc", 2)
	r.start("b", r.dir)
	step(3, "aabbcc", 2)
	r.unlist("a")
	step(2, "bbbccc", 2)
	if log := r.lines(""); len(log) > 0 {
		t.Errorf("the log has %q", log)
	}
}

func TestOrderedFilesStay(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").run()
	r.writeFiles(newAuthor(1), 2, 10)
	relation := files()
	relation.Keyed, relation.Key = true, []int{0}
	c := r.consume(relation, r)
	if r.must(c.flush(nil)); c.shares() != "aa" || r.sent("b")+r.sent("c") > 0 || len(r.lines("")) > 0 {
		t.Errorf("they are read by %q, and the log has %q", c.shares(), r.lines(""))
	}
}

func TestNodeWithOtherFiles(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		edit  func(text []byte) []byte
		words string
	}{
		"missing": {nil, "does not exist there"},
		"shorter": {func(text []byte) []byte { return text[:100] }, "not the same"},
		"one digit": {func(text []byte) []byte {
			text[len(text)/2+bytes.Index(text[len(text)/2:], []byte(`,"ts"`))-1] ^= 1
			return text
		}, "not the same"},
		"copy": {func(text []byte) []byte { return text }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			other := t.TempDir()
			r := newRig(t, other).run()
			r.writeFiles(newAuthor(1), 6, 300)
			for i := 0; i < 6 && test.edit != nil; i++ {
				text, err := os.ReadFile(filepath.Join(r.dir, fmt.Sprint("f", i)))
				r.must(err)
				r.appendTo(other, fmt.Sprint("f", i), test.edit(text))
			}
			spread := r.consume(files(), r)
			spread.matches(r.consume(files(), nil))
			r.must(spread.flush(nil))
			want, lines := "^a+cc+$", 1 // the leader may have been the last to read one of c's
			if test.words == "" {
				want, lines = "aabbcc", 0
			}
			if !regexp.MustCompile(want).MatchString(spread.shares()) || len(r.lines("")) != lines || len(r.lines(test.words)) != lines {
				t.Errorf("they are read by %q, and the log has %q", spread.shares(), r.lines(""))
			}
		})
	}
}

func TestDamagedFileBlamesNoNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").run()
	r.appendTo(r.dir, "f0", []byte("\x1f\x8b is not followed by what gzip writes"))
	got, want := r.consume(files(), r).flush(nil), r.consume(files(), nil).flush(nil)
	if got == nil || want == nil || got.Error() != want.Error() || len(r.lines("cannot read")) > 0 {
		t.Errorf("got %v, want %v; the log has %q", got, want, r.lines(""))
	}
}

func TestNodeThatHangs(t *testing.T) {
	t.Parallel()
	for words, answersPings := range map[string]bool{"has been silent": false, "has not read a piece": true} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, "")
			if r.hang("b", answersPings); answersPings {
				r.piece = 200 * time.Millisecond
			} else {
				r.beats = 40
			}
			r.run().writeFiles(newAuthor(1), 6, 100)
			spread := r.consume(files(), r)
			spread.matches(r.consume(files(), nil))
			r.must(spread.flush(nil))
			r.await("the log", func() bool { return len(r.lines(words)) > 0 })
			if strings.Contains(spread.shares(), "b") || len(r.lines(`"node":"b"`)) != 1 {
				t.Errorf("they are read by %q, and the log has %q", spread.shares(), r.lines(""))
			}
		})
	}
}

func TestSecretsTravelAndStayConcealed(t *testing.T) {
	t.Parallel()
	const secret = "hidden-folder"
	r := newRig(t, t.TempDir()).run()
	r.secrets = map[string]string{"place": secret}
	r.must(os.Mkdir(filepath.Join(r.dir, secret), 0o755))
	for i, a := 0, newAuthor(1); i < 3; i++ {
		r.appendTo(r.dir, fmt.Sprint(secret, "/f", i), a.lines(i, 10))
	}
	relation := files()
	delete(relation.Connector.Options, "path")
	relation.Connector.Secrets = option.Set{"path": "place"}
	spread := r.consume(relation, r)
	spread.matches(r.consume(relation, nil))
	if !strings.Contains(spread.shares(), "c") || len(r.lines("does not exist there")) != 1 || len(r.lines("")) != 1 || len(r.lines(secret)) > 0 {
		t.Errorf("they are read by %q, and the log has %q", spread.shares(), r.lines(""))
	}
}
