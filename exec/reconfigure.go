package exec

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"freshet/exec/connector/registry"
	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql/catalog"
)

// reconfigured returns the relations whose connectors have other options in one
// catalog than in an earlier one, be it through a secret.
func reconfigured(before, after *catalog.Catalog) (changed []*catalog.Relation) {
	for _, r := range after.Relations() {
		old := before.Relation(r.ID)
		if old == nil || old.Connector == nil {
			continue
		}
		if old.Connector.Skips != r.Connector.Skips || !maps.Equal(old.Connector.Resolved(before.Access()), r.Connector.Resolved(after.Access())) {
			changed = append(changed, r)
		}
	}
	return changed
}

// tryOptions checks each connector to which s would give other options, so that
// a mistake stops none that is running.
func (e *Engine) tryOptions(ctx context.Context, s *plan.Alter) error {
	after, env := s.Catalog.With(s.Relations...), e.env
	if s.Access != nil {
		after = after.WithAccess(s.Access)
	}
	env.Access = after.Access
	for _, r := range reconfigured(s.Catalog, after) {
		err := registry.Conceal(env, r, registry.Check(ctx, env, r))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s %q keeps its old options: %w", r.Kind, r.DisplayName(), err)
		}
	}
	return nil
}

// renewConnectors starts anew those whose options the latest epoch has changed.
// They go on from what is journaled, as after a restart of the server.
func (l *loop) renewConnectors() {
	before := l.connectors.catalog.Swap(l.latest.Catalog)
	if before == nil || before == l.latest.Catalog {
		return
	}
	readers, sinks := l.connectors.running()
	readers, sinks = slices.Clone(readers), maps.Clone(sinks)
	owners := map[catalog.ID]bool{}
	renewed := reconfigured(before, l.latest.Catalog)
	l.stopDeliveries(func(id catalog.ID) bool {
		return slices.ContainsFunc(renewed, func(r *catalog.Relation) bool { return r.ID == id })
	})
	for _, r := range renewed {
		if delivery := sinks[r.ID]; delivery != nil {
			delivery.Close()
			sinks[r.ID] = l.startDelivery(l.latest.Relation(r.ID))
		}
		for _, reader := range readers {
			if owner := l.latest.Relation(reader.owner); reader.source.ID == r.ID && owner != nil && owner.Failure == "" {
				owners[owner.ID] = true
			}
		}
	}
	for owner := range owners {
		readers = l.restartReaders(readers, l.latest.Relation(owner))
	}
	l.connectors.mu.Lock()
	defer l.connectors.mu.Unlock()
	l.connectors.readers, l.connectors.sinks = readers, sinks
}

// restartReaders replaces all readers of one owner, which are a team.
func (l *loop) restartReaders(readers []*reader, owner *machine.Relation) (others []*reader) {
	var closed []*reader
	for _, r := range readers {
		if r.owner == owner.ID {
			r.Close()
			closed = append(closed, r)
		} else {
			others = append(others, r)
		}
	}
	fresh := l.startReaders(owner)
	for _, r := range closed {
		r.heirs.Store(&fresh)
	}
	return append(others, fresh...)
}

// followHeirs waits for the readers that have replaced those of the flush.
func (f *flush) followHeirs() {
	for again := true; again; {
		again = false
		for old := range f.tickets {
			if heirs := old.heirs.Load(); heirs != nil {
				delete(f.tickets, old)
				for _, heir := range *heirs {
					f.tickets[heir], again = heir.Barrier(), true
				}
			}
		}
	}
}
