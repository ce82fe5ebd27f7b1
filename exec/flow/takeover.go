package flow

import (
	"freshet/exec/op"
	"freshet/exec/op/expiry"
	"freshet/sql/vec"
	"freshet/state"
)

// dormant stands in for a node that a new plan will take over from a running one.
type dormant struct {
	worker *worker
	node   int
}

func (dormant) Push(int, *vec.Batch, op.Emitter) error { return nil }

func (d dormant) EndEpoch(out op.Emitter) error {
	w := d.worker
	switch replay, ok := w.graph.replays[d.node]; {
	case !ok:
		return w.emitChunks(d.node, w.graph.shares[slot{d.node, w.id}], nil)
	case replay.From != nil:
		return op.Replay(replay.From.byID[w.id].nodes[replay.Node].operator, out)
	default:
		return replay.route(len(w.graph.byID), func(to int) bool { return to == w.id }, func(_ int, b *vec.Batch) error { return out(b) })
	}
}

// Replay is where a dormant node finds all that it has emitted.
type Replay struct {
	// From, if set, has it in a node, which package takeover has found able to replay.
	From *Graph
	Node int

	// Otherwise each worker takes those rows of Read that an Exchange on Key would give it.
	Read func(op.Emitter) error
	Key  []int
}

// route reads the rows, and hands out those of the wanted workers.
func (r Replay) route(workers int, wanted func(worker int) bool, out func(worker int, b *vec.Batch) error) error {
	var encoded []byte
	return r.Read(func(b *vec.Batch) error {
		cols, rows := b.Pick(nil, r.Key), make([][]uint32, workers)
		for i := range b.Len() {
			encoded = vec.AppendKey(encoded[:0], cols, i)
			if to := state.WorkerOf(state.ShardOf(encoded), workers); wanted(to) {
				rows[to] = append(rows[to], uint32(i))
			}
		}
		for to, own := range rows {
			if len(own) == 0 {
				continue
			}
			part := vec.NewBatch(b.Types())
			part.Gather(b, own)
			if err := out(to, part); err != nil {
				return err
			}
		}
		return nil
	})
}

// RunReplays is Run, with dormant nodes that emit their past.
func (g *Graph) RunReplays(inputs []Input, replays map[int]Replay) error {
	g.replays = replays
	defer func() { g.replays = nil }()
	return g.Run(inputs, false)
}

// Restamp applies to one node, until the next SetTTLTime.
func (g *Graph) Restamp(node int, how expiry.Restamp) { g.epochs[node].TTL.Restamp = how }

// Blamed returns the node on whose behalf a worker is calling RowError.
func (g *Graph) Blamed(worker int) int { return g.byID[worker].blamed }
