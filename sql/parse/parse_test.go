package parse_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse"
)

// height counts the levels of expressions, items of FROM and queries in a tree.
func height(v reflect.Value) int {
	deepest := 0
	switch v.Kind() {
	case reflect.Interface:
		return height(v.Elem())
	case reflect.Pointer:
		if v.IsNil() {
			return 0
		}
		switch v.Interface().(type) {
		case ast.Expr, ast.TableExpr, *ast.Query:
			return 1 + height(v.Elem())
		}
		return height(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			deepest = max(deepest, height(v.Index(i)))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			deepest = max(deepest, height(v.Field(i)))
		}
	}
	return deepest
}

// Each shape is prefix + n × before + core + n × after.
func TestDepthIsCapped(t *testing.T) {
	for _, c := range []struct{ prefix, before, core, after string }{
		{"SELECT ", "", "1", "+1"},
		{"SELECT ", "(", "1", ")"},
		{"SELECT ", "(", "1", "+1+1+1)"},
		{"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "- ", "a", ""},
		{"SELECT ", "", "a", "::int"},
		{"SELECT ", "", "a", "[1]"},
		{"SELECT ", "", "a", " NOT IN (SELECT)"},
		{"SELECT ", "a LIKE (", "a", ") ESCAPE a"},
		{"SELECT ", "f(x => ", "a", ")"},
		{"SELECT ", "substring(a FOR ", "a", ")"},
		{"SELECT ARRAY", "[", "1", "]"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"", "(", "SELECT", ")"},
		{"", "", "SELECT", " UNION SELECT"},
		{"", "", "SELECT", " INTERSECT SELECT"},
		{"", "WITH c AS (", "SELECT", ") SELECT"},
		{"SELECT FROM ", "", "t", " JOIN t ON a"},
		{"SELECT FROM ", "", "t", ", t"},
		{"SELECT FROM ", "t JOIN ", "t", " ON a"},
		{"SELECT FROM ", "(", "t CROSS JOIN t", ")"},
		{"SELECT FROM ", "(SELECT FROM ", "t", ")"},
		{"SELECT FROM ", "tumble((SELECT FROM ", "t", "), ts, a)"},
		{"SELECT GROUP BY ", "GROUPING SETS (", "a", ")"},
	} {
		for _, n := range []int{150, 330, 490, 990, 3 * ast.MaxDepth} {
			stmts, err := parse.Statements(c.prefix + strings.Repeat(c.before, n) + c.core + strings.Repeat(c.after, n))
			switch {
			case err != nil && (n == 150 || sql.AsError(err).Code != sql.StatementTooComplex):
				t.Errorf("%q × %d: %v", c, n, err)
			case err == nil && (n > ast.MaxDepth || height(reflect.ValueOf(stmts)) > ast.MaxDepth):
				t.Errorf("%q × %d: accepted a tree of height %d", c, n, height(reflect.ValueOf(stmts)))
			}
		}
	}
}

func TestListsAddOneLevel(t *testing.T) {
	const n = 5 * ast.MaxDepth
	for _, text := range []string{
		"SELECT a" + strings.Repeat(" OR a = 1 AND b", n),
		"SELECT a IN (1" + strings.Repeat(", 1", n) + ")",
		"SELECT CASE" + strings.Repeat(" WHEN a THEN 1", n) + " END",
		"VALUES (1)" + strings.Repeat(", (1)", n),
		strings.Repeat("SELECT 1 + 1;", n),
	} {
		if _, err := parse.Statements(text); err != nil {
			t.Errorf("%.40s: %v", text, err)
		}
	}
}

// randomJoin returns a join tree as text with only the parentheses that it
// needs, and as show prints it.
func randomJoin(r *rand.Rand, depth int) (text, tree string) {
	name := fmt.Sprint("n", r.IntN(1000))
	if depth == 0 || r.IntN(4) == 0 {
		return name, name
	}
	left, leftTree := randomJoin(r, depth-1)
	right, rightTree := randomJoin(r, depth-1)
	kind := ast.JoinKind(r.IntN(5))
	keywords, fields, condition, on := kind.String(), "Kind:"+kind.String()+" ", "", ""
	if kind == ast.InnerJoin {
		fields = ""
	}
	if kind != ast.CrossJoin && r.IntN(3) == 0 {
		keywords, fields = "NATURAL "+keywords, fields+"Natural "
	} else if kind != ast.CrossJoin {
		condition, on = " ON "+name, " On:"+name
	}
	if right != rightTree && (condition == "" || r.IntN(4) == 0) {
		right = "(" + right + ")"
	}
	return fmt.Sprintf("%s %s JOIN %s%s", left, keywords, right, condition),
		fmt.Sprintf("Join{%sLeft:%s Right:%s%s}", fields, leftTree, rightTree, on)
}

// randomSetOp is like randomJoin for a query whose operator binds at least as
// tightly as floor: 0 for UNION and EXCEPT, 1 for INTERSECT.
func randomSetOp(r *rand.Rand, depth, floor int) (text, tree string) {
	if depth == 0 || r.IntN(4) == 0 {
		a, aTree := randomJoin(r, 3)
		b, bTree := randomJoin(r, 1)
		return "SELECT FROM " + a + ", " + b, "Select{From:[" + aTree + ", " + bTree + "]}"
	}
	kind := ast.SetOpKind(r.IntN(3))
	binding, fields := 0, "Kind:"+kind.String()+" "
	switch kind {
	case ast.Union:
		fields = ""
	case ast.Intersect:
		binding = 1
	}
	left, leftTree := randomSetOp(r, depth-1, binding)
	right, rightTree := randomSetOp(r, depth-1, binding+1)
	if text = left + " " + kind.String() + " " + right; binding < floor {
		text = "(" + text + ")"
	}
	return text, fmt.Sprintf("SetOp{%sLeft:%s Right:%s}", fields, leftTree, rightTree)
}

func TestRandomStructureReadsBack(t *testing.T) {
	for seed := range uint64(300) {
		text, want := randomSetOp(rand.New(rand.NewPCG(seed, 0)), 3, 0)
		if got := outcome(parse.Query(text)); got != want {
			t.Fatalf("seed %d: %s\n got %s\nwant %s", seed, text, got, want)
		}
	}
}

func TestSourcesAndPositions(t *testing.T) {
	stmts, err := parse.Statements("SELECT 'é' ; -- é\nEXPLAIN SELECT a + f(b) /* x */ ;")
	if err != nil {
		t.Fatal(err)
	}
	inner := stmts[1].(*ast.Explain).Statement.(*ast.QueryStmt)
	sum := inner.Query.Body.(*ast.Select).Targets[0].Expr.(*ast.Op)
	got := fmt.Sprintf("%q %d %q %d %d %d %d", stmts[0].SQL(), stmts[1].Position(), inner.SQL(), inner.Position(),
		ast.Start(sum), sum.Pos, sum.Right.Position())
	if want := `"SELECT 'é'" 19 "SELECT a + f(b)" 27 34 36 38`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// checkStoredText checks that the text a catalog would keep reads back as the same tree.
func checkStoredText(t *testing.T, stmt ast.Statement) {
	same := func(text, got string, want any) {
		if got != show(want) {
			t.Errorf("%q reads back as %s, want %s", text, got, show(want))
		}
	}
	same(stmt.SQL(), outcome(parse.Statements(stmt.SQL())), []ast.Statement{stmt})
	switch s := stmt.(type) {
	case *ast.CreateView:
		same(s.QueryText, outcome(parse.Query(s.QueryText)), s.Query)
	case *ast.CreateTable:
		for _, c := range s.Columns {
			for _, e := range []*ast.TextExpr{c.Default, c.Generated} {
				if e != nil {
					same(e.Text, outcome(parse.Expression(e.Text)), e.Expr)
				}
			}
		}
	}
}

func FuzzStatements(f *testing.F) {
	for _, s := range readScripts(f) {
		for _, line := range s.lines {
			if isInput(line) {
				f.Add(line)
				f.Add("SELECT " + line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		stmts, err := parse.Statements(text)
		if err != nil {
			e := sql.AsError(err)
			if e.Code == sql.InternalError || e.Code == sql.FeatureNotSupported && e.Hint == "" ||
				int(e.Pos) > utf8.RuneCountInString(text)+1 || !utf8.ValidString(e.Message) {
				t.Fatalf("bad error %+v", *e)
			}
		}
		for _, stmt := range stmts {
			checkStoredText(t, stmt)
		}
	})
}

func BenchmarkStatements(b *testing.B) {
	for _, c := range []struct{ name, text string }{
		{"lookup", "SELECT name, tier FROM accounts WHERE id = $1"},
		{"insert", "INSERT INTO accounts VALUES (1, 'Ada', 2.5)"},
		{"join", "SELECT a.k, sum(b.v) FROM a JOIN b ON a.k = b.k LEFT JOIN c USING (j) WHERE b.v > 0 GROUP BY a.k ORDER BY 2 DESC LIMIT 10"},
		{"insert100k", "INSERT INTO accounts VALUES (1, 'Ada', 2.5)" + strings.Repeat(", (123456, 'Grace Hopper', -2.5)", 99_999)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := parse.Statements(c.text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
