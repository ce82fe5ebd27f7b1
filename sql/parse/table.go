package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// createTable reads what follows CREATE TABLE, SOURCE or LOOKUP TABLE.
func (p *parser) createTable(kind ast.ObjectKind) ast.Statement {
	s := &ast.CreateTable{Kind: kind, IfNotExists: p.ifNotExists(), Name: p.name()}
	p.refuseStorageClauses()
	if kind == ast.TableObject && (!p.is("(") || isAny(p.peek(2), ",", ")") && isIdent(p.peek(1))) {
		return p.createTableAs(s.IfNotExists, s.Name)
	}
	if p.is("with") {
		refuse(p.tok.Pos, "inferring the columns of a "+kind.String(), "List the columns and their types after the name.")
	}
	p.expect("(")
	for more := !p.is(")"); more; more = p.accept(",") {
		p.tableElement(s)
	}
	p.expect(")")
	for p.tableClause(s) {
	}
	p.refuseStorageClauses()
	return s
}

// tableClause reads a clause after the columns. They may come in any order, and
// all but INCLUDE once.
func (p *parser) tableClause(s *ast.CreateTable) bool {
	switch {
	case !s.AppendOnly && p.accept("append"):
		p.expect("only")
		s.AppendOnly = true
	case s.TTL == nil && p.is("ttl"):
		s.TTL = p.ttl()
	case p.accept("include"):
		s.Includes = append(s.Includes, p.include())
	case s.Options == nil && p.is("with", "("):
		s.Options = p.withOptions()
	case s.Format == nil && isAny(p.tok, "format", "encode"):
		s.Format = p.format(&s.Options)
	default:
		return p.accept("without", "oids")
	}
	return true
}

func (p *parser) include() ast.Include {
	i := ast.Include{Kind: p.label()}
	if i.Kind.Name == "header" {
		i.Header = p.expectKind(lex.String).Text
	}
	if p.atStatementEnd() || isAny(p.tok, "with", "include", "format") {
		invalid(p.tok.Pos, "INCLUDE needs AS and a name for its column")
	}
	if !p.is("as") {
		i.Type = new(p.typeName())
	}
	p.expect("as")
	i.Name = p.ident()
	return i
}

func (p *parser) createTableAs(ifNotExists bool, name ast.Name) ast.Statement {
	s := &ast.CreateTableAs{IfNotExists: ifNotExists, Name: name, Columns: p.optionalColumns(), Options: p.withOptions()}
	p.refuseStorageClauses()
	p.expect("as")
	p.refuseAt("Write the query out.", "execute")
	s.Query = p.query()
	if p.accept("with") {
		s.NoData = p.accept("no")
		p.expect("data")
	}
	return s
}

func (p *parser) tableElement(s *ast.CreateTable) {
	p.refuseAt("List the columns.", "like")
	switch {
	case p.is("watermark", "for"):
		if s.Watermark != nil {
			refuse(p.tok.Pos, "more than one watermark", "Keep the one on the column that windows and joins use.")
		}
		s.Watermark = p.watermark()
	case p.atTableConstraint():
		s.Constraints = append(s.Constraints, p.tableConstraint())
	default:
		column, constraints := p.column(s.Name)
		s.Columns, s.Constraints = append(s.Columns, column), append(s.Constraints, constraints...)
	}
}

func (p *parser) atTableConstraint() bool {
	return isAny(p.tok, "constraint", "primary", "unique", "check", "foreign") ||
		p.is("exclude") && isAny(p.peek(1), "(", "using")
}

func (p *parser) tableConstraint() ast.Constraint {
	c := p.constraintName()
	p.refuseAt(hintForeignKey, "foreign", "key")
	p.refuseAt("Use a unique constraint, or look for clashes with a view.", "exclude")
	if p.constraintBody(&c); c.Kind != ast.Check {
		c.Columns = parenList(p, p.ident)
	}
	p.constraintAttributes()
	return c
}

// constraintName starts a constraint, named or not.
func (p *parser) constraintName() ast.Constraint {
	c := ast.Constraint{Pos: p.tok.Pos}
	if p.accept("constraint") {
		c.Name = p.ident().Name
	}
	return c
}

func (p *parser) constraintBody(c *ast.Constraint) {
	switch p.expectAny("primary", "unique", "check") {
	case "primary":
		p.expect("key")
		c.Kind = ast.PrimaryKey
	case "unique":
		p.nullsDistinct()
		c.Kind = ast.Unique
	default:
		c.Kind, c.Check = ast.Check, p.parenText()
	}
}

func (p *parser) parenText() *ast.TextExpr {
	p.expect("(")
	e := p.withText(p.expr)
	p.expect(")")
	return e
}

// constraintAttributes takes only those that say what always holds.
func (p *parser) constraintAttributes() {
	const hint = "Constraints are checked at once and always. Leave the clause out."
	for p.accept("not", "deferrable") || p.accept("initially", "immediate") {
	}
	p.refuseAt(hint, "deferrable")
	p.refuseAt(hint, "initially", "deferred")
	p.refuseAt(hint, "not", "enforced")
	p.refuseAt(hint, "not", "valid")
	for _, clause := range [][]string{{"include"}, {"with"}, {"using", "index"}, {"no", "inherit"}} {
		p.refuseAt("Leave the clause out.", clause...)
	}
}

// A columnReader gathers the clauses of one column.
type columnReader struct {
	*parser
	table       ast.Name
	def         ast.ColumnDef
	constraints []ast.Constraint
	nullable    bool // NULL was written
}

func (p *parser) column(table ast.Name) (ast.ColumnDef, []ast.Constraint) {
	r := columnReader{parser: p, table: table, def: ast.ColumnDef{Name: p.ident()}}
	if !p.is("as") {
		r.def.Type = new(p.typeName())
	}
	for !isAny(p.tok, ",", ")") && !p.atStatementEnd() {
		r.clause()
	}
	return r.def, r.constraints
}

func (r *columnReader) clause() {
	c := r.constraintName()
	r.refuseAt(hintForeignKey, "references")
	r.refuseAt("Leave the clause out.", "compression")
	switch {
	case r.accept("not"):
		r.expect("null")
		r.def.NotNull = true
	case r.accept("null"):
		r.nullable = true
	case r.def.Collation == nil && r.accept("collate"):
		r.def.Collation = new(r.name())
	case r.accept("default"):
		r.check(c, r.def.Default != nil, "multiple default values specified")
		r.def.Default = r.withText(r.restrictedExpr)
	case isAny(r.tok, "as", "generated"):
		r.check(c, r.def.Generated != nil, "multiple generation clauses specified")
		r.def.Generated = r.generated()
	default:
		r.constraintBody(&c)
		r.constraintAttributes()
		c.Columns = []ast.Ident{r.def.Name}
		r.constraints = append(r.constraints, c)
	}
	r.check(c, r.def.NotNull && r.nullable, "conflicting NULL/NOT NULL declarations")
	r.check(c, r.def.Default != nil && r.def.Generated != nil, "both default and generation expression specified")
}

func (r *columnReader) check(c ast.Constraint, broken bool, fault string) {
	if broken {
		invalid(c.Pos, `%s for column "%s" of table "%s"`, fault, r.def.Name.Name, r.table.Name)
	}
}

func (p *parser) generated() *ast.TextExpr {
	if p.accept("as") {
		return p.withText(p.expr)
	}
	if p.is("generated", "by", "default") || p.is("generated", "always", "as", "identity") {
		refuse(p.tok.Pos, "an identity column", hintSequence)
	}
	p.expect("generated", "always", "as")
	e := p.parenText()
	p.expect("stored")
	return e
}
