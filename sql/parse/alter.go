package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

func (p *parser) drop() ast.Statement {
	s := &ast.Drop{Kind: p.objectKind(p.next())}
	if s.Kind == ast.IndexObject {
		p.accept("concurrently")
	}
	s.IfExists = p.accept("if", "exists")
	s.Names = list(p, func() ast.Name { return p.objectName(s.Kind) })
	s.Cascade = p.acceptAny("cascade", "restrict") == "cascade"
	return s
}

func (p *parser) objectName(kind ast.ObjectKind) ast.Name {
	if kind != ast.SchemaObject {
		return p.name()
	}
	name := p.ident()
	return ast.Name{Pos: name.Pos, Name: name.Name}
}

func (p *parser) alter() ast.Statement {
	s := &ast.Alter{Kind: p.objectKind(p.next()), IfExists: p.accept("if", "exists")}
	if s.Kind == ast.TableObject {
		s.Name = p.relation()
	} else {
		s.Name = p.objectName(s.Kind)
	}
	switch s.Action = p.accessAction(); {
	case s.Action != nil:
	case p.accept("rename", "to"):
		s.Action = &ast.Rename{To: p.ident()}
	case !p.is("rename", "constraint") && p.accept("rename"):
		p.accept("column")
		from := p.ident()
		p.expect("to")
		s.Action = &ast.RenameColumn{From: from, To: p.ident()}
	case p.is("set", "ttl") && p.accept("set"):
		s.Action = &ast.SetTTL{TTL: p.ttl()}
	case s.Kind != ast.TableObject && p.accept("drop", "ttl"):
		s.Action = &ast.SetTTL{}
	case p.accept("advance"):
		p.expect("watermark", "to")
		s.Action = &ast.AdvanceWatermark{To: p.expr()}
	case p.accept("reset", "accuracy"):
		s.Action = &ast.ResetAccuracy{}
	case p.accept("pause"):
		s.Action = &ast.Pause{}
	case p.accept("skip", "lost"):
		s.Action = &ast.SkipLost{}
	case p.accept("resume"):
		s.Action = &ast.Resume{}
	default:
		s.Action = &ast.AddColumns{Columns: list(p, func() ast.AddColumn { return p.addColumn(s) })}
	}
	return s
}

func (p *parser) addColumn(s *ast.Alter) ast.AddColumn {
	first := p.tok
	if isAny(first, "alter", "drop", "set", "reset", "rename", "owner", "validate", "enable", "disable", "cluster",
		"inherit", "no", "not", "of", "attach", "detach", "replica", "force", "depends", "options") {
		refuseAlter(s, first)
	}
	p.expect("add")
	if p.atTableConstraint() || p.is("watermark", "for") {
		refuseAlter(s, first, p.tok)
	}
	p.accept("column")
	add := ast.AddColumn{IfNotExists: p.ifNotExists()}
	add.Column, add.Constraints = p.column(s.Name)
	return add
}

func refuseAlter(s *ast.Alter, action ...*lex.Token) {
	refuse(action[0].Pos, "ALTER "+s.Kind.String()+" ... "+spell(action),
		"ALTER can RENAME, ADD COLUMN, ADVANCE WATERMARK, PAUSE, RESUME and RESET ACCURACY. For other changes, create the object anew or use CREATE OR REPLACE.")
}
