package skeleton

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the value nodes that parser.New demands

	"freshet/sql/ast"
)

var parsers = sync.Pool{New: func() any { return parser.New() }}

// Build puts the query together. It fails if the parts came in no valid order,
// or if TiDB's tree has anything unforeseen or does not hold each part exactly
// once and in order. Either is a bug, never the user's mistake.
func (b *Builder) Build() (shape Shape, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			shape, err = Shape{}, fmt.Errorf("query structure: %v", cause)
		}
	}()
	p := parsers.Get().(*parser.Parser)
	stmt, err := p.ParseOneStmt(string(b.text), "", "")
	if err != nil {
		return Shape{}, fmt.Errorf("query structure: %w", err)
	}
	shape = b.statement(stmt)
	require(b.ctes.spent() && b.operands.spent() && b.tables.spent() && b.joins.spent() && b.filters.spent() &&
		b.groups.spent() && b.windows.spent() && b.orders.spent(), "loss of a part")
	parsers.Put(p) // only now: the tree may point into the parser's buffers
	return shape, nil
}

func require(ok bool, what string) {
	if !ok {
		panic("unexpected " + what)
	}
}

// take returns the part that a placeholder names, which must be the next one.
func (p *parts[T]) take(name tidb.CIStr) T {
	digits, ok := strings.CutPrefix(name.O, placeholderPrefix)
	n, err := strconv.Atoi(digits)
	require(ok && err == nil && n == p.taken && n < len(p.items), "placeholder")
	p.taken++
	return p.items[n]
}

func (p *parts[T]) spent() bool { return p.taken == len(p.items) }

func placeholder(e tidb.ExprNode) tidb.CIStr {
	column, ok := e.(*tidb.ColumnNameExpr)
	require(ok && column.Name.Table.O == "", "expression")
	return column.Name.Name
}

func onlyKey(items []*tidb.ByItem) tidb.CIStr {
	require(len(items) == 1 && !items[0].Desc, "list of keys")
	return placeholder(items[0].Expr)
}

func (b *Builder) statement(stmt tidb.StmtNode) Shape {
	var (
		shape Shape
		with  *tidb.WithClause
		order *tidb.OrderByClause
	)
	switch s := stmt.(type) {
	case *tidb.SelectStmt:
		require(s.AfterSetOperator == nil && len(b.setOps) == 0, "set operator")
		shape.Body, with, order = b.operand(s), s.With, s.OrderBy
	case *tidb.SetOprStmt:
		require(s.Limit == nil && !s.IsInBraces, "clause of a set operation")
		shape.Body, with, order = b.setOperation(s.SelectList), s.With, s.OrderBy
	default:
		require(false, "statement")
	}
	if with != nil {
		shape.Recursive = with.IsRecursive
		for _, cte := range with.CTEs {
			require(len(cte.ColNameList) == 0, "columns of a CTE")
			shape.With = append(shape.With, b.ctes.take(cte.Name))
		}
	}
	if order != nil {
		shape.OrderBy = b.orders.take(onlyKey(order.Items))
	}
	return shape
}

var setOperators = [...]struct{ distinct, all tidb.SetOprType }{
	ast.Union:     {tidb.Union, tidb.UnionAll},
	ast.Intersect: {tidb.Intersect, tidb.IntersectAll},
	ast.Except:    {tidb.Except, tidb.ExceptAll},
}

// setOperation turns TiDB's flat chain into a tree in which INTERSECT binds tightest.
func (b *Builder) setOperation(list *tidb.SetOprSelectList) *ast.Query {
	require(list.With == nil && list.OrderBy == nil && list.Limit == nil && len(list.Selects) == len(b.setOps)+1, "chain of set operations")
	var root *ast.Query
	term := &root // the operand that an INTERSECT would take as its left side
	for i, node := range list.Selects {
		s, ok := node.(*tidb.SelectStmt)
		require(ok && s.With == nil && s.OrderBy == nil && (s.AfterSetOperator == nil) == (i == 0), "operand")
		if i == 0 {
			root = b.operand(s)
			continue
		}
		op := b.setOps[i-1]
		want := setOperators[op.Kind]
		require(op.All && *s.AfterSetOperator == want.all || !op.All && *s.AfterSetOperator == want.distinct, "set operator")
		op.Right = b.operand(s)
		if op.Kind == ast.Intersect {
			op.Left, *term = *term, &ast.Query{Pos: (*term).Pos, Body: op}
		} else {
			op.Left, root = root, &ast.Query{Pos: root.Pos, Body: op}
			term = &op.Right
		}
	}
	return root
}

// operand converts all of s but WITH, ORDER BY and the operator before it.
func (b *Builder) operand(s *tidb.SelectStmt) *ast.Query {
	require(s.Kind == tidb.SelectStmtKindSelect && !s.Distinct && !s.IsInBraces && s.Limit == nil && s.LockInfo == nil &&
		s.SelectIntoOpt == nil && len(s.TableHints) == 0 && len(s.Lists) == 0, "clause of SELECT")
	require(len(s.Fields.Fields) == 1 && s.Fields.Fields[0].AsName.O == "", "select list")
	q := b.operands.take(placeholder(s.Fields.Fields[0].Expr))
	if s.From == nil && s.Where == nil && s.GroupBy == nil && s.Having == nil && len(s.WindowSpecs) == 0 {
		return q
	}
	sel, ok := q.Body.(*ast.Select)
	require(ok, "clause after a finished operand")
	if s.From != nil {
		if from := b.fromList(s.From.TableRefs); from[0] != nil {
			sel.From = from
		}
	}
	if s.Where != nil {
		sel.Where = b.filters.take(placeholder(s.Where))
	}
	if s.GroupBy != nil {
		require(!s.GroupBy.Rollup, "WITH ROLLUP")
		sel.GroupBy = b.groups.take(onlyKey(s.GroupBy.Items))
	}
	if s.Having != nil {
		sel.Having = b.filters.take(placeholder(s.Having.Expr))
	}
	for _, spec := range s.WindowSpecs {
		sel.Windows = append(sel.Windows, b.windows.take(spec.Name)...)
	}
	return q
}

// fromList undoes the left-deep cross joins that TiDB makes of commas.
func (b *Builder) fromList(node tidb.ResultSetNode) []ast.TableExpr {
	var nodes []tidb.ResultSetNode
	for {
		j, ok := node.(*tidb.Join)
		if !ok || j.On != nil {
			break
		}
		require(j.Using == nil && !j.NaturalJoin && !j.StraightJoin && !j.ExplicitParens, "join without a condition")
		if j.Right != nil {
			nodes = append(nodes, j.Right)
		}
		node = j.Left
	}
	items := append(make([]ast.TableExpr, 0, len(nodes)+1), b.fromItem(node))
	for _, n := range slices.Backward(nodes) {
		items = append(items, b.fromItem(n))
	}
	return items
}

func (b *Builder) fromItem(node tidb.ResultSetNode) ast.TableExpr {
	if j, ok := node.(*tidb.Join); ok {
		require(j.Tp == tidb.LeftJoin && j.On != nil && j.Using == nil && !j.NaturalJoin && !j.StraightJoin, "join")
		left, right := b.fromItem(j.Left), b.fromItem(j.Right)
		join := b.joins.take(placeholder(j.On.Expr))
		join.Left, join.Right = left, right
		return join
	}
	source, ok := node.(*tidb.TableSource)
	require(ok && source.AsName.O == "" && !source.Lateral && len(source.ColumnNames) == 0, "item of FROM")
	t, ok := source.Source.(*tidb.TableName)
	require(ok && t.Schema.O == "" && len(t.IndexHints) == 0 && len(t.PartitionNames) == 0 && t.TableSample == nil && t.AsOf == nil, "table")
	return b.tables.take(t.Name)
}
