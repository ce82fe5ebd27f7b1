package planner

import (
	"slices"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

func (p *planner) createLookupTable(s *ast.CreateTable) (plan.Statement, error) {
	r, err := p.newRelation(catalog.LookupTable, s.Name, s)
	if err != nil {
		return nil, err
	}
	if clause := strayClause(s); clause != "" {
		return nil, bind.Unsupported(s.Pos, clause+" in a lookup table", "It only describes the answers of a service. Declare plain columns and their PRIMARY KEY.")
	}
	if err := p.defineColumns(r, s.Columns); err != nil {
		return nil, err
	}
	if err := p.defineConstraints(r, s.Constraints); err != nil {
		return nil, err
	}
	if !r.Keyed {
		return nil, sql.Errorf(sql.InvalidTableDefinition, s.Name.Pos, "a lookup table needs a primary key").
			WithHint("Declare the columns by which rows are looked up as PRIMARY KEY.")
	}
	for i, c := range r.Columns {
		switch pos := s.Columns[i].Name.Pos; {
		case c.Default != nil, c.Generated != nil:
			return nil, bind.Unsupported(pos, "a default or generated column in a lookup table", "Compute the value in the view that joins it.")
		case slices.Contains(r.Key, i) && (c.Type.Array || c.Type.ID == types.JSON || c.Type.ID == types.JSONB):
			return nil, bind.Unsupported(pos, "looking up by a key of type "+c.Type.String(), "Use a key of single values, such as integers or text.")
		}
	}
	return &plan.Create{Relation: r, IfNotExists: s.IfNotExists}, applyOptions(r, s.Options, s.Format)
}

// strayClause names a clause that means nothing for a lookup table, if s has one.
func strayClause(s *ast.CreateTable) string {
	switch {
	case s.Watermark != nil:
		return "WATERMARK"
	case len(s.Includes) > 0:
		return "INCLUDE"
	case s.AppendOnly:
		return "APPEND ONLY"
	case s.TTL != nil:
		return "TTL, other than the option cache_ttl,"
	case slices.ContainsFunc(s.Constraints, func(c ast.Constraint) bool { return c.Kind != ast.PrimaryKey }):
		return "a CHECK or UNIQUE constraint"
	}
	return ""
}
