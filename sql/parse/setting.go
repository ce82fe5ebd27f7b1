package parse

import (
	"strings"

	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

func (p *parser) set() ast.Statement {
	s := &ast.Set{}
	if !isAny(p.peek(1), "to", "=", ".", "characteristics", "authorization") {
		s.Local = p.acceptAny("local", "session") == "local"
	}
	if isAny(p.peek(1), "to", "=", ".") {
		return p.setValues(s)
	}
	if p.accept("constraints", "all") {
		p.expectAny("deferred", "immediate")
		return &ast.Upkeep{Command: "SET CONSTRAINTS"}
	}
	p.refuseAt("Constraints are always checked at once.", "constraints")
	p.refuseAt("Use a REPEATABLE READ transaction to read at one epoch.", "transaction", "snapshot")
	s.Name.Pos = p.tok.Pos
	switch {
	case p.accept("transaction"):
		return p.setTransaction(false)
	case p.accept("session", "characteristics"):
		p.expect("as", "transaction")
		return p.setTransaction(true)
	case p.accept("time", "zone"):
		s.Name.Name, s.Values = "timezone", p.timeZone()
	case p.accept("session", "authorization"):
		s.Name.Name, s.Values = "session_authorization", p.valueOrDefault()
	case p.accept("role"):
		s.Name.Name, s.Values = "role", p.valueOrDefault()
	case p.accept("schema"):
		s.Name.Name, s.Values = "search_path", []string{p.stringLiteral().Text}
	case p.accept("names"):
		if s.Name.Name = "client_encoding"; !p.atStatementEnd() {
			s.Values = p.valueOrDefault()
		}
	default:
		return p.setValues(s)
	}
	return s
}

func (p *parser) setTransaction(session bool) ast.Statement {
	if p.atStatementEnd() {
		p.unexpected()
	}
	return &ast.SetTransaction{Session: session, Modes: p.transactionModes()}
}

func (p *parser) setValues(s *ast.Set) ast.Statement {
	s.Name = p.settingName()
	p.refuseAt("Give the value.", "from", "current")
	p.expectAny("to", "=")
	if !p.accept("default") {
		s.Values = list(p, p.settingValue)
	}
	return s
}

func (p *parser) settingValue() string {
	if p.tok.Class == ast.Reserved && !isAny(p.tok, "on", "true", "false") {
		p.unexpected()
	}
	return p.constant()
}

func (p *parser) valueOrDefault() []string {
	if p.accept("default") {
		return nil
	}
	return []string{p.settingValue()}
}

func (p *parser) timeZone() []string {
	if p.accept("local") {
		return nil
	}
	if !p.accept("interval") {
		return p.valueOrDefault()
	}
	value := p.stringLiteral().Text
	if !p.accept("hour", "to", "minute") && p.accept("hour") && !strings.Contains(value, ":") {
		value += ":00"
	}
	return []string{"INTERVAL '" + value + "'"}
}

func (p *parser) settingName() ast.Ident {
	name := p.ident()
	name.Name = lex.Fold(strings.Join(p.dotted(name), "."))
	return name
}

// namedSetting reads the name of a setting after SHOW or RESET.
func (p *parser) namedSetting() ast.Ident {
	switch pos := p.tok.Pos; {
	case p.accept("time", "zone"):
		return ast.Ident{Pos: pos, Name: "timezone"}
	case p.accept("transaction", "isolation", "level"):
		return ast.Ident{Pos: pos, Name: "transaction_isolation"}
	case p.accept("session", "authorization"):
		return ast.Ident{Pos: pos, Name: "session_authorization"}
	}
	return p.settingName()
}

var objectPlurals = [...][]string{
	ast.TableObject: {"tables"}, ast.SourceObject: {"sources"}, ast.LookupTableObject: {"lookup", "tables"},
	ast.ViewObject: {"views"}, ast.MaterializedViewObject: {"materialized", "views"}, ast.SinkObject: {"sinks"},
	ast.IndexObject: {"indexes"}, ast.SchemaObject: {"schemas"},
}

func (p *parser) show(verb *lex.Token) ast.Statement {
	if p.accept("create") {
		kind := p.objectKind(verb)
		return &ast.ShowCreate{Kind: kind, Name: p.objectName(kind)}
	}
	if p.accept("columns", "from") {
		return &ast.ShowColumns{Relation: p.name()}
	}
	for kind, keywords := range objectPlurals {
		if !p.peek(1).Is(".") && p.accept(keywords...) {
			return p.showObjects(ast.ObjectKind(kind))
		}
	}
	all, name := p.allOr(p.namedSetting)
	return &ast.Show{All: all, Name: name}
}

func (p *parser) showObjects(kind ast.ObjectKind) ast.Statement {
	s := &ast.ShowObjects{Kind: kind}
	if kind == ast.IndexObject && p.accept("from") {
		s.From = p.name()
	} else if kind != ast.SchemaObject && p.accept("from") {
		s.From = p.objectName(ast.SchemaObject)
	}
	if p.accept("like") {
		s.Like = p.stringLiteral()
	}
	return s
}
