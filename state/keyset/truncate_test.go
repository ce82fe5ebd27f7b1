package keyset

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestTruncateKeepsTheEarlierKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s Set
	var keys [][]byte
	for round := range 300 {
		for range random.IntN(60) {
			keys = append(keys, strconv.AppendUint(nil, random.Uint64(), 36))
			s.Add(keys[len(keys)-1])
		}
		n := max(0, len(keys)-random.IntN(50))
		s.Truncate(n)
		for want, key := range keys {
			if id, ok := s.Find(key); ok != (want < n) || ok && int(id) != want {
				t.Fatalf("round %d: key %d of %d is %d, %v", round, want, n, id, ok)
			}
		}
		keys = keys[:n]
	}
}
