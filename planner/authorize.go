package planner

import (
	"cmp"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// authorized plans a statement if the user may run it. It is the only place where
// statements are checked: a plan holds for one catalog, and any change of rights
// makes another, so running a cached plan checks nothing.
func (p *planner) authorized(statement ast.Statement) (plan.Statement, error) {
	if p.Catalog.Access().User(p.User) == nil {
		return nil, sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "permission denied: the user of this session has been dropped")
	}
	if err := p.checkStatement(statement); err != nil {
		return nil, err
	}
	planned, err := p.statement(statement)
	if err != nil {
		return nil, err
	}
	if err := p.checkPlan(statement, planned); err != nil {
		return nil, err
	}
	if p.mode == bind.Definition { // a plain view is checked whenever it is read
		return planned, nil
	}
	return planned, p.binder.CheckReads()
}

// checkStatement checks what the text alone shows. A kind of statement that it
// does not know needs an administrator.
func (p *planner) checkStatement(statement ast.Statement) error {
	switch s := statement.(type) {
	case *ast.QueryStmt, *ast.Insert, *ast.Update, *ast.Delete, *ast.Truncate, *ast.Copy, *ast.Subscribe, *ast.Explain,
		*ast.CreateTable, *ast.CreateTableAs, *ast.CreateView:
		return nil // see checkPlan and claim
	case *ast.ShowCreate, *ast.ShowObjects, *ast.ShowColumns:
		return nil // as in PostgreSQL, everyone sees definitions
	case *ast.Grant, *ast.AlterUser:
		return nil // it depends on each object or option
	case *ast.CreateIndex:
		return p.checkOwner(ast.TableObject, s.Table, catalog.Create)
	case *ast.Alter:
		if _, renames := s.Action.(*ast.Rename); renames && s.Kind == ast.SchemaObject {
			return p.Catalog.CheckAdmin(p.User, "rename a schema")
		} else if renames {
			return p.checkOwner(s.Kind, s.Name, catalog.Create)
		}
		return p.checkOwner(s.Kind, s.Name, 0)
	case *ast.Drop:
		for _, name := range s.Names {
			if r, _ := p.binder.Object(name); s.Kind != ast.SchemaObject && r != nil && p.Catalog.Owns(p.User, p.Catalog.SchemaRights(r.Schema)) {
				continue
			}
			if err := p.checkOwner(s.Kind, name, 0); err != nil {
				return err
			}
		}
		return nil
	case *ast.Comment:
		if s.Target == ast.OnObject && s.Kind == ast.SchemaObject {
			return p.checkOwner(s.Kind, s.Name, 0)
		} else if s.Target != ast.OnDatabase && s.Target != ast.OnRole {
			return nil // see checkPlan
		}
	case *ast.CreateSchema:
		return p.Catalog.CheckAdmin(p.User, "create a schema")
	case *ast.CreateSink:
		return p.Catalog.CheckAdmin(p.User, "create a sink")
	case ast.AccessStatement:
		return p.Catalog.CheckAdmin(p.User, strings.ToLower(s.Command()))
	}
	return p.Catalog.CheckAdmin(p.User, "run this statement")
}

// checkOwner checks that the user owns an object, and holds some privileges on
// the schema of a relation. One that cannot be found is left for planning to report.
func (p *planner) checkOwner(kind ast.ObjectKind, name ast.Name, onSchema catalog.Privileges) error {
	if kind == ast.SchemaObject {
		if p.Catalog.HasSchema(name.Name) && !p.Catalog.Owns(p.User, p.Catalog.SchemaRights(name.Name)) {
			return sql.Errorf(sql.InsufficientPrivilege, name.Pos, "must be owner of schema %s", name.Name)
		}
		return nil
	}
	r, _ := p.binder.Object(name)
	switch {
	case r == nil:
		return nil
	case !p.Catalog.Owns(p.User, p.Catalog.RightsOf(r)):
		return notOwner(r, name.Pos)
	case r.Connector != nil:
		return p.Catalog.CheckAdmin(p.User, "change a relation that has a connector")
	}
	return orNil(p.Catalog.CheckSchema(p.User, onSchema, r.Schema))
}

func notOwner(r *catalog.Relation, pos sql.Pos) error {
	return sql.Errorf(sql.InsufficientPrivilege, pos, "must be owner of %s %s", r.Kind, r.DisplayName())
}

func orNil(err *sql.Error) error {
	if err == nil {
		return nil
	}
	return err
}

// claim gives a new relation its owner. One that replaces another keeps its rights.
func (p *planner) claim(r *catalog.Relation, statement ast.Statement, pos sql.Pos) error {
	r.Rights.Owner = p.User
	if s, ok := statement.(*ast.CreateView); ok && s.OrReplace {
		if old := p.Catalog.Lookup(r.Schema, r.Name); old != nil {
			if r.Rights = p.Catalog.RightsOf(old); !p.Catalog.Owns(p.User, r.Rights) {
				return notOwner(old, pos)
			}
		}
	}
	return orNil(p.Catalog.CheckSchema(p.User, catalog.Create, r.Schema))
}

// checkPlan checks what a statement writes, and tells the engine whose rights
// apply where it has to check again.
func (p *planner) checkPlan(statement ast.Statement, planned plan.Statement) error {
	switch s := planned.(type) {
	case *plan.Write:
		for ; s != nil; s = s.Then {
			if err := p.Catalog.Check(p.User, writePrivileges(statement, s), s.Table); err != nil {
				return err
			}
			s.Blind = p.Catalog.Check(p.User, catalog.Select, s.Table) != nil
		}
	case *plan.CopyIn:
		return orNil(p.Catalog.Check(p.User, catalog.Insert, s.Table))
	case *plan.Subscribe:
		s.User = p.User
		return orNil(p.Catalog.Check(p.User, catalog.Select, s.Relation))
	case *plan.Alter:
		if _, ok := statement.(*ast.Comment); ok && s.Relations != nil && !p.Catalog.Owns(p.User, p.Catalog.RightsOf(s.Relations[0])) {
			return notOwner(s.Relations[0], sql.NoPos)
		}
	case *plan.Drop:
		s.KeepConnectors = !p.Catalog.Access().IsAdmin(p.User)
	case *plan.Replace:
		return p.checkPlan(statement, &s.Create)
	case *plan.Create:
		if s.Relation.Connector != nil {
			return cmp.Or(p.Catalog.CheckAdmin(p.User, "create a relation that has a connector"), p.checkSecrets(s.Relation.Connector))
		}
		if audited := p.binder.Audited(); audited != nil && s.Plan != nil {
			s.Relation.Audited = audited
			p.notices = append(p.notices, sql.Notice{
				Warning: true, Code: sql.Warning, Hint: "A plain view or a subscription follows later relations too, as does an administrator's view of freshet.rejected_rows itself.",
				Message: "the view holds only the rejected rows of the relations that may be read now",
			})
		}
	}
	return nil
}

func writePrivileges(statement ast.Statement, w *plan.Write) catalog.Privileges {
	if _, ok := statement.(*ast.Truncate); ok {
		return catalog.Truncate
	}
	wanted := catalog.PrivilegeNamed(string(w.Kind))
	if c := w.OnConflict; c != nil && c.Set != nil {
		wanted |= catalog.Update
	}
	if c := w.OnConflict; c != nil && c.Arbiter != 0 {
		wanted |= catalog.Select
	}
	return wanted
}
