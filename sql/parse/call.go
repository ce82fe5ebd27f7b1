package parse

import (
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// call reads what follows the name of a function in an expression.
func (p *parser) call(pos sql.Pos, names []string) *ast.Call {
	c := p.plainCall(pos, names)
	if p.is("within") {
		p.withinGroup(c)
	}
	if p.accept("filter") {
		p.expect("(", "where")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("over") {
		c.Over = p.over()
	}
	return c
}

// plainCall reads the parentheses of a call.
func (p *parser) plainCall(pos sql.Pos, names []string) *ast.Call {
	c := &ast.Call{Pos: pos}
	c.Schema, c.Name = inSchema(pos, names)
	p.expect("(")
	if c.Star = p.accept("*"); !c.Star && !p.is(")") {
		c.Distinct = p.acceptAny("distinct", "all") == "distinct"
		for more := true; more; more = !c.Variadic && p.accept(",") {
			c.Variadic = !c.Distinct && p.accept("variadic")
			c.Args = append(c.Args, p.argument())
		}
		checkArguments(c.Args)
		c.OrderBy = p.orderBy()
	}
	p.expect(")")
	return c
}

func (p *parser) argument() ast.Expr {
	// OFFSET is reserved, but Flink's windows have an argument of that name.
	if !isAny(p.peek(1), "=>", ":=") || !isFunctionName(p.tok) && !p.is("offset") {
		return p.expr()
	}
	defer p.leave(p.enter())
	name := p.next()
	p.next()
	return &ast.NamedArg{Pos: name.Pos, Name: name.Text, Value: p.expr()}
}

func checkArguments(args []ast.Expr) {
	named := map[string]bool{}
	for _, arg := range args {
		switch a, ok := arg.(*ast.NamedArg); {
		case ok && named[a.Name]:
			invalid(a.Pos, `argument name "%s" used more than once`, a.Name)
		case ok:
			named[a.Name] = true
		case len(named) > 0:
			invalid(ast.Start(arg), "positional argument cannot follow named argument")
		}
	}
}

func (p *parser) withinGroup(c *ast.Call) {
	switch pos := p.tok.Pos; {
	case c.OrderBy != nil:
		invalid(pos, "cannot use multiple ORDER BY clauses with WITHIN GROUP")
	case c.Distinct:
		invalid(pos, "cannot use DISTINCT with WITHIN GROUP")
	case c.Variadic:
		invalid(pos, "cannot use VARIADIC with WITHIN GROUP")
	}
	p.expect("within", "group", "(", "order", "by")
	c.OrderBy, c.WithinGroup = list(p, p.orderItem), true
	p.expect(")")
}

// specialCall reads a function that SQL gives a syntax of its own, or returns
// nil if the word at the cursor starts none.
func (p *parser) specialCall() ast.Expr {
	t := p.tok
	parens := p.peek(1).Is("(")
	switch t.Text {
	case "current_time":
		p.refuseAt("Use localtime or now().", t.Text)
	case "current_timestamp", "localtime", "localtimestamp":
		return p.clockCall()
	case "current_schema":
		if parens {
			return nil
		}
		fallthrough
	case "current_date", "current_user", "current_role", "session_user", "user", "current_catalog":
		return &ast.Call{Pos: t.Pos, Name: p.next().Text}
	}
	p.refuseAt("Text always sorts by bytes, as in the collation C.", "collation", "for")
	if !parens || t.Class != ast.ColumnWord {
		return nil
	}
	arguments := p.specialArguments()
	if arguments == nil {
		return nil
	}
	c := &ast.Call{Pos: t.Pos, Name: p.next().Text}
	p.expect("(")
	arguments(p, c)
	p.expect(")")
	return c
}

// specialArguments returns the rule for the arguments of the function at the cursor.
func (p *parser) specialArguments() func(*parser, *ast.Call) {
	switch name := p.tok.Text; name {
	case "coalesce", "greatest", "least", "grouping":
		return func(p *parser, c *ast.Call) { c.Args = list(p, p.expr) }
	case "nullif":
		return (*parser).nullifArguments
	case "extract":
		return (*parser).extractArguments
	case "position":
		return (*parser).positionArguments
	case "substring":
		return (*parser).substringArguments
	case "overlay":
		return (*parser).overlayArguments
	case "trim":
		return (*parser).trimArguments
	case "normalize":
		p.refuseAt(hintNormalize, name)
	case "treat":
		p.refuseAt("Use CAST.", name)
	case "xmlconcat", "xmlelement", "xmlexists", "xmlforest", "xmlparse", "xmlpi", "xmlroot", "xmlserialize", "xmltable":
		p.refuseAt(hintXML, name)
	}
	return nil
}

var clockTypes = map[string]string{"current_timestamp": "timestamptz", "localtime": "time", "localtimestamp": "timestamp"}

func (p *parser) clockCall() ast.Expr {
	t := p.next()
	c := &ast.Call{Pos: t.Pos, Name: t.Text}
	if !p.is("(") {
		return c
	}
	p.deepen()
	return &ast.Cast{Pos: t.Pos, Arg: c, Type: ast.TypeName{Pos: t.Pos, Name: clockTypes[t.Text], Modifiers: p.precision()}}
}

func (p *parser) nullifArguments(c *ast.Call) {
	first := p.expr()
	p.expect(",")
	c.Args = []ast.Expr{first, p.expr()}
}

func (p *parser) extractArguments(c *ast.Call) {
	if p.tok.Kind != lex.String && !isIdent(p.tok) {
		p.unexpected()
	}
	field := p.literal(ast.StringLiteral)
	p.expect("from")
	c.Args = []ast.Expr{field, p.expr()}
}

func (p *parser) positionArguments(c *ast.Call) {
	needle := p.restrictedExpr()
	p.expect("in")
	c.Args = []ast.Expr{p.restrictedExpr(), needle}
}

func (p *parser) substringArguments(c *ast.Call) {
	c.Args = []ast.Expr{p.expr()}
	switch {
	case p.accept("similar"):
		pattern := p.expr()
		p.expect("escape")
		c.Args = append(c.Args, pattern, p.expr())
	case p.accept("from"):
		p.fromAndFor(c)
	case p.accept("for"):
		count := p.expr()
		start := p.exprAfter("from")
		if start == nil {
			// The cast keeps a text count from choosing the form that takes a pattern.
			p.deepen()
			start = &ast.Literal{Pos: c.Pos, Kind: ast.IntegerLiteral, Text: "1"}
			count = &ast.Cast{Pos: count.Position(), Arg: count, Type: ast.TypeName{Pos: count.Position(), Name: "int4"}}
		}
		c.Args = append(c.Args, start, count)
	case p.accept(","):
		c.Args = append(c.Args, list(p, p.expr)...)
	}
}

func (p *parser) overlayArguments(c *ast.Call) {
	c.Args = list(p, p.expr)
	if len(c.Args) == 1 && p.accept("placing") {
		c.Args = append(c.Args, p.expr())
		p.expect("from")
		p.fromAndFor(c)
	}
}

// fromAndFor reads "start [FOR count]".
func (p *parser) fromAndFor(c *ast.Call) {
	c.Args = append(c.Args, p.expr())
	if p.accept("for") {
		c.Args = append(c.Args, p.expr())
	}
}

var trimFunctions = map[string]string{"": "btrim", "both": "btrim", "leading": "ltrim", "trailing": "rtrim"}

func (p *parser) trimArguments(c *ast.Call) {
	c.Name = trimFunctions[p.acceptAny("both", "leading", "trailing")]
	from := p.accept("from")
	c.Args = list(p, p.expr)
	if !from && len(c.Args) == 1 && p.accept("from") {
		c.Args = append(list(p, p.expr), c.Args[0])
	}
}
