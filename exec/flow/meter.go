package flow

import (
	"slices"
	"time"

	"freshet/exec/meter"
	"freshet/planner/plan"
	"freshet/sql/vec"
)

// tally is what one worker has counted in the present run. Its methods do nothing
// in a graph without a meter.
type tally struct {
	rows []int64         // that each node has emitted
	keys []*meter.Sketch // for each node; nil for most

	own   stopwatch
	watch *stopwatch // of the goroutine that runs the worker
}

// stopwatch divides a goroutine's time among the nodes, then the output, then waiting.
type stopwatch struct {
	spent   []time.Duration
	account int
	since   time.Duration
}

var origin = time.Now()

func (g *Graph) startMeter() {
	c := &g.config
	if c.Meter == nil {
		return
	}
	g.rows, g.nanos = make([]int64, len(c.Plan.Nodes)), make([]int64, g.waiting())
	for n, node := range c.Plan.Nodes {
		of := &c.Meter.Operators[n]
		if of.Key = dividesBy(c.Plan, node); c.Crew != nil {
			of.Elsewhere = func() []meter.Sample { return c.Crew.Keys(n) }
		}
	}
}

func (w *worker) startMeter() {
	g, c := w.graph, &w.graph.config
	if c.Meter == nil {
		return
	}
	w.rows, w.keys = make([]int64, len(w.nodes)), make([]*meter.Sketch, len(w.nodes))
	w.own = stopwatch{spent: make([]time.Duration, g.waiting()+1), account: g.waiting()}
	for n := range w.nodes {
		if of := &c.Meter.Operators[n]; len(of.Key) > 0 {
			w.keys[n] = &meter.Sketch{Key: of.Key, Zone: c.Env.Zone}
			of.Sketches = append(of.Sketches, w.keys[n])
		}
	}
}

func (w *worker) stopMeter() {
	for n, sketch := range w.keys {
		of := &w.graph.config.Meter.Operators[n]
		of.Sketches = slices.DeleteFunc(of.Sketches, func(s *meter.Sketch) bool { return s == sketch })
	}
}

// dividesBy returns the input columns by which a node sorts rows into groups or
// shards. After a Combine a hot key no longer shows.
func dividesBy(p *plan.Plan, node *plan.Node) []int {
	switch {
	case node.Combine != nil:
		return node.Combine.Group
	case node.Exchange != nil && p.Nodes[node.Inputs[0]].Combine == nil:
		return node.Exchange.Key
	}
	return nil
}

// The accounts of a stopwatch that follow those of the nodes.
func (g *Graph) output() int  { return len(g.consumers) }
func (g *Graph) waiting() int { return len(g.consumers) + 1 }

// shareWatch precedes running some workers on one goroutine.
func shareWatch(workers []*worker) {
	for _, w := range workers {
		if w.rows != nil {
			w.watch = &workers[0].own
		}
	}
}

// charge books the time from now on to an account, and returns the one before.
func (t *tally) charge(account int) (was int) {
	s := t.watch
	if s == nil {
		return 0
	}
	was, now := s.account, time.Since(origin)
	s.spent[was] += now - s.since
	s.account, s.since = account, now
	return was
}

func (t *tally) emitted(n int, b *vec.Batch) {
	if t.rows != nil {
		t.rows[n] += int64(b.Len())
	}
}

// enter is charge, for a node that takes a batch.
func (w *worker) enter(n int, b *vec.Batch) (was int) {
	if w.keys != nil && w.keys[n] != nil {
		w.keys[n].Observe(int64(w.graph.epochs[n].Clock), b)
	}
	return w.charge(n)
}

// takeTallies returns what all workers have counted since its last call, until the next.
func (g *Graph) takeTallies() (rows, nanos []int64) {
	clear(g.rows)
	clear(g.nanos)
	for _, w := range g.workers {
		accumulate(g.rows, w.rows)
		accumulate(g.nanos, w.own.spent[:len(g.nanos)])
		clear(w.rows)
		clear(w.own.spent)
	}
	for _, r := range g.reports {
		accumulate(g.rows, r.Rows)
		accumulate(g.nanos, r.Nanos)
	}
	return g.rows, g.nanos
}

func accumulate[T ~int64](sums []int64, terms []T) {
	for i, term := range terms {
		sums[i] += int64(term)
	}
}

// bookRun moves the tallies of a run to the meter.
func (g *Graph) bookRun() {
	m := g.config.Meter
	if m == nil {
		return
	}
	clock := int64(g.epochs[0].Clock)
	rows, nanos := g.takeTallies()
	for n := range m.Operators {
		m.Operators[n].Rows.Add(clock, rows[n])
		m.Operators[n].Nanos.Add(clock, nanos[n])
	}
	m.Store.Nanos.Add(clock, nanos[g.output()])
}
