package intake

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/option"
	"freshet/sql/types"
)

func TestSlowestPartitionHoldsTheWatermark(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{Delay: 5 * time.Second})
	r.events("a", 100, 95, 94)
	r.events("b", 10)
	r.expect(5*second, 10, 95, 100)
	r.events("b", 50)
	r.expect(45*second, 50)
	r.events("new", 44, 45)
	r.expect(45*second, 45)
	r.pass(2 * time.Minute)
	r.expect(95 * second) // all files are quiet
	r.events("b", 60, 96)
	r.expect(95*second, 96)
	if r.counts[Late] != 3 || r.Progress.Finished {
		t.Errorf("counts %v, progress %+v", r.counts, r.Progress)
	}
}

func TestIdleTimeout(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{IdleTimeout: 10 * time.Second})
	r.events("a", 100)
	r.events("b", 10)
	r.expect(10*second, 10, 100)

	r.stop()
	r.pass(15 * time.Second)
	r.expect(10 * second) // time spent stopped is not idleness

	r.pass(6 * time.Second)
	r.events("a", 101)
	r.expect(10*second, 101)
	r.pass(6 * time.Second)
	r.expect(101 * second) // b is idle
	r.pass(7 * time.Second)
	r.expect(104 * second) // both have been for 3 seconds
	r.events("b", 103, 105)
	r.expect(105*second, 105)
}

func TestNoWatermarkMovesWithTheClock(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{IdleTimeout: time.Second})
	r.events("a")
	r.expect(types.NoWatermark)
	r.pass(time.Hour)
	r.expect(types.NoWatermark)
}

func call(t *testing.T, name string, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Call(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestRejects(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{})
	bigint := types.Of(types.Int8)
	n, number := expr.Column(0, bigint), func(v int64) *expr.Expr { return expr.Int(v, bigint) }
	r.Relation.Columns[0].NotNull = true
	r.Relation.Columns = append(r.Relation.Columns,
		catalog.Column{Name: "share", Type: bigint, Generated: call(t, "/", number(100), n)}, catalog.Column{Name: "unused", Type: bigint})
	r.Relation.Checks = []catalog.Check{{Name: "positive", Condition: call(t, ">", n, number(-1))}}
	r.Filter = call(t, ">", call(t, "/", number(1000), call(t, "-", expr.Column(2, bigint), number(1))), number(0))
	want := map[string]string{
		`{"n":1,"ts":10,"unused":"x"}`: "",
		`{"n":2,"ts":9}`:               "late: event time 1970-01-01 00:00:09 is below the watermark 1970-01-01 00:00:10",
		`{"n":3}`:                      "no_time: ",
		`{"n":4,"ts":"2999-01-01"}`:    "future: ",
		`{"n":0,"ts":99}`:              "error: generated column: division by zero",
		`{"ts":99}`:                    `malformed: column "n": null value`,
		`{"n":-1,"ts":99}`:             `malformed: row violates check constraint "positive"`,
		`{"n":100,"ts":11}`:            "error: filter: division by zero",
		`{"n":200,"ts":12}`:            "", // filtered, and moves the watermark
		`{"n":`:                        "malformed: invalid JSON",
	}
	r.write("a", `{"n":1,"ts":10,"unused":"x"}`+"\n"+`{"n":2,"ts":9}`+"\n")
	for _, line := range slices.Sorted(maps.Keys(want)) {
		if !strings.HasPrefix(line, `{"n":1,`) && !strings.HasPrefix(line, `{"n":2,`) {
			r.write("a", line+"\n")
		}
	}
	r.expect(12*second, 1)
	for _, reject := range r.rejects {
		if got := string(reject.Reason) + ": " + reject.Detail; want[reject.Data] == "" || !strings.HasPrefix(got, want[reject.Data]) {
			t.Errorf("%s: got %s, want %s", reject.Data, got, want[reject.Data])
		}
		if reject.Reason == Late && reject.Position != "a:29" {
			t.Errorf("the late row is at %s", reject.Position)
		}
	}
	if want := (map[Reason]int64{Late: 1, NoTime: 1, Future: 1, Failed: 2, Malformed: 3}); !maps.Equal(r.counts, want) || len(r.rejects) != 8 {
		t.Errorf("counts %v, rejects %v", r.counts, r.rejects)
	}
}

func TestRejectsAreBoundedAndCounted(t *testing.T) {
	r := newRig(t, false, catalog.Watermark{})
	r.write("a", "\x00\xff"+strings.Repeat("é", maxRejectText)+"\n"+strings.Repeat("x\n", 3*maxRejects))
	for r.running(); r.reader.Status().Lag > 0 || !isRipe(r.reader); {
		r.wait()
	}
	r.expect(types.EndOfTime)
	if first := r.rejects[0].Data; len(r.rejects) != maxRejects || r.counts[Malformed] != 3*maxRejects+1 ||
		len(first) > maxRejectText+10 || !utf8.ValidString(first) || strings.Contains(first, "\x00") {
		t.Errorf("%d listed, counts %v, first %.20q of %d bytes", len(r.rejects), r.counts, first, len(first))
	}
}

func isRipe(r *Reader) bool {
	readiness, _ := r.Ready()
	return readiness == Ripe
}

func TestFailureIsShownAndRetried(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{})
	r.events("a", 1)
	r.write("b.zip", "PK\x03\x04")
	if err := r.flush(); err == nil || !strings.Contains(err.Error(), `"b.zip"`) || r.reader.Status().Err == nil {
		t.Fatalf("got %v", err)
	}
	r.must(os.Remove(filepath.Join(r.Env.FilesDir, "b.zip")))
	if r.expect(1*second, 1); r.reader.Status() != (Status{Placed: true}) {
		t.Errorf("status %+v", r.reader.Status())
	}

	r = newRig(t, false, catalog.Watermark{})
	r.Relation.Connector.Options["path"] = "a"
	if err := r.flush(); err == nil {
		t.Fatal("a missing file is no failure")
	}
	r.events(".a", 2)
	r.must(os.Rename(filepath.Join(r.Env.FilesDir, ".a"), filepath.Join(r.Env.FilesDir, "a")))
	r.expect(types.EndOfTime, 2)
	r.stop()
	r.expect(types.EndOfTime)
}

func TestBarrierPassesOnAnEndlessSource(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{})
	r.Relation.Connector = &catalog.Connector{Name: "generator", Options: option.Set{"partitions": "3", "fields.n.kind": "sequence"}}
	r.must(r.flush())
	r.pass(5 * time.Second)
	r.must(r.flush())
	if slices.Sort(r.rows); len(r.rows) != 5001 || r.rows[5000] != 5000 || len(r.counts) > 0 {
		t.Errorf("%d rows, counts %v", len(r.rows), r.counts)
	}
}

func TestFullQueueStopsReading(t *testing.T) {
	r := newRig(t, true, catalog.Watermark{})
	r.Relation.Connector = &catalog.Connector{Name: "generator", Options: option.Set{"rows": "1000000000", "fields.n.max": "9000000000000000000"}}
	for _, room := r.running().demand(); room; _, room = r.reader.demand() {
		r.wait()
	}
	ticket := r.reader.Barrier()
	r.reader.Close()
	passed, _ := r.reader.Passed(ticket)
	if readiness, size := r.reader.Ready(); passed || readiness != Ripe || size > minQueueBytes+pieceBytes {
		t.Errorf("passed %v, readiness %d with %d bytes", passed, readiness, size)
	}
}

// Which rows are late follows from each file alone, however reading is cut,
// interleaved, stopped and resumed.
func TestLatenessAgainstAModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			delay := random.IntN(8)
			r := newRig(t, false, catalog.Watermark{Delay: time.Duration(delay) * time.Second})
			r.Pool = NewPool(1+random.IntN(4), 1<<30)
			var want []int64
			var late, id int64
			for file := range 1 + random.IntN(5) {
				var text []byte
				base, newest := 100+random.IntN(3000), 0
				for range random.IntN(8000) {
					base, id = base+random.IntN(2), id+1
					at := base - random.IntN(10)
					text = fmt.Appendf(text, `{"n":%d,"ts":%d}%*s`+"\n", id, at, 400*(file%2), "")
					if newest = max(newest, at); at < newest-delay {
						late++
					} else {
						want = append(want, id)
					}
				}
				r.write(strconv.Itoa(file), string(text))
			}
			for !r.Progress.Finished {
				if !r.take() {
					r.wait()
				} else if random.IntN(2) == 0 {
					r.stop()
				}
			}
			if slices.Sort(r.rows); !slices.Equal(r.rows, want) || r.counts[Late] != late || r.Progress.Watermark != types.EndOfTime {
				t.Errorf("%d rows and %v, want %d and %d late", len(r.rows), r.counts, len(want), late)
			}
		})
	}
}

func TestFurthestBehindIsReadFirst(t *testing.T) {
	tr := newTracker(&catalog.Watermark{}, NewProgress())
	for id, newest := range map[string]types.EventTime{"slow": 100, "near": 115, "far": 900} {
		tr.observe(connector.Partition{ID: id}, time.Time{})
		tr.advance(tr.byID[id], eventTimes{newest - 10, newest - 10})
		tr.advance(tr.byID[id], eventTimes{newest, newest})
	}
	var order []string
	for p := tr.next(); p != nil; p = tr.next() {
		tr.take(p)
		order = append(order, p.id)
	}
	if !slices.Equal(order, []string{"slow", "near"}) {
		t.Errorf("read %v at once", order)
	}
}

// BenchmarkRead measures the whole path from two files of JSON to chunks.
func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	r := newRig(b, false, catalog.Watermark{Delay: time.Second})
	r.Relation.Columns = append(r.Relation.Columns, catalog.Column{Name: "url", Type: types.Of(types.Text)})
	r.Columns = []int{0, 1, 2}
	for file := range 2 {
		var text []byte
		for i := range rows / 2 {
			text = fmt.Appendf(text, `{"n":%d,"user":%d,"url":"https://example.com/%*d","ts":"%s","extra":"%*d"}`+"\n",
				i, i*7919%10007, 40+i*31%29, i, time.UnixMilli(int64(i)).UTC().Format("2006-01-02 15:04:05.000"), 100+i*17%43, i)
		}
		r.write(strconv.Itoa(file), string(text))
	}
	for b.Loop() {
		count := 0
		for finished := false; !finished; {
			s := r.running().Take()
			if s == nil {
				r.wait()
				continue
			}
			for _, chunk := range s.Chunks {
				count += chunk.Rows()
			}
			finished = s.Progress.Finished
		}
		if r.stop(); count != rows {
			b.Fatalf("read %d rows", count)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}
