package cluster

import (
	"slices"

	"freshet/state"
)

// shardsOf returns how many shards one of so many parcels has.
func shardsOf(parcel, parcels int) (shards int) {
	for shard := range state.Shards {
		if state.WorkerOf(shard, parcels) == parcel {
			shards++
		}
	}
	return shards
}

func count(owners []string, name string) (parcels int) {
	for _, owner := range owners {
		if owner == name {
			parcels++
		}
	}
	return parcels
}

// lightest returns the first of the nodes that has the fewest parcels.
func lightest(owners, nodes []string) string {
	return slices.MinFunc(nodes, func(a, b string) int { return count(owners, a) - count(owners, b) })
}

// nextMove returns a parcel that should go to one of the takers. Only a node that is
// drained, or has two more than a taker, gives one, so no more move than must.
func nextMove(owners, takers []string, drained func(string) bool) (parcel int, to string, ok bool) {
	if len(takers) == 0 {
		return 0, "", false
	}
	to = lightest(owners, takers)
	if parcel = slices.IndexFunc(owners, drained); parcel >= 0 {
		return parcel, to, true
	}
	from := slices.MaxFunc(owners, func(a, b string) int { return count(owners, a) - count(owners, b) })
	return slices.Index(owners, from), to, count(owners, from) > count(owners, to)+1
}
