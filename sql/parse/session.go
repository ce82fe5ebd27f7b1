package parse

import (
	"strconv"

	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// sessionStatement reads a statement about the connection, which is all that
// remains once the others are ruled out.
func (p *parser) sessionStatement() ast.Statement {
	p.refuseListed(nil, unsupportedStatements)
	verb := p.tok
	switch p.expectAny("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "set", "reset",
		"show", "declare", "fetch", "move", "close", "prepare", "execute", "deallocate", "discard", "unlisten") {
	case "begin":
		p.acceptAny("work", "transaction")
		return &ast.Begin{Modes: p.transactionModes()}
	case "start":
		p.expect("transaction")
		return &ast.Begin{Start: true, Modes: p.transactionModes()}
	case "commit", "end":
		p.acceptAny("work", "transaction")
		return &ast.Commit{Chain: p.chain()}
	case "rollback", "abort":
		p.acceptAny("work", "transaction")
		if verb.Is("rollback") && p.accept("to") {
			return &ast.RollbackTo{Name: p.identAfterNoise("savepoint")}
		}
		return &ast.Rollback{Chain: p.chain()}
	case "savepoint":
		return &ast.Savepoint{Name: p.ident()}
	case "release":
		return &ast.Release{Name: p.identAfterNoise("savepoint")}
	case "set":
		return p.set()
	case "reset":
		all, name := p.allOr(p.namedSetting)
		return &ast.Reset{All: all, Name: name}
	case "show":
		return p.show(verb)
	case "declare":
		return p.declare()
	case "fetch", "move":
		return p.fetch(verb.Is("move"))
	case "close":
		all, name := p.allOr(p.ident)
		return &ast.Close{All: all, Cursor: name}
	case "prepare":
		return p.prepare()
	case "execute":
		return p.execute()
	case "deallocate":
		p.skipNoise("prepare")
		all, name := p.allOr(p.ident)
		return &ast.Deallocate{All: all, Name: name}
	case "discard":
		return &ast.Discard{What: discardTags[p.expectAny("all", "plans", "sequences", "temp", "temporary")]}
	}
	if p.accept("*") {
		return &ast.Unlisten{}
	}
	return &ast.Unlisten{Channel: p.ident()}
}

var discardTags = map[string]string{"all": "ALL", "plans": "PLANS", "sequences": "SEQUENCES", "temp": "TEMP", "temporary": "TEMP"}

func (p *parser) allOr(name func() ast.Ident) (bool, ast.Ident) {
	if p.accept("all") {
		return true, ast.Ident{}
	}
	return false, name()
}

// skipNoise moves past an optional keyword, unless it is itself the name that must follow.
func (p *parser) skipNoise(keyword string) bool { return isLabel(p.peek(1)) && p.accept(keyword) }

func (p *parser) identAfterNoise(keyword string) ast.Ident {
	p.skipNoise(keyword)
	return p.ident()
}

func (p *parser) chain() bool {
	if !p.accept("and") {
		return false
	}
	no := p.accept("no")
	p.expect("chain")
	return !no
}

func (p *parser) transactionModes() ast.TransactionModes {
	var modes ast.TransactionModes
	for more := !p.atStatementEnd(); more; more = p.accept(",") || !p.atStatementEnd() {
		switch p.expectAny("isolation", "read", "deferrable", "not") {
		case "isolation":
			p.expect("level")
			modes.Isolation = p.isolation()
		case "read":
			modes.Access = ast.ReadWrite
			if p.expectAny("only", "write") == "only" {
				modes.Access = ast.ReadOnly
			}
		case "not":
			p.expect("deferrable")
		}
	}
	return modes
}

func (p *parser) isolation() ast.Isolation {
	switch p.expectAny("serializable", "repeatable", "read") {
	case "serializable":
		return ast.Serializable
	case "repeatable":
		p.expect("read")
		return ast.RepeatableRead
	}
	if p.expectAny("committed", "uncommitted") == "committed" {
		return ast.ReadCommitted
	}
	return ast.ReadUncommitted
}

const hintForward = "Cursors only move forwards. Declare the cursor again to start over."

func (p *parser) declare() ast.Statement {
	s := &ast.Declare{Name: p.ident()}
	for !p.accept("cursor") {
		p.refuseAt(hintForward, "scroll")
		if !p.accept("no", "scroll") && p.expectAny("binary", "insensitive", "asensitive") == "binary" {
			s.Binary = true
		}
	}
	if word := p.acceptAny("with", "without"); word != "" {
		p.expect("hold")
		s.Hold = word == "with"
	}
	p.expect("for")
	if p.is("subscribe") {
		s.Query = p.sourced(p.subscribe)
	} else {
		s.Query = p.sourced(p.queryStatement)
	}
	return s
}

func (p *parser) fetch(move bool) ast.Statement {
	s := &ast.Fetch{Move: move, Count: 1}
	if next := p.peek(1); next.Kind != lex.End && !isAny(next, ";", "with") {
		p.fetchDirection(s)
	}
	p.acceptAny("from", "in")
	s.Cursor, s.Options = p.ident(), p.withOptions()
	return s
}

func (p *parser) fetchDirection(s *ast.Fetch) {
	if isAny(p.tok, "prior", "first", "last", "absolute", "relative", "backward", "-") || p.is("forward", "-") {
		refuse(p.tok.Pos, "this direction of FETCH or MOVE", hintForward)
	}
	if p.acceptAny("next", "forward") == "next" {
		return
	}
	if p.accept("all") {
		s.All, s.Count = true, 0
	} else if p.accept("+") || p.tok.Kind == lex.Integer {
		n, err := strconv.ParseInt(p.tok.Text, 10, 64)
		if err != nil {
			p.unexpected()
		}
		p.expectKind(lex.Integer)
		s.Count = n
	}
}

func (p *parser) prepare() ast.Statement {
	s := &ast.Prepare{Name: p.ident()}
	if s.Name.Name == "transaction" && p.tok.Kind == lex.String {
		refuse(s.Name.Pos, "PREPARE TRANSACTION", hintTwoPhase)
	}
	if p.is("(") {
		s.Types = parenList(p, p.typeName)
	}
	p.expect("as")
	s.Statement = p.sourced(p.dataStatement)
	return s
}

func (p *parser) execute() ast.Statement {
	s := &ast.Execute{Name: p.ident()}
	if p.is("(") {
		s.Args = parenList(p, p.expr)
	}
	return s
}
