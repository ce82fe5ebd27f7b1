package session

import (
	"slices"
	"strconv"
	"strings"

	"freshet/pgwire/setting"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// setting answers SHOW, and the functions that ask about the session.
func (s *Session) setting(name string) (string, bool) {
	switch name {
	case setting.TransactionIsolation:
		return s.txn.isolation, true
	case setting.TransactionReadOnly:
		return setting.OnOff(s.txn.readOnly), true
	case "current_user":
		return s.login.User, true
	case "current_database":
		return s.login.Database, true
	case "backend_pid":
		return strconv.FormatUint(uint64(s.login.ProcessID), 10), true
	}
	return s.settings.Get(name)
}

// schemas returns the schemas of the search path that exist, never as nil.
func (s *Session) schemas(c *catalog.Catalog) []string {
	schemas := make([]string, 0, len(s.settings.SearchPath))
	for _, name := range s.settings.SearchPath {
		if name == "$user" {
			name = s.login.User
		}
		// A user who is called as the system schema still creates in public.
		if c.HasSchema(name) && c.May(s.login.UserID, catalog.Usage, c.SchemaRights(name)) && !slices.Contains(schemas, name) && (name != catalog.SystemSchema || slices.Contains(s.settings.SearchPath, name)) {
			schemas = append(schemas, name)
		}
	}
	return schemas
}

func (s *Session) set(st *ast.Set) error {
	name := st.Name.Name
	if name == "role" || name == "session_authorization" {
		return s.keepUser(st)
	}
	definition, err := setting.Lookup(name)
	if err != nil {
		return err
	}
	if len(st.Values) > 1 && !definition.List {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "SET %s takes only one argument", name)
	}
	if st.Local && !s.inBlock() {
		s.warn(sql.NoActiveSQLTransaction, onlyInBlock("SET LOCAL").Message)
	}
	values := st.Values
	if name == setting.SearchPath { // each value is one name, whatever it holds
		values = make([]string, len(st.Values))
		for i, value := range st.Values {
			values[i] = ast.QuoteIdent(value)
		}
	}
	text := strings.Join(values, ", ")
	if st.Values == nil {
		text, _ = s.initial.Get(name)
	}
	return s.assign(name, text, st.Local)
}

// setConfig runs the function set_config.
func (s *Session) setConfig(name string, value *string, local bool) error {
	text, _ := s.initial.Get(name)
	if value != nil {
		text = *value
	}
	return s.assign(name, text, local)
}

func (s *Session) reset(st *ast.Reset) error {
	if st.All {
		s.resetAll()
		return nil
	}
	return s.set(&ast.Set{Name: st.Name})
}

func (s *Session) resetAll() { s.settings, s.txn.onCommit = s.initial, s.initial }

func (s *Session) assign(name, text string, local bool) error {
	if name == setting.TransactionIsolation || name == setting.TransactionReadOnly {
		return s.setTransactionMode(name, text)
	}
	next, err := s.settings.With(name, text)
	if err != nil {
		return err
	}
	if !local {
		lasting := next
		if s.txn.onCommit != s.settings {
			if lasting, err = s.txn.onCommit.With(name, text); err != nil {
				return err
			}
		}
		s.txn.onCommit = lasting
	}
	s.settings = next
	return nil
}

func showColumns(st *ast.Show) ([]plan.Column, error) {
	text := types.Of(types.Text)
	if st.All {
		return []plan.Column{{Name: "name", Type: text}, {Name: "setting", Type: text}, {Name: "description", Type: text}}, nil
	}
	definition, err := setting.Lookup(st.Name.Name)
	return []plan.Column{{Name: definition.Name, Type: text}}, err
}

func (s *Session) show(st *ast.Show, emit func(*vec.Batch) error) error {
	if !st.All {
		value, ok := s.setting(st.Name.Name)
		if !ok {
			return setting.Unrecognized(st.Name.Name)
		}
		return emit(textRow(value))
	}
	for _, d := range setting.Definitions {
		value, _ := s.setting(strings.ToLower(d.Name))
		if err := emit(textRow(d.Name, value, d.Doc)); err != nil {
			return err
		}
	}
	return nil
}

func textRow(values ...string) *vec.Batch {
	b := &vec.Batch{Weights: []int64{1}}
	for _, value := range values {
		column := vec.New(types.Of(types.Text))
		column.AppendString(value)
		b.Cols = append(b.Cols, column)
	}
	return b
}
