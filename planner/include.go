package planner

import (
	"slices"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

// metadataTypes has the types that each kind of metadata can take, the default first.
var metadataTypes = map[string][]string{
	"key":       {"bytea", "text", "varchar"},
	"header":    {"bytea", "text", "varchar"},
	"partition": {"int4"},
	"offset":    {"int8"},
	"timestamp": {"timestamptz"},
}

// defineColumnsAndIncludes puts the columns of INCLUDE after the declared ones.
func (p *planner) defineColumnsAndIncludes(r *catalog.Relation, s *ast.CreateTable) error {
	defs := slices.Clip(s.Columns)
	for _, include := range s.Includes {
		allowed, def := metadataTypes[include.Kind.Name], ast.ColumnDef{Name: include.Name, Type: include.Type}
		if allowed == nil {
			return sql.Errorf(sql.InvalidParameterValue, include.Kind.Pos, "cannot include %q", include.Kind.Name).
				WithHint("Include key, partition, offset, timestamp or header 'name'.")
		}
		if def.Type == nil {
			def.Type = &ast.TypeName{Name: allowed[0]}
		}
		if t := def.Type; !slices.Contains(allowed, t.Name) || t.Array || len(t.Modifiers) > 0 {
			usual, _ := types.ByInternalName(allowed[0])
			return sql.Errorf(sql.DatatypeMismatch, t.Pos, "INCLUDE %s cannot have that type", include.Kind.Name).
				WithHint("Leave the type out, which gives %s, and convert it in a generated column.", usual)
		}
		defs = append(defs, def)
	}
	if err := p.defineColumns(r, defs); err != nil {
		return err
	}
	for i, include := range s.Includes {
		r.Columns[len(s.Columns)+i].Metadata = &catalog.Metadata{Kind: include.Kind.Name, Header: include.Header}
	}
	return nil
}
