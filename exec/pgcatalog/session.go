package pgcatalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/exec/system"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

// Session is the client that runs a statement. It waits while these are called.
type Session interface {
	Backend() *Backend
	ListSettings() []Setting
	ListPrepared() []Statement
	ListCursors() []Statement
}

// Setting is a row of pg_settings.
type Setting struct {
	Name, Doc          string
	Value, Boot, Reset string // now, at the start of the server, and after RESET
	Fixed              bool
}

// Statement is a prepared statement or a cursor.
type Statement struct {
	Name, Text            string
	Params                []types.Type
	Created               time.Time
	FromSQL, Hold, Binary bool
}

type noSession struct{}

func (noSession) Backend() *Backend         { return &Backend{UserID: catalog.Administrator} }
func (noSession) ListSettings() []Setting   { return nil }
func (noSession) ListPrepared() []Statement { return nil }
func (noSession) ListCursors() []Statement  { return nil }

// Backend is a session as others see it. The fields never change.
type Backend struct {
	ProcessID      uint32
	User, Database string
	UserID         catalog.UserID
	Started        time.Time

	// Signal cancels the session's statement, or ends the session. It may be nil.
	Signal func(terminate bool)

	mu       sync.Mutex
	activity Activity
}

// Activity is what a session is doing.
type Activity struct {
	Application, State, Query            string
	TransactionStart, QueryStart, Change time.Time
}

// Show replaces the activity. An empty Query keeps the last one.
func (b *Backend) Show(a Activity) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.Query == "" {
		a.Query, a.QueryStart = b.activity.Query, b.activity.QueryStart
	}
	b.activity = a
}

func (b *Backend) shown() Activity {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.activity
}

type backends struct {
	mu   sync.Mutex
	open map[*Backend]bool
}

// Join lists a session until Leave.
func (s *backends) Join(b *Backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*Backend]bool{}
	}
	s.open[b] = true
}

// Leave undoes Join.
func (s *backends) Leave(b *Backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, b)
}

func (s *backends) list() []*Backend {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Keys(s.open), func(a, b *Backend) int { return cmp.Compare(a.ProcessID, b.ProcessID) })
}

// oversees reports whether the user may see and stop what another session does.
func (r *Reader) oversees(b *Backend) bool {
	return b.UserID == r.user() || r.catalog.Access().IsAdmin(r.user())
}

func fillActivity(r *Reader, out *system.Rows) {
	for _, b := range r.Server.list() {
		a := b.shown()
		out.Add().OID("datid", databaseOID).Text("datname", b.Database).Int("pid", int64(b.ProcessID)).
			OID("usesysid", uint32(b.UserID)).Text("usename", b.User).Bytes("application_name", []byte(a.Application))
		if !r.oversees(b) {
			out.Text("query", "<insufficient privilege>")
			continue
		}
		out.Time("backend_start", b.Started).Time("xact_start", a.TransactionStart).Time("query_start", a.QueryStart).Time("state_change", a.Change).
			Text("state", a.State).Bytes("query", []byte(strings.ToValidUTF8(a.Query, ""))).Text("backend_type", "client backend")
	}
}

func signal(terminate bool) func(*Reader, arguments) error {
	return func(r *Reader, a arguments) error {
		all := r.Server.list()
		i := slices.IndexFunc(all, func(b *Backend) bool { return int64(b.ProcessID) == a.int(0) && b.Signal != nil })
		if i >= 0 && !r.oversees(all[i]) {
			return errorf(sql.InsufficientPrivilege, "must be an administrator, or the user whose session is signalled")
		}
		if i >= 0 {
			all[i].Signal(terminate)
		}
		return a.returnBool(i >= 0)
	}
}

func fillSettings(r *Reader, out *system.Rows) {
	for _, s := range r.Session.ListSettings() {
		context, kind, source := "user", "string", "default"
		if s.Fixed {
			context = "internal"
		}
		if s.Boot == "on" || s.Boot == "off" {
			kind = "bool"
		}
		if s.Value != s.Reset {
			source = "session"
		} else if s.Value != s.Boot {
			source = "client"
		}
		out.Add().Text("name", s.Name).Bytes("setting", []byte(s.Value)).Text("short_desc", s.Doc).Text("context", context).Text("vartype", kind).
			Text("source", source).Bytes("boot_val", []byte(s.Boot)).Bytes("reset_val", []byte(s.Reset)).Bool("pending_restart", false)
	}
}

func fillPrepared(r *Reader, out *system.Rows) {
	for _, s := range r.Session.ListPrepared() {
		params := make([]string, len(s.Params))
		for i, t := range s.Params {
			params[i] = string(types.AppendReg(nil, t.OID(), formatType(t.OID(), -1, false)))
		}
		out.Add().Text("name", s.Name).Text("statement", s.Text).Time("prepare_time", s.Created).Texts("parameter_types", params).Bool("from_sql", s.FromSQL)
	}
}

func fillCursors(r *Reader, out *system.Rows) {
	for _, s := range r.Session.ListCursors() {
		out.Add().Text("name", s.Name).Text("statement", s.Text).Bool("is_holdable", s.Hold).Bool("is_binary", s.Binary).
			Bool("is_scrollable", false).Time("creation_time", s.Created)
	}
}

// fillDatabase shows the one database under the name that the session has for it.
func fillDatabase(r *Reader, out *system.Rows) {
	out.Add().OID("oid", databaseOID).Text("datname", r.database()).OID("datdba", administratorOID).Int("encoding", utf8Encoding).
		Letter("datlocprovider", 'c').Bool("datallowconn", true).Int("datconnlimit", -1).OID("dattablespace", tablespaceOID).
		Text("datcollate", "C").Text("datctype", "C")
}

func fillDatabaseStats(r *Reader, out *system.Rows) {
	out.Add().OID("datid", databaseOID).Text("datname", r.database()).Int("numbackends", int64(len(r.Server.list())))
}
