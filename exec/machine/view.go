package machine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"freshet/exec/flow"
	"freshet/exec/meter"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// view is the running plan of a materialized view or a sink.
type view struct {
	graph      *flow.Graph
	scans      []*plan.Node
	zone       *time.Location
	collectors []*stored.Netter // for each worker
	errors     []leftOut        // for each worker
	forgetting []forgetting     // for each worker
}

// start builds the operators of a view.
func (m *Machine) start(n *node) (err error) {
	v := n.view
	if v.zone, err = types.LoadZone(n.Zone); err != nil {
		return err
	}
	v.scans = flow.Scans(n.Plan)
	n.Meter = meter.New(len(n.Plan.Nodes), len(v.scans))
	c := flow.Config{
		Plan: n.Plan, Workers: m.config.Workers, Env: &fn.Env{Zone: v.zone}, Meter: n.Meter,
		Store: m.store, FirstTable: stored.FirstOperatorID(n.Definition.Relation), Forget: n.forget, Dormant: n.dormantNodes(),
		Output: func(worker int, b *vec.Batch) error {
			v.collectors[worker].Add(b)
			return nil
		},
		RowError: func(worker int, in *vec.Batch, row int, err error) error {
			v.errors[worker].serial = n.Plan.Serial(v.graph.Blamed(worker))
			v.errors[worker].addError(in, row, err, v.zone)
			return nil
		},
	}
	if err := m.delegate(n, &c); err != nil {
		return err
	}
	v.errors, v.forgetting = make([]leftOut, c.Workers), make([]forgetting, c.Workers)
	for range c.Workers {
		v.collectors = append(v.collectors, stored.NewNetter(n.Definition.Relation, n.space, c.Workers))
	}
	if v.graph, err = flow.New(c); err == nil && n.Edited {
		v.graph.Forgive()
	}
	return err
}

// runView takes an epoch through one view, if any of its inputs has changed.
// Whatever has a SQLSTATE fails the view alone; any other error is the store's.
func (m *Machine) runView(e *epoch, n *node) error {
	if cause := m.knownFailure(e, n); cause != "" {
		m.fail(n, cause)
		return nil
	}
	err := m.compute(e, n)
	if _, ok := errors.AsType[*sql.Error](err); !ok {
		return err
	}
	event := m.config.Log.Error().Str("relation", n.DisplayName()).Err(err)
	if crash, ok := errors.AsType[*flow.Panic](err); ok {
		event = event.Str("stack", crash.Stack)
	}
	event.Msg("a view has failed")
	e.outcome(n).Failure = err.Error()
	m.fail(n, err.Error())
	return nil
}

func (m *Machine) knownFailure(e *epoch, n *node) string {
	if outcome := e.Outcomes[n.ID]; outcome != nil && outcome.Failure != "" {
		return outcome.Failure
	}
	for _, id := range n.Ancestors {
		if input := m.nodes[id]; input != nil && input.Failure != "" {
			return fmt.Sprintf(inputFailure+"%q has failed", input.DisplayName())
		}
	}
	return ""
}

func (m *Machine) fail(n *node, cause string) {
	n.touch()
	n.Failure, n.view = cause, nil
	m.store.Abandon(uint32(n.ID))
	if m.config.Shards != nil {
		m.config.Shards.Abandon(uint32(n.ID))
	}
	m.failSuccession(n)
}

func (e *epoch) outcome(n *node) *Outcome {
	if e.Outcomes == nil {
		e.Outcomes = map[catalog.ID]*Outcome{}
	}
	if e.Outcomes[n.ID] == nil {
		e.Outcomes[n.ID] = new(Outcome)
	}
	return e.Outcomes[n.ID]
}

func (m *Machine) compute(e *epoch, n *node) error {
	v, first := n.view, slices.Contains(e.Created, n.Definition)
	if first {
		if err := m.start(n); err != nil {
			return err
		}
	}
	if n.Born != 0 && n.arrival == nil && !m.age(n) && !m.fed(e, n) && !m.woken(e, n) {
		return nil
	}
	n.touch()
	inputs := make([]flow.Input, len(v.scans))
	for i := range inputs {
		var err error
		if inputs[i], err = m.timedInput(e, n, i); err != nil {
			return err
		}
	}
	if err := m.settleMarks(e, n, inputs); err != nil {
		return err
	}
	m.tellTTL(e, n)
	n.restampArrived()
	if err := m.runTimed(e, n, inputs, first); err != nil {
		return err
	}
	n.Marks = v.graph.Marks()
	if err := m.meteredCollect(e, n); err != nil {
		return err
	}
	if err := m.countErrors(e, n); err != nil {
		return err
	}
	if n.Born == 0 && n.caughtUp(e.Epoch) && n.Takeover == nil {
		n.Born = e.Epoch
		m.catalog = m.catalog.With(n.Definition.Relation)
		if n.Kind == catalog.Sink {
			n.entries, n.BornBytes = nil, n.LogBytes
		}
	}
	return nil
}

// fed reports whether the epoch has rows or a new watermark for a view.
func (m *Machine) fed(e *epoch, n *node) bool {
	for i, node := range n.view.scans {
		scan := node.Scan
		input := m.nodes[scan.Relation]
		if len(input.changes) > 0 || e.slices[feedID{n.ID, i}] != nil || m.idle(n, i) != n.Feeds[i].Idle {
			return true
		}
		for j, c := range scan.Columns {
			if input.Kind != catalog.Source && input.Marks[c] > n.Feeds[i].Marks[j] {
				return true
			}
		}
	}
	return false
}

// input returns what scan i of a view emits in this epoch.
func (m *Machine) input(e *epoch, n *node, i int) (flow.Input, error) {
	scan, feed := n.view.scans[i].Scan, &n.Feeds[i]
	from := m.nodes[scan.Relation]
	columns := append([]int{}, scan.Columns...) // never nil, which would mean all
	switch {
	case feed.Progress != nil:
		in := flow.Input{After: sourceMarks(from.Definition.Relation, columns, feed.Progress.Watermark)}
		if slice := e.slices[feedID{n.ID, i}]; slice != nil {
			in.Chunks = n.takeComputed(e, slice)
		}
		return in, nil
	case feed.Backfill != nil:
		chunks, marks, err := m.backfill(e, n, i, from)
		return flow.Input{Chunks: chunks, Columns: columns, After: pickMarks(marks, columns)}, err
	}
	return flow.Input{Chunks: from.changes, Columns: columns, After: pickMarks(from.Marks, columns)}, nil
}

// parallelRows is the least number of rows that a worker nets on a goroutine of its own.
const parallelRows = 1024

// collect stores the net output of all workers.
func (m *Machine) collect(e *epoch, n *node) error {
	collectors := n.view.collectors
	parts := make([]stored.Changes, len(collectors))
	runs, errs := make([]*state.Run, len(collectors)), make([]error, len(collectors))
	var others sync.WaitGroup
	for w, collector := range collectors {
		net := func() {
			parts[w], errs[w] = collector.Take()
			if n.entries != nil && errs[w] == nil {
				runs[w], errs[w] = n.writes(w, slices.Concat(parts[w].Retractions, parts[w].Insertions))
			}
		}
		if w < len(collectors)-1 && collector.Rows() >= parallelRows {
			others.Go(net)
		} else {
			net()
		}
	}
	others.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if runs = slices.DeleteFunc(runs, func(r *state.Run) bool { return r == nil }); len(runs) > 0 {
		n.entries.Apply(runs...)
	}
	n.bookForgotten()
	var all stored.Changes
	for _, part := range parts {
		all.Retractions = append(all.Retractions, part.Retractions...)
		all.Insertions = append(all.Insertions, part.Insertions...)
		all.Digest += part.Digest
	}
	e.noteDigest(n, all.Digest)
	changes, err := n.withDifference(append(all.Retractions, all.Insertions...))
	if err != nil {
		return err
	}
	return m.logChanges(e, n, changes)
}
