package takeover

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	"freshet/planner/plan"
)

type fingerprint [sha256.Size]byte

// fingerprints identify the output of each node and the layout of its state. Unlike
// a plan.State's Signature, which precedes the properties of its node, they cover
// what can differ between plans that were made at different times: types, tables,
// and whether an input is append-only. Names, keys and the TTL are left out.
func fingerprints(p *plan.Plan) []fingerprint {
	all := make([]fingerprint, len(p.Nodes))
	for i, n := range p.Nodes {
		bare := *n
		bare.Inputs, bare.Columns, bare.State, bare.Marks = nil, nil, nil, nil
		bare.Keyed, bare.Key, bare.Expiry, bare.Home = n.Keyed && n.Expire != nil, nil, plan.Expiry{}, plan.Home{}
		data, err := json.Marshal(bare)
		if err != nil {
			panic(err)
		}
		for _, c := range n.Columns {
			data = append(append(data, c.Type.String()...), 0)
		}
		for _, s := range n.State {
			data = append(append(data, s.Name...), 0)
		}
		for _, input := range n.Inputs {
			data = append(data, all[input][:]...)
		}
		all[i] = sha256.Sum256(data)
	}
	return all
}

// Same reports whether two plans have the same operators.
func Same(a, b *plan.Plan) bool { return slices.Equal(fingerprints(a), fingerprints(b)) }

// twins returns, for each node of next, the node of old whose state it can use, or -1.
func twins(old, next View) []int {
	found := slices.Repeat([]int{-1}, len(next.Plan.Nodes))
	if old.Failed || old.Zone != next.Zone || old.Plan.Version != next.Plan.Version {
		return found
	}
	known := fingerprints(old.Plan)
	for i, own := range fingerprints(next.Plan) {
		n, twin := next.Plan.Nodes[i], slices.Index(known, own)
		orphaned := slices.ContainsFunc(n.Inputs, func(input int) bool { return found[input] < 0 })
		if twin >= 0 && !orphaned && expiresAlike(old.Plan.Nodes[twin], n) {
			found[i] = twin
		}
	}
	return found
}

// expiresAlike reports whether state can pass from under one TTL to another. What
// may have lost entries cannot do without one, since it meets their retractions.
func expiresAlike(old, n *plan.Node) bool {
	byTTL := func(s plan.State) bool { return s.Retention == plan.ByTTL }
	if old.Expiry.Micros == 0 {
		return n.TemporalJoin == nil && n.IntervalJoin == nil || !slices.ContainsFunc(n.State, byTTL)
	}
	return n.Expiry.Micros > 0 && n.Expiry.Retracts == old.Expiry.Retracts &&
		slices.EqualFunc(old.State, n.State, func(a, b plan.State) bool { return byTTL(a) == byTTL(b) })
}
