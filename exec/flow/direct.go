package flow

import (
	"freshet/exec/meter"
	"freshet/exec/op"
	"freshet/exec/op/expiry"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// In a cluster a view has one graph without workers, which directs a Crew, and on each
// machine a graph with some of them (see part.go). This file is the first kind.

// Crew runs all workers of a graph elsewhere. An error without a SQLSTATE is the cluster's.
type Crew interface {
	// Scanners returns the workers among which input is best divided, in order.
	Scanners() []int
	// Share gives a worker rows that one node emits in the next run.
	Share(node, worker int, rows vec.Chunk) error
	// Run returns a report from each machine. Until then it calls out from several
	// goroutines, but never twice at once for one worker.
	Run(o *Order, out Outlet) ([]Report, error)

	// Awaited is Graph.Awaited, and Keys returns the hot keys of a node on any goroutine.
	Awaited(node int, all bool) [][]byte
	Keys(node int) []meter.Sample
}

// Outlet takes what the workers of a Crew produce.
type Outlet interface {
	Output(worker int, rows vec.Chunk) error
	Forget(worker int, rows vec.Chunk) error
	Failed(worker int, row FailedRow)
}

// FailedRow is a call of RowError on another machine.
type FailedRow struct {
	Node      int
	Row, Text []byte // in exact form, and as a record
	Weight    int64
	Cause     string
}

// Order is what a run needs besides its rows.
type Order struct {
	First, Small bool
	Clock        types.EventTime
	Number       uint64
	KnownFrom    []types.EventTime // none or one
	TTL          []expiry.Time     // for each node, unless all are zero
	Waits        []Wait
	Scans        []ScanOrder
	Replays      []ReplayOrder
}

// ScanOrder is an Input without its rows.
type ScanOrder struct {
	Columns       []int
	Before, After []types.EventTime
}

// ReplayOrder has a dormant node replay one of the graph whose first table is in Group.
type ReplayOrder struct {
	Node, From int
	Group      uint32
}

// Report is what the workers of one machine have to say of a run.
type Report struct {
	Findings op.Findings
	Backlogs map[int][]op.Backlog // by node
	Rows     []int64              // for each node
	Nanos    []int64              // for each node, and then the output
}

// direct has the crew carry out a run that has been prepared.
func (g *Graph) direct(small bool) (err error) {
	crew, o := g.config.Crew, g.order(small)
	scanners := crew.Scanners()
	for n, in := range g.inputs {
		if in == nil {
			continue
		}
		o.Scans = append(o.Scans, ScanOrder{in.Columns, in.Before, in.After})
		if g.config.Dormant != nil && g.config.Dormant[n] {
			continue
		}
		for i, worker := range scanners {
			for _, chunk := range stretch(in.Chunks, i, len(scanners)) {
				if err := crew.Share(n, worker, chunk); err != nil {
					return err
				}
			}
		}
	}
	for n, replay := range g.replays {
		if o.Small = false; replay.From != nil {
			o.Replays = append(o.Replays, ReplayOrder{n, replay.Node, replay.From.config.FirstTable.Group})
			continue
		}
		share := func(to int, b *vec.Batch) error { return crew.Share(n, to, vec.AppendChunk(nil, b)) }
		if err := replay.route(len(g.byID), func(int) bool { return true }, share); err != nil {
			return err
		}
	}
	g.reports, err = crew.Run(o, g.outlet)
	return err
}

func (g *Graph) order(small bool) *Order {
	e := &g.epochs[0]
	o := &Order{First: e.First, Small: small, Clock: e.Clock}
	if e.KnownFrom != nil {
		o.KnownFrom = []types.EventTime{*e.KnownFrom}
	}
	for _, w := range g.waiters {
		o.Waits, o.Number = append(o.Waits, w.Wait), g.epochs[w.Node].Number
	}
	if e.TTL != (expiry.Time{}) {
		for n := range g.epochs {
			o.TTL = append(o.TTL, g.epochs[n].TTL)
		}
	}
	return o
}

// outlet passes a crew's results to the functions of a Config.
type outlet struct {
	config  *Config
	decoded []*vec.Batch // for each worker
}

func (o outlet) Output(worker int, rows vec.Chunk) error {
	return o.pass(worker, rows, o.config.Output)
}

func (o outlet) Forget(worker int, rows vec.Chunk) error {
	return o.pass(worker, rows, o.config.Forget)
}

func (o outlet) Failed(worker int, row FailedRow) { o.config.Failed(worker, row) }

func (o outlet) pass(worker int, rows vec.Chunk, to func(int, *vec.Batch) error) error {
	if o.decoded[worker] == nil {
		o.decoded[worker] = vec.NewBatch(o.config.Plan.Root().Types())
	}
	b := o.decoded[worker]
	defer b.Reset()
	if err := rows.Decode(b, nil); err != nil {
		return err
	}
	return to(worker, b)
}
