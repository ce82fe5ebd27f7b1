package parse

import (
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

const (
	hintMembership = "Roles have no members. Grant privileges to each user, or to PUBLIC."
	hintGrantable  = "SELECT, INSERT, UPDATE, DELETE and TRUNCATE can be granted on relations, and USAGE and CREATE on schemas."
)

// accessStatement reads a statement about users, privileges or secrets, or
// returns nil if another comes next.
func (p *parser) accessStatement() ast.Statement {
	if isAny(p.tok, "grant", "revoke") {
		return p.grant()
	}
	if !isAny(p.tok, "create", "alter", "drop") || !isAny(p.peek(1), "user", "role", "secret") {
		return nil
	}
	verb, noun := p.next().Text, p.next().Text
	if noun == "secret" {
		return p.secret(verb)
	}
	p.refuseAt("Give a connector its credentials with CREATE SECRET.", "mapping", "for")
	switch verb {
	case "create":
		s := &ast.CreateUser{Name: p.userName(), UserOptions: p.userOptions()}
		if s.Login == nil {
			s.Login = new(noun == "user")
		}
		return s
	case "drop":
		return &ast.DropUser{IfExists: p.accept("if", "exists"), Names: list(p, p.userName)}
	}
	const hint = "Put settings in the connection string, as in options='-c search_path=app'."
	p.refuseAt(hint, "all")
	s := &ast.AlterUser{User: p.userRef()}
	if isAny(p.tok, "set", "reset") || p.is("in", "database") {
		refuse(p.tok.Pos, "a setting of a user", hint)
	}
	if p.accept("rename", "to") {
		s.RenameTo = p.userName()
	} else {
		s.UserOptions = p.userOptions()
	}
	return s
}

func (p *parser) userName() ast.Ident {
	if !isIdent(p.tok) && !isFunctionName(p.tok) {
		p.unexpected()
	}
	return p.label()
}

func (p *parser) userRef() ast.UserRef {
	if pos := p.tok.Pos; p.acceptAny("current_user", "current_role", "session_user") != "" {
		return ast.UserRef{Pos: pos}
	}
	return p.userName()
}

func (p *parser) userOptions() (o ast.UserOptions) {
	for p.accept("with"); !p.atStatementEnd(); {
		switch t := p.tok; {
		case p.acceptAny("superuser", "nosuperuser") != "":
			setOnce(&o.Admin, t.Is("superuser"), t)
		case p.acceptAny("login", "nologin") != "":
			setOnce(&o.Login, t.Is("login"), t)
		case p.accept("password", "null"):
			setOnce(&o.Password, "", t)
		case p.accept("password"), p.accept("encrypted", "password"):
			setOnce(&o.Password, p.hiddenString(), t)
		case p.acceptAny("nocreatedb", "nocreaterole", "noreplication", "nobypassrls", "inherit") != "",
			p.accept("connection", "limit", "-", "1"): // all true of any user
		case isAny(t, "in", "role", "user", "admin", "noinherit"):
			refuse(t.Pos, "membership in a role", hintMembership)
		case isAny(t, "createdb", "createrole", "replication", "bypassrls", "connection", "valid", "unencrypted", "sysid"):
			refuse(t.Pos, "the user option "+strings.ToUpper(t.Text), "A user can have PASSWORD, [NO]LOGIN and [NO]SUPERUSER.")
		default:
			invalid(t.Pos, "syntax error: expected PASSWORD, [NO]LOGIN or [NO]SUPERUSER")
		}
	}
	return o
}

func setOnce[T any](option **T, value T, at *lex.Token) {
	if *option != nil {
		invalid(at.Pos, "conflicting or redundant options")
	}
	*option = &value
}

// hiddenString reads a string that no error may quote, even if it is misspelt.
func (p *parser) hiddenString() string {
	if p.tok.Kind != lex.String {
		invalid(p.tok.Pos, "syntax error: expected a string in single quotes")
	}
	return p.next().Text
}

func (p *parser) secret(verb string) ast.Statement {
	if verb == "drop" {
		s := &ast.DropSecret{IfExists: p.accept("if", "exists"), Names: list(p, p.secretName)}
		p.refuseAt("Drop or alter the relations that use the secret first.", "cascade")
		p.accept("restrict")
		return s
	}
	s := &ast.SetSecret{Create: verb == "create"}
	s.IfNotExists, s.Name, s.Options = s.Create && p.ifNotExists(), p.secretName(), p.withOptions()
	if isAny(p.tok, "owner", "rename") {
		refuse(p.tok.Pos, "ALTER SECRET ... "+strings.ToUpper(p.tok.Text), "Secrets belong to the administrators, and keep their names.")
	}
	if !p.accept("as") {
		invalid(p.tok.Pos, "syntax error: expected AS and the value of the secret")
	}
	s.Value = p.hiddenString()
	return s
}

func (p *parser) secretName() ast.Ident {
	name := p.ident()
	if p.is(".") {
		refuse(name.Pos, "a secret in a schema", "Secrets belong to the whole server. Leave the schema out.")
	}
	return name
}

// secretOption reads SECRET name as the value of o, if that comes next.
func (p *parser) secretOption(o *ast.Option) bool {
	if o.Secret = isLabel(p.peek(1)) && p.accept("secret"); o.Secret {
		o.Value = p.secretName().Name
	}
	return o.Secret
}

// accessAction reads OWNER TO or SET (options), or returns nil.
func (p *parser) accessAction() ast.AlterAction {
	switch pos := p.tok.Pos; {
	case p.accept("owner", "to"):
		return &ast.OwnerTo{User: p.userRef()}
	case p.is("set", "(") && p.accept("set"), p.accept("connector", "with"):
		return &ast.SetOptions{Pos: pos, Options: parenList(p, p.option)}
	}
	return nil
}

var ungrantable = []refusal{refusalOf("database, domain, foreign, function, procedure, routine, language, large object, parameter, "+
	"sequence, tablespace, type, secret, sink, connection", hintGrantable)}

func (p *parser) grant() ast.Statement {
	const hintOption = "Only the owner, or an administrator, can grant and revoke."
	s := &ast.Grant{Revoke: p.next().Is("revoke")}
	p.refuseAt(hintOption, "grant", "option")
	p.refuseAt(hintMembership, "admin", "option")
	first := p.tok
	if p.accept("all") {
		p.accept("privileges")
	} else {
		s.Privileges = list(p, p.label)
	}
	switch {
	case p.is("("):
		refuse(p.tok.Pos, "a privilege on columns", "Grant SELECT on a view of those columns.")
	case isAny(p.tok, "to", "from"):
		refuse(first.Pos, "membership in a role", hintMembership)
	}
	p.expect("on")
	p.grantTargets(s)
	if s.Revoke {
		p.expect("from")
	} else {
		p.expect("to")
	}
	s.Users = list(p, func() ast.UserRef {
		p.accept("group")
		return p.userRef()
	})
	p.refuseAt(hintOption, "with", "grant", "option")
	p.refuseAt(hintOption, "granted", "by")
	if s.Revoke {
		p.acceptAny("cascade", "restrict") // no privilege depends on another
	}
	return s
}

func (p *parser) grantTargets(s *ast.Grant) {
	named := isAny(p.peek(1), "to", "from", ",", ".") // a relation is called like a keyword
	switch {
	case named:
	case p.accept("all", "tables", "in", "schema"):
		s.AllTables, s.Schemas = true, list(p, p.ident)
		return
	case p.is("all"):
		raise(sql.Errorf(sql.FeatureNotSupported, p.tok.Pos, "privileges on ALL %s are not supported", strings.ToUpper(lex.Excerpt(p.peek(1).Text))).
			WithHint("ALL TABLES IN SCHEMA covers tables, sources and both kinds of view. Serial columns and functions need no privilege."))
	case p.accept("schema"):
		s.Schemas = list(p, p.ident)
		return
	case p.accept("materialized", "view"), p.acceptAny("table", "view", "source") != "":
	default:
		p.refuseListed(&lex.Token{Pos: p.tok.Pos, Text: "a privilege on"}, ungrantable)
	}
	s.Relations = list(p, p.name)
}
