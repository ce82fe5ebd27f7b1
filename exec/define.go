package exec

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"freshet/exec/connector/pgcapture"
	"freshet/exec/connector/registry"
	"freshet/exec/intake"
	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/vec"
)

// progressInterval paces the notices of a long CREATE.
const progressInterval = 2 * time.Second

// ErrStalePlan says that DDL has overtaken a statement, which has had no effect
// and should be planned again.
var ErrStalePlan = sql.Errorf(sql.SerializationFailure, sql.NoPos, "a relation that the statement uses has been changed meanwhile").
	WithHint("Run the transaction again.")

// Define runs DDL other than a plan.CreateAs. It takes effect at once, outside
// any transaction.
func (e *Engine) Define(ctx context.Context, s plan.Statement, c Call) error {
	switch s := s.(type) {
	case *plan.Create:
		return e.create(ctx, s, c)
	case *plan.Replace:
		return e.replace(ctx, s, c)
	case *plan.Drop:
		return e.drop(s, c.Notice)
	case *plan.Alter:
		if err := e.tryOptions(ctx, s); err != nil {
			return err
		}
		return e.alter(s)
	case *plan.AddColumns:
		return e.addColumns(s, &c.Env)
	case *plan.Control:
		return e.control(s, c.Notice)
	case *plan.AdvanceWatermark:
		return e.submit(&request{run: func(d *draft) error { return d.Advance(s.Table, s.To) }})
	}
	return fmt.Errorf("%T defines nothing", s)
}

func (e *Engine) create(ctx context.Context, s *plan.Create, c Call) error {
	if err := e.checkConnector(ctx, s.Relation); err != nil {
		return skipExisting(s, err, c)
	}
	if pgcapture.Captures(s.Relation) {
		return e.createCaptured(ctx, s, c)
	}
	if err := e.awaitInputs(ctx, s.Relation); err != nil {
		return err
	}
	id, err := e.add(s, "", nil)
	if err != nil {
		return skipExisting(s, err, c)
	}
	if err = e.awaitBirth(ctx, id, c.Notice); err == nil {
		err = e.awaitStart(ctx, id)
	}
	if err != nil {
		_ = e.drop(&plan.Drop{Relations: []catalog.ID{id}, Cascade: true}, nil) // if this fails, recovery drops it
		return err
	}
	e.warnOfScarcity(id, c.Notice)
	return nil
}

// skipExisting applies IF NOT EXISTS to the error of a CREATE.
func skipExisting(s *plan.Create, err error, c Call) error {
	if !s.IfNotExists || sql.AsError(err).Code != sql.DuplicateTable {
		return err
	}
	c.Notice(sql.Notice{Code: sql.DuplicateTable, Message: err.Error() + ", skipping"})
	return nil
}

// add puts a relation into an epoch, with its indexes and its first rows. A lock
// keeps two sinks from claiming one target.
func (e *Engine) add(s *plan.Create, token string, rows []vec.Chunk) (catalog.ID, error) {
	e.naming.Lock()
	defer e.naming.Unlock()
	version, first := e.versions.peek(), &machine.Definition{Relation: new(*s.Relation), Plan: s.Plan, Token: token}
	definitions := []*machine.Definition{first}
	for _, index := range s.Indexes {
		definitions = append(definitions, &machine.Definition{Relation: new(*index)})
	}
	for _, definition := range definitions {
		if err := checkName(version, definition.Relation); err != nil {
			return 0, err
		}
	}
	if err := e.claimTarget(version, first); err != nil {
		return 0, err
	}
	err := e.submit(&request{alone: true, run: func(d *draft) error {
		if err := checkBasis(d.base, s); err != nil {
			return err
		}
		for i, definition := range definitions {
			if definition.ID = d.loop.machine.NextID() + catalog.ID(i); i > 0 {
				definition.Inputs = []catalog.ID{first.ID}
			}
		}
		if d.record.Created = definitions; len(rows) > 0 {
			d.record.Inputs = []machine.Input{{Relation: first.ID, Slice: intake.Slice{Chunks: rows, Progress: intake.NewProgress()}}}
		}
		return nil
	}})
	return first.ID, err
}

// checkBasis checks that all that a new relation was planned on is unchanged.
func checkBasis(v *machine.Version, s *plan.Create) error {
	if !v.Catalog.HasSchema(s.Relation.Schema) || s.Relation.NeedsMoreThan(v.Catalog.Access()) {
		return ErrStalePlan
	}
	for _, id := range s.Relation.Inputs {
		if _, err := v.Usable(id); err != nil && id >= catalog.FirstUserID {
			return err
		}
		if v.Catalog.Relation(id) != s.Catalog.Relation(id) {
			return ErrStalePlan
		}
	}
	return nil
}

// checkName checks that no other relation, born or not, has the name of d.
func checkName(v *machine.Version, d *catalog.Relation) error {
	for _, r := range v.Relations {
		if r.Schema == d.Schema && r.Name == d.Name && r.ID != d.ID {
			return sql.Errorf(sql.DuplicateTable, sql.NoPos, "relation %q already exists", d.Name)
		}
	}
	return nil
}

// checkConnector may wait for another server, so it holds no lock.
func (e *Engine) checkConnector(ctx context.Context, r *catalog.Relation) error {
	if err := checkName(e.versions.peek(), r); err != nil || r.Connector == nil {
		return err
	}
	err := registry.Conceal(e.env, r, registry.Check(ctx, e.env, r))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (e *Engine) claimTarget(v *machine.Version, d *machine.Definition) error {
	if d.Kind != catalog.Sink {
		return nil
	}
	d.Token = rand.Text()
	var others []*catalog.Relation
	for _, r := range v.Relations {
		feeds := func(id catalog.ID) bool { return v.Relation(id) != nil && v.Relation(id).Reads(r.ID) }
		if r.Kind == catalog.Sink || slices.ContainsFunc(d.Inputs, feeds) {
			others = append(others, r.Relation)
		}
	}
	return registry.Conceal(e.env, d.Relation, registry.CheckTarget(e.env, d.Relation, d.Token, others))
}

// awaitBirth waits until a new relation has caught up with its stored inputs.
func (e *Engine) awaitBirth(ctx context.Context, id catalog.ID, notice func(sql.Notice)) error {
	ctx, stop := e.watchLookups(ctx, func(view catalog.ID) bool { return view == id })
	defer stop()
	for reported := time.Now(); ; {
		newer, version := e.versions.newer.next(), e.versions.peek()
		r, err := version.Usable(id)
		if r != nil && r.Failure != "" {
			if r.Kind == catalog.Index && version.Relation(r.Indexed()).Failure == "" {
				return sql.Errorf(sql.UniqueViolation, sql.NoPos, "could not create unique index %q", r.Name).WithDetail("%s", r.Failure)
			}
			return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "could not fill %q: %s", r.DisplayName(), r.Failure)
		}
		if err != nil || !r.Filling() {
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

// awaitStart waits until it is durable where a new relation starts in each log
// whose ends move, so that no record that is written after CREATE is passed over.
func (e *Engine) awaitStart(ctx context.Context, id catalog.ID) error {
	for {
		moved, expiring, placed := e.progress.next(), false, true
		readers, _ := e.connectors.running()
		for _, r := range readers {
			if status := r.Status(); r.owner == id {
				expiring, placed = expiring || status.Expires, placed && (status.Placed || status.Err != nil)
			}
		}
		switch {
		case placed && expiring:
			return e.submit(&request{run: func(*draft) error { return nil }})
		case placed:
			return nil
		}
		if err := e.waitFor(ctx, moved); err != nil {
			return err
		}
	}
}
