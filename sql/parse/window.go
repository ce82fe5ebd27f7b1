package parse

import (
	"freshet/sql"
	"freshet/sql/ast"
)

// orderBy reads an ORDER BY clause, if one comes next.
func (p *parser) orderBy() []ast.OrderItem {
	if !p.accept("order") {
		return nil
	}
	p.expect("by")
	return list(p, p.orderItem)
}

func (p *parser) orderItem() ast.OrderItem { return p.direction(p.expr()) }

// direction reads how a key sorts.
func (p *parser) direction(key ast.Expr) ast.OrderItem {
	item := ast.OrderItem{Expr: key}
	if pos := p.tok.Pos; p.accept("using") {
		if !isAny(p.tok, "<", ">") {
			refuse(pos, "ORDER BY ... USING with an operator other than < or >", "Use ASC or DESC.")
		}
		item.Desc = p.next().Is(">")
	} else {
		item.Desc = p.acceptAny("asc", "desc") == "desc"
	}
	if p.accept("nulls", "first") {
		item.Nulls = ast.NullsFirst
	} else if p.accept("nulls", "last") {
		item.Nulls = ast.NullsLast
	}
	return item
}

func (p *parser) over() *ast.Window {
	if p.is("(") {
		return p.window()
	}
	name := p.ident()
	return &ast.Window{Pos: name.Pos, Base: name.Name, Bare: true}
}

func (p *parser) namedWindow() ast.NamedWindow {
	name := p.ident()
	p.expect("as")
	return ast.NamedWindow{Name: name, Window: p.window()}
}

func (p *parser) window() *ast.Window {
	w := &ast.Window{Pos: p.tok.Pos}
	p.expect("(")
	if isIdent(p.tok) && !isAny(p.tok, "partition", "range", "rows", "groups") {
		w.Base = p.next().Text
	}
	if p.accept("partition") {
		p.expect("by")
		w.PartitionBy = list(p, p.expr)
	}
	w.OrderBy = p.orderBy()
	if isAny(p.tok, "range", "rows", "groups") {
		w.Frame = p.frame()
	}
	p.expect(")")
	return w
}

var frameUnits = map[string]ast.FrameUnit{"range": ast.FrameRange, "rows": ast.FrameRows, "groups": ast.FrameGroups}

func (p *parser) frame() *ast.Frame {
	f := &ast.Frame{Pos: p.tok.Pos, End: ast.FrameBound{Kind: ast.CurrentRow}}
	f.Unit = frameUnits[p.next().Text]
	between := p.accept("between")
	pos := p.tok.Pos
	if f.Start = p.frameBound(); f.Start.Kind == ast.UnboundedFollowing {
		raise(sql.Errorf(sql.WindowingError, pos, "frame start cannot be UNBOUNDED FOLLOWING"))
	}
	if between {
		p.expect("and")
		pos = p.tok.Pos
		f.End = p.frameBound()
	}
	if fault := frameEndFault(f, between); fault != "" {
		raise(sql.Errorf(sql.WindowingError, pos, "%s", fault))
	}
	if p.accept("exclude") {
		f.Exclude = p.frameExclusion()
	}
	return f
}

func frameEndFault(f *ast.Frame, between bool) string {
	switch {
	case f.End.Kind == ast.UnboundedPreceding:
		return "frame end cannot be UNBOUNDED PRECEDING"
	case f.Start.Kind <= f.End.Kind:
		return ""
	case !between:
		return "frame starting from following row cannot end with current row"
	case f.Start.Kind == ast.CurrentRow:
		return "frame starting from current row cannot have preceding rows"
	}
	return "frame starting from following row cannot have preceding rows"
}

func (p *parser) frameBound() ast.FrameBound {
	switch {
	case p.accept("unbounded", "preceding"):
		return ast.FrameBound{Kind: ast.UnboundedPreceding}
	case p.accept("unbounded", "following"):
		return ast.FrameBound{Kind: ast.UnboundedFollowing}
	case p.accept("current", "row"):
		return ast.FrameBound{Kind: ast.CurrentRow}
	}
	bound := ast.FrameBound{Kind: ast.Following, Offset: p.expr()}
	if p.expectAny("preceding", "following") == "preceding" {
		bound.Kind = ast.Preceding
	}
	return bound
}

func (p *parser) frameExclusion() ast.FrameExclusion {
	switch p.expectAny("current", "group", "ties", "no") {
	case "current":
		p.expect("row")
		return ast.ExcludeCurrentRow
	case "group":
		return ast.ExcludeGroup
	case "ties":
		return ast.ExcludeTies
	}
	p.expect("others")
	return ast.ExcludeNoOthers
}
