package flow

import "freshet/exec/op"

// Editors returns those of a node that has state, in a graph with one worker. Names
// are what users call the node's columns.
func (g *Graph) Editors(node int, names []string) ([]*op.Editor, error) {
	c, w := &g.config, g.workers[0]
	return op.Editors(w.nodes[node].operator, w.operatorConfig(node, c.Plan.Nodes[node]), c.Plan, names)
}

// Edit has the next run call apply in place of a node's EndEpoch.
func (g *Graph) Edit(node int, apply func(out op.Emitter) error) {
	in := &g.workers[0].nodes[node]
	in.operator = edited{in.operator, in, apply}
}

type edited struct {
	op.Operator
	in    *instance
	apply func(op.Emitter) error
}

func (e edited) EndEpoch(out op.Emitter) error {
	e.in.operator = e.Operator
	return e.apply(out)
}

// Forgive is op.Forgive for all operators.
func (g *Graph) Forgive() {
	g.forgiving = true
	for _, w := range g.workers {
		w.forgive()
	}
}

func (w *worker) forgive() {
	for _, in := range w.nodes {
		op.Forgive(in.operator)
	}
}
