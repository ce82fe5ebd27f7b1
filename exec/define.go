package exec

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/exec/connector/registry"
	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

// progressInterval paces the notices of a long CREATE.
const progressInterval = 2 * time.Second

// Define runs a plan.Create, plan.Drop or plan.AdvanceWatermark. It takes effect
// at once, outside any transaction.
func (e *Engine) Define(ctx context.Context, s plan.Statement, c Call) error {
	switch s := s.(type) {
	case *plan.Create:
		return e.create(ctx, s, c)
	case *plan.Drop:
		return e.drop(s.Relations, s.Cascade, c.Notice)
	case *plan.AdvanceWatermark:
		return e.submit(&request{run: func(d *draft) error { return d.Advance(s.Table, s.To) }})
	}
	return fmt.Errorf("%T defines nothing", s)
}

func (e *Engine) create(ctx context.Context, s *plan.Create, c Call) error {
	definition := &machine.Definition{Relation: new(*s.Relation), Plan: s.Plan}
	err := e.add(definition)
	if err != nil && s.IfNotExists && sql.AsError(err).Code == sql.DuplicateTable {
		c.Notice(sql.Notice{Code: sql.DuplicateTable, Message: err.Error() + ", skipping"})
		return nil
	}
	if err != nil {
		return err
	}
	if err = e.awaitBirth(ctx, definition.ID, c.Notice); err != nil {
		_ = e.drop([]catalog.ID{definition.ID}, true, nil) // if this fails, recovery drops it
	}
	return err
}

// add puts a definition into an epoch. The checks that wait for the outside come
// first, under a lock that keeps two sinks from claiming one target.
func (e *Engine) add(definition *machine.Definition) error {
	e.creating.Lock()
	defer e.creating.Unlock()
	version := e.versions.peek()
	if err := checkName(version, definition); err != nil {
		return err
	}
	if err := e.checkConnector(version, definition); err != nil {
		return err
	}
	return e.submit(&request{alone: true, run: func(d *draft) error {
		for _, id := range definition.Inputs {
			if _, err := d.base.Usable(id); err != nil && id >= catalog.FirstUserID {
				return err
			}
		}
		definition.ID = d.loop.machine.NextID()
		d.record.Created = definition
		return nil
	}})
}

func checkName(v *machine.Version, d *machine.Definition) error {
	for _, r := range v.Relations {
		if r.Schema == d.Schema && r.Name == d.Name {
			return sql.Errorf(sql.DuplicateTable, sql.NoPos, "relation %q already exists", d.Name)
		}
	}
	return nil
}

func (e *Engine) checkConnector(v *machine.Version, d *machine.Definition) error {
	switch {
	case d.Connector == nil:
		return nil
	case d.Kind != catalog.Sink:
		return registry.CheckSource(e.env, d.Relation)
	}
	d.Token = rand.Text()
	if _, err := registry.NewSink(e.env, d.Relation, d.Token); err != nil {
		return err
	}
	var others []*catalog.Relation
	for _, r := range v.Relations {
		feeds := func(id catalog.ID) bool { return v.Relation(id) != nil && v.Relation(id).Reads(r.ID) }
		if r.Kind == catalog.Sink || slices.ContainsFunc(d.Inputs, feeds) {
			others = append(others, r.Relation)
		}
	}
	return registry.CheckTarget(e.env, d.Relation, others)
}

// awaitBirth waits until a new relation has caught up with its stored inputs.
func (e *Engine) awaitBirth(ctx context.Context, id catalog.ID, notice func(sql.Notice)) error {
	for reported := time.Now(); ; {
		newer, version := e.versions.newer.next(), e.versions.peek()
		r, err := version.Usable(id)
		if r != nil && r.Failure != "" {
			return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "could not fill %q: %s", r.DisplayName(), r.Failure)
		}
		if err != nil || r.Born != 0 {
			return err
		}
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			notice(sql.Notice{Code: sql.SuccessfulCompletion, Message: fmt.Sprintf("filling %q: %.0f%%", r.DisplayName(), 100*version.Filled(r))})
		}
		if err := e.waitFor(ctx, newer); err != nil {
			return err
		}
	}
}

// drop removes relations. Notice may be nil.
func (e *Engine) drop(ids []catalog.ID, cascade bool, notice func(sql.Notice)) error {
	var dependants []*machine.Relation
	err := e.submit(&request{alone: true, run: func(d *draft) error {
		var dropped []catalog.ID
		for _, r := range d.base.Relations {
			named := slices.Contains(ids, r.ID)
			if !named && !slices.ContainsFunc(ids, r.Reads) {
				continue
			}
			if dropped = append(dropped, r.ID); !named {
				dependants = append(dependants, r)
			}
		}
		if len(dependants) > 0 && !cascade {
			return stillNeeded(d.base, ids, dependants)
		}
		d.record.Dropped = dropped
		return nil
	}})
	for _, r := range dependants {
		if err == nil && notice != nil {
			notice(sql.Notice{Code: sql.SuccessfulCompletion, Message: fmt.Sprintf("drop cascades to %s %s", r.Kind, r.DisplayName())})
		}
	}
	return err
}

func stillNeeded(v *machine.Version, ids []catalog.ID, dependants []*machine.Relation) error {
	needed := v.Relation(ids[slices.IndexFunc(ids, dependants[0].Reads)])
	var lines []string
	for _, r := range dependants {
		if r.Reads(needed.ID) {
			lines = append(lines, fmt.Sprintf("%s %s depends on %s %s", r.Kind, r.DisplayName(), needed.Kind, needed.DisplayName()))
		}
	}
	return sql.Errorf(sql.DependentObjectsStillExist, sql.NoPos, "cannot drop %s %s because other objects depend on it", needed.Kind, needed.DisplayName()).
		WithDetail("%s", strings.Join(lines, "\n")).
		WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}
