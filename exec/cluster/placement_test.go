package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"freshet/exec/cluster/roster"
	"freshet/state"
)

// fewestMoves leaves the spare parcels of an even split with those that have most.
func fewestMoves(owners, takers []string) int {
	var counts []int
	for _, name := range takers {
		counts = append(counts, count(owners, name))
	}
	slices.Sort(counts)
	moves := len(owners)
	for i, n := range counts {
		moves -= min(n, (len(owners)+i)/len(takers))
	}
	return moves
}

func TestMovesAreFewAndEndInBalance(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var nodes []string
		for i := range 1 + random.IntN(9) {
			nodes = append(nodes, fmt.Sprint("n", i))
		}
		owners, holders := make([]string, 1+random.IntN(48)), 1+random.IntN(len(nodes))
		for parcel := range owners {
			owners[parcel] = nodes[random.IntN(holders)]
		}
		takers := nodes[random.IntN(len(nodes)):]
		drained := func(name string) bool { return !slices.Contains(takers, name) }
		want, moves := fewestMoves(owners, takers), 0
		for ; moves <= want; moves++ {
			parcel, to, ok := nextMove(owners, takers, drained)
			if !ok {
				break
			}
			owners[parcel] = to
		}
		if moves != want || fewestMoves(owners, takers) != 0 {
			t.Errorf("seed %d: %d moves, want %d, to %v for %v", seed, moves, want, owners, takers)
		}
	}
	if _, _, ok := nextMove([]string{"a"}, nil, func(string) bool { return true }); ok {
		t.Error("a parcel moves to nobody")
	}
}

func TestParcelsShareAllShardsEvenly(t *testing.T) {
	for _, parcels := range []int{1, 7, 24, state.Shards} {
		total := 0
		for parcel := range parcels {
			n := shardsOf(parcel, parcels)
			if total += n; n < state.Shards/parcels || n > state.Shards/parcels+1 {
				t.Errorf("parcel %d of %d has %d shards", parcel, parcels, n)
			}
		}
		if total != state.Shards {
			t.Errorf("%d parcels have %d shards", parcels, total)
		}
	}
}

func TestHowLongShardsWait(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1000+second, 0) }
	r := &reign{leader: &leader{Node: &Node{config: Config{Grace: 30 * time.Second, Etcd: roster.Config{LeaseTimeout: 10 * time.Second}}}}}
	s := sight{
		View: roster.View{Members: []roster.Member{{Name: "listed"}}}, since: at(0),
		lapsed: map[string]time.Time{"listed": at(5), "lapsed": at(50), "lapsed in an outage of etcd": at(1)},
	}
	for name, want := range map[string]int64{"listed": 90, "lapsed": 70, "lapsed in an outage of etcd": 30, "never seen": 30} {
		if got := r.deadline(s, name, at(60)); !got.Equal(at(want)) {
			t.Errorf("%s: until %v, want %d s", name, got.Sub(at(0)), want)
		}
	}
}
