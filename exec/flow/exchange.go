package flow

import (
	"freshet/exec/op"
	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// exchange moves each row to the worker that owns its shard. It stores nothing
// between epochs.
type exchange struct {
	worker  *worker
	node    int
	key     []int
	columns []types.Type
	cull    *op.Cull // may be nil

	pending []*vec.Batch // for each worker; nil while there is nothing
	rows    [][]uint32   // of the batch at hand, for each worker
	all     []uint32     // 0, 1, 2 ...
	keyCols []*vec.Vector
	keyBuf  []byte
	keyEnds []int
}

func newExchange(w *worker, n int, node *plan.Node) *exchange {
	workers := w.graph.config.Workers
	return &exchange{
		worker: w, node: n, key: node.Exchange.Key, columns: node.Types(), cull: w.graph.cull(n),
		pending: make([]*vec.Batch, workers), rows: make([][]uint32, workers),
	}
}

func (x *exchange) Push(_ int, in *vec.Batch, out op.Emitter) error {
	workers := len(x.pending)
	if workers == 1 {
		return out(in)
	}
	if x.cull.Wants(in.Len()) {
		x.keyCols = in.Pick(x.keyCols[:0], x.cull.Columns)
		x.route(in, x.cull.Keep(x.keyCols, in.Weights))
	} else {
		for i := len(x.all); i < in.Len(); i++ {
			x.all = append(x.all, uint32(i))
		}
		x.route(in, x.all[:in.Len()])
	}
	for to, rows := range x.rows {
		if len(rows) == 0 {
			continue
		}
		if x.pending[to] == nil {
			x.pending[to] = x.worker.graph.post.emptyBatch(x.node, x.columns)
		}
		x.pending[to].Gather(in, rows)
		x.rows[to] = rows[:0]
		if x.pending[to].Full() {
			if err := x.send(to); err != nil {
				return err
			}
		}
	}
	return nil
}

// route divides some rows of a batch among the workers.
func (x *exchange) route(in *vec.Batch, rows []uint32) {
	x.keyCols = in.Pick(x.keyCols[:0], x.key)
	keys, ends := x.keyBuf[:0], x.keyEnds[:0]
	for _, i := range rows { // all first, since reading a key that was just written stalls
		keys = vec.AppendKey(keys, x.keyCols, int(i))
		ends = append(ends, len(keys))
	}
	start := 0
	for k, end := range ends {
		to := &x.rows[state.WorkerOf(state.ShardOf(keys[start:end]), len(x.rows))]
		*to, start = append(*to, rows[k]), end
	}
	x.keyBuf, x.keyEnds = keys, ends
}

func (x *exchange) send(to int) error {
	b := x.pending[to]
	x.pending[to] = nil
	return x.worker.graph.post.send(x.worker, to, x.node, b)
}

// EndEpoch sends the rest. The shift then waits for what others have for it.
func (x *exchange) EndEpoch(op.Emitter) error {
	for to, b := range x.pending {
		if b == nil {
			continue
		}
		if err := x.send(to); err != nil {
			return err
		}
	}
	return nil
}
