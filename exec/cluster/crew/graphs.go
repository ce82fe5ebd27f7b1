package crew

import (
	"context"
	"time"

	"freshet/exec/flow"
	"freshet/exec/machine"
	"freshet/exec/meter"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// graph is a host's part of one view.
type graph struct {
	*flow.Graph
	group uint32
	meter *meter.Relation
	err   error // why its operators could not be built, which the next run reports
}

// share is input of the next run.
type share struct {
	node, worker int
	rows         vec.Chunk
}

func (h *host) keep(s share) error {
	if s.worker >= len(h.parcels) || h.parcels[s.worker] == nil {
		return errProtocol
	}
	s.rows = h.parcels[s.worker].Store().Space.Keep(s.rows)
	h.shares = append(h.shares, s)
	return nil
}

func (h *host) obeyView(c *command, r *reply) error {
	switch g := h.graphs[c.Group]; {
	case c.Verb == open:
		return h.open(c.Blueprints)
	case c.Verb == run && g != nil:
		return h.run(g, c, r)
	case c.Verb == awaited && g != nil:
		r.Awaited = g.Awaited(nil, c.Node, c.All)
	case c.Verb == keys:
		if g != nil && c.Node < len(g.meter.Operators) { // it comes from any goroutine, so the view may have changed
			r.Samples = g.meter.Operators[c.Node].Samples()
		}
	case c.Verb == dropTables:
		for p := range h.own {
			p.Store().DropTables(c.Tables)
		}
	case c.Verb == shut || c.Verb == drop || c.Verb == abandon:
		delete(h.graphs, c.Group)
		h.shares = nil // of a run that the leader has given up
		for p := range h.own {
			switch c.Verb {
			case drop:
				p.Store().Drop(c.Group)
			case abandon:
				p.Store().Abandon(c.Group)
			}
		}
	default:
		return errProtocol
	}
	return nil
}

func (h *host) open(blueprints [][]byte) error {
	for _, stored := range blueprints {
		b, err := machine.DecodeBlueprint(stored)
		if err != nil {
			return err
		}
		zone, err := types.LoadZone(b.Zone)
		if err != nil {
			return err
		}
		g := &graph{group: b.FirstTable.Group, meter: meter.New(len(b.Plan.Nodes), 0)}
		if g.Graph, err = flow.New(h.flowConfig(g, b, zone)); err != nil {
			return err
		}
		if h.graphs[g.group] = g; b.Edited {
			g.Forgive()
		}
		for p := range h.own {
			g.adopt(p)
		}
	}
	return nil
}

func (h *host) flowConfig(g *graph, b machine.Blueprint, zone *time.Location) flow.Config {
	sendAs := func(k kind) func(int, *vec.Batch) error {
		return func(worker int, rows *vec.Batch) error {
			if rows.Len() == 0 {
				return nil
			}
			return h.leader.Send(label{kind: k, worker: worker}.on(vec.AppendChunk(nil, rows)))
		}
	}
	return flow.Config{
		Plan: b.Plan, Workers: len(h.parcels), Env: &fn.Env{Zone: zone}, Meter: g.meter, FirstTable: b.FirstTable, Dormant: b.Dormant,
		Courier: &h.mail, Output: sendAs(outputKind), Forget: sendAs(forgetKind),
		RowError: func(worker int, in *vec.Batch, row int, cause error) error {
			return h.leader.tell(&reply{Worker: worker, Failed: &flow.FailedRow{
				Node: g.Blamed(worker), Row: vec.AppendRow(nil, in.Cols, row), Text: form.AppendRecord(nil, in.Cols, row, zone),
				Weight: in.Weights[row], Cause: cause.Error(),
			}})
		},
	}
}

func (g *graph) adopt(p *parcel) {
	if g.err == nil {
		g.err = p.Store().Reopening(g.group, func() error { return g.Adopt(p.id, p.Store()) })
	}
}

// run fails only for what is not the view's own fault.
func (h *host) run(g *graph, c *command, r *reply) error {
	for _, s := range h.shares {
		g.Share(s.node, s.worker, s.rows)
	}
	clear(h.shares)
	h.shares = h.shares[:0]
	report, err := flow.Report{}, g.err
	if err == nil {
		find := func(group uint32) *flow.Graph { return h.graphs[group].Graph }
		report, err = g.Obey(c.Order, h.server.Workers, find, func() { h.mail.setRun(c.Run, g.Graph) })
	}
	if h.mail.setRun(c.Run, nil); h.ctx.Err() != nil { // its stores have stopped, which is no failure of the view
		return context.Cause(h.ctx)
	}
	if r.Report, r.Fault = &report, faultOf(err); err != nil && !r.Fault.ofView() {
		return err
	}
	return nil
}
