package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

func (p *parser) copy() ast.Statement {
	p.next()
	s := &ast.Copy{}
	if p.accept("(") {
		if p.is("subscribe") {
			s.Query = p.sourced(p.subscribe)
		} else {
			s.Query = p.sourced(p.dataStatement)
		}
		p.expect(")", "to")
	} else {
		if p.is("binary") {
			s.Options = append(s.Options, p.oldCopyOption())
		}
		s.Table, s.Columns = p.name(), p.optionalColumns()
		s.From = p.expectAny("from", "to") == "from"
	}
	if p.tok.Kind == lex.String || p.is("program") {
		refuse(p.tok.Pos, "COPY with a file or a program on the server", `Use STDIN or STDOUT (in psql, \copy), or the file connector.`)
	}
	p.expectAny("stdin", "stdout")
	s.Options = append(s.Options, p.copyOptions()...)
	if p.is("where") && !s.From {
		invalid(p.tok.Pos, "WHERE clause not allowed with COPY TO")
	}
	s.Where = p.exprAfter("where")
	return s
}

func (p *parser) copyOptions() []ast.Option {
	var options []ast.Option
	if p.accept("using") || p.is("delimiters") {
		o := ast.Option{Pos: p.tok.Pos, Name: "delimiter"}
		p.expect("delimiters")
		o.ValuePos, o.Value = p.tok.Pos, p.stringLiteral().Text
		options = append(options, o)
	}
	p.accept("with")
	if p.is("(") {
		return append(options, parenList(p, p.utilityOption)...)
	}
	for !p.atStatementEnd() && !p.is("where") {
		options = append(options, p.oldCopyOption())
	}
	return options
}

// oldCopyOption reads an option in the syntax without parentheses.
func (p *parser) oldCopyOption() ast.Option {
	o := ast.Option{Pos: p.tok.Pos, ValuePos: p.tok.Pos}
	o.Name = p.expectAny("binary", "csv", "freeze", "header", "delimiter", "null", "quote", "escape", "encoding", "force")
	switch o.Name {
	case "binary", "csv":
		o.Name, o.Value = "format", o.Name
	case "freeze", "header":
		o.Value = "true"
	case "force":
		if p.accept("not", "null") {
			o.Name = "force_not_null"
		} else {
			o.Name = "force_" + p.expectAny("quote", "null")
		}
		o.ValuePos = p.tok.Pos
		if o.Value = p.acceptAny("*"); o.Value == "" {
			o.List = list(p, p.ident)
		}
	default:
		p.accept("as")
		value := p.stringLiteral()
		o.ValuePos, o.Value = value.Pos, value.Text
	}
	return o
}
