package parse

import (
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// atStreamingClause tells EMIT and TTL after a query from aliases of those names.
func (p *parser) atStreamingClause() bool {
	return p.is("emit", "on", "window") || p.is("ttl") && (p.peek(1).Is("interval") || p.peek(1).Kind == lex.String)
}

func (p *parser) atAsOfJoin() bool {
	return p.is("asof") && isAny(p.peek(1), "join", "inner", "left", "right", "full")
}

// systemTime reads FOR SYSTEM_TIME AS OF, or returns nil.
func (p *parser) systemTime() ast.Expr {
	if !p.accept("for", "system_time") {
		return nil
	}
	p.expect("as", "of")
	return p.expr()
}

func (p *parser) changes() *ast.Changes {
	t := &ast.Changes{Pos: p.next().Pos}
	p.expect("(")
	p.accept("table")
	t.Relation = p.name()
	t.After = p.exprAfter(",")
	p.expect(")")
	return t
}

var windowKinds = map[string]ast.WindowKind{"tumble": ast.Tumble, "hop": ast.Hop, "cumulate": ast.Cumulate, "session": ast.Session}

func (p *parser) atWindowTable() bool {
	_, ok := windowKinds[p.tok.Text]
	return ok && p.tok.Kind == lex.Word && p.peek(1).Is("(")
}

// windowTable reads a call of TUMBLE, HOP, CUMULATE or SESSION.
func (p *parser) windowTable() *ast.WindowTable {
	name := p.next()
	t := &ast.WindowTable{Pos: name.Pos, Kind: windowKinds[name.Text]}
	p.expect("(")
	p.accept("data", "=>")
	p.accept("table")
	if pos := p.tok.Pos; p.is("(") {
		t.Input = &ast.DerivedTable{Pos: pos, Query: p.parenQuery()}
	} else {
		t.Input = &ast.TableRef{Name: p.name()}
	}
	if pos := p.tok.Pos; p.accept("partition", "by") {
		if t.Kind != ast.Session {
			raise(sql.Errorf(sql.InvalidParameterValue, pos, "%s does not take PARTITION BY", t.Kind).
				WithHint("Only SESSION does. Put the keys in GROUP BY."))
		}
		t.PartitionBy = p.sessionKeys()
	}
	p.expect(",")
	t.Time = p.timeColumn(t.Kind)
	if p.accept(",") {
		p.windowArguments(t)
	}
	p.expect(")")
	return t
}

// sessionKeys reads "k", "(k1, k2)" or "k1, k2". Commas also part the
// arguments, so a bare list ends before the last column in a row: the time.
func (p *parser) sessionKeys() []ast.Expr {
	first := p.expr()
	if row, ok := first.(*ast.Row); ok {
		return row.Fields
	}
	keys := []ast.Expr{first}
	for p.is(",") && isIdent(p.peek(1)) && p.peek(2).Is(",") && isIdent(p.peek(3)) &&
		(p.peek(4).Is(",") || p.peek(3).Is("descriptor") || p.peek(3).Is("timecol")) {
		p.next()
		keys = append(keys, p.expr())
	}
	return keys
}

func (p *parser) timeColumn(kind ast.WindowKind) *ast.ColumnRef {
	p.accept("timecol", "=>")
	descriptor := p.accept("descriptor", "(")
	pos := p.tok.Pos
	column, ok := p.expr().(*ast.ColumnRef)
	if !ok {
		raise(sql.Errorf(sql.InvalidParameterValue, pos, "the time argument of %s must be a column", kind).
			WithHint("Compute the time in a generated column or in a subquery."))
	}
	if descriptor {
		p.expect(")")
	}
	return column
}

func (p *parser) windowArguments(t *ast.WindowTable) {
	args := list(p, p.argument)
	checkArguments(args)
	for _, arg := range args {
		if named, ok := arg.(*ast.NamedArg); ok {
			t.Named = append(t.Named, named)
		} else {
			t.Args = append(t.Args, arg)
		}
	}
}

// emit reads EMIT ON WINDOW CLOSE if it comes next, and returns its position.
func (p *parser) emit() (sql.Pos, bool) {
	pos := p.tok.Pos
	if !p.accept("emit") {
		return sql.NoPos, false
	}
	p.expect("on", "window", "close")
	return pos, true
}

// ttl reads a TTL clause, or returns nil.
func (p *parser) ttl() *ast.TTL {
	if !p.is("ttl") {
		return nil
	}
	t := &ast.TTL{Pos: p.next().Pos, Interval: p.expr()}
	if p.accept("on") {
		t.Clock = ast.ProcessingTime
		if p.expectAny("event", "processing") == "event" {
			t.Clock = ast.EventTime
		}
		p.expect("time")
	}
	return t
}

func (p *parser) watermark() *ast.Watermark {
	w := &ast.Watermark{Pos: p.tok.Pos}
	p.expect("watermark", "for")
	w.Column = p.ident()
	p.expect("as")
	w.Expr = *p.withText(p.expr)
	return w
}

// format reads FORMAT and ENCODE, or returns nil. Their options go to options.
func (p *parser) format(options *[]ast.Option) *ast.Format {
	if !isAny(p.tok, "format", "encode") {
		return nil
	}
	word := func(keyword string) (name ast.Ident) {
		if p.accept(keyword) {
			name = p.label()
			name.Name = lex.Fold(name.Name)
			if p.is("(") {
				*options = append(*options, parenList(p, p.option)...)
			}
		}
		return name
	}
	return &ast.Format{Format: word("format"), Encode: word("encode")}
}

func (p *parser) subscribe() ast.Statement {
	p.next()
	p.accept("to")
	if p.is("(") {
		refuse(p.tok.Pos, "subscribing to a query", "Create a materialized view, and subscribe to that.")
	}
	return &ast.Subscribe{Relation: p.name(), Options: p.withOptions(), After: p.exprAfter("after")}
}
