package flow

import (
	"slices"

	"freshet/exec/op"
	"freshet/sql/vec"
	"freshet/state"
)

// A graph with a Courier is one machine's part of a view. It starts without workers,
// and runs when it is ordered to (see direct.go).

// Courier reaches the other parts of a graph, in the order of its calls.
type Courier interface {
	// Others returns how many other machines have workers.
	Others() int
	Send(Letter) error
	// Arrive tells them all that this one has sent all that it has for an exchange.
	Arrive(node int) error
}

// Letter is rows for one worker's side of an exchange.
type Letter struct {
	Node, Worker int
	Counted      bool // its sender needs to hear when it is taken
	Rows         vec.Chunk
}

// Adopt builds a worker's operators over whatever its store holds.
func (g *Graph) Adopt(id int, store *state.Store) error {
	w, err := newWorker(g, id, store)
	if err != nil {
		return err
	}
	at, _ := slices.BinarySearchFunc(g.workers, id, func(w *worker, id int) int { return w.id - id })
	g.workers, g.byID[id] = slices.Insert(g.workers, at, w), w
	w.startMeter()
	if g.forgiving {
		w.forgive()
	}
	return nil
}

// Release forgets a worker.
func (g *Graph) Release(id int) {
	if w := g.byID[id]; w != nil {
		w.stopMeter()
		g.workers, g.byID[id] = slices.DeleteFunc(g.workers, func(other *worker) bool { return other == w }), nil
	}
}

// Share is Crew.Share for one of its workers.
func (g *Graph) Share(node, worker int, rows vec.Chunk) {
	g.shares[slot{node, worker}] = append(g.shares[slot{node, worker}], rows)
}

// Obey carries out its part of a run on some goroutines. Graphs finds those to replay.
// Once it has called started, the graph takes mail.
func (g *Graph) Obey(o *Order, goroutines int, graphs func(group uint32) *Graph, started func()) (Report, error) {
	defer clear(g.inputs)
	defer clear(g.shares)
	g.SetClock(o.Clock)
	g.SetWaits(o.Number, o.Waits)
	if g.SetKnownFrom(nil); len(o.KnownFrom) > 0 {
		g.SetKnownFrom(&o.KnownFrom[0])
	}
	for n, t := range o.TTL {
		g.epochs[n].TTL = t
	}
	g.replays = make(map[int]Replay, len(o.Replays))
	defer clear(g.replays)
	for _, r := range o.Replays {
		g.replays[r.Node] = Replay{From: graphs(r.Group), Node: r.From}
	}
	inputs := make([]Input, len(o.Scans))
	for i, s := range o.Scans {
		inputs[i] = Input{Columns: s.Columns, Before: s.Before, After: s.After}
	}
	if g.prepare(inputs, o.First); o.Small {
		goroutines = 1
	}
	g.post.change(func() { clear(g.post.untaken) })
	g.post.others = g.config.Courier.Others()
	started()
	if err := g.work(goroutines); err != nil {
		return Report{}, err
	}
	return g.report(), nil
}

func (g *Graph) report() Report {
	r := Report{Findings: g.sumFindings()}
	for _, w := range g.waiters {
		if r.Backlogs == nil {
			r.Backlogs = map[int][]op.Backlog{}
		}
		r.Backlogs[w.Node] = g.backlogs(w.Node)
	}
	r.Rows, r.Nanos = g.takeTallies()
	return r
}

// The methods below may be called from any goroutine.

// Deliver takes a letter. Taken, unless nil, is called when a worker opens it.
func (g *Graph) Deliver(l Letter, taken func()) {
	p := g.post
	p.change(func() {
		p.inboxes[l.Worker] = append(p.inboxes[l.Worker], letter{node: l.Node, rows: l.Rows, taken: taken})
	})
}

// Taken says that a counted letter has been opened.
func (g *Graph) Taken(node, worker int) {
	g.post.change(func() { g.post.untaken[slot{node, worker}]-- })
}

// Arrived says that another machine has called Arrive.
func (g *Graph) Arrived(node int) { g.post.change(func() { g.post.arrived[node]++ }) }

// Abort ends the present run, and fails any later one.
func (g *Graph) Abort(cause error) { g.post.abort(cause) }
