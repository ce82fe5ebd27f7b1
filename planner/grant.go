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
)

// granting is a GRANT or REVOKE with its names resolved.
type granting struct {
	*planner
	revoke      bool
	users       []catalog.UserID
	wanted, all catalog.Privileges
}

func (p *planner) grant(s *ast.Grant) (_ plan.Statement, err error) {
	g, onSchemas := granting{planner: p, revoke: s.Revoke, all: catalog.RelationPrivileges}, s.Schemas != nil && !s.AllTables
	if onSchemas {
		g.all = catalog.SchemaPrivileges
	}
	if g.wanted, err = privileges(s.Privileges, g.all); err != nil {
		return nil, err
	}
	for _, ref := range s.Users {
		id := catalog.Public
		if ref.Name != "public" {
			if id, err = p.user(ref); err != nil {
				return nil, err
			}
		}
		g.users = append(g.users, id)
	}
	for _, schema := range s.Schemas {
		if !p.Catalog.HasSchema(schema.Name) {
			return nil, sql.Errorf(sql.InvalidSchemaName, schema.Pos, "schema %q does not exist", schema.Name)
		}
	}
	if onSchemas {
		return g.onSchemas(s.Schemas)
	}
	return g.onRelations(s)
}

func privileges(names []ast.Ident, all catalog.Privileges) (wanted catalog.Privileges, err error) {
	if names == nil {
		return all, nil
	}
	for _, name := range names {
		privilege, keyword := catalog.PrivilegeNamed(name.Name), strings.ToUpper(name.Name)
		switch {
		case privilege&all != 0:
			wanted |= privilege
		case name.Name == "references" || name.Name == "trigger":
			return 0, bind.Unsupported(name.Pos, "the privilege "+keyword, "There are no foreign keys or triggers. Leave it out.")
		case privilege != 0 || slices.Contains([]string{"connect", "temp", "temporary", "execute"}, name.Name):
			return 0, sql.Errorf(sql.InvalidGrantOperation, name.Pos, "invalid privilege type %s for this kind of object", keyword).
				WithHint("It takes %s.", strings.Join(all.Names(), ", "))
		default:
			return 0, sql.Errorf(sql.SyntaxError, name.Pos, "unrecognized privilege type %q", name.Name)
		}
	}
	return wanted, nil
}

func (g granting) onSchemas(schemas []ast.Ident) (plan.Statement, error) {
	alter := &plan.Alter{Catalog: g.Catalog, Access: g.Catalog.Access().Clone()}
	for _, schema := range schemas {
		rights, err := g.apply("schema", schema.Name, g.Catalog.SchemaRights(schema.Name), isSystemSchema(schema.Name))
		if err != nil {
			return nil, err
		}
		alter.Access.Schemas[schema.Name] = rights
	}
	return alter, nil
}

func isSystemSchema(name string) bool {
	return name == catalog.SystemSchema || name == "information_schema" || strings.HasPrefix(name, "pg_")
}

func (g granting) onRelations(s *ast.Grant) (plan.Statement, error) {
	var relations []*catalog.Relation
	for _, name := range s.Relations {
		r, err := g.binder.Relation(name)
		if err != nil {
			return nil, err
		}
		relations = append(relations, r)
	}
	for _, r := range g.Catalog.Relations() {
		if r.Kind != catalog.Index && r.Kind != catalog.Sink && slices.ContainsFunc(s.Schemas, func(schema ast.Ident) bool { return schema.Name == r.Schema }) {
			relations = append(relations, r)
		}
	}
	alter := &plan.Alter{Catalog: g.Catalog}
	for _, r := range relations {
		system := r.ID < catalog.FirstUserID || r.Kind == catalog.System
		rights, err := g.apply(string(r.Kind), r.DisplayName(), g.Catalog.RightsOf(r), system)
		if err != nil {
			return nil, err
		}
		if !system {
			r = r.Clone()
			r.Rights, alter.Relations = rights, append(alter.Relations, r)
		}
	}
	return alter, nil
}

// apply returns the rights of one object afterwards. As in PostgreSQL, a user who
// holds some privilege on it, but does not own it, gets only a warning.
func (g granting) apply(kind, name string, rights catalog.Rights, system bool) (catalog.Rights, error) {
	switch {
	case system && !g.revoke && g.Catalog.May(catalog.Public, g.wanted, rights):
	case system:
		return rights, bind.Unsupported(sql.NoPos, "changing the privileges of "+kind+" "+name, "Everyone may read what describes the server, and nobody may change it.")
	case g.Catalog.Owns(g.User, rights):
		for _, user := range g.users {
			if g.revoke {
				rights = rights.With(user, 0, g.wanted, g.all)
			} else {
				rights = rights.With(user, g.wanted, 0, g.all)
			}
		}
	case !slices.ContainsFunc(rights.Grants, func(held catalog.Grant) bool { return held.To == g.User || held.To == catalog.Public }):
		return rights, sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "permission denied for %s %s", kind, name)
	case g.revoke:
		g.notices = append(g.notices, sql.Notice{Warning: true, Code: sql.PrivilegeNotRevoked, Message: fmt.Sprintf("no privileges could be revoked for %q", name)})
	default:
		g.notices = append(g.notices, sql.Notice{Warning: true, Code: sql.PrivilegeNotGranted, Message: fmt.Sprintf("no privileges were granted for %q", name)})
	}
	return rights, nil
}

// newOwner finds the user to whom an object goes. Only an administrator can give
// one to someone else.
func (p *planner) newOwner(ref ast.UserRef) (catalog.UserID, error) {
	owner, err := p.user(ref)
	if err == nil && owner != p.User {
		err = p.Catalog.CheckAdmin(p.User, "give an object to another user")
	}
	return owner, err
}

func (p *planner) changeOwner(r *catalog.Relation, to ast.UserRef) (plan.Statement, error) {
	if r.Kind == catalog.Index {
		return nil, bind.Unsupported(to.Pos, "changing the owner of an index", "It belongs to the owner of its table.")
	}
	owner, err := p.newOwner(to)
	r = r.Clone()
	r.Rights = p.Catalog.RightsOf(r).OwnedBy(owner)
	return &plan.Alter{Catalog: p.Catalog, Relations: []*catalog.Relation{r}}, err
}

// withSchemaRights returns the catalog's access, with other rights for one schema.
func (p *planner) withSchemaRights(schema string, rights catalog.Rights) *catalog.Access {
	access := p.Catalog.Access().Clone()
	access.Schemas[schema] = rights
	return access
}

func (p *planner) changeSchemaOwner(schema string, to ast.UserRef) (plan.Statement, error) {
	owner, err := p.newOwner(to)
	return &plan.Alter{Catalog: p.Catalog, Access: p.withSchemaRights(schema, p.Catalog.SchemaRights(schema).OwnedBy(owner))}, err
}
