package crew

import (
	"bytes"
	"encoding/json"
	"errors"

	"freshet/exec/flow"
	"freshet/exec/machine"
	"freshet/exec/meter"
	"freshet/sql"
	"freshet/sql/vec"
	"freshet/state"
	"freshet/state/scratch"
)

// Workers implements machine.Shards.
func (c *Crew) Workers() int { return len(c.config.Images) }

// Open implements machine.Shards.
func (c *Crew) Open(b machine.Blueprint) (flow.Crew, error) {
	stored, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	c.blueprints[b.FirstTable.Group] = stored
	c.tellWorking(command{Verb: open, Blueprints: [][]byte{stored}})
	return view{c, b.FirstTable.Group}, nil
}

func (c *Crew) end(how verb, group uint32) {
	delete(c.blueprints, group)
	c.tellWorking(command{Verb: how, Group: group})
}

// Shut implements machine.Shards.
func (c *Crew) Shut(group uint32) { c.end(shut, group) }

// Drop implements machine.Shards.
func (c *Crew) Drop(group uint32) { c.end(drop, group) }

// Abandon implements machine.Shards.
func (c *Crew) Abandon(group uint32) { c.end(abandon, group) }

// DropTables implements machine.Shards.
func (c *Crew) DropTables(ids []state.TableID) { c.tellWorking(command{Verb: dropTables, Tables: ids}) }

// Sizes implements machine.Shards.
func (c *Crew) Sizes() (all []state.TableSize) {
	replies, _ := c.callWorking(command{Verb: sizes}) // the crew has failed
	for _, r := range replies {
		all = append(all, r.Sizes...)
	}
	return all
}

// EndEpoch implements machine.Shards.
func (c *Crew) EndEpoch() {
	if c.ran {
		c.ran = false
		c.tellWorking(command{Verb: endEpoch})
	}
}

// view is the flow.Crew of one view.
type view struct {
	*Crew
	group uint32
}

func (v view) Scanners() []int { return v.layout.Load().scanners }

func (v view) Share(node, worker int, rows vec.Chunk) error {
	if scratch.MappingOf(rows) != nil { // which may end before the stream does
		rows = bytes.Clone(rows)
	}
	s := v.layout.Load().owners[worker]
	if err := s.link.Send(label{kind: shareKind, node: node, worker: worker}.on(rows)); err != nil {
		s.link.Close()
		<-s.ctx.Done()
	}
	return s.Err()
}

// Run waits for all hosts even after an error, so that no output comes late.
func (v view) Run(o *flow.Order, out flow.Outlet) (reports []flow.Report, first error) {
	v.runs++
	v.ran = true
	v.outlet.Store(&out)
	working := v.layout.Load().working
	answers := make(chan answer, len(working))
	for _, s := range working {
		s.ask(command{Verb: run, Group: v.group, Run: v.runs, Order: o}, answers)
	}
	for range working {
		a := <-answers
		err := a.err()
		if err == nil {
			reports = append(reports, *a.Report)
			continue
		}
		if first == nil {
			v.tellWorking(command{Verb: abort, Run: v.runs})
		}
		if _, ofView := errors.AsType[*sql.Error](err); first == nil || !ofView && !errors.Is(err, errAborted) {
			first = err
		}
	}
	return reports, first
}

func (v view) Awaited(node int, all bool) (found [][]byte) {
	replies, _ := v.callWorking(command{Verb: awaited, Group: v.group, Node: node, All: all}) // the crew has failed
	for _, r := range replies {
		found = append(found, r.Awaited...)
	}
	return found
}

func (v view) Keys(node int) (all []meter.Sample) {
	replies, _ := v.callWorking(command{Verb: keys, Group: v.group, Node: node}) // likewise
	for _, r := range replies {
		all = append(all, r.Samples...)
	}
	return all
}
