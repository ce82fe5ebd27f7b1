package machine

import (
	"errors"
	"slices"

	"freshet/exec/flow"
	"freshet/exec/intake"
	"freshet/planner/plan"
	"freshet/state"
)

// Shards holds the state of all operators in a cluster, and runs them. The machine's
// own store then has only rows, logs and the catalog. A method that returns no error
// leaves its failure to a later run, and to whoever owns the machine.
type Shards interface {
	// Workers returns how many each view has, wherever they are.
	Workers() int
	// Open builds the operators of a view, in place of any that it had. Those that
	// it takes over keep their caches. Shut ends them, and leaves the tables.
	Open(Blueprint) (flow.Crew, error)
	Shut(group uint32)

	// These are as on a state.Store. The first two also Shut.
	Drop(group uint32)
	Abandon(group uint32)
	DropTables([]state.TableID)
	Sizes() []state.TableSize

	EndEpoch()
}

// Blueprint is what the operators of a view are built from.
type Blueprint struct {
	Plan       *plan.Plan
	Zone       string
	FirstTable state.TableID
	Dormant    []bool
	Edited     bool
}

// DecodeBlueprint reads one from JSON, unless it comes from a release that plans otherwise.
func DecodeBlueprint(data []byte) (b Blueprint, err error) {
	if err = decodeJSON(data, &b); err == nil && (b.Plan == nil || b.Plan.Version != plan.Version) {
		err = errors.New("the leader's plans have another version: run the same release on all nodes")
	}
	return b, err
}

// delegate hands a view's workers to the cluster, if there is one. Without state
// they would only send the rows there and back.
func (m *Machine) delegate(n *node, c *flow.Config) (err error) {
	shards := m.config.Shards
	if shards == nil {
		return nil
	}
	if !slices.ContainsFunc(n.Plan.Nodes, func(step *plan.Node) bool { return len(step.State) > 0 }) {
		shards.Shut(c.FirstTable.Group)
		return nil
	}
	v := n.view
	c.Store, c.Workers = nil, shards.Workers()
	c.Failed = func(worker int, f flow.FailedRow) {
		v.errors[worker].serial = n.Plan.Serial(f.Node)
		v.errors[worker].addExact(f.Row, f.Weight, intake.Failed, f.Cause, func() []byte { return f.Text })
	}
	c.Crew, err = shards.Open(Blueprint{n.Plan, n.Zone, c.FirstTable, c.Dormant, n.Edited})
	return err
}

func (m *Machine) dropTables(ids []state.TableID) {
	if m.config.Shards != nil {
		m.config.Shards.DropTables(ids)
	} else {
		m.store.DropTables(ids)
	}
}

// Usage measures all tables, wherever they are.
func (m *Machine) Usage() state.Usage {
	usage := m.store.Usage()
	if m.config.Shards != nil {
		usage.Include(m.config.Shards.Sizes())
	}
	return usage
}
