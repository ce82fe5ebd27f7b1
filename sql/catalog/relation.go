package catalog

import (
	"slices"
	"strings"
	"time"

	"freshet/sql"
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
	Index            Kind = "index"
	System           Kind = "system relation"
)

// Relation describes a table, source, view, sink or index. It is immutable once
// it is in a catalog, and is stored as JSON.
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

	// The comments on the relation, and on the constraint and the index of its key.
	Comment, KeyComment, KeyIndexComment string `json:",omitzero"`

	AppendOnly bool       `json:",omitzero"`
	Checks     []Check    `json:",omitzero"`
	Watermark  *Watermark `json:",omitzero"` // as declared on a table or source
	Connector  *Connector `json:",omitzero"`
	Index      *IndexSpec `json:",omitzero"`

	// MinWidth is the number of columns after the last ADD COLUMN that needed an
	// empty table. A narrower row, which an open transaction may hold, cannot be stored.
	MinWidth int `json:",omitzero"`

	// Retention is how long the changelog of an updating relation is kept.
	Retention time.Duration `json:",omitzero"`

	TTL TTL `json:",omitzero"`

	// Inputs are the relations that the definition names, plain views included.
	// None of them can be dropped without this one. Unless it is a plain view
	// itself, it has the inputs of those views too.
	Inputs []ID `json:",omitzero"`

	// References say what the names in the query of a view or sink meant when it
	// was created, which no later rename, column or search path changes.
	References []Reference `json:",omitzero"`

	// Rights are read through Catalog.RightsOf.
	Rights Rights `json:",omitzero"`
	// Audited are the relations to whose rejected rows each user's rights have
	// confined a materialized view.
	Audited map[UserID][]ID `json:",omitzero"`

	// Definition is the CREATE statement as written. Package planner/restate
	// brings its names up to date.
	Definition     string
	ColumnsRenamed bool   `json:",omitzero"`
	Query          string `json:",omitzero"` // the query of a plain view
	Zone           string // the time zone that was set at creation
}

// Column is one column of a relation.
type Column struct {
	Name      string
	Type      types.Type
	NotNull   bool       `json:",omitzero"`
	Default   *expr.Expr `json:",omitzero"`
	Generated *expr.Expr `json:",omitzero"` // over the columns that are not generated
	Serial    bool       `json:",omitzero"` // Default draws from a counter
	Comment   string     `json:",omitzero"`

	// Metadata is set if the connector fills the column with something about a
	// record, rather than the format with one of its fields.
	Metadata *Metadata `json:",omitzero"`

	// Missing is set if the column was added to its table later. It is the value,
	// in the exact form of package vec, of the rows that were stored without it.
	Missing []byte `json:",omitzero"`

	// Watermarked says that the relation passes on a watermark for this column:
	// no later change has a smaller value in it.
	Watermarked bool `json:",omitzero"`
}

// Metadata is what INCLUDE names.
type Metadata struct {
	Kind   string // key, partition, offset, timestamp or header
	Header string `json:",omitzero"`
}

// IndexSpec describes an index, which has no columns of its own and one input.
type IndexSpec struct {
	Columns    []int // of the input
	Unique     bool  `json:",omitzero"` // among the rows that have no NULL in Columns
	Constraint bool  `json:",omitzero"` // it was declared as UNIQUE in CREATE TABLE
}

// Reference is one use of a relation's name in a definition.
type Reference struct {
	Pos       sql.Pos // within the Definition
	Qualified bool    `json:",omitzero"` // Schema was written
	Relation  ID

	// The names at the time.
	Schema, Name string
	Columns      []string
}

// Check is a constraint that no row may make false.
type Check struct {
	Name      string
	Condition *expr.Expr
	Comment   string `json:",omitzero"`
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

	// Skips counts how often SKIP LOST has run. A reader that halts at a gap notes
	// it, and goes on once it is greater.
	Skips int `json:",omitzero"`

	// Secrets names the secret of each further option that is given by one.
	Secrets option.Set `json:",omitzero"`
}

// Retracts reports whether what the connector reads can remove rows.
func (c *Connector) Retracts() bool {
	return c.Format != "" && c.Format != "plain" || strings.EqualFold(c.Name, "postgres-cdc")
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

// Indexed returns the table or materialized view of an index.
func (r *Relation) Indexed() ID { return r.Inputs[0] }

// Clone returns a copy whose fields, columns and checks can be changed.
func (r *Relation) Clone() *Relation {
	clone := *r
	clone.Columns, clone.Checks = slices.Clone(r.Columns), slices.Clone(r.Checks)
	return &clone
}

// ColumnNames returns the names of the columns.
func (r *Relation) ColumnNames() []string {
	names := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		names[i] = c.Name
	}
	return names
}

// Types returns the types of the columns.
func (r *Relation) Types() []types.Type {
	columns := make([]types.Type, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = c.Type
	}
	return columns
}
