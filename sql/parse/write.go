package parse

import "freshet/sql/ast"

// dataStatement reads a query, INSERT, UPDATE or DELETE: all that can follow WITH.
func (p *parser) dataStatement() ast.Statement {
	defer p.leave(p.enter())
	pos := p.tok.Pos
	with := p.with()
	switch {
	case p.accept("insert"):
		return p.insert(with)
	case p.accept("update"):
		return p.update(with)
	case p.accept("delete"):
		return p.delete(with)
	}
	p.refuseAt(hintMerge, "merge")
	return &ast.QueryStmt{Query: p.queryAfter(pos, with)}
}

func (p *parser) insert(with ast.With) ast.Statement {
	p.expect("into")
	s := &ast.Insert{With: with, Table: p.name()}
	if p.accept("as") {
		s.Alias = p.ident()
	}
	if p.is("(") && !p.atQueryInParens() {
		s.Columns = parenList(p, p.assignedColumn)
	}
	p.refuseAt("There are no identity columns. Leave the clause out.", "overriding")
	if s.Columns == nil && p.accept("default") {
		p.expect("values")
	} else {
		s.Query = p.query()
	}
	if p.is("on") {
		s.OnConflict = p.onConflict()
	}
	s.Returning = p.returning()
	return s
}

func (p *parser) assignedColumn() ast.Ident {
	column := p.ident()
	if isAny(p.tok, "[", ".") {
		refuse(p.tok.Pos, "assigning to part of a column", "Name the column alone, without its table, and assign its whole value.")
	}
	return column
}

func (p *parser) onConflict() *ast.OnConflict {
	c := &ast.OnConflict{Pos: p.tok.Pos}
	p.expect("on", "conflict")
	if p.accept("on", "constraint") {
		c.Constraint = p.ident()
	} else if p.is("(") {
		c.Columns = parenList(p, p.conflictColumn)
		if p.is("where") {
			refuse(p.tok.Pos, "a predicate in a conflict target", hintConflictTarget)
		}
	}
	p.expect("do")
	if p.expectAny("nothing", "update") == "nothing" {
		return c
	}
	c.Set = p.assignments()
	c.Where = p.exprAfter("where")
	if c.Columns == nil && c.Constraint.Name == "" {
		invalid(c.Pos, "ON CONFLICT DO UPDATE requires inference specification or constraint name")
	}
	return c
}

const hintConflictTarget = "List the columns of a primary key or a unique constraint."

func (p *parser) conflictColumn() ast.Ident {
	if next := p.peek(1); p.is("(") || isLabel(p.tok) && (isAny(next, "(", "collate") || isIdent(next)) {
		refuse(p.tok.Pos, "an expression, collation or operator class in a conflict target", hintConflictTarget)
	}
	return p.ident()
}

func (p *parser) assignments() []ast.Assignment {
	p.expect("set")
	var set []ast.Assignment
	for more := true; more; more = p.accept(",") {
		if p.is("(") {
			set = append(set, p.rowAssignment()...)
			continue
		}
		column := p.assignedColumn()
		p.expect("=")
		set = append(set, ast.Assignment{Column: column, Value: p.expr()})
	}
	return set
}

// rowAssignment reads (a, b) = (1, 2).
func (p *parser) rowAssignment() []ast.Assignment {
	columns := parenList(p, p.assignedColumn)
	p.expect("=")
	pos := p.tok.Pos
	if p.atQueryInParens() {
		refuse(pos, "assigning a subquery to several columns", "Use UPDATE ... FROM, or a subquery for each column.")
	}
	row, ok := p.expr().(*ast.Row)
	if !ok {
		refuse(pos, "this source for a multiple-column UPDATE item", "Write ROW(...), with a value for each column.")
	}
	if len(row.Fields) != len(columns) {
		invalid(pos, "number of columns does not match number of values")
	}
	set := make([]ast.Assignment, len(columns))
	for i, column := range columns {
		set[i] = ast.Assignment{Column: column, Value: row.Fields[i]}
	}
	return set
}

func (p *parser) update(with ast.With) ast.Statement {
	return &ast.Update{
		With: with, Table: p.relation(), Alias: p.writeAlias(), Set: p.assignments(),
		From: p.fromListAfter("from"), Where: p.writeFilter(), Returning: p.returning(),
	}
}

func (p *parser) delete(with ast.With) ast.Statement {
	p.expect("from")
	return &ast.Delete{
		With: with, Table: p.relation(), Alias: p.writeAlias(),
		Using: p.fromListAfter("using"), Where: p.writeFilter(), Returning: p.returning(),
	}
}

func (p *parser) writeAlias() ast.Ident {
	if p.accept("as") || isIdent(p.tok) && !p.is("set") {
		return p.ident()
	}
	return ast.Ident{}
}

func (p *parser) writeFilter() ast.Expr {
	p.refuseAt("Name the row by its key.", "where", "current", "of")
	return p.exprAfter("where")
}

func (p *parser) returning() []ast.Target {
	if !p.accept("returning") {
		return nil
	}
	return list(p, p.target)
}

func (p *parser) truncate() ast.Statement {
	p.next()
	p.accept("table")
	s := &ast.Truncate{Tables: list(p, p.relation)}
	if word := p.acceptAny("restart", "continue"); word != "" {
		s.RestartIdentity = word == "restart"
		p.expect("identity")
	}
	p.acceptAny("cascade", "restrict")
	return s
}
