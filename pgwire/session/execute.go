package session

import (
	"context"
	"errors"
	"time"

	"freshet/exec"
	"freshet/planner"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// run is one execution of a statement.
type run struct {
	prepared *Prepared
	params   []*vec.Vector
	last     func() bool // see Session.Execute
	emit     func(*vec.Batch) error
	idle     func() error
}

// runToEnd runs a statement, and commits if it ends an implicit transaction that wrote.
func (s *Session) runToEnd(ctx context.Context, r run) (Tag, error) {
	before := s.txn.writes
	tag, err := s.dispatch(ctx, r)
	if err != nil || s.txn.block || s.txn.writes == 0 || !r.last() {
		return tag, err
	}
	rejected, err := s.commitWrites(ctx)
	if before == 0 { // else the rejected rows may be another statement's
		tag.Rows -= rejected
	}
	return tag, err
}

func (s *Session) dispatch(ctx context.Context, r run) (Tag, error) {
	switch st := r.prepared.statement.(type) {
	case nil:
		return Tag{}, nil
	case *ast.Begin:
		return s.beginBlock(st)
	case *ast.Commit:
		return s.endBlock(ctx, "COMMIT", st.Chain)
	case *ast.Rollback:
		return s.endBlock(ctx, "ROLLBACK", st.Chain)
	case *ast.Savepoint, *ast.Release, *ast.RollbackTo:
		return s.savepointStatement(st)
	case *ast.Upkeep:
		return Tag{Command: st.Command}, s.upkeep(st)
	case *ast.SetTransaction:
		return Tag{Command: "SET"}, s.setTransaction(st)
	case *ast.Set:
		return Tag{Command: "SET"}, s.set(st)
	case *ast.Reset:
		return Tag{Command: "RESET"}, s.reset(st)
	case *ast.Show:
		return Tag{Command: "SHOW"}, s.show(st, r.emit)
	case *ast.Discard:
		return Tag{Command: "DISCARD " + st.What}, s.discard(st)
	case *ast.Unlisten: // no session listens, so there is nothing to stop
		return Tag{Command: "UNLISTEN"}, nil
	case *ast.Prepare:
		return Tag{Command: "PREPARE"}, s.prepareStatement(st)
	case *ast.Execute:
		return s.executeStatement(ctx, st, r)
	case *ast.Deallocate:
		return s.deallocate(st)
	case *ast.Declare:
		return Tag{Command: "DECLARE CURSOR"}, s.declare(ctx, st, r)
	case *ast.Fetch:
		return s.fetch(ctx, st, r)
	case *ast.Close:
		return s.closeCursor(st)
	case *ast.Copy:
		return s.copy(ctx, st, r)
	case *ast.Flush:
		return Tag{Command: "FLUSH"}, s.flush(ctx, nil)
	case *ast.Refresh:
		return Tag{Command: "REFRESH MATERIALIZED VIEW"}, s.refreshView(ctx, st.View)
	case *ast.Checkpoint:
		return s.checkpoint(ctx, st)
	case *ast.Drain:
		return Tag{Command: "ALTER SYSTEM"}, s.drain(ctx, st)
	}
	return s.planAndRun(ctx, r)
}

// planAndRun plans a statement again if DDL overtakes it.
func (s *Session) planAndRun(ctx context.Context, r run) (Tag, error) {
	for {
		planned, plannedOn := r.prepared.planned, r.prepared.plannedFor.catalog
		if planned == nil {
			plannedOn = s.engine.Catalog()
			err := s.Planning(ctx, func() (err error) {
				planned, err = s.planOnce(r.prepared.statement, r.prepared.Params)
				return err
			})
			if err != nil {
				return Tag{}, err
			}
		}
		rows, err := s.runPlan(ctx, planned, r)
		if !errors.Is(err, exec.ErrStalePlan) || s.engine.Catalog() == plannedOn || ctx.Err() != nil {
			return tagOf(r.prepared.statement, planned, rows), err
		}
		if err := s.refresh(r.prepared); err != nil {
			return Tag{}, err
		}
	}
}

// planOnce plans a statement whose parameters were not inferred when it was prepared.
func (s *Session) planOnce(statement ast.Statement, params []types.Type) (*planner.Planned, error) {
	planned, err := planner.Plan(s.planContext(s.planKey(), params), statement)
	if err != nil {
		return nil, err
	}
	for i, t := range planned.Params {
		if i >= len(params) || t != params[i] {
			return nil, sql.Errorf(sql.UndefinedParameter, statement.Position(), "there is no parameter $%d", i+1)
		}
	}
	return planned, nil
}

// call prepares the engine's view of a statement, and sends the plan's notices.
func (s *Session) call(planned *planner.Planned, params []*vec.Vector) exec.Call {
	for _, n := range planned.Notices {
		s.notice(n)
	}
	env := fn.Env{Zone: s.settings.Zone, Now: s.txn.start, StatementStart: time.Now(), Params: params, Setting: s.setting, Assign: s.setConfig, Schemas: s.schemas(s.engine.Catalog())}
	return exec.Call{Env: env, Session: introspection{s}, Notice: s.notice, Warned: &s.warned, Abort: s.interrupter(), Runners: &s.runners}
}

// runPlan returns the number of rows that the plan wrote, or else returned.
func (s *Session) runPlan(ctx context.Context, planned *planner.Planned, r run) (rows int64, err error) {
	call := s.call(planned, r.params)
	call.Emit = func(b *vec.Batch) error {
		rows += int64(b.Len())
		return r.emit(b)
	}
	switch p := planned.Statement.(type) {
	case *plan.Query:
		err = s.engineTxn().Query(ctx, p, call)
	case *plan.Subscribe:
		err = s.engine.Subscribe(ctx, p, call, r.idle)
	case *plan.Write:
		rows, err = s.write(ctx, p, call, r.last)
		return rows, withoutRows(p, err)
	case *plan.CreateAs:
		err = s.define(r, func() (err error) {
			rows, err = s.engineTxn().CreateAs(ctx, p, call)
			return err
		})
	default:
		err = s.define(r, func() error { return s.engine.Define(ctx, p, call) })
	}
	return rows, err
}

func (s *Session) write(ctx context.Context, w *plan.Write, call exec.Call, last func() bool) (int64, error) {
	if err := s.requireWritable(string(w.Kind)); err != nil {
		return 0, err
	}
	if s.txn.unconstrained() && last() {
		return s.engine.WriteAlone(ctx, w, call)
	}
	s.txn.writes++
	return s.engineTxn().Write(ctx, w, call)
}

func (s *Session) define(r run, change func() error) error {
	if err := s.requireWritable(commandOf(r.prepared.statement)); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	s.txn.defined++
	return nil
}

func (s *Session) refreshView(ctx context.Context, name ast.Name) error {
	view, err := planner.Relation(s.planContext(s.planKey(), nil), name)
	if err != nil {
		return err
	}
	if view.Kind != catalog.MaterializedView {
		return sql.Errorf(sql.WrongObjectType, name.Pos, "%q is not a materialized view", name.String())
	}
	return s.flush(ctx, view)
}

// discard runs DISCARD. There are no sequences or temporary tables to drop.
func (s *Session) discard(st *ast.Discard) error {
	switch st.What {
	case "ALL":
		if s.inBlock() {
			return sql.Errorf(sql.ActiveSQLTransaction, sql.NoPos, "DISCARD ALL cannot run inside a transaction block")
		}
		s.closePortals(func(*Portal) bool { return true })
		s.resetAll()
		s.closeStatements()
	case "PLANS":
		for _, p := range s.prepared {
			p.plannedFor = planKey{}
		}
	}
	return nil
}
