package exec

import (
	"errors"
	"slices"
	"strings"

	"freshet/exec/connector"
	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

// control runs PAUSE, RESUME, SKIP LOST and RESET ACCURACY.
func (e *Engine) control(s *plan.Control, notice func(sql.Notice)) error {
	err := e.submit(&request{alone: true, run: func(d *draft) error {
		if r, err := d.base.Usable(s.Relation); r == nil || err != nil && s.Action != plan.ResetAccuracy {
			return err
		}
		if s.Action == plan.SkipLost {
			return d.skipLost(d.base.Relation(s.Relation))
		}
		d.record.Controls = controlsFor(d.base, *s)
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

// skipLost changes the connector, so that its readers start again.
func (d *draft) skipLost(r *machine.Relation) error {
	readers, _ := d.loop.connectors.running()
	if !slices.ContainsFunc(readers, func(reader *reader) bool {
		_, halted := errors.AsType[connector.Gap](reader.Status().Err)
		return halted && reader.source.ID == r.ID
	}) {
		return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "%s has stopped at no lost records", describe(r)).
			WithHint("freshet.sources shows its state.")
	}
	skipping := r.Clone()
	skipping.Connector = new(*r.Connector)
	skipping.Connector.Skips++
	d.record.Altered = []*catalog.Relation{skipping}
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
