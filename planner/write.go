package planner

import (
	"slices"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// write takes the outcome of binding a write.
func (p *planner) write(w *bind.Write, err error) (*plan.Write, error) {
	if err != nil {
		return nil, err
	}
	write := w.Write
	write.Rows, err = p.compile(w.Input, false)
	return &write, err
}

// truncate plans a DELETE of all rows, so views follow, and a transaction can roll it back.
func (p *planner) truncate(s *ast.Truncate) (plan.Statement, error) {
	var first *plan.Write
	for _, name := range s.Tables {
		w, err := p.write(p.binder.Delete(&ast.Delete{Table: name}))
		if err != nil {
			return nil, err
		}
		if s.RestartIdentity && slices.ContainsFunc(w.Table.Columns, func(c catalog.Column) bool { return c.Serial }) {
			return nil, bind.Unsupported(name.Pos, "RESTART IDENTITY of a serial column", "Leave the clause out, or drop the table and create it again.")
		}
		first, w.Then = w, first
	}
	return first, nil
}

func (p *planner) copy(s *ast.Copy) (plan.Statement, error) {
	if s.From {
		return p.binder.CopyIn(s)
	}
	switch s.Query.(type) {
	case nil:
		return p.copyRelation(s)
	case *ast.QueryStmt, *ast.Subscribe:
		return p.statement(s.Query)
	}
	return nil, bind.Unsupported(s.Query.Position(), "COPY of a write", "Run the statement by itself, with RETURNING.")
}

// copyRelation plans COPY relation TO as a SELECT of its columns.
func (p *planner) copyRelation(s *ast.Copy) (plan.Statement, error) {
	r, err := p.binder.Relation(s.Table)
	if err != nil {
		return nil, err
	}
	columns, err := bind.CopyColumns(r, s.Columns)
	if err != nil {
		return nil, err
	}
	targets := make([]ast.Target, len(columns))
	for place, i := range columns {
		targets[place].Expr = &ast.ColumnRef{Pos: sql.NoPos, Names: []string{r.Columns[i].Name}}
	}
	return p.query(p.binder.Query(selectFrom(s.Table, targets...)))
}

func selectFrom(relation ast.Name, targets ...ast.Target) *ast.Query {
	return &ast.Query{Body: &ast.Select{Targets: targets, From: []ast.TableExpr{&ast.TableRef{Name: relation}}}}
}
