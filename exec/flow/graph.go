// Package flow runs a plan's operators on a set of workers, one epoch at a time.
//
// Each worker has an instance of every operator and walks the nodes in order.
// Rows are pushed depth first, so nothing is buffered between two operators of
// one worker, and workers meet only at exchanges. Operators see no goroutine and
// no lock.
package flow

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"freshet/exec/meter"
	"freshet/exec/op"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
	"freshet/state/scratch"
)

// Config describes a graph. Output and RowError are called for several workers
// at once, but never twice at once for the same one.
type Config struct {
	Plan    *plan.Plan
	Workers int
	Env     *fn.Env

	Store *state.Store
	// FirstTable is the ID of the plan's first state table. See Tables.
	FirstTable state.TableID

	// Dormant, unless nil, marks the nodes that have no operator and emit nothing.
	Dormant []bool
	// Meter, unless nil, takes the figures of each run.
	Meter *meter.Relation

	Output   func(worker int, b *vec.Batch) error
	RowError func(worker int, in *vec.Batch, row int, err error) error
	Forget   func(worker int, b *vec.Batch) error // as in op.Config

	// In a cluster, a graph has one of these in place of a Store.
	Courier Courier
	Crew    Crew
	Failed  func(worker int, row FailedRow) // for a Crew, in place of RowError

	// Reserve and Check are set for a one-off query alone. Check is called before
	// every batch, and its error ends the run.
	Reserve func(bytes int) error
	Check   func() error
	Space   *scratch.Space // as in op.Config
}

// Tables returns the IDs of each node's state tables, numbered on from first.
func Tables(p *plan.Plan, first state.TableID) [][]state.TableID {
	tables := make([][]state.TableID, len(p.Nodes))
	for n, node := range p.Nodes {
		if node.Home.Table != 0 {
			first = state.TableID{Group: node.Home.Group, Index: node.Home.Table}
		}
		for range node.State {
			tables[n] = append(tables[n], first)
			first.Index++
		}
	}
	return tables
}

// Scans returns the plan's Scan nodes, in the order of a run's inputs.
func Scans(p *plan.Plan) []*plan.Node {
	return slices.DeleteFunc(slices.Clone(p.Nodes), func(n *plan.Node) bool { return n.Scan == nil })
}

// Input is what one Scan emits in one epoch.
type Input struct {
	// Chunks are divided among the workers in order. Columns picks the scan's
	// columns from them, as in Chunk.Decode.
	Chunks  []vec.Chunk
	Columns []int

	// Read, if set, emits further rows on the first worker.
	Read func(emit op.Emitter) error

	// Before and After are the watermarks of the scan's columns around the epoch.
	// Nil means none.
	Before, After []types.EventTime
}

// Graph is a plan with its operators. It belongs to one goroutine. After a run
// has failed it must not run again.
type Graph struct {
	config    Config
	workers   []*worker // those that are here, in order
	byID      []*worker // nil for one that is elsewhere
	tables    [][]state.TableID
	consumers [][]edge
	epochs    []op.Epoch // for each node; the workers only read them
	marks     watermarks
	waiters   []waiter
	post      *post
	inputs    []*Input // for each node that is a Scan, during a run
	closes    bool     // a watermark alone can cause much work

	rows, nanos []int64 // see takeTallies

	forgiving bool
	replays   map[int]Replay // of dormant nodes, during RunReplays

	shares  map[slot][]vec.Chunk // with a Courier, the input of the next run
	outlet  Outlet               // with a Crew
	reports []Report             // of its last run
}

// edge leads to one input of a node.
type edge struct{ node, input int }

// New builds the operators of a plan over whatever their tables hold.
func New(c Config) (*Graph, error) {
	nodes := c.Plan.Nodes
	g := &Graph{
		config:    c,
		consumers: make([][]edge, len(nodes)),
		byID:      make([]*worker, c.Workers),
		tables:    Tables(c.Plan, c.FirstTable),
		epochs:    make([]op.Epoch, len(nodes)),
		inputs:    make([]*Input, len(nodes)),
		marks:     newWatermarks(c.Plan),
		post:      newPost(len(nodes), c.Workers, c.Courier),
	}
	for n, node := range nodes {
		for input, from := range node.Inputs {
			g.consumers[from] = append(g.consumers[from], edge{n, input})
			g.epochs[n].Before = append(g.epochs[n].Before, g.marks.before[from])
			g.epochs[n].After = append(g.epochs[n].After, g.marks.after[from])
		}
		g.closes = g.closes || slices.ContainsFunc(node.State, func(s plan.State) bool { return s.Retention == plan.ByWatermark || s.Retention == plan.ByInterval })
	}
	g.findWaiters()
	g.startMeter()
	switch {
	case c.Courier != nil:
		g.shares = map[slot][]vec.Chunk{}
	case c.Crew != nil:
		g.outlet = outlet{&g.config, make([]*vec.Batch, c.Workers)}
	default:
		for id := range c.Workers {
			if err := g.Adopt(id, c.Store); err != nil {
				return nil, err
			}
		}
	}
	return g, nil
}

// Marks returns the watermarks of the output columns as the last run left them.
func (g *Graph) Marks() []types.EventTime { return slices.Clone(g.marks.after[len(g.marks.after)-1]) }

// SetClock gives the next runs their time.
func (g *Graph) SetClock(clock types.EventTime) {
	for n := range g.epochs {
		g.epochs[n].Clock = clock
	}
}

// SetKnownFrom gives the next runs their op.Epoch.KnownFrom.
func (g *Graph) SetKnownFrom(time *types.EventTime) {
	for n := range g.epochs {
		g.epochs[n].KnownFrom = time
	}
}

// Findings returns what the operators of all workers have found in the last run.
func (g *Graph) Findings() op.Findings {
	all := g.sumFindings()
	all.Echoes = g.echoes(all.Revived.Count, all.ByOperator)
	return all
}

func (g *Graph) sumFindings() op.Findings {
	all := op.Findings{Due: types.EndOfTime}
	for _, w := range g.workers {
		all.Add(&w.findings)
	}
	for i := range g.reports {
		all.Add(&g.reports[i].Findings)
	}
	return all
}

// inlineRows is the most input that is not worth waking other goroutines for.
const inlineRows = vec.BatchRows

// Run takes one epoch through the graph. First marks the first epoch of the
// plan's life. A panic in an operator comes back as a *Panic.
func (g *Graph) Run(inputs []Input, first bool) error {
	defer clear(g.inputs)
	defer g.bookRun()
	switch small := g.prepare(inputs, first); {
	case g.config.Crew != nil:
		return g.direct(small)
	case small:
		return g.work(1)
	}
	return g.work(len(g.workers))
}

// prepare derives the watermarks of a run, and reports whether it has little to do.
func (g *Graph) prepare(inputs []Input, first bool) (small bool) {
	for _, w := range g.workers {
		w.findings = op.Findings{Due: types.EndOfTime}
	}
	rows, moved := 0, false
	for n, node := range g.config.Plan.Nodes {
		g.epochs[n].First = first
		if node.Scan != nil {
			g.inputs[n], inputs = &inputs[0], inputs[1:]
			moved = moved || !slices.Equal(g.inputs[n].Before, g.inputs[n].After)
			for chunks := g.inputs[n].Chunks; len(chunks) > 0 && rows <= inlineRows; chunks = chunks[1:] { // they may be on disk
				rows += chunks[0].Rows()
			}
		}
		g.marks.derive(n, node, g.inputs[n])
		moved = g.holdBack(n) || moved
	}
	return rows <= inlineRows && (!moved || !g.closes)
}

// stretch returns part i of n that are about equal.
func stretch[T any](all []T, i, n int) []T { return all[len(all)*i/n : len(all)*(i+1)/n] }

// Leads returns the first worker of each goroutine, when so many run some workers.
func Leads(workers []int, goroutines int) (leads []int) {
	goroutines = min(goroutines, len(workers))
	for i := range goroutines {
		leads = append(leads, stretch(workers, i, goroutines)[0])
	}
	return leads
}

// work runs the workers that are here.
func (g *Graph) work(goroutines int) error {
	goroutines = min(goroutines, len(g.workers))
	g.post.shifts = goroutines
	for i := range goroutines {
		s := shift(stretch(g.workers, i, goroutines))
		for _, w := range s {
			w.shift = s
		}
	}
	if g.post.alone() {
		return g.walk(g.workers)
	}
	var others sync.WaitGroup
	for i := 1; i < goroutines; i++ {
		others.Go(func() { g.post.abort(g.walk(stretch(g.workers, i, goroutines))) })
	}
	g.post.abort(g.walk(g.workers[0].shift))
	others.Wait()
	return g.post.reset()
}

// walk finishes each node on the workers of a shift.
func (g *Graph) walk(s shift) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Panic{Cause: fmt.Sprint(cause), Stack: string(debug.Stack())}
		}
	}()
	shareWatch(s)
	defer s[0].charge(g.waiting())
	for n := range g.config.Plan.Nodes {
		s[0].charge(n)
		for _, w := range s {
			if err := w.finish(n); err != nil {
				return err
			}
		}
		if _, exchanges := s[0].nodes[n].operator.(*exchange); exchanges {
			if err := g.post.meet(s, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// Panic is a broken invariant in an operator.
type Panic struct{ Cause, Stack string }

func (p *Panic) Error() string { return "internal error: " + p.Cause }

// Unwrap gives the panic a SQLSTATE.
func (p *Panic) Unwrap() error { return &sql.Error{Code: sql.InternalError, Message: p.Error()} }
