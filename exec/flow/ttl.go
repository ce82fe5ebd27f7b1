package flow

import "freshet/exec/op/expiry"

// SetTTLTime tells the next runs where they stand on the clock of the TTL.
func (g *Graph) SetTTLTime(t expiry.Time) {
	for n := range g.epochs {
		g.epochs[n].TTL = t
	}
}

// echoes returns how many of the last run's revivals repeat others. A key that comes
// back is missed by each operator on its way, so one counts only what it has found
// beyond its inputs.
func (g *Graph) echoes(revivals int64, byOperator []int64) int64 {
	if revivals < 2 {
		return 0
	}
	nodes := g.config.Plan.Nodes
	keys := make([]int64, len(nodes)) // found at or before each node, until a consumer takes them
	for n, node := range nodes {
		var own, passed int64
		if node.Expiry.Micros > 0 && node.Expiry.Turn < len(byOperator) {
			own = byOperator[node.Expiry.Turn]
		}
		for _, input := range node.Inputs {
			passed, keys[input] = passed+keys[input], 0
		}
		keys[n] = max(own, passed)
	}
	return revivals - keys[len(nodes)-1]
}
