package op

import (
	"freshet/exec/op/agg"
	"freshet/planner/plan"
	"freshet/state/keyset"
)

// groups is a set of aggregate states in memory, each under a key.
type groups struct {
	keys   keyset.Set
	states *agg.Set
}

// slot returns the slot of a key, and whether it is new and so empty.
func (g *groups) slot(key []byte) (slot uint32, added bool) {
	if slot, added = g.keys.Add(key); added {
		g.states.Grow(int(slot) + 1)
	}
	return slot, added
}

// merge folds a partial result from one input of an Aggregate into a slot.
func (g *groups) merge(spec *plan.Aggregate, input int, slot uint32, partial []byte) {
	if spec.Split == nil {
		g.states.Merge(slot, partial)
	} else {
		g.states.MergeCalls(slot, partial, spec.Split[input], input == 0)
	}
}

func (g *groups) reset() {
	g.keys.Reset()
	g.states.Reset()
}

func (g *groups) size() int { return g.keys.Size() + g.states.Size() }
