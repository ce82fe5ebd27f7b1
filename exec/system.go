package exec

import (
	"slices"
	"strings"
	"time"

	"freshet/exec/machine"
	"freshet/exec/op"
	"freshet/exec/pgcatalog"
	"freshet/exec/system"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// systemRelations are those of schema freshet that are computed when they are
// read. It is filled by init, since their rows can depend on it.
var systemRelations system.Set[*reading]

func defineSystem(id catalog.ID, name, columns string, fill func(*reading, *systemRows) error) {
	systemRelations.Define(id, catalog.SystemSchema, name, columns, func(r *reading, rows *system.Rows) error {
		return fill(r, &systemRows{rows})
	})
}

func systemCatalog() []*catalog.Relation {
	return slices.Concat([]*catalog.Relation{machine.RejectedRows}, systemRelations.Relations, pgcatalog.Relations.Relations)
}

// scanComputed returns nil unless the relation is computed.
func (r *reading) scanComputed(s *plan.Scan) func(op.Emitter) error {
	switch {
	case s.Relation >= catalog.FirstUserID:
	case systemRelations.Has(s.Relation):
		return func(emit op.Emitter) error { return systemRelations.Scan(s.Relation, r, s.Columns, emit) }
	case pgcatalog.Relations.Has(s.Relation):
		return func(emit op.Emitter) error { return pgcatalog.Relations.Scan(s.Relation, &r.catalog, s.Columns, emit) }
	}
	return nil
}

// inspect calls look where the loop's own data can be read.
func (r *reading) inspect(look func(*loop)) error {
	if r.loop != nil {
		look(r.loop)
		return nil
	}
	looked := false
	err := r.engine.submit(&request{run: func(d *draft) error {
		look(d.loop)
		looked = true
		return nil
	}})
	if looked { // even if the rest of its epoch was refused
		return nil
	}
	return err
}

// systemRows builds rows value by value, in the order of the columns.
type systemRows struct{ rows *system.Rows }

func (s *systemRows) next() *vec.Vector { return s.rows.Next() }

func (s *systemRows) null() *systemRows {
	s.next().AppendNull()
	return s
}

// text adds NULL for the empty string.
func (s *systemRows) text(value string) *systemRows {
	if value == "" {
		return s.null()
	}
	s.next().AppendString(strings.ToValidUTF8(strings.ReplaceAll(value, "\x00", ""), "\uFFFD"))
	return s
}

func (s *systemRows) err(err error) *systemRows {
	if err == nil {
		return s.null()
	}
	return s.text(err.Error())
}

func (s *systemRows) number(n int64) *systemRows {
	v := s.next()
	v.Ints = append(v.Ints, n)
	return s
}

func (s *systemRows) float(f float64) *systemRows {
	v := s.next()
	v.Floats = append(v.Floats, f)
	return s
}

func (s *systemRows) flag(set bool) *systemRows {
	if set {
		return s.number(1)
	}
	return s.number(0)
}

// eventTime adds NULL for no watermark.
func (s *systemRows) eventTime(t types.EventTime) *systemRows {
	if t == types.NoWatermark {
		return s.null()
	}
	return s.number(int64(t))
}

func (s *systemRows) time(t time.Time) *systemRows { return s.number(t.UnixMicro()) }
