package parse

import "freshet/sql/ast"

func (p *parser) comment() ast.Statement {
	verb := p.next()
	p.expect("on")
	s := &ast.Comment{}
	switch {
	case p.accept("column"):
		first := p.ident()
		names := p.dotted(first)
		last := len(names) - 1
		if last == 0 {
			invalid(first.Pos, "column name must be qualified")
		}
		s.Target, s.Name, s.Part = ast.OnColumn, qualify(first.Pos, names[:last]), ast.Ident{Pos: first.Pos, Name: names[last]}
	case p.accept("constraint"):
		s.Target, s.Part = ast.OnConstraint, p.ident()
		p.expect("on")
		s.Name = p.name()
	case p.accept("database"):
		s.Target, s.Name = ast.OnDatabase, p.objectName(ast.SchemaObject)
	case p.accept("role"):
		s.Target, s.Name = ast.OnRole, p.objectName(ast.SchemaObject)
	default:
		s.Kind = p.objectKind(verb)
		s.Name = p.objectName(s.Kind)
	}
	if p.expect("is"); !p.accept("null") {
		s.Comment = p.stringLiteral().Text
	}
	return s
}
