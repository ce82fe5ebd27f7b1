// Package planner turns syntax trees into physical plans. It binds names and
// types as PostgreSQL does, rewrites the logical plan, derives each node's
// stream properties, and chooses operators by them.
package planner

import (
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

// Context is what planning knows of the session.
type Context struct {
	Catalog *catalog.Catalog
	Zone    *time.Location

	// Params are the types that the client declared for $1, $2, ... Those that
	// are missing or unknown are inferred.
	Params []types.Type

	// RefuseUnbounded is the setting unbounded_state = 'error'.
	RefuseUnbounded bool
}

// Planned is a statement that is ready to run. It stays valid, for any values
// of its parameters, while the catalog and the time zone stay the same.
type Planned struct {
	Statement plan.Statement
	Params    []types.Type
	Columns   []plan.Column // of the rows it returns; nil if it returns none
	Notices   []sql.Notice  // to send when it runs
}

// Plan plans a query, a write, CREATE, DROP, ALTER, SUBSCRIBE, EXPLAIN, SHOW
// CREATE or a listing such as SHOW TABLES; the last three become a plan.Query.
// For COPY it returns a plan.CopyIn, or the plan.Query or plan.Subscribe whose
// rows go out, and leaves the COPY options to the caller.
func Plan(c Context, statement ast.Statement) (*Planned, error) { panic("pending") }
