package parse

import (
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
	"freshet/sql/parse/skeleton"
)

// findQueries marks each ( that encloses a query. In ((SELECT 1) UNION ...)
// and ((SELECT 1) + 2) only the token after the inner ) tells; one pass ahead
// of parsing spares the backtracking that would double with each level.
func findQueries(tokens []lex.Token) []bool {
	marks := make([]bool, len(tokens))
	var open []int
	for i := range len(tokens) - 1 {
		switch t, next := &tokens[i], &tokens[i+1]; {
		case t.Is("("):
			open = append(open, i)
			call := i+2 < len(tokens) && tokens[i+2].Is("(")
			marks[i] = isAny(next, "select", "with") || next.Is("values") && call || next.Is("table") && !call
		case t.Is(")") && len(open) > 0:
			mate := open[len(open)-1]
			open = open[:len(open)-1]
			if marks[mate] && mate > 0 && tokens[mate-1].Is("(") {
				marks[mate-1] = isAny(next, ")", "union", "intersect", "except", "order", "limit", "offset", "fetch", "for")
			}
		}
	}
	return marks
}

func (p *parser) atQueryInParens() bool { return p.opensQuery[p.at] }

func (p *parser) parenQuery() *ast.Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) query() *ast.Query {
	defer p.leave(p.enter())
	pos := p.tok.Pos
	return p.queryAfter(pos, p.with())
}

func (p *parser) with() ast.With {
	if !p.accept("with") {
		return ast.With{}
	}
	recursive := !isAny(p.peek(1), "as", "(") && p.accept("recursive")
	return ast.With{Recursive: recursive, CTEs: list(p, p.cte)}
}

func (p *parser) cte() ast.CTE {
	cte := ast.CTE{Name: p.ident(), Columns: p.optionalColumns()}
	p.expect("as")
	if !p.accept("not", "materialized") {
		p.accept("materialized")
	}
	if p.is("(") && isAny(p.peek(1), "insert", "update", "delete") {
		refuse(p.peek(1).Pos, "a data-modifying statement in WITH", "Run the statements one after another in a transaction.")
	}
	cte.Query = p.parenQuery()
	p.refuseAt("Carry the depth or the path in a column, and order by it.", "search")
	p.refuseAt("Carry the path in an array column, and stop where it repeats.", "cycle")
	return cte
}

var setOpKinds = map[string]ast.SetOpKind{"union": ast.Union, "intersect": ast.Intersect, "except": ast.Except}

// queryAfter reads the rest of a query that starts at pos with the given WITH clause.
func (p *parser) queryAfter(pos sql.Pos, with ast.With) *ast.Query {
	var b skeleton.Builder
	b.With(with)
	p.setOperand(&b)
	for isAny(p.tok, "union", "intersect", "except") {
		t := p.next()
		b.SetOp(&ast.SetOp{Pos: t.Pos, Kind: setOpKinds[t.Text], All: p.acceptAny("all", "distinct") == "all"})
		p.setOperand(&b)
		p.deepen()
	}
	if order := p.orderBy(); order != nil {
		b.OrderBy(order)
	}
	q := merge(pos, build(pos, &b))
	p.limits(q)
	if p.is("for") && isAny(p.peek(1), "update", "share", "no", "key") {
		refuse(p.tok.Pos, "locking rows with FOR UPDATE or FOR SHARE",
			"Leave the clause out. A transaction whose writes conflict fails with 40001 and can be retried.")
	}
	p.accept("for", "read", "only")
	return q
}

func build(pos sql.Pos, b *skeleton.Builder) skeleton.Shape {
	shape, err := b.Build()
	if err != nil {
		raise(sql.AsError(err).At(pos))
	}
	return shape
}

// merge adds the outer clauses to a body that may have had its own in parentheses.
func merge(pos sql.Pos, shape skeleton.Shape) *ast.Query {
	q := shape.Body
	if shape.With != nil {
		if q.With != nil {
			invalid(pos, "multiple WITH clauses not allowed")
		}
		q.Pos, q.With, q.Recursive = pos, shape.With, shape.Recursive
	}
	if shape.OrderBy != nil {
		if q.OrderBy != nil {
			invalid(ast.Start(shape.OrderBy[0].Expr), "multiple ORDER BY clauses not allowed")
		}
		q.OrderBy = shape.OrderBy
	}
	return q
}

func (p *parser) setOperand(b *skeleton.Builder) {
	switch pos := p.tok.Pos; {
	case p.is("select"):
		p.selectClauses(b)
	case p.is("values"):
		b.Operand(&ast.Query{Pos: pos, Body: p.values()})
	case p.accept("table"):
		b.Select(&ast.Select{Pos: pos, Targets: []ast.Target{{Pos: pos, Expr: &ast.Star{Pos: pos}}}})
		b.From()
		b.Table(&ast.TableRef{Name: p.relation()})
	default:
		b.Operand(p.parenQuery())
	}
}

func (p *parser) values() *ast.Values {
	v := &ast.Values{Pos: p.next().Pos}
	width := 0
	v.Rows = list(p, func() []ast.Expr {
		p.expect("(")
		row := make([]ast.Expr, 0, width)
		for more := true; more; more = p.accept(",") {
			row = append(row, p.expr())
		}
		p.expect(")")
		if width != 0 && len(row) != width {
			invalid(ast.Start(row[0]), "VALUES lists must all be the same length")
		}
		width = len(row)
		return row
	})
	return v
}

// limits reads LIMIT or FETCH, and OFFSET, in either order.
func (p *parser) limits(q *ast.Query) {
	offset := p.offset(q)
	var count ast.Expr
	ties := false
	switch pos := p.tok.Pos; {
	case p.accept("limit", "all"):
		count = &ast.Literal{Pos: pos, Kind: ast.NullLiteral}
	case p.accept("limit"):
		if count = p.expr(); p.is(",") {
			raise(sql.Errorf(sql.SyntaxError, pos, "LIMIT #,# syntax is not supported").WithHint("Use separate LIMIT and OFFSET clauses."))
		}
	case p.accept("fetch"):
		if count, ties = p.fetchFirst(); ties && q.OrderBy == nil {
			invalid(pos, "WITH TIES cannot be specified without ORDER BY clause")
		}
	default:
		return
	}
	if q.Limit != nil {
		invalid(ast.Start(count), "multiple LIMIT clauses not allowed")
	}
	q.Limit, q.WithTies = count, ties
	if !offset {
		p.offset(q)
	}
}

func (p *parser) offset(q *ast.Query) bool {
	count := p.exprAfter("offset")
	if count == nil {
		return false
	}
	if q.Offset != nil {
		invalid(ast.Start(count), "multiple OFFSET clauses not allowed")
	}
	q.Offset = count
	p.acceptAny("row", "rows")
	return true
}

func (p *parser) fetchFirst() (count ast.Expr, ties bool) {
	p.expectAny("first", "next")
	if isAny(p.tok, "row", "rows") && isAny(p.peek(1), "only", "with") {
		count = &ast.Literal{Pos: p.tok.Pos, Kind: ast.IntegerLiteral, Text: "1"}
	} else {
		count = p.exprAbove(precCast, restricted)
	}
	p.expectAny("row", "rows")
	if p.accept("only") {
		return count, false
	}
	p.expect("with", "ties")
	return count, true
}
