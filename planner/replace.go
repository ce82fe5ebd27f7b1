package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/planner/restate"
	"freshet/planner/takeover"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/parse"
	"freshet/sql/types"
)

const partialHistoryOption = "allow_partial_history"

// replaceView plans s as the new definition of old. R is its description so far.
func (p *planner) replaceView(s *ast.CreateView, old, r *catalog.Relation) (plan.Statement, error) {
	p.ttl.Logged = old.IsLog()
	compiled, err := p.define(r, definition{s.Pos, s.Query, s.Columns, s.EmitOnWindowClose, s.EmitPos, s.TTL})
	if err != nil {
		return nil, err
	}
	// A log that has retractions cannot become the contents, and a query that reads
	// nothing has no later rows to which it could apply.
	if r.AppendOnly && (!old.AppendOnly || p.isOtherConstant(old, r, compiled)) {
		again := newPlanner(p.Context, p.mode)
		again.updating = true
		statement, err := again.createView(s)
		p.notices = again.notices
		return statement, err
	}
	if err := checkSameColumns(old, r); err != nil {
		return nil, err
	}
	if p.readsAny(r.Inputs, old.ID, map[catalog.ID]bool{}) {
		return nil, sql.Errorf(sql.InvalidObjectDefinition, sql.NoPos, "materialized view %q would depend on itself", old.DisplayName())
	}
	r.ID = old.ID
	for c := range r.Columns {
		if r.Columns[c].Missing = []byte{0}; c < len(old.Columns) { // NULL, in the rows that stay
			r.Columns[c].Missing = old.Columns[c].Missing
		}
	}
	replace := &plan.Replace{Create: plan.Create{Relation: r, Plan: compiled, Catalog: p.Catalog}}
	replace.Takeover, err = takeover.Decide(p.Catalog, takeover.View{Relation: old, Running: p.Running(old.ID)}, takeover.View{Relation: r, Running: plan.Running{Plan: compiled}})
	if err != nil {
		return nil, err
	}
	set, _ := optionSet(s.Options) // applyOptions has checked them
	replace.Takeover.AllowPartial = option.Read(set).Bool(partialHistoryOption, false)
	replace.Weakens, err = p.checkDependants(old, r)
	return replace, err
}

// isOtherConstant reports whether r gives old another query, and one that reads no relation.
func (p *planner) isOtherConstant(old, r *catalog.Relation, compiled *plan.Plan) bool {
	reads := slices.ContainsFunc(compiled.Nodes, func(n *plan.Node) bool { return n.Scan != nil })
	return !reads && r.TTL.Micros == old.TTL.Micros && !takeover.Same(p.Running(old.ID).Plan, compiled)
}

func (p *planner) readsAny(inputs []catalog.ID, target catalog.ID, seen map[catalog.ID]bool) bool {
	return slices.ContainsFunc(inputs, func(id catalog.ID) bool {
		r, known := p.Catalog.Relation(id), seen[id]
		seen[id] = true
		return id == target || !known && r != nil && p.readsAny(r.Inputs, target, seen)
	})
}

// checkDependants refuses r if it lacks a property of old that another relation
// relies on, and otherwise reports whether it lacks any.
func (p *planner) checkDependants(old, r *catalog.Relation) (weakens bool, err error) {
	within := func(columns []int) bool {
		return r.Keyed && !slices.ContainsFunc(r.Key, func(c int) bool { return !slices.Contains(columns, c) })
	}
	losesKey := old.PromisesKey() && (!within(old.Key) || r.TTL.Forgets && !takeover.HasTimedKey(r))
	losesOrder := old.AppendOnly && !r.AppendOnly
	losesMark := func(c int) bool {
		return c < len(old.Columns) && old.Columns[c].Watermarked && !r.Columns[c].Watermarked
	}
	for c := range old.Columns {
		weakens = weakens || losesMark(c)
	}
	for _, d := range p.Catalog.Relations() {
		if !slices.Contains(d.Inputs, old.ID) || d.Kind == catalog.View {
			continue
		}
		if d.Kind == catalog.Index {
			if d.Index.Unique && (losesKey || !within(d.Index.Columns)) {
				return false, takeover.Relied(old, d, "key")
			}
			continue
		}
		running := p.Running(d.ID).Plan
		if running == nil {
			continue
		}
		for _, n := range running.Nodes {
			switch {
			case n.Scan == nil || n.Scan.Relation != old.ID:
			case losesOrder && n.AppendOnly:
				return false, takeover.Relied(old, d, "being append-only")
			case slices.ContainsFunc(n.Scan.Columns, losesMark), d.TTL.EventTime && old.HasEventTime() && !r.HasEventTime():
				return false, takeover.Relied(old, d, "watermark")
			case losesKey && n.Keyed && p.reliesOnKey(d, running, old):
				return false, takeover.Relied(old, d, "key")
			}
		}
	}
	return weakens || losesKey || losesOrder, nil
}

// reliesOnKey reports whether d would be planned otherwise if an input had no key.
func (p *planner) reliesOnKey(d *catalog.Relation, running *plan.Plan, input *catalog.Relation) bool {
	keyless := input.Clone()
	keyless.Keyed, keyless.Key = false, nil
	again, statement, err := p.restated(d, restate.Definition(p.Catalog, d))
	if err != nil {
		return true
	}
	again.Catalog, again.User = p.Catalog.With(keyless).Without(d.ID), catalog.Administrator
	again = newPlanner(again.Context, bind.Streaming)
	planned, err := again.statement(statement)
	create, ok := planned.(*plan.Create)
	return err != nil || !ok || !takeover.Same(running, create.Plan) || create.Relation.Keyed != d.Keyed || !slices.Equal(create.Relation.Key, d.Key)
}

// restated parses a definition of r, and returns a planner that reads it as r was read.
func (p *planner) restated(r *catalog.Relation, definition string) (*planner, ast.Statement, error) {
	statements, err := parse.Statements(definition)
	if err != nil {
		return nil, nil, err
	}
	c := p.Context
	c.SearchPath, c.Params, c.RefuseUnbounded = nil, nil, false
	c.Zone, err = types.LoadZone(r.Zone)
	return newPlanner(c, bind.Streaming), statements[0], err
}

// setTTL plans SET TTL and DROP TTL as the replacement that they stand for.
func (p *planner) setTTL(r *catalog.Relation, s *ast.Alter, ttl *ast.TTL) (_ plan.Statement, err error) {
	if r.Kind != catalog.MaterializedView {
		return nil, bind.Unsupported(s.Name.Pos, "changing the TTL of a "+string(r.Kind), "Create it anew with the TTL that it should have.")
	}
	if _, err := p.ttlLength(ttl); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			placeless := *sql.AsError(err) // its position is in another text
			placeless.Pos, err = sql.NoPos, &placeless
		}
	}()
	definition, err := restate.WithTTL(restate.Definition(p.Catalog, r), s, ttl)
	if err != nil {
		return nil, err
	}
	again, statement, err := p.restated(r, definition)
	if err != nil {
		return nil, err
	}
	statement.(*ast.CreateView).OrReplace, again.RefuseUnbounded = true, p.RefuseUnbounded
	planned, err := again.authorized(statement)
	if err != nil {
		return nil, err
	}
	p.notices, planned.(*plan.Replace).Takeover.AllowPartial = again.notices, false
	return planned, nil
}

// replacementLines say what a replacement does, above its plan.
func (p *planner) replacementLines(s *plan.Replace) []string {
	t, r := s.Takeover, s.Relation
	rows := map[plan.RowFate]string{
		plan.Unchanged: "stay as they are",
		plan.Appended:  "stay, and the new definition applies from the switch on",
		plan.Revised:   "change by the difference",
	}[t.Rows]
	if len(t.Final) > 0 {
		rows += ", but for the final ones"
	}
	lines := []string{fmt.Sprintf("Replace %s: its rows %s", r.DisplayName(), rows)}
	var reread []string
	for _, id := range takeover.Rereads(t, s.Plan) {
		name := p.Catalog.Relation(id).DisplayName()
		if p.Running(id).Forgot {
			name += " (part of its history is gone)"
		}
		reread = append(reread, name)
	}
	if lines = append(lines, "Reads again: "+cmp.Or(strings.Join(reread, ", "), "nothing")); r.TTL.Micros > 0 {
		lines = append(lines, ttlTitle(r))
	}
	return lines
}
