package session

import (
	"strings"
	"time"

	"freshet/exec/pgcatalog"
	"freshet/pgwire/setting"
	"freshet/sql/ast"
)

// maxShownBytes is how much of a statement pg_stat_activity shows.
const maxShownBytes = 1024

// introspection answers pg_catalog's questions about a session.
type introspection struct{ *Session }

func (s *Session) join() {
	s.backend = &pgcatalog.Backend{
		ProcessID: s.login.ProcessID, User: s.login.User, UserID: s.login.UserID, Database: s.login.Database,
		Started: time.Now(), Signal: s.login.Signal,
	}
	s.ShowIdle()
	s.engine.Backends().Join(s.backend)
}

func (s *Session) showActivity(a pgcatalog.Activity) {
	if a.Application, _ = s.settings.Get("application_name"); s.txn.open {
		a.TransactionStart = s.txn.start
	}
	s.backend.Show(a)
}

func (s *Session) showActive(statement ast.Statement) {
	now := time.Now()
	s.showActivity(pgcatalog.Activity{State: "active", Query: shownText(statement), QueryStart: now, Change: now})
}

// ShowIdle tells pg_stat_activity that the session waits for its client.
func (s *Session) ShowIdle() {
	state := "idle"
	switch s.Status() {
	case InBlock:
		state = "idle in transaction"
	case Failed:
		state = "idle in transaction (aborted)"
	}
	s.showActivity(pgcatalog.Activity{State: state, Change: time.Now()})
}

// shownText gives only the first word of what could hold a password or a
// connector's credentials.
func shownText(statement ast.Statement) string {
	if statement == nil {
		return ""
	}
	text := statement.SQL()
	switch st := statement.(type) {
	case *ast.Explain:
		if shownText(st.Statement) == st.Statement.SQL() {
			break
		}
		return "EXPLAIN ..."
	case *ast.CreateView, *ast.CreateIndex:
	default:
		for _, verb := range []string{"CREATE", "ALTER"} {
			if len(text) >= len(verb) && strings.EqualFold(text[:len(verb)], verb) {
				return verb + " ..."
			}
		}
	}
	if len(text) > maxShownBytes {
		return strings.Clone(text[:maxShownBytes])
	}
	return text
}

func (s introspection) Backend() *pgcatalog.Backend { return s.backend }

func (s introspection) ListSettings() (list []pgcatalog.Setting) {
	boot := setting.Defaults(s.login.User)
	for _, d := range setting.Definitions {
		name, row := strings.ToLower(d.Name), pgcatalog.Setting{Name: d.Name, Doc: d.Doc, Fixed: d.Fixed()}
		row.Value, _ = s.setting(name)
		row.Boot, _ = boot.Get(name)
		row.Reset, _ = s.initial.Get(name)
		list = append(list, row)
	}
	return list
}

func (s introspection) ListPrepared() (list []pgcatalog.Statement) {
	for name, p := range s.prepared {
		if name != "" {
			list = append(list, pgcatalog.Statement{Name: name, Text: textOf(p), Params: p.Params, Created: p.created, FromSQL: p.fromSQL != ""})
		}
	}
	return list
}

func (s introspection) ListCursors() (list []pgcatalog.Statement) {
	for name, p := range s.portals {
		if name != "" {
			list = append(list, pgcatalog.Statement{Name: name, Text: textOf(p.prepared), Created: p.created, Hold: p.hold, Binary: p.Shape.Binary.At(0)})
		}
	}
	return list
}

func textOf(p *Prepared) string {
	if p.statement == nil || p.fromSQL != "" {
		return p.fromSQL
	}
	return p.statement.SQL()
}
