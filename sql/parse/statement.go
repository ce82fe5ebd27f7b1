package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

func (p *parser) statements() []ast.Statement {
	var stmts []ast.Statement
	for p.tok.Kind != lex.End {
		if p.accept(";") {
			continue
		}
		stmts = append(stmts, p.sourced(p.statement))
		if !p.atStatementEnd() {
			p.unexpected()
		}
	}
	return stmts
}

func (p *parser) atStatementEnd() bool { return p.tok.Kind == lex.End || p.is(";") }

// sourced applies a rule and records the text that it read.
func (p *parser) sourced(rule func() ast.Statement) ast.Statement {
	first := p.tok
	stmt := rule()
	ast.SetSource(stmt, ast.Source{Pos: first.Pos, Text: p.textFrom(first)})
	return stmt
}

func (p *parser) statement() ast.Statement {
	if p.tok.Kind != lex.Word {
		return p.queryStatement()
	}
	if s := p.accessStatement(); s != nil {
		return s
	}
	switch p.tok.Text {
	case "select", "values", "table", "with", "insert", "update", "delete":
		return p.dataStatement()
	case "create":
		return p.create()
	case "drop":
		if p.accept("drop", "checkpoint") {
			return p.dropCheckpoint()
		}
		return p.drop()
	case "alter":
		if p.is("alter", "system") && isAny(p.peek(2), "drain", "resume") {
			return p.drain()
		}
		return p.alter()
	case "truncate":
		return p.truncate()
	case "copy":
		return p.copy()
	case "subscribe":
		return p.subscribe()
	case "explain":
		return p.explain()
	case "refresh":
		return p.refresh()
	case "comment":
		return p.comment()
	case "checkpoint":
		return p.checkpoint()
	case "vacuum", "analyze", "analyse":
		return p.upkeep()
	case "flush":
		p.next()
		return &ast.Flush{}
	case "describe":
		p.next()
		return &ast.ShowColumns{Relation: p.name()}
	}
	return p.sessionStatement()
}

func (p *parser) queryStatement() ast.Statement { return &ast.QueryStmt{Query: p.query()} }

func (p *parser) explain() ast.Statement {
	p.next()
	s := &ast.Explain{}
	if p.is("(") && !p.atQueryInParens() {
		s.Options = parenList(p, p.utilityOption)
	} else {
		for _, spellings := range [][]string{{"analyze", "analyse"}, {"verbose"}} {
			if pos := p.tok.Pos; p.acceptAny(spellings...) != "" {
				s.Options = append(s.Options, ast.Option{Pos: pos, Name: spellings[0], ValuePos: pos, Value: "true"})
			}
		}
	}
	for i := range s.Options {
		if s.Options[i].Name == "analyse" {
			s.Options[i].Name = "analyze"
		}
	}
	if p.atRunning() {
		s.Statement = p.sourced(p.running)
	} else if isAny(p.tok, "create", "alter", "execute", "declare", "refresh", "subscribe", "merge") {
		s.Statement = p.sourced(p.statement)
	} else {
		s.Statement = p.sourced(p.dataStatement)
	}
	return s
}

func (p *parser) refresh() ast.Statement {
	p.expect("refresh", "materialized", "view")
	p.accept("concurrently")
	s := &ast.Refresh{View: p.name()}
	p.withData()
	return s
}

// withData reads the clause of a materialized view that can only say yes.
func (p *parser) withData() {
	p.refuseAt("A materialized view is always kept up to date. Leave the clause out.", "with", "no", "data")
	p.accept("with", "data")
}

func (p *parser) dropCheckpoint() ast.Statement {
	s := &ast.Checkpoint{Drop: true, IfExists: p.accept("if", "exists")}
	if p.tok.Kind != lex.String {
		p.unexpected()
	}
	s.Name = p.next().Text
	return s
}

func (p *parser) checkpoint() ast.Statement {
	p.next()
	if p.tok.Kind != lex.String {
		return &ast.Checkpoint{}
	}
	if p.tok.Text == "" {
		invalid(p.tok.Pos, "the name of a checkpoint cannot be empty")
	}
	return &ast.Checkpoint{Name: p.next().Text}
}

func (p *parser) drain() ast.Statement {
	p.expect("alter", "system")
	s := &ast.Drain{Resume: p.next().Is("resume")}
	if p.expect("node"); p.tok.Kind != lex.String {
		p.unexpected()
	}
	s.Node = p.next().Text
	return s
}
