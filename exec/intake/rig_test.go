package intake

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const second = types.EventTime(1e6)

// rig plays the epoch loop for a reader of files with columns n and ts. It checks
// each slice against the watermark of the one before.
type rig struct {
	Config
	t      testing.TB
	ahead  atomic.Int64 // how far the clock is ahead of the files'
	woken  chan struct{}
	reader *Reader

	rows    []int64 // the values of n
	rejects []Reject
	counts  map[Reason]int64
}

func newRig(t testing.TB, follow bool, rule catalog.Watermark) *rig {
	r := &rig{t: t, woken: make(chan struct{}, 1), counts: map[Reason]int64{}}
	began := time.Now()
	rule.Column, rule.MaxFuture = 1, 24*time.Hour
	r.Config = Config{
		Env: connector.Env{FilesDir: t.TempDir(), Now: func() time.Time { return began.Add(time.Duration(r.ahead.Load())) }},
		Relation: &catalog.Relation{
			Columns:    []catalog.Column{{Name: "n", Type: types.Of(types.Int8)}, {Name: "ts", Type: types.Of(types.Timestamp)}},
			Watermark:  &rule,
			AppendOnly: true,
			Zone:       "UTC",
			Connector:  &catalog.Connector{Name: "file", Options: option.Set{"path": ".", "follow": fmt.Sprint(follow), "timestamp_unit": "seconds"}},
		},
		Columns:  []int{0, 1},
		Progress: NewProgress(),
		Pool:     NewPool(3, 1<<30),
		Wake: func() {
			select {
			case r.woken <- struct{}{}:
			default:
			}
		},
	}
	t.Cleanup(r.stop)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	f, err := os.OpenFile(filepath.Join(r.Env.FilesDir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	r.must(err)
	_, err = f.WriteString(text)
	r.must(errors.Join(err, f.Close()))
}

// events appends rows whose n is their time in seconds.
func (r *rig) events(name string, seconds ...int) {
	var text []byte
	for _, s := range seconds {
		text = fmt.Appendf(text, `{"n":%d,"ts":%[1]d}`+"\n", s)
	}
	r.write(name, string(text))
}

func (r *rig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *rig) running() *Reader {
	if r.reader == nil {
		r.reader = Start(r.Config)
	}
	return r.reader
}

// stop loses what is queued, as a crash does.
func (r *rig) stop() {
	if r.reader != nil {
		r.reader.Close()
		r.reader = nil
	}
}

func (r *rig) wait() {
	select {
	case <-r.woken:
	case <-time.After(time.Minute):
		r.t.Fatal("the reader hangs")
	}
}

// take applies the next slice, whose progress goes through its stored form.
func (r *rig) take() bool {
	s := r.running().Take()
	if s == nil {
		return false
	}
	b := vec.NewBatch(r.Relation.Types()[:2])
	for _, chunk := range s.Chunks {
		r.must(chunk.Decode(b, []int{0, 1}))
		if oldest := types.EventTime(slices.Min(b.Cols[1].Ints)); oldest < r.Progress.Watermark {
			r.t.Fatalf("a row at %d follows the watermark %d", oldest, r.Progress.Watermark)
		}
		r.rows = append(r.rows, b.Cols[0].Ints...)
	}
	if s.Progress.Watermark < r.Progress.Watermark {
		r.t.Fatalf("the watermark goes back from %d to %d", r.Progress.Watermark, s.Progress.Watermark)
	}
	stored, err := json.Marshal(s)
	var loaded Slice
	r.must(errors.Join(err, json.Unmarshal(stored, &loaded)))
	r.Progress.Apply(loaded.Progress)
	r.rejects = append(r.rejects, loaded.Rejects...)
	for reason, count := range loaded.Counts {
		r.counts[reason] += count
	}
	return true
}

func (r *rig) flush() error {
	for ticket := r.running().Barrier(); ; r.wait() {
		r.take()
		if passed, err := r.reader.Passed(ticket); passed || err != nil {
			return err
		}
	}
}

// expect flushes, and checks the watermark and the rows since the last call.
func (r *rig) expect(watermark types.EventTime, rows ...int64) {
	r.t.Helper()
	r.must(r.flush())
	if slices.Sort(r.rows); r.Progress.Watermark != watermark || !slices.Equal(r.rows, rows) {
		r.t.Fatalf("got watermark %d and rows %v, want %d and %v; rejects: %v", r.Progress.Watermark, r.rows, watermark, rows, r.rejects)
	}
	r.rows = nil
}
