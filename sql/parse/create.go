package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

var objectKeywords = [...][]string{
	ast.TableObject: {"table"}, ast.SourceObject: {"source"}, ast.LookupTableObject: {"lookup", "table"},
	ast.ViewObject: {"view"}, ast.MaterializedViewObject: {"materialized", "view"}, ast.SinkObject: {"sink"},
	ast.IndexObject: {"index"}, ast.SchemaObject: {"schema"},
}

// objectKind reads the kind of object that follows verb, such as DROP.
func (p *parser) objectKind(verb *lex.Token) ast.ObjectKind {
	for kind, keywords := range objectKeywords {
		if p.accept(keywords...) {
			return ast.ObjectKind(kind)
		}
	}
	p.refuseListed(verb, unsupportedObjects)
	p.unexpected()
	return 0
}

func (p *parser) ifNotExists() bool {
	if !p.accept("if", "not") {
		return false
	}
	p.expect("exists")
	return true
}

func (p *parser) create() ast.Statement {
	verb := p.next()
	replace := p.accept("or", "replace")
	unique := p.is("unique", "index") && p.accept("unique")
	kind := p.objectKind(verb)
	switch {
	case kind == ast.ViewObject || kind == ast.MaterializedViewObject:
		return p.createView(replace, kind == ast.MaterializedViewObject)
	case replace:
		refuse(verb.Pos, "CREATE OR REPLACE "+kind.String(), "Drop it and create it again.")
	case kind == ast.SinkObject:
		return p.createSink()
	case kind == ast.IndexObject:
		return p.createIndex(unique)
	case kind == ast.SchemaObject:
		return p.createSchema()
	}
	return p.createTable(kind)
}

func (p *parser) queryWithText() (*ast.Query, string) {
	first := p.tok
	q := p.query()
	return q, p.textFrom(first)
}

func (p *parser) createView(replace, materialized bool) ast.Statement {
	s := &ast.CreateView{OrReplace: replace, Materialized: materialized}
	pos := p.tok.Pos
	if s.IfNotExists = p.ifNotExists(); s.IfNotExists && replace {
		invalid(pos, "OR REPLACE and IF NOT EXISTS cannot be used together")
	}
	s.Name, s.Columns = p.name(), p.optionalColumns()
	p.refuseStorageClauses()
	s.Options = p.withOptions()
	p.refuseStorageClauses()
	p.expect("as")
	s.Query, s.QueryText = p.queryWithText()
	if !materialized {
		p.refuseViewClauses()
		return s
	}
	s.EmitPos, s.EmitOnWindowClose = p.emit()
	s.TTL = p.ttl()
	p.withData()
	return s
}

func (p *parser) refuseViewClauses() {
	const hint = "A plain view keeps no state. Use CREATE MATERIALIZED VIEW."
	if isAny(p.tok, "emit", "ttl") {
		refuse(p.tok.Pos, "EMIT ON WINDOW CLOSE or TTL on a plain view", hint)
	}
	if p.is("with") && isAny(p.peek(1), "check", "local", "cascaded") {
		refuse(p.tok.Pos, "WITH CHECK OPTION", "Views cannot be written to. Leave the clause out.")
	}
}

func (p *parser) createSink() ast.Statement {
	s := &ast.CreateSink{IfNotExists: p.ifNotExists(), Name: p.name()}
	p.refuseAt("Use a materialized view, or a sink with a connector.", "into")
	if p.expectAny("from", "as") == "as" {
		s.Query, s.QueryText = p.queryWithText()
		s.EmitPos, s.EmitOnWindowClose = p.emit()
		s.TTL = p.ttl()
	} else if s.From = p.name(); isAny(p.tok, "emit", "ttl") {
		refuse(p.tok.Pos, "EMIT ON WINDOW CLOSE or TTL on a sink FROM a relation", "Put the clause on the view, or use CREATE SINK ... AS query.")
	}
	s.Options = p.withOptions()
	s.Format = p.format(&s.Options)
	return s
}

func (p *parser) createIndex(unique bool) ast.Statement {
	p.accept("concurrently")
	s := &ast.CreateIndex{Unique: unique, IfNotExists: p.ifNotExists()}
	if s.IfNotExists || !p.is("on") {
		s.Name = p.ident()
	}
	p.expect("on")
	s.Table = p.relation()
	if p.accept("using") {
		s.Method = p.ident()
	}
	s.Keys = parenList(p, p.indexKey)
	if p.accept("include") {
		s.Include = parenList(p, p.ident)
	}
	p.nullsDistinct()
	s.Options = p.withOptions()
	p.refuseStorageClauses()
	if p.accept("where") {
		s.Where = p.withText(p.expr)
	}
	return s
}

func (p *parser) indexKey() ast.IndexKey {
	if !isLabel(p.tok) && !p.is("(") {
		p.unexpected()
	}
	key := p.withText(func() ast.Expr { return p.exprAbove(precAtTimeZone, full) })
	if isIdent(p.tok) && !p.is("nulls") {
		refuse(p.tok.Pos, "an operator class", "Leave it out: an index sorts as ORDER BY does.")
	}
	return ast.IndexKey{OrderItem: p.direction(key.Expr), Text: key.Text}
}

func (p *parser) nullsDistinct() {
	p.refuseAt("Declare the columns NOT NULL, and store a value in place of NULL.", "nulls", "not", "distinct")
	p.accept("nulls", "distinct")
}

func (p *parser) createSchema() ast.Statement {
	s := &ast.CreateSchema{IfNotExists: p.ifNotExists()}
	if p.accept("authorization") {
		s.Name = p.userName()
		s.Owner = s.Name
	} else if s.Name = p.ident(); p.accept("authorization") {
		s.Owner = p.userRef()
	}
	if isAny(p.tok, "create", "grant") {
		refuse(p.tok.Pos, "a statement inside CREATE SCHEMA", "Create the schema first, then its objects.")
	}
	return s
}
