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

	pending []*vec.Batch // for each worker; nil while there is nothing
	rows    [][]uint32   // of the batch at hand, for each worker
	keyCols []*vec.Vector
	keyBuf  []byte
}

func newExchange(w *worker, n int, node *plan.Node) *exchange {
	workers := w.graph.config.Workers
	return &exchange{
		worker: w, node: n, key: node.Exchange.Key, columns: node.Types(),
		pending: make([]*vec.Batch, workers), rows: make([][]uint32, workers),
	}
}

func (x *exchange) Push(_ int, in *vec.Batch, out op.Emitter) error {
	workers := len(x.pending)
	if workers == 1 {
		return out(in)
	}
	x.keyCols = in.Pick(x.keyCols[:0], x.key)
	for i := range in.Len() {
		x.keyBuf = vec.AppendKey(x.keyBuf[:0], x.keyCols, i)
		to := state.WorkerOf(state.ShardOf(x.keyBuf), workers)
		x.rows[to] = append(x.rows[to], uint32(i))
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

func (x *exchange) send(to int) error {
	b := x.pending[to]
	x.pending[to] = nil
	return x.worker.graph.post.send(x.worker, to, x.node, b)
}

// EndEpoch returns when this worker has all rows that any worker had for it.
func (x *exchange) EndEpoch(op.Emitter) error {
	for to, b := range x.pending {
		if b == nil {
			continue
		}
		if err := x.send(to); err != nil {
			return err
		}
	}
	return x.worker.graph.post.meet(x.worker, x.node)
}
