package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"freshet/exec"
	"freshet/sql"
)

// figuresPatience is how long a list of the nodes waits for one that is busy.
const figuresPatience = time.Second

// Nodes implements exec.Cluster.
func (r *reign) Nodes(ctx context.Context) []exec.Node {
	ctx, cancel := context.WithTimeout(ctx, figuresPatience)
	defer cancel()
	s, _ := r.watch.look()
	roll, owners := r.members.roll(), r.owners()
	nodes := make([]exec.Node, len(s.Members))
	var asking sync.WaitGroup
	defer asking.Wait()
	for i, m := range s.Members {
		n, g := &nodes[i], roll.guests[m.Name]
		*n = exec.Node{Name: m.Name, Address: m.Address, Version: m.Version, Leader: m.Name == r.Name(), Workers: m.Workers, StartedAt: m.StartedAt}
		for parcel, owner := range owners {
			if owner == m.Name {
				n.Parcels, n.Shards = n.Parcels+1, n.Shards+shardsOf(parcel, len(owners))
			}
		}
		if n.State = roll.stateOf(m.Name, n.Parcels); !g.seated() {
			continue
		}
		asking.Go(func() {
			if f, err := g.seat.Figures(ctx); err == nil {
				n.Figures = new(exec.NodeFigures(f))
			}
		})
	}
	return nodes
}

func (r roll) stateOf(name string, parcels int) exec.NodeState {
	switch g := r.guests[name]; {
	case g == nil || g.since.IsZero() || g.seated() && !g.introduced:
		return exec.NodeJoining
	case !g.seated():
		return exec.NodeMissing
	case !r.isDrained(name):
		return exec.NodeActive
	case parcels > 0:
		return exec.NodeDraining
	}
	return exec.NodeDrained
}

// Drain implements exec.Cluster.
func (r *reign) Drain(ctx context.Context, name string, drained bool) error {
	if err := r.mark(name, drained); err != nil {
		return err
	}
	if err := r.record(); err != nil {
		return errInterrupted(err)
	}
	for drained {
		roll := r.members.roll()
		switch {
		case !roll.isDrained(name):
			return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "node %q was resumed, or has gone, before it was drained", name)
		case roll.settled[name] && !slices.Contains(r.owners(), name):
			return nil
		}
		select {
		case <-roll.changed:
		case <-time.After(balanceInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.closing.Done():
			return errInterrupted(context.Cause(r.closing))
		}
	}
	return nil
}

func errInterrupted(cause error) error {
	return sql.Errorf(sql.AdminShutdown, sql.NoPos, "the cluster is recovering: %v", cause).WithHint("Connect again, and repeat the statement.")
}

func (r *reign) mark(name string, drained bool) (err error) {
	m := &r.members
	m.update(func() {
		now := roll{guests: m.guests, drained: m.drained}
		switch g := m.guests[name]; {
		case g == nil:
			err = sql.Errorf(sql.UndefinedObject, sql.NoPos, "node %q does not exist", name).WithHint("freshet.nodes lists the names.")
		case !drained:
			delete(m.drained, name)
		case !slices.ContainsFunc(now.active(), func(other string) bool { return other != name }):
			err = sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "no other node could take the shards of %q", name).
				WithHint("Start another node, or use ALTER SYSTEM RESUME NODE on one that is drained.")
		default:
			m.drained[name] = g.Incarnation
			delete(m.settled, name)
		}
	})
	return err
}
