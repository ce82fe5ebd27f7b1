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
	if replay := d.worker.graph.replays[d.node]; replay != nil {
		return replay(d.worker.id, out)
	}
	return nil
}

// Replayer emits one worker's share of all that a node has emitted.
type Replayer func(worker int, out op.Emitter) error

// Replayer returns that of a node, which package takeover has found to have one.
func (g *Graph) Replayer(node int) Replayer {
	return func(worker int, out op.Emitter) error { return op.Replay(g.workers[worker].nodes[node].operator, out) }
}

// Routed returns a Replayer of rows that each worker can read, and of which it
// takes those that an Exchange on key would give it.
func (g *Graph) Routed(key []int, read func(op.Emitter) error) Replayer {
	return func(worker int, out op.Emitter) error {
		var encoded []byte
		return read(func(b *vec.Batch) error {
			cols, rows := b.Pick(nil, key), []uint32{}
			for i := range b.Len() {
				if encoded = vec.AppendKey(encoded[:0], cols, i); state.WorkerOf(state.ShardOf(encoded), len(g.workers)) == worker {
					rows = append(rows, uint32(i))
				}
			}
			own := vec.NewBatch(b.Types())
			own.Gather(b, rows)
			return out(own)
		})
	}
}

// RunReplays is Run, with dormant nodes that emit their past.
func (g *Graph) RunReplays(inputs []Input, replays map[int]Replayer) error {
	g.replays = replays
	defer func() { g.replays = nil }()
	return g.Run(inputs, false)
}

// Restamp applies to one node, until the next SetTTLTime.
func (g *Graph) Restamp(node int, how expiry.Restamp) { g.epochs[node].TTL.Restamp = how }

// Blamed returns the node on whose behalf a worker is calling RowError.
func (g *Graph) Blamed(worker int) int { return g.workers[worker].blamed }
