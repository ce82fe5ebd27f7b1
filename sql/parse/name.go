package parse

import (
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// isLabel reports whether t can be a name after AS or a dot, where any word can.
func isLabel(t *lex.Token) bool { return t.Kind == lex.Word || t.Kind == lex.Quoted }

// isIdent reports whether t can name a column, a relation or the like.
func isIdent(t *lex.Token) bool { return isLabel(t) && t.Class <= ast.ColumnWord }

// isFunctionName reports whether t can name a function or a type.
func isFunctionName(t *lex.Token) bool {
	return isLabel(t) && (t.Class == ast.Unreserved || t.Class == ast.FunctionWord)
}

// isBareLabel reports whether t can name an output column without AS.
func isBareLabel(t *lex.Token) bool {
	return isLabel(t) && !isAny(t, "array", "as", "char", "character", "create", "day", "except", "fetch", "filter",
		"for", "from", "grant", "group", "having", "hour", "intersect", "into", "isnull", "limit", "minute", "month",
		"notnull", "offset", "on", "order", "over", "overlaps", "precision", "returning", "second", "to", "union",
		"varying", "where", "window", "with", "within", "without", "year")
}

func (p *parser) label() ast.Ident {
	if !isLabel(p.tok) {
		p.unexpected()
	}
	t := p.next()
	return ast.Ident{Pos: t.Pos, Name: t.Text}
}

func (p *parser) ident() ast.Ident {
	if !isIdent(p.tok) {
		p.unexpected()
	}
	return p.label()
}

// optionalColumns reads a list of names in parentheses, if one comes next.
func (p *parser) optionalColumns() []ast.Ident {
	if !p.is("(") || p.atQueryInParens() {
		return nil
	}
	return parenList(p, p.ident)
}

// dotted reads the labels that follow first, each after a dot.
func (p *parser) dotted(first ast.Ident) []string {
	names := []string{first.Name}
	for p.accept(".") {
		names = append(names, p.label().Name)
	}
	return names
}

func (p *parser) name() ast.Name {
	first := p.ident()
	return qualify(first.Pos, p.dotted(first))
}

// looseName is name where no word is reserved, as in a cast to regclass.
func (p *parser) looseName() ast.Name {
	first := p.label()
	return qualify(first.Pos, p.dotted(first))
}

func qualify(pos sql.Pos, names []string) ast.Name {
	switch len(names) {
	case 1:
		return ast.Name{Pos: pos, Name: names[0]}
	case 2:
		return ast.Name{Pos: pos, Schema: names[0], Name: names[1]}
	}
	if len(names) > 3 {
		invalid(pos, "improper qualified name (too many dotted names): %s", lex.Excerpt(strings.Join(names, ".")))
	}
	return ast.Name{Pos: pos, Database: names[0], Schema: names[1], Name: names[2]}
}

// inSchema splits the name of a function, a type or an operator.
func inSchema(pos sql.Pos, names []string) (schema, name string) {
	n := qualify(pos, names)
	if n.Database != "" {
		refuse(pos, "naming the database of a function, type or operator", "Write schema.name.")
	}
	return n.Schema, n.Name
}

// relation reads a table's name. No table has children, so ONLY and a
// trailing * both mean the table itself.
func (p *parser) relation() ast.Name {
	if p.accept("only", "(") {
		name := p.name()
		p.expect(")")
		return name
	}
	only := p.accept("only")
	name := p.name()
	if !only {
		p.accept("*")
	}
	return name
}
