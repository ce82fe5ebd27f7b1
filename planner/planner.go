// Package planner turns syntax trees into physical plans. It binds names and
// types as PostgreSQL does, rewrites the logical plan, derives each node's
// stream properties, and chooses operators by them.
//
// A query passes through the sub-packages in order: bind builds the tree of
// package logical, rewrite improves it, lower turns it into a plan.Plan, and
// explain prints that. This package plans the statements around queries.
package planner

import (
	"cmp"
	"slices"
	"time"

	"freshet/planner/bind"
	"freshet/planner/logical"
	"freshet/planner/lower"
	"freshet/planner/plan"
	"freshet/planner/rewrite"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// Context is what planning knows of the session.
type Context struct {
	Catalog *catalog.Catalog
	Zone    *time.Location
	User    catalog.UserID // whose rights apply; zero means the administrator

	// Params are the types that the client declared for $1, $2, ... Those that
	// are missing or unknown are inferred.
	Params []types.Type

	// SearchPath lists the schemas of unqualified names. Nil means public.
	SearchPath []string

	// Database is the name under which the session knows the one database.
	Database string

	// RefuseUnbounded is the setting unbounded_state = 'error'.
	RefuseUnbounded bool

	// Running tells how a view or sink runs. Only the replacement of a view asks.
	Running func(catalog.ID) plan.Running

	// Canceled is closed when planning should stop. It may be nil.
	Canceled <-chan struct{}
}

// Planned is a statement that is ready to run. It stays valid, for any values
// of its parameters, while the Context stays the same.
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
func Plan(c Context, statement ast.Statement) (*Planned, error) {
	p := newPlanner(c, modeOf(statement))
	planned, err := p.authorized(statement)
	if err != nil {
		return nil, err
	}
	params, inferred, err := p.binder.Params()
	if err != nil {
		return nil, err
	}
	if inferred {
		c.Params = params
		return Plan(c, statement)
	}
	return &Planned{Statement: planned, Params: params, Columns: resultColumns(planned), Notices: p.notices}, nil
}

// planner plans one statement.
type planner struct {
	Context
	mode    bind.Mode
	binder  *bind.Binder
	notices []sql.Notice

	ttl      lower.TTL // of the view or sink being defined
	updating bool      // it replaces a view that is not append-only
}

func newPlanner(c Context, mode bind.Mode) *planner {
	if c.Zone == nil {
		c.Zone = time.UTC
	}
	if c.SearchPath == nil {
		c.SearchPath = []string{catalog.PublicSchema}
	}
	c.User = cmp.Or(c.User, catalog.Administrator)
	binder := bind.New(bind.Config{Catalog: c.Catalog, User: c.User, Zone: c.Zone, Params: c.Params, Mode: mode, Canceled: c.Canceled, SearchPath: c.SearchPath, Database: c.Database})
	return &planner{Context: c, mode: mode, binder: binder}
}

// Relation finds the relation that name names.
func Relation(c Context, name ast.Name) (*catalog.Relation, error) {
	return newPlanner(c, bind.OneOff).binder.Relation(name)
}

// skip notes that IF EXISTS or IF NOT EXISTS has turned an error into a notice.
func (p *planner) skip(code sql.Code, err error) {
	p.notices = append(p.notices, sql.Notice{Code: code, Message: err.Error() + ", skipping"})
}

// nothing is the plan of DDL that was skipped.
func nothing() plan.Statement { return &plan.Drop{} }

func modeOf(statement ast.Statement) bind.Mode {
	switch s := statement.(type) {
	case *ast.Explain:
		return modeOf(s.Statement)
	case *ast.CreateSink:
		return bind.Streaming
	case *ast.CreateView:
		if s.Materialized {
			return bind.Streaming
		}
		return bind.Definition
	}
	return bind.OneOff
}

func (p *planner) statement(statement ast.Statement) (plan.Statement, error) {
	switch s := statement.(type) {
	case *ast.QueryStmt:
		return p.query(p.binder.Query(s.Query))
	case *ast.Insert:
		return p.write(p.binder.Insert(s))
	case *ast.Update:
		return p.write(p.binder.Update(s))
	case *ast.Delete:
		return p.write(p.binder.Delete(s))
	case *ast.Truncate:
		return p.truncate(s)
	case *ast.Copy:
		return p.copy(s)
	case *ast.CreateTable:
		return p.createTable(s)
	case *ast.CreateView:
		return p.createView(s)
	case *ast.CreateSink:
		return p.createSink(s)
	case *ast.Drop:
		return p.drop(s)
	case *ast.Alter:
		return p.alter(s)
	case *ast.Subscribe:
		return p.subscribe(s)
	case *ast.Explain:
		return p.explain(s)
	case *ast.ShowCreate:
		return p.showCreate(s)
	case *ast.ShowObjects:
		return p.showObjects(s)
	case *ast.ShowColumns:
		return p.showColumns(s)
	case *ast.CreateTableAs:
		return p.createTableAs(s)
	case *ast.CreateIndex:
		return p.createIndex(s)
	case *ast.Comment:
		return p.comment(s)
	case *ast.CreateSchema:
		return p.createSchema(s)
	case ast.AccessStatement:
		return p.access(s)
	}
	return nil, bind.Unsupported(statement.Position(), "planning this statement", "Run it by itself.")
}

func resultColumns(statement plan.Statement) []plan.Column {
	switch s := statement.(type) {
	case *plan.Query:
		return s.Plan.Root().Columns
	case *plan.Write:
		return s.ReturningColumns
	case *plan.Subscribe:
		return s.Columns
	}
	return nil
}

// compile turns a bound tree into a plan.
func (p *planner) compile(root logical.Node, onClose bool) (*plan.Plan, error) {
	streaming := p.mode == bind.Streaming
	root, err := rewrite.Optimize(root, p.binder.Arena(), &fn.Env{Zone: p.Zone, Canceled: p.Canceled}, streaming)
	if err != nil {
		return nil, err
	}
	return lower.Plan(root, lower.Config{Streaming: streaming, OnClose: onClose, FixedDays: p.Zone.String() == "UTC", TTL: p.ttl, Updating: p.updating}), nil
}

// query takes the outcome of binding a one-off query.
func (p *planner) query(root logical.Node, err error) (plan.Statement, error) {
	if err != nil {
		return nil, err
	}
	bound := slices.Clone(root.Columns())
	compiled, err := p.compile(root, false)
	if err != nil {
		return nil, err
	}
	for i, c := range bound {
		compiled.Root().Columns[i].Origin = p.binder.Origin(c)
	}
	return &plan.Query{Plan: compiled}, nil
}
