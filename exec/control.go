package exec

import (
	"strings"

	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
)

// control runs PAUSE, RESUME and RESET ACCURACY.
func (e *Engine) control(s *plan.Control, notice func(sql.Notice)) error {
	err := e.submit(&request{alone: true, run: func(d *draft) error {
		if r, err := d.base.Usable(s.Relation); r == nil || err != nil && s.Action != plan.ResetAccuracy {
			return err
		}
		d.record.Controls = []plan.Control{*s}
		return nil
	}})
	if err != nil {
		return err
	}
	if _, sinks := e.connectors.running(); sinks[s.Relation] != nil {
		sinks[s.Relation].Wake()
	}
	version := e.versions.peek()
	if r := version.Relation(s.Relation); r != nil && s.Action == plan.ResetAccuracy && !version.Exact(r) {
		notice(sql.Notice{
			Code: sql.SuccessfulCompletion, Message: describe(r) + " is still inexact: " + explainCauses(version, r),
			Hint: "RESET ACCURACY acknowledges only a relation's own causes.",
		})
	}
	return nil
}

// pauseOf returns why a source, table or sink is paused, or nil.
func pauseOf(r *machine.Relation) error {
	if r == nil || r.Paused == "" {
		return nil
	}
	return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "%s %q is paused %s", r.Kind, r.DisplayName(), r.Paused).
		WithHint("Run ALTER %s %s RESUME.", strings.ToUpper(string(r.Kind)), r.DisplayName())
}
