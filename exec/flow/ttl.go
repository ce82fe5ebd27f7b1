package flow

import "freshet/exec/op/expiry"

// SetTTLTime tells the next runs where they stand on the clock of the TTL.
func (g *Graph) SetTTLTime(t expiry.Time) {
	for n := range g.epochs {
		g.epochs[n].TTL = t
	}
}
