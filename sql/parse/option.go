package parse

import (
	"strings"

	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// withOptions reads WITH (name = value, ...), if it comes next.
func (p *parser) withOptions() []ast.Option {
	if !p.is("with", "(") {
		return nil
	}
	p.next()
	return parenList(p, p.option)
}

// option reads "name [= value]". As in Flink, the name may be a string.
func (p *parser) option() ast.Option {
	o := ast.Option{Pos: p.tok.Pos, ValuePos: p.tok.Pos, Value: "true"}
	if p.tok.Kind == lex.String {
		o.Name = p.next().Text
	} else {
		o.Name = strings.Join(p.dotted(p.label()), ".")
	}
	if p.accept("=") {
		if o.ValuePos = p.tok.Pos; !p.secretOption(&o) {
			o.Value = p.optionValue()
		}
	}
	return o
}

// utilityOption reads "name [value]", as COPY and EXPLAIN have it.
func (p *parser) utilityOption() ast.Option {
	name := p.label()
	o := ast.Option{Pos: name.Pos, Name: name.Name, ValuePos: p.tok.Pos}
	switch {
	case isAny(p.tok, ",", ")"):
		o.ValuePos, o.Value = name.Pos, "true"
	case p.is("("):
		o.List = parenList(p, p.optionColumn)
	case p.accept("*"):
		o.Value = "*"
	default:
		o.Value = p.optionValue()
	}
	return o
}

func (p *parser) optionColumn() ast.Ident {
	if t := p.tok; t.Kind == lex.String {
		return ast.Ident{Pos: t.Pos, Name: p.next().Text}
	}
	return p.ident()
}

func (p *parser) optionValue() string {
	if !p.is("interval") || p.peek(1).Kind != lex.String {
		return p.constant()
	}
	p.next()
	value, pos := p.next().Text, p.tok.Pos
	var t ast.TypeName
	if p.intervalFields(&t); t.Modifiers != nil || strings.Contains(t.Fields, " ") {
		refuse(pos, "this interval qualifier in an option", "Name the units in the string, as in '1 hour 30 minutes'.")
	}
	return strings.TrimSpace(value + " " + t.Fields)
}

// constant reads a string, a word or a signed number, and returns its text.
func (p *parser) constant() string {
	if p.tok.Kind == lex.String || isLabel(p.tok) {
		return p.next().Text
	}
	sign := p.acceptAny("+", "-")
	if p.tok.Kind != lex.Integer && p.tok.Kind != lex.Decimal {
		p.unexpected()
	}
	return strings.TrimPrefix(sign, "+") + p.next().Text
}
