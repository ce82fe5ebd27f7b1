package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/planner/restate"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

// relationKinds lacks the kinds of object that are no relations of a catalog.
var relationKinds = map[ast.ObjectKind]catalog.Kind{
	ast.TableObject:            catalog.Table,
	ast.SourceObject:           catalog.Source,
	ast.LookupTableObject:      catalog.LookupTable,
	ast.ViewObject:             catalog.View,
	ast.MaterializedViewObject: catalog.MaterializedView,
	ast.SinkObject:             catalog.Sink,
	ast.IndexObject:            catalog.Index,
}

// object finds what a statement names as being of some kind, whatever its real
// kind. With ifExists, a missing one is a notice and a nil result.
func (p *planner) object(kind ast.ObjectKind, name ast.Name, ifExists bool) (*catalog.Relation, error) {
	r, err := p.binder.Object(name)
	if err == nil {
		return r, checkOwned(r, name.Pos)
	}
	missing := sql.AsError(err)
	if missing.Code != sql.UndefinedTable {
		return nil, err
	}
	if kind == ast.IndexObject {
		missing.Code = sql.UndefinedObject
	}
	if missing.Message = fmt.Sprintf("%s %q does not exist", strings.ToLower(kind.String()), name); !ifExists {
		return nil, missing
	}
	p.skip(sql.SuccessfulCompletion, missing)
	return nil, nil
}

// objectOfKind is object, for a statement that must name the right kind.
func (p *planner) objectOfKind(kind ast.ObjectKind, name ast.Name, ifExists bool) (*catalog.Relation, error) {
	r, err := p.object(kind, name, ifExists)
	if err == nil && r != nil && r.Kind != relationKinds[kind] {
		return nil, wrongKind(r, name.Pos, kind)
	}
	return r, err
}

func wrongKind(r *catalog.Relation, pos sql.Pos, kind ast.ObjectKind) error {
	noun := "a " + strings.ToLower(kind.String())
	if kind == ast.IndexObject {
		noun = "an index"
	}
	return sql.Errorf(sql.WrongObjectType, pos, "%q is not %s", r.DisplayName(), noun).
		WithHint("Write %s in place of %s.", strings.ToUpper(string(r.Kind)), kind)
}

func checkOwned(r *catalog.Relation, pos sql.Pos) error {
	if r.Kind != catalog.System {
		return nil
	}
	return sql.Errorf(sql.InsufficientPrivilege, pos, "permission denied: %q is a system relation", r.DisplayName())
}

func (p *planner) drop(s *ast.Drop) (plan.Statement, error) {
	if s.Kind == ast.SchemaObject {
		return p.dropSchemas(s)
	}
	drop := &plan.Drop{Cascade: s.Cascade}
	for _, name := range s.Names {
		r, err := p.objectOfKind(s.Kind, name, s.IfExists)
		if err != nil {
			return nil, err
		}
		if r != nil && r.Index != nil && r.Index.Constraint {
			return nil, sql.Errorf(sql.DependentObjectsStillExist, name.Pos, "cannot drop index %s because a constraint of table %s requires it",
				r.DisplayName(), p.Catalog.Relation(r.Indexed()).DisplayName()).
				WithHint("A UNIQUE constraint stays with its table. An index from CREATE UNIQUE INDEX can be dropped.")
		}
		if r != nil && !slices.Contains(drop.Relations, r.ID) {
			drop.Relations = append(drop.Relations, r.ID)
		}
	}
	return drop, nil
}

func (p *planner) alter(s *ast.Alter) (plan.Statement, error) {
	if s.Kind == ast.SchemaObject {
		return p.alterSchema(s)
	}
	// As in PostgreSQL, ALTER TABLE can rename any relation.
	find := p.objectOfKind
	switch s.Action.(type) {
	case *ast.Rename, *ast.RenameColumn, *ast.OwnerTo:
		if s.Kind == ast.TableObject {
			find = p.object
		}
	}
	r, err := find(s.Kind, s.Name, s.IfExists)
	if r == nil || err != nil {
		return nothing(), err
	}
	switch action := s.Action.(type) {
	case *ast.Rename:
		return p.rename(r, action.To)
	case *ast.RenameColumn:
		return p.renameColumn(r, action)
	case *ast.OwnerTo:
		return p.changeOwner(r, action.User)
	case *ast.SetTTL:
		return p.setTTL(r, s, action.TTL)
	case *ast.SetOptions:
		return p.setOptions(r, action)
	case *ast.AddColumns:
		return p.addColumns(r, s, action.Columns)
	case *ast.AdvanceWatermark:
		return p.advanceWatermark(r, s.Name.Pos, action.To)
	}
	return control(r, s)
}

func (p *planner) rename(r *catalog.Relation, to ast.Ident) (plan.Statement, error) {
	if p.Catalog.Lookup(r.Schema, to.Name) != nil {
		return nil, sql.Errorf(sql.DuplicateTable, to.Pos, "relation %q already exists", to.Name)
	}
	r = r.Clone()
	r.Name = to.Name
	return &plan.Alter{Catalog: p.Catalog, Relations: []*catalog.Relation{r}}, nil
}

func (p *planner) renameColumn(r *catalog.Relation, s *ast.RenameColumn) (plan.Statement, error) {
	i, err := bind.ColumnIndex(r, s.From)
	if err = cmp.Or(err, checkUnconnected(r, s.From.Pos), checkColumnName(r, s.To)); err != nil {
		return nil, err
	}
	r = r.Clone()
	r.Columns[i].Name, r.ColumnsRenamed = s.To.Name, true
	return &plan.Alter{Catalog: p.Catalog, Relations: []*catalog.Relation{r}}, nil
}

func checkUnconnected(r *catalog.Relation, pos sql.Pos) error {
	if r.Connector == nil {
		return nil
	}
	return bind.Unsupported(pos, "changing the columns of a "+string(r.Kind)+" with a connector",
		"They name the fields outside. Drop it and create it again, or rename them in a view.")
}

func checkColumnName(r *catalog.Relation, name ast.Ident) error {
	if !slices.Contains(r.ColumnNames(), name.Name) {
		return nil
	}
	return sql.Errorf(sql.DuplicateColumn, name.Pos, "column %q of relation %q already exists", name.Name, r.Name)
}

func (p *planner) addColumns(old *catalog.Relation, s *ast.Alter, added []ast.AddColumn) (plan.Statement, error) {
	if err := checkUnconnected(old, s.Name.Pos); err != nil {
		return nil, err
	}
	if old.Kind != catalog.Table {
		return nil, sql.Errorf(sql.WrongObjectType, s.Name.Pos, "cannot add a column to %s %q", old.Kind, old.DisplayName()).
			WithHint("Only tables can gain columns. For a view, use CREATE OR REPLACE.")
	}
	r := old.Clone()
	r.Definition = restate.Definition(p.Catalog, old)
	for _, add := range added {
		err := checkColumnName(r, add.Column.Name)
		if err != nil && add.IfNotExists {
			p.skip(sql.DuplicateColumn, err)
			continue
		}
		if err == nil {
			err = p.extend(r, add)
		}
		if err != nil {
			return nil, err
		}
		r.Definition = restate.WithColumn(r.Definition, s, add.Column)
	}
	return &plan.AddColumns{Old: old, New: r}, nil
}

// extend adds one column to a table, with its checks.
func (p *planner) extend(r *catalog.Relation, add ast.AddColumn) error {
	for _, c := range add.Constraints {
		if c.Kind != ast.Check {
			return bind.Unsupported(c.Pos, "adding a column with PRIMARY KEY or UNIQUE", "Add the column, and then CREATE UNIQUE INDEX on it.")
		}
	}
	if err := p.defineColumns(r, []ast.ColumnDef{add.Column}); err != nil {
		return err
	}
	return p.defineConstraints(r, add.Constraints)
}

func (p *planner) advanceWatermark(r *catalog.Relation, pos sql.Pos, to ast.Expr) (plan.Statement, error) {
	if r.Kind != catalog.Table {
		return nil, sql.Errorf(sql.WrongObjectType, pos, "cannot advance the watermark of %s %q", r.Kind, r.DisplayName()).
			WithHint("Only a table's watermark can be moved by hand. For a source, set idle_timeout.")
	}
	if r.Watermark == nil {
		return nil, sql.Errorf(sql.ObjectNotInPrerequisiteState, pos, "table %q has no watermark", r.DisplayName()).
			WithHint("Declare one with WATERMARK FOR in CREATE TABLE.")
	}
	time, err := p.binder.Constant(to, "ADVANCE WATERMARK", r.Columns[r.Watermark.Column].Type.Unsized())
	if err != nil {
		return nil, err
	}
	return &plan.AdvanceWatermark{Table: r.ID, To: types.EventTime(time.Ints[0])}, nil
}
