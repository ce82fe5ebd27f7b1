package parse

import (
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// precedence is how tightly an operator binds, as in PostgreSQL's grammar.
type precedence uint8

const (
	precNone precedence = iota
	precOr
	precAnd
	precNot
	precIs      // does not associate
	precCompare // does not associate
	precMatch   // BETWEEN, IN, LIKE, ILIKE, SIMILAR; does not associate
	precOther
	precAdd
	precMultiply
	precPower
	precAtTimeZone
	precCollate
	precSign
	precCast
)

// A grammar is a set of operators. The restricted one lacks those spelt with
// words, for places where AND, IN, NOT or COLLATE may come next.
type grammar bool

const (
	full       grammar = false
	restricted grammar = true
)

func (p *parser) expr() ast.Expr { return p.exprAbove(precNone, full) }

func (p *parser) restrictedExpr() ast.Expr { return p.exprAbove(precNone, restricted) }

func (p *parser) parenExpr() ast.Expr {
	p.expect("(")
	e := p.expr()
	p.expect(")")
	return e
}

// exprAfter reads an expression if the keyword comes next, or else returns nil.
func (p *parser) exprAfter(keyword string) ast.Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

// withText applies a rule and keeps the text that it read.
func (p *parser) withText(rule func() ast.Expr) *ast.TextExpr {
	first := p.tok
	e := rule()
	return &ast.TextExpr{Expr: e, Text: p.textFrom(first)}
}

// exprAbove reads an expression whose operators bind tighter than floor.
func (p *parser) exprAbove(floor precedence, g grammar) ast.Expr {
	outer := p.enter()
	e := p.prefixed(g)
	for {
		prec := p.infixPrecedence(g)
		if prec <= floor || p.atOperatorAsLabel() {
			p.leave(outer)
			return e
		}
		p.deepen()
		e = p.infix(e, prec, g)
	}
}

// atOperatorAsLabel spots a word such as AND that ends a select-list entry,
// where it names the column.
func (p *parser) atOperatorAsLabel() bool {
	return p.depth == p.targetDepth && isBareLabel(p.tok) && (p.peek(1).Is(",") || endsTargets(p.peek(1)))
}

func (p *parser) prefixed(g grammar) ast.Expr {
	t := p.tok
	switch {
	case t.Is("-"):
		p.next()
		return negate(t.Pos, p.exprAbove(precSign, g))
	case t.Is("+"):
		p.next()
		return &ast.Op{Pos: t.Pos, Name: "+", Right: p.exprAbove(precSign, g)}
	case t.Is("not") && g == full:
		p.next()
		return &ast.Not{Pos: t.Pos, Arg: p.exprAbove(precNot, g)}
	case t.Kind == lex.Operator, p.is("operator", "("):
		return &ast.Op{Pos: t.Pos, Name: p.operatorName(), Right: p.exprAbove(precOther, g)}
	}
	return p.primary()
}

// negate folds the sign into a number, so that -2147483648 is an integer.
func negate(pos sql.Pos, e ast.Expr) ast.Expr {
	n, ok := e.(*ast.Literal)
	if !ok || n.Kind != ast.IntegerLiteral && n.Kind != ast.DecimalLiteral {
		return &ast.Op{Pos: pos, Name: "-", Right: e}
	}
	text, negative := strings.CutPrefix(n.Text, "-")
	if !negative {
		text = "-" + text
	}
	n.Pos, n.Text = pos, text
	return n
}

func (p *parser) infixPrecedence(g grammar) precedence {
	switch t := p.tok; {
	case t.Kind == lex.Symbol:
		return symbolPrecedence(t.Text)
	case t.Kind == lex.Operator, p.is("operator", "("):
		return precOther
	case t.Kind != lex.Word:
		return precNone
	case g == full:
		return p.wordPrecedence()
	case p.is("is", "distinct"), p.is("is", "not", "distinct"):
		return precIs
	}
	return precNone
}

func symbolPrecedence(symbol string) precedence {
	switch symbol {
	case "=", "<", ">", "<=", ">=", "<>":
		return precCompare
	case "+", "-":
		return precAdd
	case "*", "/", "%":
		return precMultiply
	case "^":
		return precPower
	case "::":
		return precCast
	}
	return precNone
}

func (p *parser) wordPrecedence() precedence {
	switch p.tok.Text {
	case "or":
		return precOr
	case "and":
		return precAnd
	case "is", "isnull", "notnull":
		return precIs
	case "between", "in", "like", "ilike":
		return precMatch
	case "collate":
		return precCollate
	}
	switch {
	case p.is("similar", "to"), p.is("not") && isAny(p.peek(1), "between", "in", "like", "ilike", "similar"):
		return precMatch
	case p.is("at", "time"):
		return precAtTimeZone
	}
	return precNone
}

// infix reads the operator at the cursor and whatever it takes on its right.
func (p *parser) infix(left ast.Expr, prec precedence, g grammar) ast.Expr {
	pos := p.tok.Pos
	switch prec {
	case precOr, precAnd:
		return p.logical(left, prec)
	case precIs:
		return p.isTest(left, g)
	case precMatch:
		return p.match(left)
	case precAtTimeZone:
		p.expect("at", "time", "zone")
		return &ast.Call{Pos: pos, Name: "timezone", Args: []ast.Expr{p.rightOperand(prec, g), left}}
	case precCollate:
		p.next()
		return &ast.Collate{Pos: pos, Arg: left, Collation: p.name()}
	case precCast:
		p.next()
		return &ast.Cast{Pos: pos, Arg: left, Type: p.typeName()}
	}
	name := p.operatorName()
	if g == full && p.atQuantifier() {
		return p.quantified(pos, name, left)
	}
	return &ast.Op{Pos: pos, Name: name, Left: left, Right: p.rightOperand(prec, g)}
}

// rightOperand reads the last operand of an operator, and rejects a < b < c.
func (p *parser) rightOperand(prec precedence, g grammar) ast.Expr {
	e := p.exprAbove(prec, g)
	if precIs <= prec && prec <= precMatch && p.infixPrecedence(g) == prec {
		p.unexpected()
	}
	return e
}

func (p *parser) operatorName() string {
	if !p.accept("operator", "(") {
		return p.next().Text
	}
	if isIdent(p.tok) {
		if schema := p.ident(); schema.Name != "pg_catalog" {
			refuse(schema.Pos, "an operator outside pg_catalog", "Leave the schema out.")
		}
		p.expect(".")
	}
	if p.tok.Kind != lex.Operator && (p.tok.Kind != lex.Symbol || p.is("::") || symbolPrecedence(p.tok.Text) == precNone) {
		p.unexpected()
	}
	name := p.next().Text
	p.expect(")")
	return name
}

// logical reads a whole run of AND, or of OR, into one node.
func (p *parser) logical(left ast.Expr, prec precedence) ast.Expr {
	e, ok := left.(*ast.Logical)
	if or := prec == precOr; !ok || e.Or != or {
		e = &ast.Logical{Pos: p.tok.Pos, Or: or, Args: []ast.Expr{left}}
	}
	for p.infixPrecedence(full) == prec && !p.atOperatorAsLabel() {
		p.next()
		e.Args = append(e.Args, p.exprAbove(prec, full))
	}
	return e
}

var isTests = map[string]ast.Test{"null": ast.IsNull, "true": ast.IsTrue, "false": ast.IsFalse, "unknown": ast.IsUnknown}

func (p *parser) isTest(left ast.Expr, g grammar) ast.Expr {
	t := p.next()
	if !t.Is("is") {
		return &ast.Is{Pos: t.Pos, Arg: left, Not: t.Is("notnull"), Test: ast.IsNull}
	}
	not := p.accept("not")
	switch {
	case p.accept("distinct"):
		p.expect("from")
		return &ast.IsDistinct{Pos: t.Pos, Not: not, Left: left, Right: p.rightOperand(precIs, g)}
	case p.is("document"):
		refuse(t.Pos, "IS DOCUMENT", hintXML)
	case isAny(p.tok, "normalized", "nfc", "nfd", "nfkc", "nfkd"):
		refuse(t.Pos, "IS NORMALIZED", hintNormalize)
	}
	return &ast.Is{Pos: t.Pos, Arg: left, Not: not, Test: isTests[p.expectAny("null", "true", "false", "unknown")]}
}

// match reads [NOT] BETWEEN, IN, LIKE, ILIKE or SIMILAR TO.
func (p *parser) match(left ast.Expr) ast.Expr {
	pos := p.tok.Pos
	not, negation := p.accept("not"), ""
	if not {
		negation = "!"
	}
	switch p.next().Text {
	case "between":
		e := &ast.Between{Pos: pos, Not: not, Arg: left, Symmetric: p.acceptAny("symmetric", "asymmetric") == "symmetric"}
		e.Low = p.restrictedExpr()
		p.expect("and")
		e.High = p.rightOperand(precMatch, full)
		return e
	case "in":
		return p.in(pos, not, left)
	case "like":
		return p.like(pos, negation+"~~", left)
	case "ilike":
		return p.like(pos, negation+"~~*", left)
	}
	p.expect("to")
	pattern := &ast.Call{Pos: pos, Name: "similar_to_escape", Args: p.patternAndEscape()}
	p.deepen()
	return &ast.Op{Pos: pos, Name: negation + "~", Left: left, Right: pattern}
}

func (p *parser) in(pos sql.Pos, not bool, left ast.Expr) ast.Expr {
	if !p.atQueryInParens() {
		return &ast.InList{Pos: pos, Not: not, Arg: left, List: parenList(p, p.expr)}
	}
	e := &ast.Quantified{Pos: pos, Op: "=", Left: left, Query: p.parenQuery()}
	if !not {
		return e
	}
	p.deepen()
	return &ast.Not{Pos: pos, Arg: e}
}

func (p *parser) like(pos sql.Pos, op string, left ast.Expr) ast.Expr {
	if p.atQuantifier() {
		return p.quantified(pos, op, left)
	}
	args := p.patternAndEscape()
	e := &ast.Op{Pos: pos, Name: op, Left: left, Right: args[0]}
	if len(args) > 1 {
		p.deepen()
		e.Right = &ast.Call{Pos: pos, Name: "like_escape", Args: args}
	}
	return e
}

func (p *parser) patternAndEscape() []ast.Expr {
	args := []ast.Expr{p.rightOperand(precMatch, full)}
	if p.accept("escape") {
		args = append(args, p.rightOperand(precMatch, full))
	}
	return args
}

func (p *parser) atQuantifier() bool { return isAny(p.tok, "any", "some", "all") }

func (p *parser) quantified(pos sql.Pos, op string, left ast.Expr) ast.Expr {
	e := &ast.Quantified{Pos: pos, Op: op, Left: left, All: p.next().Is("all")}
	if p.atQueryInParens() {
		e.Query = p.parenQuery()
	} else {
		e.Array = p.parenExpr()
	}
	return e
}
