package catalog

import (
	"time"

	"freshet/sql/expr"
	"freshet/sql/option"
	"freshet/sql/types"
)

// ID identifies a relation for its whole life. It is never reused.
type ID uint32

// Kind is the sort of a relation, as messages and SHOW name it.
type Kind string

// The kinds of relation.
const (
	Table            Kind = "table"
	Source           Kind = "source"
	View             Kind = "view" // a named query, expanded where it is used
	MaterializedView Kind = "materialized view"
	Sink             Kind = "sink"
	System           Kind = "system relation"
)

// Relation describes a table, source, view or sink. It is immutable once it is
// in a catalog, and is stored as JSON.
type Relation struct {
	ID           ID
	Schema, Name string
	Kind         Kind
	Columns      []Column

	// Keyed says that no two rows agree on the columns of Key, which may be
	// empty. A relation without a key is a multiset.
	Keyed bool  `json:",omitzero"`
	Key   []int `json:",omitzero"`

	// KeyName is the name of a table's primary key constraint.
	KeyName string `json:",omitzero"`

	AppendOnly bool       `json:",omitzero"`
	Checks     []Check    `json:",omitzero"`
	Watermark  *Watermark `json:",omitzero"` // as declared on a table or source
	Connector  *Connector `json:",omitzero"`

	// Retention is how long the changelog of an updating relation is kept.
	Retention time.Duration `json:",omitzero"`

	// Inputs are the relations that the definition names, plain views included.
	// None of them can be dropped without this one.
	Inputs []ID `json:",omitzero"`

	Definition string // the CREATE statement as written
	Query      string `json:",omitzero"` // the query of a plain view
	Zone       string // the time zone that was set at creation
}

// Column is one column of a relation.
type Column struct {
	Name      string
	Type      types.Type
	NotNull   bool       `json:",omitzero"`
	Default   *expr.Expr `json:",omitzero"`
	Generated *expr.Expr `json:",omitzero"` // over the columns that are not generated

	// Watermarked says that the relation passes on a watermark for this column:
	// no later change has a smaller value in it.
	Watermarked bool `json:",omitzero"`
}

// Check is a constraint that no row may make false.
type Check struct {
	Name      string
	Condition *expr.Expr
}

// Watermark declares a timestamp or timestamptz column as event time.
type Watermark struct {
	Column      int
	Delay       time.Duration
	MaxFuture   time.Duration
	IdleTimeout time.Duration `json:",omitzero"` // zero means never idle
}

// Connector ties a source, table or sink to the outside.
type Connector struct {
	Name    string
	Format  string     `json:",omitzero"` // lower case: plain, changelog, upsert or debezium
	Encode  string     `json:",omitzero"` // lower case: json or csv
	Options option.Set `json:",omitzero"` // those of the transport and the encoding
}

// RelationOptions are the options of a WITH clause that describe the relation
// and not its connector.
var RelationOptions = []string{"connector", "idle_timeout", "max_future", "changelog_retention", "primary_key"}

// DisplayName returns the plain name, qualified outside the public schema.
func (r *Relation) DisplayName() string {
	if r.Schema == PublicSchema {
		return r.Name
	}
	return r.Schema + "." + r.Name
}

// Types returns the types of the columns.
func (r *Relation) Types() []types.Type {
	columns := make([]types.Type, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = c.Type
	}
	return columns
}
