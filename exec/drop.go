package exec

import (
	"slices"
	"strings"

	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

// drop removes relations and schemas. Notice may be nil.
func (e *Engine) drop(s *plan.Drop, notice func(sql.Notice)) error {
	var before *machine.Version
	var dropped []catalog.ID
	var dependants []*machine.Relation
	err := e.submit(&request{alone: true, run: func(d *draft) error {
		before = d.base
		roots := slices.Clone(s.Relations)
		for _, r := range d.base.Relations {
			if slices.Contains(s.Schemas, r.Schema) {
				roots = append(roots, r.ID)
			}
		}
		for _, r := range d.base.Relations {
			if !slices.ContainsFunc(roots, r.Reads) {
				continue
			}
			if r.Connector != nil && s.KeepConnectors {
				return sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "permission denied to drop %s, which has a connector", describe(r))
			}
			// An index is part of its relation, and goes without a word.
			if dropped = append(dropped, r.ID); !slices.Contains(s.Relations, r.ID) && r.Kind != catalog.Index {
				dependants = append(dependants, r)
			}
		}
		if len(dependants) > 0 && !s.Cascade {
			return stillNeeded(d.base, s, dependants)
		}
		if d.record.Dropped = dropped; len(s.Schemas) > 0 {
			d.record.Schemas = slices.DeleteFunc(slices.Clone(d.base.Catalog.Schemas()), func(schema string) bool { return slices.Contains(s.Schemas, schema) })
		}
		return nil
	}})
	if err != nil {
		return err
	}
	e.serials.forget(dropped)
	e.releaseCaptures(before, dropped, notice)
	for _, r := range dependants {
		if notice != nil {
			notice(sql.Notice{Code: sql.SuccessfulCompletion, Message: "drop cascades to " + describe(r)})
		}
	}
	return nil
}

func describe(r *machine.Relation) string { return string(r.Kind) + " " + r.DisplayName() }

// stillNeeded refuses a DROP for the sake of the first object that has dependants.
func stillNeeded(v *machine.Version, s *plan.Drop, dependants []*machine.Relation) error {
	var needed string
	var needs func(*machine.Relation) bool
	if i := slices.IndexFunc(dependants, func(r *machine.Relation) bool { return slices.Contains(s.Schemas, r.Schema) }); i >= 0 {
		needed, needs = "schema "+dependants[i].Schema, func(r *machine.Relation) bool { return r.Schema == dependants[i].Schema }
	} else {
		id := s.Relations[slices.IndexFunc(s.Relations, dependants[0].Reads)]
		needed, needs = describe(v.Relation(id)), func(r *machine.Relation) bool { return r.Reads(id) }
	}
	var lines []string
	for _, r := range dependants {
		if needs(r) {
			lines = append(lines, describe(r)+" depends on "+needed)
		}
	}
	return sql.Errorf(sql.DependentObjectsStillExist, sql.NoPos, "cannot drop %s because other objects depend on it", needed).
		WithDetail("%s", strings.Join(lines, "\n")).
		WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}
