package planner

import (
	"cmp"
	"slices"
	"strings"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

func (p *planner) createSchema(s *ast.CreateSchema) (plan.Statement, error) {
	err := p.checkSchemaName(s.Name)
	if err != nil && s.IfNotExists && sql.AsError(err).Code == sql.DuplicateSchema {
		p.skip(sql.DuplicateSchema, err)
		return nothing(), nil
	}
	owner, unknown := p.user(s.Owner)
	access := p.withSchemaRights(s.Name.Name, catalog.Rights{Owner: owner})
	return &plan.Alter{Catalog: p.Catalog, Schemas: append(slices.Clip(p.Catalog.Schemas()), s.Name.Name), Access: access}, cmp.Or(err, unknown)
}

// checkSchemaName checks that a schema can take a name.
func (p *planner) checkSchemaName(name ast.Ident) error {
	if p.Catalog.HasSchema(name.Name) && name.Name != catalog.BuiltinSchema {
		return sql.Errorf(sql.DuplicateSchema, name.Pos, "schema %q already exists", name.Name)
	}
	if strings.HasPrefix(name.Name, "pg_") {
		return sql.Errorf(sql.ReservedName, name.Pos, "unacceptable schema name %q", name.Name).
			WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	}
	return nil
}

// schema reports whether a schema that a statement changes exists. With ifExists,
// a missing one is a notice.
func (p *planner) schema(name ast.Name, ifExists bool) (bool, error) {
	switch {
	case catalog.BelongsToServer(name.Name):
		return false, sql.Errorf(sql.InsufficientPrivilege, name.Pos, "permission denied: schema %s belongs to the server", name.Name)
	case p.Catalog.HasSchema(name.Name):
		return true, nil
	}
	missing := sql.Errorf(sql.InvalidSchemaName, name.Pos, "schema %q does not exist", name.Name)
	if !ifExists {
		return false, missing
	}
	p.skip(sql.SuccessfulCompletion, missing)
	return false, nil
}

func (p *planner) dropSchemas(s *ast.Drop) (plan.Statement, error) {
	drop := &plan.Drop{Cascade: s.Cascade}
	for _, name := range s.Names {
		exists, err := p.schema(name, s.IfExists)
		if err != nil {
			return nil, err
		}
		if exists {
			drop.Schemas = append(drop.Schemas, name.Name)
		}
	}
	return drop, nil
}

func (p *planner) alterSchema(s *ast.Alter) (plan.Statement, error) {
	rename, ok := s.Action.(*ast.Rename)
	owner, gives := s.Action.(*ast.OwnerTo)
	if !ok && !gives {
		return nil, sql.Errorf(sql.SyntaxError, s.Pos, "ALTER SCHEMA takes only RENAME TO and OWNER TO")
	}
	if exists, err := p.schema(s.Name, s.IfExists); !exists {
		return nothing(), err
	}
	if gives {
		return p.changeSchemaOwner(s.Name.Name, owner.User)
	}
	alter := &plan.Alter{Catalog: p.Catalog, Schemas: slices.Clone(p.Catalog.Schemas())}
	alter.Access = p.withSchemaRights(rename.To.Name, p.Catalog.SchemaRights(s.Name.Name))
	alter.Schemas[slices.Index(alter.Schemas, s.Name.Name)] = rename.To.Name
	for _, r := range p.Catalog.Relations() {
		if r.Schema == s.Name.Name {
			r = r.Clone()
			r.Schema, alter.Relations = rename.To.Name, append(alter.Relations, r)
		}
	}
	return alter, p.checkSchemaName(rename.To)
}
