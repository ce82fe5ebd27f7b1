package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
	"freshet/sql/parse/skeleton"
)

// selectClauses reads one SELECT, up to and including its WINDOW clause.
func (p *parser) selectClauses(b *skeleton.Builder) {
	s := p.selectHead()
	b.Select(s)
	if p.is("into") {
		refuse(p.tok.Pos, "SELECT INTO", "Use CREATE TABLE ... AS SELECT.")
	}
	if p.accept("from") {
		p.fromClause(b)
	} else {
		b.NoFrom()
	}
	if p.accept("where") {
		b.Where(p.expr())
	}
	if p.accept("group") {
		p.expect("by")
		s.GroupDistinct = p.acceptAny("distinct", "all") == "distinct"
		b.GroupBy(p.groupBy())
	}
	if p.accept("having") {
		b.Having(p.expr())
	}
	if p.accept("window") {
		b.Window(list(p, p.namedWindow))
	}
}

func (p *parser) selectHead() *ast.Select {
	s := &ast.Select{Pos: p.next().Pos}
	s.Distinct = p.acceptAny("distinct", "all") == "distinct"
	if s.Distinct && p.accept("on") {
		s.DistinctOn = parenList(p, p.expr)
	}
	if s.Distinct || !endsTargets(p.tok) {
		s.Targets = list(p, p.target)
	}
	return s
}

// endsTargets reports whether t can follow a select list.
func endsTargets(t *lex.Token) bool {
	return t.Kind == lex.End || isAny(t, "from", ";", ")", "where", "group", "having", "window", "union", "intersect",
		"except", "order", "limit", "offset", "fetch", "for", "into", "on", "returning", "with")
}

func (p *parser) target() ast.Target {
	t := ast.Target{Pos: p.tok.Pos}
	if p.accept("*") {
		t.Expr = &ast.Star{Pos: t.Pos}
		return t
	}
	outer := p.targetDepth
	p.targetDepth = p.depth + 1
	t.Expr = p.expr()
	p.targetDepth = outer
	if p.accept("as") || isBareLabel(p.tok) && !p.atStreamingClause() {
		t.Alias = p.label().Name
	}
	return t
}

func (p *parser) groupBy() []ast.GroupItem {
	var items []ast.GroupItem
	for _, item := range list(p, p.groupItem) {
		if item.Kind == ast.GroupList && len(item.Items) > 0 {
			items = append(items, item.Items...)
		} else {
			items = append(items, item)
		}
	}
	return items
}

func (p *parser) groupItem() ast.GroupItem {
	defer p.leave(p.enter())
	switch pos := p.tok.Pos; {
	case p.accept("(", ")"):
		return ast.GroupItem{Pos: pos, Kind: ast.GroupList}
	case p.is("rollup", "("):
		p.next()
		return ast.GroupItem{Pos: pos, Kind: ast.GroupRollup, Items: parenList(p, p.groupKey)}
	case p.is("cube", "("):
		p.next()
		return ast.GroupItem{Pos: pos, Kind: ast.GroupCube, Items: parenList(p, p.groupKey)}
	case p.accept("grouping", "sets"):
		return ast.GroupItem{Pos: pos, Kind: ast.GroupSets, Items: parenList(p, p.groupItem)}
	}
	return p.groupKey()
}

// groupKey reads an expression. A row in bare parentheses is a list of keys,
// while ROW(a, b) is one key.
func (p *parser) groupKey() ast.GroupItem {
	first := p.tok
	e := p.expr()
	row, ok := e.(*ast.Row)
	if !ok || !first.Is("(") || len(row.Fields) == 0 {
		return ast.GroupItem{Pos: first.Pos, Kind: ast.GroupExpr, Expr: e}
	}
	keys := ast.GroupItem{Pos: first.Pos, Kind: ast.GroupList}
	for _, field := range row.Fields {
		keys.Items = append(keys.Items, ast.GroupItem{Pos: ast.Start(field), Kind: ast.GroupExpr, Expr: field})
	}
	return keys
}
