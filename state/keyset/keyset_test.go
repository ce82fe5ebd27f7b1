package keyset

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestSetMatchesMap(t *testing.T) {
	const seed = 1
	rng := rand.New(rand.NewPCG(seed, 0))
	var s Set
	for _, keys := range []int{5000, 3, 200, 1} {
		want := map[string]uint32{}
		for range 3 * keys {
			key := []byte(fmt.Sprint(rng.IntN(keys)))[1:] // short keys collide, and one is empty
			wantID, present := want[string(key)]
			if id, ok := s.Find(key); ok != present || ok && id != wantID {
				t.Fatalf("seed %d: Find(%q) = %d, %v; want %d, %v", seed, key, id, ok, wantID, present)
			}
			if !present {
				wantID = uint32(len(want))
				want[string(key)] = wantID
			}
			if id, added := s.Add(key); id != wantID || added == present || string(s.Key(id)) != string(key) || s.Len() != len(want) {
				t.Fatalf("seed %d: Add(%q) = %d, %v; want %d, %v", seed, key, id, added, wantID, !present)
			}
		}
		s.Reset()
	}
}

// Stored keys carry their shard, so a new hash would lose them.
func TestHashNeverChanges(t *testing.T) {
	for key, want := range map[string]uint64{"": 0x2d06800538d394c2, "abc": 0x78af5f94892f3950} {
		if got := Hash([]byte(key)); got != want {
			t.Errorf("Hash(%q) = %#x, want %#x", key, got, want)
		}
	}
}
