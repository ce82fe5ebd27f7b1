// Package skeleton has TiDB's parser work out the structure of a query: which
// SELECT owns each clause, how joins nest, and the chain of set operations.
//
// TiDB speaks MySQL and silently misreads much PostgreSQL, so no text of a
// user's ever reaches it. The caller hands a Builder the parts of one query,
// already parsed, in the order written. The Builder keeps each part aside and
// writes a numbered placeholder in its stead:
//
//	SELECT a, b FROM x FULL JOIN y USING (k) WHERE a > 1 UNION VALUES (1, 2)
//	SELECT p0 FROM p0 LEFT JOIN p1 ON p0 WHERE p0 UNION SELECT p1
//
// Build parses that text and puts the parts back. A nested query is a part
// like any other, so each is parsed once. This is the only package that imports TiDB.
package skeleton

import (
	"strconv"

	"freshet/sql/ast"
)

// Builder collects the parts of one query. The zero value is ready to use.
type Builder struct {
	text     []byte
	ctes     parts[ast.CTE]
	operands parts[*ast.Query]
	tables   parts[ast.TableExpr]
	joins    parts[*ast.Join]
	filters  parts[ast.Expr]
	groups   parts[[]ast.GroupItem]
	windows  parts[[]ast.NamedWindow]
	orders   parts[[]ast.OrderItem]
	setOps   []*ast.SetOp
}

// Shape is a query put together. The clauses are apart from Body because a
// body in parentheses may have its own.
type Shape struct {
	With      []ast.CTE
	Recursive bool
	Body      *ast.Query
	OrderBy   []ast.OrderItem
}

// parts holds what the placeholders of one kind stand for.
type parts[T any] struct {
	items []T
	taken int
}

const placeholderPrefix = "p"

// place writes keywords and then a placeholder for item.
func place[T any](b *Builder, keywords string, p *parts[T], item T) {
	b.write(keywords)
	b.write(placeholderPrefix)
	b.text = strconv.AppendInt(b.text, int64(len(p.items)), 10)
	p.items = append(p.items, item)
}

func (b *Builder) write(text string) { b.text = append(b.text, text...) }

// With adds the WITH clause, unless it is empty.
func (b *Builder) With(with ast.With) {
	keywords := "WITH "
	if with.Recursive {
		keywords = "WITH RECURSIVE "
	}
	for _, cte := range with.CTEs {
		place(b, keywords, &b.ctes, cte)
		b.write(" AS (SELECT p)")
		keywords = ","
	}
}

// Operand adds a finished query: VALUES, TABLE or one in parentheses.
func (b *Builder) Operand(q *ast.Query) { place(b, " SELECT ", &b.operands, q) }

// Select starts a SELECT. Build fills in the clauses that follow its targets.
func (b *Builder) Select(s *ast.Select) { b.Operand(&ast.Query{Pos: s.Pos, Body: s}) }

// From starts the FROM clause.
func (b *Builder) From() { b.write(" FROM") }

// NoFrom stands where a SELECT has no FROM. MySQL's grammar needs a table
// before some of the later clauses, so this writes one that stands for none.
func (b *Builder) NoFrom() { place(b, " FROM ", &b.tables, nil) }

// Table adds an item of FROM that is not a join.
func (b *Builder) Table(t ast.TableExpr) { place(b, " ", &b.tables, t) }

// Comma parts two items of FROM.
func (b *Builder) Comma() { b.write(",") }

// Open starts a join in parentheses.
func (b *Builder) Open() { b.write(" (") }

// Close ends a join in parentheses.
func (b *Builder) Close() { b.write(")") }

// Join marks the keywords of a join of any kind; a call of On must follow.
// All kinds travel as LEFT JOIN because TiDB rotates the trees of joins whose
// condition is optional, by MySQL's rules.
func (b *Builder) Join() { b.write(" LEFT JOIN") }

// On ends the right side of the nearest open join, be there a condition or
// not. Build fills in j's Left and Right.
func (b *Builder) On(j *ast.Join) { place(b, " ON ", &b.joins, j) }

// Where adds the WHERE clause.
func (b *Builder) Where(e ast.Expr) { place(b, " WHERE ", &b.filters, e) }

// GroupBy adds the GROUP BY clause.
func (b *Builder) GroupBy(items []ast.GroupItem) { place(b, " GROUP BY ", &b.groups, items) }

// Having adds the HAVING clause.
func (b *Builder) Having(e ast.Expr) { place(b, " HAVING ", &b.filters, e) }

// Window adds the WINDOW clause.
func (b *Builder) Window(windows []ast.NamedWindow) {
	place(b, " WINDOW ", &b.windows, windows)
	b.write(" AS ()")
}

// SetOp adds an operator between operands. Build fills in op's Left and Right.
func (b *Builder) SetOp(op *ast.SetOp) {
	b.write(" ")
	b.write(op.Kind.String())
	if op.All {
		b.write(" ALL")
	}
	b.setOps = append(b.setOps, op)
}

// OrderBy adds the ORDER BY clause.
func (b *Builder) OrderBy(items []ast.OrderItem) { place(b, " ORDER BY ", &b.orders, items) }
