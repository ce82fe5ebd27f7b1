package parse

import (
	"math"
	"strconv"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// maxParams is the most parameters that the wire protocol can bind.
const maxParams = math.MaxUint16

// primary reads an expression that has no operator outside parentheses.
func (p *parser) primary() ast.Expr {
	switch p.tok.Kind {
	case lex.Integer:
		return p.literal(ast.IntegerLiteral)
	case lex.Decimal:
		return p.literal(ast.DecimalLiteral)
	case lex.String:
		return p.literal(ast.StringLiteral)
	case lex.Bits:
		return p.literal(ast.BitLiteral)
	case lex.Param:
		return p.indirection(p.param())
	case lex.Word:
		if e := p.keywordExpr(); e != nil {
			return e
		}
		return p.namedExpr()
	case lex.Quoted:
		return p.namedExpr()
	}
	return p.parenthesized()
}

func (p *parser) literal(kind ast.LiteralKind) *ast.Literal {
	t := p.next()
	return &ast.Literal{Pos: t.Pos, Kind: kind, Text: t.Text}
}

func (p *parser) stringLiteral() *ast.Literal {
	if p.tok.Kind != lex.String {
		p.unexpected()
	}
	return p.literal(ast.StringLiteral)
}

func (p *parser) param() ast.Expr {
	t := p.next()
	n, err := strconv.Atoi(t.Text)
	if err != nil || n < 1 || n > maxParams {
		raise(sql.Errorf(sql.UndefinedParameter, t.Pos, "there is no parameter $%s", lex.Excerpt(t.Text)))
	}
	return &ast.Param{Pos: t.Pos, Number: n}
}

// parenthesized reads a subquery, a row or an expression in parentheses.
func (p *parser) parenthesized() ast.Expr {
	pos := p.tok.Pos
	if p.atQueryInParens() {
		return p.indirection(&ast.Subquery{Pos: pos, Kind: ast.ScalarSubquery, Query: p.parenQuery()})
	}
	fields := parenList(p, p.expr)
	if len(fields) == 1 {
		return p.indirection(fields[0])
	}
	return p.overlaps(&ast.Row{Pos: pos, Fields: fields})
}

// overlaps returns left, unless OVERLAPS and another row follow it.
func (p *parser) overlaps(left *ast.Row) ast.Expr {
	pos := p.tok.Pos
	if !p.accept("overlaps") {
		return left
	}
	rightPos := p.tok.Pos
	p.accept("row")
	right := parenList(p, p.expr)
	if len(left.Fields) != 2 {
		invalid(left.Pos, "wrong number of parameters on left side of OVERLAPS expression")
	}
	if len(right) != 2 {
		invalid(rightPos, "wrong number of parameters on right side of OVERLAPS expression")
	}
	return &ast.Call{Pos: pos, Name: "overlaps", Args: append(left.Fields, right...)}
}

// indirection applies any subscripts and field selections to e.
func (p *parser) indirection(e ast.Expr) ast.Expr {
	for isAny(p.tok, "[", ".") {
		p.deepen()
		switch t := p.next(); {
		case t.Is("["):
			e = p.subscript(t.Pos, e)
		case p.accept("*"):
			return &ast.Field{Pos: t.Pos, Arg: e}
		default:
			e = &ast.Field{Pos: t.Pos, Arg: e, Name: p.label().Name}
		}
	}
	return e
}

func (p *parser) subscript(pos sql.Pos, arg ast.Expr) ast.Expr {
	var low, high ast.Expr
	if !p.is(":") {
		low = p.expr()
	}
	if p.accept("]") {
		return &ast.Subscript{Pos: pos, Arg: arg, Index: low}
	}
	p.expect(":")
	if !p.is("]") {
		high = p.expr()
	}
	p.expect("]")
	return &ast.Slice{Pos: pos, Arg: arg, Low: low, High: high}
}

// namedExpr reads a column, a call or a literal after the name of its type.
func (p *parser) namedExpr() ast.Expr {
	first := p.tok
	if first.Class == ast.Reserved {
		p.unexpected()
	}
	names := []string{p.next().Text}
	for isIdent(first) && p.accept(".") {
		if p.accept("*") {
			return &ast.Star{Pos: first.Pos, Qualifier: names}
		}
		names = append(names, p.label().Name)
	}
	switch callable := len(names) > 1 || isFunctionName(first); {
	case callable && p.is("(") && !p.atModifiersOfLiteral():
		return p.call(first.Pos, names)
	case callable && (p.is("(") || p.tok.Kind == lex.String):
		return p.typedLiteral(p.namedType(first.Pos, names))
	case !isIdent(first):
		p.unexpected()
	}
	return p.indirection(&ast.ColumnRef{Pos: first.Pos, Names: names})
}

// atModifiersOfLiteral tells timestamptz(3) '...' from a call, at the parenthesis.
func (p *parser) atModifiersOfLiteral() bool {
	n := 1
	for p.peek(n).Kind == lex.Integer && p.peek(n+1).Is(",") {
		n += 2
	}
	return p.peek(n).Kind == lex.Integer && p.peek(n+1).Is(")") && p.peek(n+2).Kind == lex.String
}

func (p *parser) typedLiteral(t ast.TypeName) ast.Expr {
	p.deepen()
	return &ast.Cast{Pos: t.Pos, Arg: p.stringLiteral(), Type: t}
}

// keywordExpr reads an expression with a syntax of its own, or returns nil if
// the word at the cursor starts none.
func (p *parser) keywordExpr() ast.Expr {
	t := p.tok
	switch t.Text {
	case "null":
		return &ast.Literal{Pos: p.next().Pos, Kind: ast.NullLiteral}
	case "true", "false":
		return p.literal(ast.BoolLiteral)
	case "default":
		return &ast.Default{Pos: p.next().Pos}
	case "case":
		return p.caseExpr()
	case "cast":
		return p.cast()
	case "array":
		p.next()
		if p.is("(") {
			return &ast.Subquery{Pos: t.Pos, Kind: ast.ArraySubquery, Query: p.parenQuery()}
		}
		return p.array(t.Pos)
	}
	switch {
	case p.is("exists", "("):
		p.next()
		return &ast.Subquery{Pos: t.Pos, Kind: ast.ExistsSubquery, Query: p.parenQuery()}
	case p.accept("row", "(", ")"):
		return p.overlaps(&ast.Row{Pos: t.Pos})
	case p.is("row", "("):
		p.next()
		return p.overlaps(&ast.Row{Pos: t.Pos, Fields: parenList(p, p.expr)})
	case p.atStandardTypeLiteral():
		return p.standardTypeLiteral()
	}
	return p.specialCall()
}

func (p *parser) caseExpr() ast.Expr {
	e := &ast.Case{Pos: p.next().Pos}
	if !p.is("when") {
		e.Operand = p.expr()
	}
	for len(e.Whens) == 0 || p.is("when") {
		arm := ast.When{Pos: p.tok.Pos}
		p.expect("when")
		arm.Cond = p.expr()
		p.expect("then")
		arm.Result = p.expr()
		e.Whens = append(e.Whens, arm)
	}
	e.Else = p.exprAfter("else")
	p.expect("end")
	return e
}

func (p *parser) cast() ast.Expr {
	e := &ast.Cast{Pos: p.next().Pos}
	p.expect("(")
	e.Arg = p.expr()
	p.expect("as")
	e.Type = p.typeName()
	p.expect(")")
	return e
}

func (p *parser) array(pos sql.Pos) ast.Expr {
	e := &ast.Array{Pos: pos}
	p.expect("[")
	if p.is("[") {
		e.Elems = list(p, p.innerArray)
	} else if !p.is("]") {
		e.Elems = list(p, p.expr)
	}
	p.expect("]")
	return e
}

func (p *parser) innerArray() ast.Expr {
	defer p.leave(p.enter())
	return p.array(p.tok.Pos)
}
