package audit

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"freshet/state"
)

func numbered(n int) Fingerprint { return Of(binary.BigEndian.AppendUint64(nil, uint64(n))) }

func TestPagesLieInTheirShards(t *testing.T) {
	seen := map[[2]byte]bool{}
	for page, key := range pageKeys() {
		if want := page * state.Shards / pages; state.ShardOf(key[:]) != want || seen[key] {
			t.Fatalf("page %d has the key %x, which is taken or not in shard %d", page, key, want)
		}
		seen[key] = true
	}
}

// sample adds keys in a random order, and returns those that are found again.
func sample(t *testing.T, keys, workers int) (found []int, sampled bool) {
	store, parts := state.Scratch(), make([]*Departed, workers)
	for w := range parts {
		parts[w] = OpenDeparted(store, state.TableID{}, state.Owner{Worker: w, Workers: workers}, &sampled)
	}
	part := func(f Fingerprint) *Departed { return parts[state.WorkerOf(int(f>>56), workers)] }
	for _, n := range rand.New(rand.NewPCG(uint64(workers), 0)).Perm(keys) {
		for _, time := range []int{n, n - 1} {
			if err := part(numbered(n)).Add(numbered(n), int64(time)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for n := range keys + 1000 {
		f := numbered(n)
		time, ok, err := part(f).Take(f)
		if _, again, _ := part(f).Find(f); err != nil || again || ok && (n >= keys || time != int64(n)) {
			t.Fatalf("key %d: time %d, found %v, found again %v, %v", n, time, ok, again, err)
		}
		if ok {
			found = append(found, n)
		}
	}
	return found, sampled
}

func TestDepartedIsWholeUntilFull(t *testing.T) {
	if found, sampled := sample(t, 100_000, 3); len(found) != 100_000 || sampled {
		t.Errorf("found %d keys, sampled %v", len(found), sampled)
	}
}

func TestSampleDependsOnKeysAlone(t *testing.T) {
	one, sampled := sample(t, 500_000, 1)
	if five, _ := sample(t, 500_000, 5); !sampled || len(one) != pages*pageEntries || !slices.Equal(one, five) {
		t.Errorf("one worker keeps %d keys and five keep %d; sampled %v", len(one), len(five), sampled)
	}
}

func TestHistogram(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var whole, merged Histogram
	var all []int64
	for range 20 {
		var part Histogram
		for range 100 {
			micros := rng.Int64() >> rng.IntN(63)
			all = append(all, micros)
			whole.Observe(micros, 1)
			part.Observe(micros, 1)
		}
		before, bins := merged, slices.Clone(merged.Bins)
		if merged.Merge(part); !slices.Equal(before.Bins, bins) {
			t.Fatal("a merge has changed a copy")
		}
	}
	var stored Histogram
	if data, _ := json.Marshal(merged); json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, whole) {
		t.Errorf("merged and stored: %v, want %v", stored, whole)
	}
	slices.Sort(all)
	for _, percent := range []int64{50, 99, 100} {
		got, want := whole.Covering(percent), all[len(all)*int(percent)/100-1]
		if got < want || got-want > want/8 || percent == 100 && got != want {
			t.Errorf("Covering(%d) = %d, want about %d", percent, got, want)
		}
	}
	if Distance(math.MinInt64, 1) != math.MaxInt64 || Distance(1, math.MinInt64) != math.MinInt64 || Distance(5, 3) != -2 {
		t.Error("Distance does not saturate")
	}
}

// BenchmarkEverNewKeys is what a TTL pays for a key that arrives and expires.
func BenchmarkEverNewKeys(b *testing.B) {
	d := OpenDeparted(state.Scratch(), state.TableID{}, state.Owner{}, new(bool))
	key := make([]byte, 8)
	for n := 0; b.Loop(); n++ {
		binary.BigEndian.PutUint64(key, uint64(n))
		_, _, _ = d.Take(Of(key))
		_ = d.Add(Of(key), int64(n))
	}
}
