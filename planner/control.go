package planner

import (
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// control plans PAUSE, RESUME, SKIP LOST and RESET ACCURACY.
func control(r *catalog.Relation, s *ast.Alter) (plan.Statement, error) {
	action := plan.ResetAccuracy
	switch s.Action.(type) {
	case *ast.Pause:
		action = plan.Pause
	case *ast.Resume:
		action = plan.Resume
	case *ast.SkipLost:
		action = plan.SkipLost
	}
	switch {
	case action == plan.ResetAccuracy && (r.Kind == catalog.View || r.Kind == catalog.Index):
		return nil, sql.Errorf(sql.WrongObjectType, s.Name.Pos, "%s %q has no accuracy of its own", r.Kind, r.DisplayName()).
			WithHint("Reset that of the relations that it reads.")
	case action != plan.ResetAccuracy && r.Connector == nil:
		return nil, sql.Errorf(sql.WrongObjectType, s.Name.Pos, "%s %q has no connector", r.Kind, r.DisplayName()).
			WithHint("%s is for sinks, sources and tables with a connector.", action)
	}
	return &plan.Control{Relation: r.ID, Action: action}, nil
}
