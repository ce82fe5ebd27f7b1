package exec

import (
	"context"
	"slices"

	"freshet/exec/edit"
	"freshet/exec/machine"
	"freshet/exec/op"
	"freshet/exec/pgcatalog"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// reading is what one statement sees: a version, with uncommitted writes on top.
type reading struct {
	engine  *Engine
	ctx     context.Context
	version *machine.Version
	writes  edit.Set
	env     *fn.Env
	notice  func(sql.Notice)
	warned  *Warned
	runners *Runners

	catalog pgcatalog.Reader

	loop *loop // set if the statement runs inside the loop
}

func (e *Engine) newReading(ctx context.Context, v *machine.Version, writes edit.Set, c Call) *reading {
	env := c.Env
	env.Epoch, env.Canceled = v.Epoch, ctx.Done()
	r := &reading{engine: e, ctx: ctx, version: v, writes: writes, env: &env, notice: c.Notice, warned: c.Warned, runners: c.Runners}
	return r.withCatalog(c.Session)
}

// scan returns the function that emits the rows of a Scan node.
func (r *reading) scan(node *plan.Node, scanner *edit.Scanner) (func(op.Emitter) error, error) {
	s := node.Scan
	if computed := r.scanComputed(s); computed != nil {
		return computed, nil
	}
	relation, err := r.relation(s.Relation)
	if err != nil {
		return nil, err
	}
	width := len(relation.Columns)
	if s.Changes != nil {
		width += 2 // epoch and diff
	}
	if slices.ContainsFunc(s.Columns, func(c int) bool { return c >= width }) {
		return nil, ErrStalePlan
	}
	if s.Changes != nil {
		return r.scanChanges(relation, s)
	}
	within, err := r.keyRange(relation.Relation, s.Seek)
	return func(emit op.Emitter) error {
		return scanner.Scan(r.writes, r.version.Snapshot, relation.Relation, within, emit)
	}, err
}

// relation returns a relation that the statement reads.
func (r *reading) relation(id catalog.ID) (*machine.Relation, error) {
	relation, err := r.version.Usable(id)
	if relation == nil || relation.Born == 0 {
		switch later := r.engine.versions.peek().Relation(id); {
		case later == nil:
			return nil, err
		case later.Kind == catalog.Table:
			return &machine.Relation{Definition: later.Definition}, nil // it was empty
		default:
			return nil, sql.Errorf(sql.SerializationFailure, sql.NoPos, "%q was created after this transaction's epoch", later.DisplayName()).
				WithHint("Start a new transaction.")
		}
	}
	// An old version reads right with the columns that were added since.
	if later := r.engine.versions.peek().Relation(id); later != nil && later.Plan == nil && len(later.Columns) > len(relation.Columns) {
		relation = &machine.Relation{Definition: later.Definition, Status: relation.Status, Ancestors: relation.Ancestors}
	}
	if err == nil && r.loop == nil {
		r.warned.read(r.version, relation, r.notice)
	}
	for written := range r.writes {
		if r.loop == nil && written != id && relation.Reads(written) {
			r.notice(sql.Notice{
				Warning: true, Code: sql.Warning, Hint: "A view shows them after COMMIT.",
				Message: "materialized view \"" + relation.DisplayName() + "\" does not show this transaction's uncommitted writes",
			})
			break
		}
	}
	return relation, err
}

// evaluate computes expressions that read no column.
func evaluate(exprs []*expr.Expr, env *fn.Env) ([]*vec.Vector, error) {
	if len(exprs) == 1 && exprs[0].Op == expr.OpParam && exprs[0].Index < len(env.Params) { // as in a point read
		return env.Params[exprs[0].Index:][:1], nil
	}
	program, err := expr.Compile(exprs, env)
	if err != nil {
		return nil, err
	}
	row, err := project(program, &vec.Batch{Weights: []int64{1}})
	if err != nil {
		return nil, err
	}
	return row.Cols, nil
}

// project runs a program for a statement, which fails with its first bad row.
func project(program *expr.Program, in *vec.Batch) (*vec.Batch, error) {
	columns, failures := program.Run(in)
	if len(failures) > 0 {
		return nil, failures[0].Err
	}
	return &vec.Batch{Cols: columns, Weights: in.Weights}, nil
}
