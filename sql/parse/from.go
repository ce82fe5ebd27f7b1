package parse

import (
	"freshet/sql/ast"
	"freshet/sql/parse/skeleton"
)

// fromClause reads the items after FROM. A comma is a join, so it adds a level.
func (p *parser) fromClause(b *skeleton.Builder) {
	defer p.leave(p.enter())
	b.From()
	p.fromItem(b)
	for p.accept(",") {
		b.Comma()
		p.fromItem(b)
		p.deepen()
	}
}

// fromListAfter reads the FROM of UPDATE or the USING of DELETE, if it comes next.
func (p *parser) fromListAfter(keyword string) []ast.TableExpr {
	s := &ast.Select{Pos: p.tok.Pos}
	if !p.accept(keyword) {
		return nil
	}
	var b skeleton.Builder
	b.Select(s)
	p.fromClause(&b)
	build(s.Pos, &b)
	return s.From
}

// fromItem reads a table and all that is joined to it. It returns the
// outermost join, or nil if there is none.
func (p *parser) fromItem(b *skeleton.Builder) *ast.Join {
	defer p.leave(p.enter())
	last := p.joinOperand(b)
	var open []*ast.Join // still without their condition, as in a JOIN b JOIN c ON x ON y
	for {
		j := p.joinKeywords()
		switch {
		case j != nil:
			b.Join()
			p.joinOperand(b)
			if j.Kind != ast.CrossJoin && !j.Natural {
				open = append(open, j)
				continue
			}
		case len(open) > 0:
			j, open = open[len(open)-1], open[:len(open)-1]
			p.joinCondition(j)
		default:
			return last
		}
		b.On(j)
		p.deepen()
		last = j
	}
}

var joinKinds = map[string]ast.JoinKind{
	"": ast.InnerJoin, "inner": ast.InnerJoin, "left": ast.LeftJoin, "right": ast.RightJoin, "full": ast.FullJoin,
}

// joinKeywords reads up to and including JOIN, or returns nil if no join comes next.
func (p *parser) joinKeywords() *ast.Join {
	if !isAny(p.tok, "join", "inner", "left", "right", "full", "cross", "natural") && !p.atAsOfJoin() {
		return nil
	}
	j := &ast.Join{Pos: p.tok.Pos, Kind: ast.CrossJoin}
	if !p.accept("cross") {
		j.AsOf = p.accept("asof")
		j.Natural = p.accept("natural")
		if j.Kind = joinKinds[p.acceptAny("inner", "left", "right", "full")]; j.Kind != ast.InnerJoin {
			p.accept("outer")
		}
	}
	p.expect("join")
	if j.AsOf && j.Kind != ast.InnerJoin && j.Kind != ast.LeftJoin {
		refuse(j.Pos, "ASOF "+j.Kind.String()+" JOIN", "Use ASOF JOIN or ASOF LEFT JOIN, with the sides swapped if need be.")
	}
	return j
}

func (p *parser) joinCondition(j *ast.Join) {
	if p.expectAny("on", "using") == "on" {
		j.On = p.expr()
		return
	}
	j.Using = parenList(p, p.ident)
	if p.accept("as") {
		j.UsingAlias = p.ident()
	}
}

// joinOperand reads one table, or a join in parentheses, which it returns.
func (p *parser) joinOperand(b *skeleton.Builder) *ast.Join {
	if p.atQueryInParens() || !p.accept("(") {
		b.Table(p.table())
		p.refuseAt("Filter with WHERE random() < fraction.", "tablesample")
		return nil
	}
	b.Open()
	j := p.fromItem(b)
	if j == nil || j.Alias.Name != "" {
		p.unexpected()
	}
	p.expect(")")
	b.Close()
	j.Alias = p.alias()
	return j
}

func (p *parser) table() ast.TableExpr {
	pos := p.tok.Pos
	lateral := p.accept("lateral")
	p.refuseAt("Join the functions WITH ORDINALITY on their ordinality columns.", "rows", "from")
	switch {
	case p.is("("):
		return &ast.DerivedTable{Pos: pos, Lateral: lateral, Query: p.parenQuery(), Alias: p.alias()}
	case p.accept("table", "("):
		return p.tableFunction(true)
	case lateral || p.atTableFunction():
		return p.tableFunction(false)
	}
	t := &ast.TableRef{Name: p.relation(), AsOf: p.systemTime(), Alias: p.alias()}
	if t.AsOf == nil {
		t.AsOf = p.systemTime()
	}
	return t
}

func (p *parser) atTableFunction() bool {
	if !isIdent(p.tok) {
		return isFunctionName(p.tok) || isAny(p.tok, "current_date", "current_time", "current_timestamp", "localtime",
			"localtimestamp", "current_user", "current_role", "session_user", "user", "current_catalog")
	}
	n := 1
	for p.peek(n).Is(".") && isLabel(p.peek(n+1)) {
		n += 2
	}
	return p.peek(n).Is("(")
}

// tableFunction reads a function in FROM; wrapped says that it is inside
// Flink's TABLE(...).
func (p *parser) tableFunction(wrapped bool) ast.TableExpr {
	defer p.leave(p.enter())
	unwrap := func() {
		if wrapped {
			p.expect(")")
		}
	}
	switch {
	case p.atWindowTable():
		t := p.windowTable()
		unwrap()
		t.Alias = p.alias()
		return t
	case p.is("changes", "("):
		t := p.changes()
		unwrap()
		t.Alias = p.alias()
		return t
	}
	t := &ast.TableFunc{Call: p.tableCall()}
	unwrap()
	t.Ordinality = p.accept("with", "ordinality")
	if p.is("as", "(") || p.atColumnDefinitions() {
		refuse(p.tok.Pos, "a column definition list", "Select the function's own columns, and extract and cast the fields you need.")
	}
	t.Alias = p.alias()
	return t
}

// atColumnDefinitions spots an alias such as "AS t (a int)".
func (p *parser) atColumnDefinitions() bool {
	n := 0
	if p.is("as") {
		n++
	}
	return isIdent(p.peek(n)) && p.peek(n+1).Is("(") && isIdent(p.peek(n+2)) && isLabel(p.peek(n+3))
}

func (p *parser) tableCall() *ast.Call {
	first := p.tok
	if isLabel(first) && first.Class != ast.Unreserved {
		switch e := p.specialCall().(type) {
		case nil:
		case *ast.Call:
			return e
		default:
			refuse(first.Pos, "this expression in FROM", "Write (SELECT expression) AS name.")
		}
	}
	if !isFunctionName(first) && (!isIdent(first) || !p.peek(1).Is(".")) {
		p.unexpected()
	}
	return p.plainCall(first.Pos, p.dotted(p.label()))
}

func (p *parser) alias() ast.Alias {
	if !p.accept("as") && (!isIdent(p.tok) || p.atStreamingClause() || p.atAsOfJoin()) {
		return ast.Alias{}
	}
	name := p.ident()
	return ast.Alias{Pos: name.Pos, Name: name.Name, Columns: p.optionalColumns()}
}
