package planner

import (
	"fmt"
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

// relationKinds lacks the kinds of object that no catalog holds.
var relationKinds = map[ast.ObjectKind]catalog.Kind{
	ast.TableObject:            catalog.Table,
	ast.SourceObject:           catalog.Source,
	ast.ViewObject:             catalog.View,
	ast.MaterializedViewObject: catalog.MaterializedView,
	ast.SinkObject:             catalog.Sink,
}

// object finds the relation that a statement names as being of some kind. With
// ifExists, a missing one is a notice and a nil result.
func (p *planner) object(kind ast.ObjectKind, name ast.Name, ifExists bool) (*catalog.Relation, error) {
	noun := strings.ToLower(kind.String())
	if kind == ast.SchemaObject {
		return nil, bind.Unsupported(name.Pos, "managing schemas", "Name the relations one by one.")
	}
	r, err := p.binder.Relation(name)
	if err != nil {
		missing := sql.AsError(err)
		if missing.Code != sql.UndefinedTable {
			return nil, err
		}
		if missing.Message = fmt.Sprintf("%s %q does not exist", noun, name); !ifExists {
			return nil, missing
		}
		p.notices = append(p.notices, sql.Notice{Code: sql.SuccessfulCompletion, Message: missing.Message + ", skipping"})
		return nil, nil
	}
	if r.Kind == catalog.System {
		return nil, sql.Errorf(sql.InsufficientPrivilege, name.Pos, "permission denied: %q is a system relation", r.DisplayName())
	}
	if r.Kind != relationKinds[kind] {
		return nil, sql.Errorf(sql.WrongObjectType, name.Pos, "%q is not a %s", r.DisplayName(), noun).
			WithHint("Write %s in place of %s.", strings.ToUpper(string(r.Kind)), kind)
	}
	return r, nil
}

func (p *planner) drop(s *ast.Drop) (plan.Statement, error) {
	drop := &plan.Drop{Cascade: s.Cascade}
	for _, name := range s.Names {
		r, err := p.object(s.Kind, name, s.IfExists)
		if err != nil {
			return nil, err
		}
		if r != nil && !slices.Contains(drop.Relations, r.ID) {
			drop.Relations = append(drop.Relations, r.ID)
		}
	}
	return drop, nil
}

func (p *planner) alter(s *ast.Alter) (plan.Statement, error) {
	r, err := p.object(s.Kind, s.Name, s.IfExists)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return &plan.Drop{}, nil // of nothing, so nothing happens
	}
	switch action := s.Action.(type) {
	case *ast.AdvanceWatermark:
		return p.advanceWatermark(r, s.Name.Pos, action.To)
	case *ast.ResetAccuracy:
		return nil, bind.Unsupported(s.Pos, "RESET ACCURACY", "The rows that were left out are listed in freshet.rejected_rows.")
	}
	return nil, bind.Unsupported(s.Pos, "renaming a relation or changing its columns", "Create a new relation, and drop the old one.")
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
