package exec

import (
	"context"

	"freshet/exec/edit"
	"freshet/exec/op"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// writer runs one statement that writes.
type writer struct {
	*reading
	into   edit.Set
	memory *share

	// unique is where a duplicate key is looked for at once. If it is nil the
	// commit follows directly, and finds it.
	unique *state.Snapshot
}

// written is the result of a write.
type written struct {
	rows     int64
	returned []vec.Chunk
}

// write reads all of a statement's rows before it changes any, so that the
// statement never sees its own writes. All deletions precede the insertions, so
// an UPDATE may swap keys.
func (w *writer) write(s *plan.Write) (result written, err error) {
	width, held := len(s.Table.Columns), int64(w.into.Size())
	deleted, inserted := stored.NewPacker(s.Table.Types()), stored.NewPacker(s.Table.Types())
	returned := stored.NewPacker(columnTypes(s.ReturningColumns))
	returning, err := expr.Compile(s.Returning, w.env)
	if err != nil {
		return result, err
	}
	err = w.run(s.Rows, func(b *vec.Batch) error {
		result.rows += int64(b.Len())
		last := &vec.Batch{Cols: b.Cols[len(b.Cols)-width:], Weights: b.Weights}
		if s.Kind != plan.Insert {
			deleted.Add(&vec.Batch{Cols: b.Cols[:width], Weights: b.Weights})
		}
		if s.Kind != plan.Delete {
			inserted.Add(last)
		}
		if len(s.Returning) > 0 {
			values, err := project(returning, last)
			if err != nil {
				return err
			}
			returned.Add(values)
		}
		return w.memory.resize(held + int64(deleted.Size()+inserted.Size()+returned.Size()))
	})
	if err != nil {
		return result, err
	}
	result.returned = returned.Take()
	return result, w.apply(s.Table, deleted.Take(), inserted.Take())
}

func (w *writer) apply(table *catalog.Relation, deleted, inserted []vec.Chunk) error {
	err := stored.EachBatch(deleted, table.Types(), func(b *vec.Batch) error {
		w.into.Table(table).Delete(b)
		return w.account()
	})
	if err != nil {
		return err
	}
	insert, err := w.inserter(table)
	if err != nil {
		return err
	}
	return stored.EachBatch(inserted, table.Types(), insert)
}

// inserter returns a function that checks whole rows and inserts them.
func (w *writer) inserter(table *catalog.Relation) (op.Emitter, error) {
	constraints, err := edit.NewConstraints(table, w.env)
	return func(b *vec.Batch) error {
		if err := constraints.Check(b); err != nil {
			return err
		}
		if err := w.into.Table(table).Insert(b, w.unique); err != nil {
			return err
		}
		return w.account()
	}, err
}

func (w *writer) account() error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return w.memory.resize(int64(w.into.Size()))
}

// emit hands on the rows of RETURNING.
func (w written) emit(s *plan.Write, emit op.Emitter) error {
	return stored.EachBatch(w.returned, columnTypes(s.ReturningColumns), emit)
}

func columnTypes(columns []plan.Column) []types.Type { return (&plan.Node{Columns: columns}).Types() }
