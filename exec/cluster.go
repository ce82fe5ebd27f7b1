package exec

import (
	"context"
	"time"
)

// Cluster is what the engine of a leader has of the other nodes. Package cluster
// provides it, for the life of one engine.
type Cluster interface {
	// Leading reports whether no other node can have become the leader by now.
	Leading() bool

	// Nodes lists the nodes by name. It waits only briefly for their figures.
	Nodes(ctx context.Context) []Node
	// Drain moves all shards off a node and waits for that, or else lets it have some again.
	Drain(ctx context.Context, name string, drained bool) error
}

// Node describes one node of a cluster.
type Node struct {
	Name, Address, Version string
	State                  NodeState
	Leader                 bool
	Workers                int
	Parcels, Shards        int
	StartedAt              time.Time

	Figures *NodeFigures // nil if it has not answered
}

// NodeState says what part a node plays.
type NodeState string

// The states of a node.
const (
	NodeJoining  NodeState = "joining"
	NodeActive   NodeState = "active"
	NodeDraining NodeState = "draining"
	NodeDrained  NodeState = "drained"
	NodeMissing  NodeState = "missing"
)

// NodeFigures are what a node says of itself.
type NodeFigures struct {
	MemoryBytes, DiskBytes, UnfetchedBytes int64 // of its shards
	SentBytes, ReceivedBytes               int64 // to and from other nodes

	// The gaps between the renewals of its lease.
	GapP50, GapP99, GapP999, GapMax time.Duration
	LeaseTimeout                    time.Duration
}

// Leading reports whether this engine may still show or deliver what it has. Only a
// cluster's former leader may not.
func (e *Engine) Leading() bool { return e.config.Cluster == nil || e.config.Cluster.Leading() }

// Abort fails the engine.
func (e *Engine) Abort(cause error) { e.fail(cause) }

// interrupted follows a failure of a cluster's Home, which waits out all that can pass.
func (e *Engine) interrupted(cause error) error {
	e.fail(cause)
	return e.errFailed()
}

// Failure returns the cause, once Failed is closed.
func (e *Engine) Failure() error { return e.failure }

// BetweenCheckpoints holds all epochs for a call of work, when no checkpoint is running.
// That is given the last epoch, which may not be durable yet.
func (e *Engine) BetweenCheckpoints(work func(epoch uint64) error) error {
	var result error
	done := make(chan struct{})
	err := e.submit(&request{run: func(d *draft) error {
		l := d.loop
		l.checkpoints.between = append(l.checkpoints.between, func() {
			result = work(l.latest.Epoch)
			close(done)
		})
		return nil
	}})
	if err == nil {
		err = e.waitFor(context.Background(), done)
	}
	if err != nil {
		return err
	}
	return result
}
