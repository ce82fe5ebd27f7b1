package rewrite

import (
	"slices"

	"freshet/planner/logical"
)

// pushRecursive makes each row carry the value of the domain from which it
// descends, so that one recursion serves all values.
func (d *domain) pushRecursive(n *logical.Recursive) (logical.Node, []logical.Column) {
	n.Step = logical.Transform(n.Step, func(node logical.Node) logical.Node {
		w, ok := node.(*logical.Working)
		if !ok || w.Of != n.Name {
			return d.numberCuts(node) // a LIMIT above those rows is now correlated
		}
		own, carried := w.Output, d.Renew(d.outer)
		w.Output = slices.Concat(own, carried)
		return logical.Passing(filtered(w, agree(d.outer, carried)), own)
	})
	var seed, step []logical.Column
	n.Seed, seed = d.push(n.Seed, true)
	n.Step, step = d.push(n.Step, true)
	values := d.Renew(d.outer)
	n.Output = slices.Concat(n.Output, values)
	n.SeedValues, n.StepValues = slices.Concat(n.SeedValues, logical.Refs(seed)), slices.Concat(n.StepValues, logical.Refs(step))
	return n, values
}
