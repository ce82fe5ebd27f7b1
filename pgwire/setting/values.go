// Package setting holds the run-time parameters that SET changes and SHOW
// prints. It knows those that drivers send, and refuses a value that Freshet
// would not honour.
//
// Values are immutable, so a transaction saves and restores its settings by
// keeping a pointer, and a changed pointer is the only sign of a change.
package setting

import (
	"maps"
	"strings"
	"time"

	"freshet/sql"
)

// These bound the settings of one session, since clients may invent dotted names.
const (
	maxAssigned      = 1000
	maxAssignedBytes = 1 << 20
)

// Values is one state of all settings. The fields are the parsed forms of those
// that statements consult.
type Values struct {
	Zone             *time.Location
	StatementTimeout time.Duration // zero means none, for each timeout

	IdleSessionTimeout, IdleTransactionTimeout time.Duration

	RefuseUnbounded  bool
	SearchPath       []string // never nil; "$user" stands for the user's name
	DefaultIsolation string   // as SQL spells it, in lower case
	DefaultReadOnly  bool
	HideNotices      bool
	HideWarnings     bool

	assigned map[string]string // by lower-case name
}

// Defaults returns the settings of a new session of user.
func Defaults(user string) *Values {
	return &Values{
		Zone:             time.UTC,
		DefaultIsolation: ReadCommitted,
		SearchPath:       []string{"$user", "public"},
		assigned:         map[string]string{"session_authorization": user},
	}
}

// Get returns a setting by its lower-case name.
func (v *Values) Get(name string) (string, bool) {
	if text, ok := v.assigned[name]; ok {
		return text, true
	}
	d, ok := byName[name]
	return d.initial, ok
}

// With returns v with one setting changed. The name is in lower case.
func (v *Values) With(name, text string) (*Values, error) {
	d, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	if d.assign == nil {
		return nil, sql.Errorf(sql.CantChangeRuntimeParam, sql.NoPos, "parameter %q cannot be changed", d.Name)
	}
	next := *v
	if text, err = d.assign(&next, assignment{d.Name, text}); err != nil {
		return nil, err
	}
	next.assigned = maps.Clone(v.assigned)
	next.assigned[name] = text
	size := 0
	for key, value := range next.assigned {
		size += len(key) + len(value)
	}
	if len(next.assigned) > maxAssigned || size > maxAssignedBytes {
		return nil, sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "a session can hold at most %d settings, of %d MiB in all", maxAssigned, maxAssignedBytes>>20).
			WithHint("Keep large values in a table.")
	}
	return &next, nil
}

// Lookup returns the definition of a setting by its lower-case name. As in
// PostgreSQL, any name with a dot is free for applications to use.
func Lookup(name string) (Definition, error) {
	if d, ok := byName[name]; ok {
		return d, nil
	}
	if strings.Contains(name, ".") {
		return Definition{Name: name, assign: anyText}, nil
	}
	return Definition{}, Unrecognized(name)
}

// Unrecognized returns the error for a name that no setting has.
func Unrecognized(name string) error {
	err := sql.Errorf(sql.UndefinedObject, sql.NoPos, "unrecognized configuration parameter %q", name)
	names := make([]string, len(Definitions))
	for i, d := range Definitions {
		names[i] = d.Name
	}
	if near := sql.Nearest(name, names); near != "" {
		return err.WithHint("Did you mean %q?", near)
	}
	return err.WithHint("SHOW ALL lists the settings.")
}
