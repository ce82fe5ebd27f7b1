package flow

import (
	"errors"

	"freshet/exec/op"
	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// worker is one instance of every node of a graph.
type worker struct {
	graph *Graph
	id    int
	store *state.Store
	nodes []instance
	shift shift // of the present run

	finishing int // the node that is emitting the rest of its epoch
	blamed    int // the node that last failed on a row
	findings  op.Findings
	tally
}

type instance struct {
	operator op.Operator // nil for a Scan
	emit     op.Emitter
	decoded  *vec.Batch // of a node that emits chunks

	// satisfied says that the node wants no more input, and unwanted that nobody
	// wants more of its output. Only a one-off query sets them.
	satisfied, unwanted bool
}

func newWorker(g *Graph, id int, store *state.Store) (*worker, error) {
	w := &worker{graph: g, id: id, store: store, nodes: make([]instance, len(g.config.Plan.Nodes))}
	for n, node := range g.config.Plan.Nodes {
		in := &w.nodes[n]
		in.emit = func(b *vec.Batch) error { return w.deliver(n, b) }
		var err error
		switch {
		case g.config.Dormant != nil && g.config.Dormant[n]:
			in.operator = dormant{w, n}
		case node.Scan != nil:
		case node.Exchange != nil:
			in.operator = newExchange(w, n, node)
		case node.Recursive != nil:
			in.operator = newRecursion(&g.config, node)
		default:
			in.operator, err = op.New(w.operatorConfig(n, node))
		}
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *worker) operatorConfig(n int, node *plan.Node) op.Config {
	c := &w.graph.config
	inputs := make([]*plan.Node, len(node.Inputs))
	for i, from := range node.Inputs {
		inputs[i] = c.Plan.Nodes[from]
	}
	var ended func(int) bool
	if c.Reserve != nil {
		ended = func(input int) bool { return node.Inputs[input] < w.finishing }
	}
	return op.Config{
		Node: node, Inputs: inputs, Owner: state.Owner{Worker: w.id, Workers: c.Workers},
		Env: c.Env, Epoch: &w.graph.epochs[n], Store: w.store, Tables: w.graph.tables[n], Reserve: c.Reserve, Ended: ended, Space: c.Space, Findings: &w.findings,
		RowError: func(in *vec.Batch, row int, err error) error {
			w.blamed = n
			return c.RowError(w.id, in, row, err)
		},
		Forget: func(b *vec.Batch) error { return c.Forget(w.id, b) },
		Cull:   w.graph.cull(n),
	}
}

// deliver pushes output of node n into its consumers.
func (w *worker) deliver(n int, b *vec.Batch) error {
	c := &w.graph.config
	if c.Check != nil {
		if err := c.Check(); err != nil {
			return err
		}
	}
	if b.Len() == 0 {
		return nil
	}
	w.emitted(n, b)
	if n == len(w.nodes)-1 {
		defer w.charge(w.charge(w.graph.output()))
		return c.Output(w.id, b)
	}
	wanted := false
	for _, to := range w.graph.consumers[n] {
		consumer := &w.nodes[to.node]
		if consumer.satisfied {
			continue
		}
		was := w.enter(to.node, b)
		err := consumer.operator.Push(to.input, b, consumer.emit)
		w.charge(was)
		consumer.satisfied = errors.Is(err, op.ErrSatisfied)
		if err != nil && !consumer.satisfied {
			return err
		}
		wanted = wanted || !consumer.satisfied
	}
	if !wanted {
		w.nodes[n].unwanted = true
		return op.ErrSatisfied
	}
	return nil
}

// finish makes node n emit the rest of its epoch. All earlier nodes have finished.
func (w *worker) finish(n int) error {
	var err error
	w.finishing = n
	switch in := &w.nodes[n]; {
	case in.unwanted:
	case in.operator == nil:
		err = w.scan(n, w.graph.inputs[n])
	default:
		err = in.operator.EndEpoch(in.emit)
	}
	if errors.Is(err, op.ErrSatisfied) {
		return nil
	}
	return err
}

// scan gives each worker one stretch of the chunks, so that a plan without an
// exchange keeps the order of its rows.
func (w *worker) scan(n int, input *Input) error {
	chunks := stretch(input.Chunks, w.id, len(w.graph.byID))
	if w.graph.shares != nil {
		chunks = w.graph.shares[slot{n, w.id}]
	}
	if err := w.emitChunks(n, chunks, input.Columns); err != nil || input.Read == nil || w.id != 0 {
		return err
	}
	return input.Read(w.nodes[n].emit)
}

// emitChunks takes in the shift's mail as it goes.
func (w *worker) emitChunks(n int, chunks []vec.Chunk, columns []int) error {
	for _, chunk := range chunks {
		if err := w.emitChunk(n, chunk, columns); err != nil {
			return err
		}
		if err := w.graph.post.receive(w.shift, 0, func() bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) emitChunk(n int, chunk vec.Chunk, columns []int) error {
	in := &w.nodes[n]
	if in.decoded == nil {
		in.decoded = vec.NewBatch(w.graph.config.Plan.Nodes[n].Types())
	}
	defer in.decoded.Reset() // it would keep the chunk alive
	if err := chunk.Decode(in.decoded, columns); err != nil {
		return err
	}
	return w.deliver(n, in.decoded)
}
