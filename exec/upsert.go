package exec

import (
	"cmp"
	"slices"

	"freshet/exec/op"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/vec"
)

// upserter returns the function that takes the proposed rows of an INSERT with
// ON CONFLICT. Rows take effect, and are returned, in the order of their proposal.
func (f *effect) upserter(c *plan.Conflict) (op.Emitter, error) {
	var arbiters []*catalog.Relation
	if f.table.Keyed && (c.Arbiter == 0 || c.Arbiter == f.table.ID) {
		arbiters = append(arbiters, nil)
	}
	for _, index := range f.version.Catalog.Indexes(f.table.ID) {
		if index.Index.Unique && (c.Arbiter == 0 || c.Arbiter == index.ID) {
			arbiters = append(arbiters, index)
		}
	}
	if c.Arbiter != 0 && len(arbiters) == 0 {
		return nil, ErrStalePlan
	}
	for _, index := range arbiters {
		if f.find(index); f.loop == nil { // in the loop nothing can overtake it
			f.changes.Upserted(index)
		}
	}
	u := &upsert{effect: f, out: vec.NewBatch(f.table.Types())}
	resolve := u.skipConflicts
	if c.Set != nil {
		var errs [3]error
		u.where, errs[0] = expr.Compile([]*expr.Expr{c.Where}, f.env)
		u.set, errs[1] = expr.Compile(c.Set, f.env)
		u.generate, errs[2] = expr.Compile(c.Generate, f.env)
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		resolve = u.updateConflicts
	}
	return func(proposed *vec.Batch) error {
		if err := f.constraints.Check(proposed); err != nil {
			return err
		}
		u.out.Reset()
		if err := resolve(proposed); err != nil {
			return err
		}
		return f.change(plan.Insert, u.out)
	}, nil
}

// upsert turns proposed rows into those to store. Its finders are the arbiters.
type upsert struct {
	*effect
	where, set, generate *expr.Program
	out                  *vec.Batch
}

// skipConflicts is DO NOTHING.
func (u *upsert) skipConflicts(proposed *vec.Batch) error {
	for i := range proposed.Len() {
		free := true
		for _, arbiter := range u.finders {
			arbiter.Seek(proposed.Cols, i)
			_, copies, err := arbiter.Get()
			if err != nil {
				return err
			}
			free = free && copies == 0 && !arbiter.Marked()
		}
		if !free {
			continue
		}
		for _, arbiter := range u.finders {
			arbiter.Mark()
		}
		u.out.AppendFrom(proposed, i, 1)
	}
	return nil
}

// updateConflicts is DO UPDATE.
func (u *upsert) updateConflicts(proposed *vec.Batch) error {
	pairs, conflicting, err := u.pair(proposed)
	if err != nil {
		return err
	}
	wanted, err := project(u.where, pairs)
	if err != nil {
		return err
	}
	var chosen []uint32
	var kept vec.Bitmap // of proposed
	arbiter, next := u.finders[0], 0
	for i := range proposed.Len() {
		if arbiter.Seek(proposed.Cols, i); arbiter.Marked() {
			return sql.Errorf(sql.CardinalityViolation, sql.NoPos, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		}
		if conflicting.Has(i) {
			pair := next
			if next++; wanted.Cols[0].IsNull(pair) || wanted.Cols[0].Ints[pair] == 0 {
				continue
			}
			chosen = append(chosen, uint32(pair))
		}
		arbiter.Mark()
		kept.Set(i)
	}
	updated, err := u.update(pairs, chosen)
	if err != nil {
		return err
	}
	next = 0
	for i := range kept.All() {
		if conflicting.Has(i) {
			u.out.AppendFrom(updated, next, 1)
			next++
		} else {
			u.out.AppendFrom(proposed, i, 1)
		}
	}
	return nil
}

// pair returns each proposed row that has a conflict, after the existing row.
func (u *upsert) pair(proposed *vec.Batch) (pairs *vec.Batch, conflicting vec.Bitmap, err error) {
	existing, excluded := vec.NewBatch(u.table.Types()), vec.NewBatch(proposed.Types())
	for i := range proposed.Len() {
		u.finders[0].Seek(proposed.Cols, i)
		row, copies, err := u.finders[0].Get()
		if err != nil {
			return nil, nil, err
		}
		if copies > 0 {
			conflicting.Set(i)
			stored.DecodeRow(existing.Cols, row, u.table)
			excluded.AppendFrom(proposed, i, 1)
		}
	}
	return &vec.Batch{Cols: slices.Concat(existing.Cols, excluded.Cols), Weights: excluded.Weights}, conflicting, nil
}

// update deletes the existing rows of the chosen pairs, and returns their new ones.
func (u *upsert) update(pairs *vec.Batch, chosen []uint32) (*vec.Batch, error) {
	if len(chosen) < pairs.Len() {
		all := pairs
		pairs = vec.NewBatch(all.Types())
		pairs.Gather(all, chosen)
	}
	u.deleted.Add(&vec.Batch{Cols: pairs.Cols[:len(u.table.Columns)], Weights: pairs.Weights})
	assigned, err := project(u.set, pairs)
	if err != nil {
		return nil, err
	}
	return project(u.generate, assigned)
}
