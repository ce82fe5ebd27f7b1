// Package bind resolves the names and types of a syntax tree as PostgreSQL does,
// and builds the logical tree of package logical. Errors are *sql.Error values
// with PostgreSQL's codes and positions.
package bind

import (
	"slices"
	"time"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// The limits of one statement.
const (
	maxParams  = 65535 // as many as the protocol can carry
	maxWindows = 100   // that differ; planning them takes more than linear time
	maxTargets = 1664  // as in PostgreSQL

	// A CTE, a plain view and the operand of BETWEEN or CASE are repeated where
	// they are used, so a short text could stand for a tree of exponential size.
	maxExpansions          = 1000
	maxExpandedExpressions = 1 << 21
	maxRepeatedNodes       = 1 << 20
)

// Mode says what a query is bound for.
type Mode uint8

// The modes.
const (
	OneOff     Mode = iota // to run once, over a snapshot
	Streaming              // to be kept current, as a materialized view or sink
	Definition             // to be named by a plain view, and bound again when used
)

// Config is what a Binder knows of the statement and its session.
type Config struct {
	Catalog *catalog.Catalog
	Zone    *time.Location
	Params  []types.Type // those that are missing or unknown are inferred
	Mode    Mode

	Canceled <-chan struct{}
	User     catalog.UserID

	SearchPath []string // of schemas, which need not exist
	Database   string   // the one that may qualify a name
}

// Binder binds the parts of one statement.
type Binder struct {
	catalog *catalog.Catalog
	env     *fn.Env // for folding constants
	mode    Mode

	params   []types.Type
	inferred bool
	arena    logical.Arena

	names
	rights

	lookingUp *ast.TableRef // the right side of the lookup join being bound

	// positions says where column references and untyped literals were written.
	positions map[*expr.Expr]sql.Pos

	// subqueryNames holds the name of the column of each scalar subquery.
	subqueryNames map[*ast.Subquery]string
	subqueries    []boundSubquery

	// records holds the fields of each column that is the text of a record.
	records map[logical.ID][]logical.Column

	nowCalls []sql.Pos // of the WHERE being bound in a view; nil outside one

	literalValue vec.Vector // reused by storedLiteral

	expansions, expressions, repeatedNodes, volatileCalls, setCalls, joins, windows int
}

// New returns a binder for one statement.
func New(c Config) *Binder {
	return &Binder{
		catalog:   c.Catalog,
		env:       &fn.Env{Zone: c.Zone, Canceled: c.Canceled},
		mode:      c.Mode,
		params:    slices.Clone(c.Params),
		names:     names{searchPath: c.SearchPath, database: c.Database},
		rights:    rights{user: c.User},
		positions: map[*expr.Expr]sql.Pos{},

		records:       map[logical.ID][]logical.Column{},
		subqueryNames: map[*ast.Subquery]string{},
	}
}

// Params returns the types of the parameters. If some were inferred, uses that
// came before the deciding one are still untyped, and the statement must be
// bound again with these types.
func (b *Binder) Params() (params []types.Type, inferred bool, err error) {
	if i := slices.IndexFunc(b.params, isUnknown); i >= 0 {
		return nil, false, sql.Errorf(sql.IndeterminateDatatype, sql.NoPos, "could not determine data type of parameter $%d", i+1).
			WithHint("Add a cast, as in $%d::text.", i+1)
	}
	return b.params, b.inferred, nil
}

func (b *Binder) newColumn(name string, t types.Type) logical.Column {
	return b.arena.NewColumn(name, t)
}

// Arena returns what the trees that were bound have in common.
func (b *Binder) Arena() *logical.Arena { return &b.arena }

// Unsupported refuses what, and names a way forward.
func Unsupported(pos sql.Pos, what, hint string) *sql.Error {
	return sql.Errorf(sql.FeatureNotSupported, pos, "%s is not supported", what).WithHint("%s", hint)
}

// at gives err a position if it has none.
func at(err error, pos sql.Pos) error {
	if err == nil {
		return nil
	}
	return sql.AsError(err).At(pos)
}

// expand binds one more copy of the query of a CTE or plain view.
func (b *Binder) expand(outer *scope, q *ast.Query, pos sql.Pos) (logical.Node, error) {
	b.expansions++
	if b.expansions > maxExpansions || b.expressions > maxExpandedExpressions {
		return nil, sql.Errorf(sql.StatementTooComplex, pos, "CTEs and views expand to more than %d queries or %d expressions", maxExpansions, maxExpandedExpressions).
			WithHint("Make a materialized view of the part that is used most.")
	}
	return b.query(outer, q)
}

// checkListLength bounds a select list, and the sort keys, group keys and
// aggregate calls that go with it.
func checkListLength(entries int, pos sql.Pos) error {
	if entries <= maxTargets {
		return nil
	}
	return sql.Errorf(sql.TooManyColumns, pos, "target lists can have at most %d entries", maxTargets)
}

// countWindows accounts for more window definitions.
func (b *Binder) countWindows(n int, pos sql.Pos) error {
	if b.windows += n; b.windows > maxWindows {
		return sql.Errorf(sql.StatementTooComplex, pos, "a statement can have at most %d different windows", maxWindows).
			WithHint("Let calls share a PARTITION BY and ORDER BY, or split the query.")
	}
	return nil
}

// repeat accounts for more copies of e.
func (b *Binder) repeat(e *expr.Expr, copies int, pos sql.Pos) error {
	if b.repeatedNodes += copies * logical.Size(e); b.repeatedNodes > maxRepeatedNodes {
		return sql.Errorf(sql.StatementTooComplex, pos, "expression grows beyond %d operations", maxRepeatedNodes).
			WithHint("Compute the operand of BETWEEN, IN or CASE in a subquery in FROM.")
	}
	return nil
}
