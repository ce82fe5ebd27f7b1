// Package system holds relations that store nothing and are computed whenever a
// statement scans them: those of the schemas freshet, pg_catalog and
// information_schema.
package system

import (
	"fmt"
	"strings"

	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Set is some relations that are computed from a C. It is filled by init
// functions, and only read afterwards.
type Set[C any] struct {
	Relations []*catalog.Relation
	byID      map[catalog.ID]definition[C]
}

type definition[C any] struct {
	*layout
	fill func(C, *Rows) error
}

type layout struct {
	*catalog.Relation
	places map[string]int // of the columns
}

// Define adds a relation. Its ID is in stored definitions, and never changes. Its
// columns are written as "name type, ...", with "!" after a type for NOT NULL. If
// fill is nil, it has no rows.
func (s *Set[C]) Define(id catalog.ID, schema, name, columns string, fill func(C, *Rows) error) {
	l := &layout{&catalog.Relation{ID: id, Schema: schema, Name: name, Kind: catalog.System, Zone: "UTC"}, map[string]int{}}
	for column := range strings.SplitSeq(columns, ",") {
		name, spec, _ := strings.Cut(strings.TrimSpace(column), " ")
		spec, notNull := strings.CutSuffix(spec, "!")
		spec, array := strings.CutSuffix(spec, "[]")
		t, ok := types.ByInternalName(spec)
		if !ok {
			panic(fmt.Sprintf("column %q of %s has no type", column, l.Name))
		}
		t.Array = t.Array || array
		l.places[name] = len(l.Columns)
		l.Columns = append(l.Columns, catalog.Column{Name: name, Type: t, NotNull: notNull})
	}
	if s.byID == nil {
		s.byID = map[catalog.ID]definition[C]{}
	}
	s.Relations, s.byID[id] = append(s.Relations, l.Relation), definition[C]{l, fill}
}

// Has reports whether a relation is in the set.
func (s *Set[C]) Has(id catalog.ID) bool { return s.byID[id].layout != nil }

// Scan computes some columns of a relation. It emits nothing until fill has returned.
func (s *Set[C]) Scan(id catalog.ID, from C, columns []int, emit func(*vec.Batch) error) error {
	d := s.byID[id]
	if d.fill == nil {
		return nil
	}
	rows := &Rows{layout: d.layout, wanted: columns, cols: make([]*vec.Vector, len(d.Columns))}
	rows.begin()
	if err := d.fill(from, rows); err != nil {
		return err
	}
	rows.end()
	for _, b := range rows.done {
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}
