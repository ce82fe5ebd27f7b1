package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// heldSnapshots keeps a few snapshots across later epochs and checkpoints, each
// with a check of what it must still hold.
type heldSnapshots []heldSnapshot

type heldSnapshot struct {
	*Snapshot
	verify func(*Snapshot)
}

func (h *heldSnapshots) hold(w *world, verify func(*Snapshot)) {
	*h = append(*h, heldSnapshot{w.store.Snapshot(), verify})
	for len(*h) > 4 {
		h.release(w.IntN(len(*h)))
	}
}

func (h *heldSnapshots) release(i int) {
	s := (*h)[i]
	s.verify(s.Snapshot)
	s.Release()
	*h = slices.Delete(*h, i, i+1)
}

func (h *heldSnapshots) close(*world) {
	for len(*h) > 0 {
		h.release(0)
	}
}

type rowsSubject struct {
	heldSnapshots
	table *Rows
	want  map[string]string
}

func (r *rowsSubject) open(s *Store, _ int, model map[string]string) {
	r.table, r.want = s.Rows(testID), maps.Clone(model)
}

func (r *rowsSubject) epoch(w *world, _ uint64) {
	for range 1 + w.IntN(3) {
		runs := []*Run{{}, {}}
		keys := []int{4, 600}[w.IntN(2)]
		for range w.IntN(1 << w.IntN(9)) {
			k := key(w.IntN(keys))
			if run := runs[workerOf(k, len(runs))]; w.IntN(3) == 0 {
				run.Delete(k)
				delete(r.want, string(k))
			} else {
				value := append(w.bytes(), 1)
				run.Put(k, value)
				r.want[string(k)] = string(value)
			}
		}
		r.table.Apply(runs...)
	}
	want := r.model()
	r.hold(w, func(s *Snapshot) { checkRows(w, s.Rows(testID), want) })
}

func checkRows(w *world, reader *RowReader, model map[string]string) {
	defer reader.Close()
	for range 20 {
		k := key(w.IntN(700))
		got, err := reader.Get(k)
		if want, ok := model[string(k)]; err != nil || string(got) != want || ok != (got != nil) {
			w.Fatalf("Get(%q) = %q, %v; want %q", k, got, err, want)
		}
	}
	var from, to []byte
	limit := 1 << 30
	if w.IntN(2) == 0 {
		from, to, limit = key(w.IntN(700)), key(w.IntN(700)), 1+w.IntN(100)
	}
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool {
		return k < string(from) || to != nil && k >= string(to)
	})
	var got []string
	check(w, reader.Scan(from, to, func(key, value []byte) bool {
		if string(value) != model[string(key)] {
			w.Fatalf("Scan gave %q for %q, want %q", value, key, model[string(key)])
		}
		got = append(got, string(key))
		return len(got) < limit
	}))
	if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
		w.Fatalf("Scan(%q, %q):\n got %q\nwant %q", from, to, got, want)
	}
}

func (r *rowsSubject) verify(w *world)          { checkRows(w, r.table.Reader(), r.want) }
func (r *rowsSubject) model() map[string]string { return maps.Clone(r.want) }

func TestRowsMatchModel(t *testing.T) {
	runModel(t, func() subject[map[string]string] { return &rowsSubject{want: map[string]string{}} })
}

func TestRunSortKeepsTheLastWrite(t *testing.T) {
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 2))
		var run Run
		want := map[string]string{}
		for i := range 1 << (6 + seed) {
			k := key(rng.IntN(1 << (4 + seed)))
			want[string(k)] = fmt.Sprint(i)
			run.Put(k, []byte(want[string(k)]))
		}
		run.Sort()
		if len(run.writes) != len(want) {
			t.Fatalf("seed %d: %d writes, want %d", seed, len(run.writes), len(want))
		}
		for i, k := range slices.Sorted(maps.Keys(want)) {
			if at, ok := run.search([]byte(k)); !ok || at != i || string(run.value(&run.writes[i])) != want[k] {
				t.Fatalf("seed %d: key %q found at %d, %v; want %d", seed, k, at, ok, i)
			}
		}
	}
}

func TestSmallEpochsLeaveFewLayers(t *testing.T) {
	table := Scratch().Rows(testID)
	for n := range 20_000 {
		var run Run
		run.Put(number(n), number(n))
		if table.Apply(&run); len(table.layers) > 20 {
			t.Fatalf("%d layers after %d epochs", len(table.layers), n+1)
		}
	}
}

func BenchmarkRowsApply(b *testing.B) {
	for _, rows := range []int{1, 50_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			var table *Rows
			value := make([]byte, 32)
			for n := 0; b.Loop(); {
				if n%2_000_000 == 0 { // about as often as a checkpoint would empty it
					table = Scratch().Rows(testID)
				}
				var run Run
				for range rows {
					run.Put(number(n*2654435761%(1<<32)), value)
					n++
				}
				table.Apply(&run)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
