// Package pgcapture follows tables of a PostgreSQL database through one logical
// replication slot.
//
// Changes are published in cuts between transactions, each with the positions to
// go on from. The slot is acknowledged only up to the least durable position.
//
// Existing rows are loaded in slices, in key order, while the stream runs. Each
// slice is read under a snapshot of its own, and enters the stream after the
// transactions that the snapshot saw and before those that it did not. So at
// every cut, each row that a table holds is as the upstream had it at that
// commit, and a load resumes from the last key that was published.
//
// What the stream does not tell (dropped tables, rewritten columns, attached and
// detached partitions) is found by comparing the catalog with the position.
package pgcapture

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"freshet/exec/connector"
	"freshet/exec/connector/postgres"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
)

// Name is the value of the option "connector".
const Name = "postgres-cdc"

// Captures reports whether r has this connector.
func Captures(r *catalog.Relation) bool {
	return r.Kind != catalog.Sink && r.Connector != nil && r.Connector.Name == Name
}

// Table is a captured table with its options checked. It is immutable.
type Table struct {
	server            postgres.Server
	name              postgres.Name
	slot, publication string // empty if they were not given
	reign             *connector.Reign

	// These leave out the generated columns.
	names []string
	types []types.Type
	key   []int
}

// plainName is PostgreSQL's rule for slots.
var plainName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

// New reads the options of a table.
func New(env connector.Env, r *catalog.Relation, options *option.Reader) (*Table, error) {
	t := &Table{reign: env.Reign, slot: options.String("slot.name", ""), publication: options.String("publication.name", "")}
	if t.slot != "" && !plainName.MatchString(t.slot) {
		options.Invalid("slot.name", "up to 63 lower-case letters, digits and underscores")
	}
	if len(t.publication) > 63 {
		options.Invalid("publication.name", "up to 63 bytes")
	}
	var err error
	t.server, t.name, err = postgres.Read(options)
	if err = cmp.Or(options.Finish(catalog.RelationOptions...), err); err != nil {
		return nil, err
	}
	switch {
	case r.Kind != catalog.Table:
		return nil, unsupported("a source cannot hold the updates and deletes of connector %q", Name).
			WithHint("Use CREATE TABLE for each upstream table. Those of one database share a slot by themselves.")
	case !r.Keyed:
		return nil, unsupported("a captured table without a primary key is not supported").WithHint("Declare the primary key that the upstream table has.")
	case r.AppendOnly:
		return nil, unsupported("a captured table cannot be APPEND ONLY").WithHint("Remove the clause.")
	case r.Connector.Format+r.Connector.Encode != "":
		return nil, postgres.Invalid("connector %q takes no FORMAT or ENCODE", Name).WithHint("Remove the clause.")
	}
	for _, c := range r.Columns {
		if c.Generated == nil {
			t.names, t.types = append(t.names, c.Name), append(t.types, c.Type)
		}
	}
	for _, c := range r.Key {
		t.key = append(t.key, slices.Index(t.names, r.Columns[c].Name))
	}
	if slices.Contains(t.key, -1) {
		return nil, unsupported("the primary key of a captured table cannot have a generated column").WithHint("Declare the primary key that the upstream table has.")
	}
	return t, nil
}

func (t *Table) keyNames() []string {
	names := make([]string, len(t.key))
	for i, c := range t.key {
		names[i] = t.names[c]
	}
	return names
}

func unsupported(format string, args ...any) *sql.Error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, format, args...)
}

func unfit(format string, args ...any) *sql.Error {
	return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, format, args...)
}

// Member is a table with what is stored of it.
type Member struct {
	*Table
	Token    string // the same for all tables that share a slot
	Position []byte // nil at first
}

const storedVersion = 1

// capture is what a Token holds, as JSON.
type capture struct {
	Version           int
	ID                string
	System, Database  string
	Slot, Publication string

	// Freshet makes these, and so drops them.
	OwnSlot, OwnPublication bool
}

// position is how far a table has come. It is stored as JSON.
type position struct {
	Version int
	Failure string        `json:",omitzero"` // why the table has stopped for good
	LSN     pglogrepl.LSN `json:",omitzero"` // it has all commits before; 0 until its first slice

	Loading bool       `json:",omitzero"`
	Again   bool       `json:",omitzero"` // another pass must follow this one
	Cursor  []string   `json:",omitzero"` // the last key of this pass
	Missed  [][]string `json:",omitzero"` // keys to load besides

	Shape shape
}

func (p *position) started() bool { return p.LSN != 0 }

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("pgcapture: %T has no JSON: %v", value, err))
	}
	return data
}

func decodeToken(token string) (c capture, err error) {
	err = json.NewDecoder(strings.NewReader(token)).Decode(&c)
	return c, checkStored(err, c.Version)
}

func decodePosition(data []byte) (p position, err error) {
	if data == nil {
		return position{Version: storedVersion, Loading: true}, nil
	}
	err = json.Unmarshal(data, &p)
	return p, checkStored(err, p.Version)
}

func checkStored(err error, version int) error {
	if err != nil || version != storedVersion {
		return sql.Errorf(sql.DataCorrupted, sql.NoPos, "the stored state of the capture is damaged, or needs a newer Freshet")
	}
	return nil
}

// Loaded reports whether a table at a position has all rows that existed before.
func Loaded(stored []byte) bool {
	p, err := decodePosition(stored)
	return err == nil && !p.Loading
}
