package expr_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func node(op expr.Op, t types.Type, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: op, Type: t, Args: args}
}

func quantified(op expr.Op, name string, left, array *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: op, Type: boolean, Func: call(name, left, left).Func, Args: []*expr.Expr{left, array}}
}

// generator makes expressions over two bigint columns and a text column.
type generator struct {
	*rand.Rand
	made map[types.Type][]*expr.Expr
}

func (g *generator) expr(t types.Type, depth int) *expr.Expr {
	if len(g.made[t]) > 0 && g.IntN(6) == 0 {
		return pick(g.Rand, g.made[t])
	}
	e := g.fresh(t, depth-1)
	g.made[t] = append(g.made[t], e)
	return e
}

func (g *generator) fresh(t types.Type, depth int) *expr.Expr {
	sub := func(t types.Type) *expr.Expr { return g.expr(t, depth) }
	switch n := g.IntN(8); {
	case depth < 0:
		return g.leaf(t)
	case n == 0:
		return node(expr.OpCase, t, sub(boolean), sub(t), sub(boolean), sub(t), sub(t))
	case n == 1:
		return node(expr.OpCoalesce, t, sub(t), sub(t), sub(t))
	case t == text && n < 5:
		return cast(sub(int8), text)
	case t == text:
		return call("left", sub(text), number(1))
	case t == int8 && n == 2:
		return cast(sub(text), int8)
	case t == int8:
		return call(pick(g.Rand, []string{"+", "-", "*", "/", "%", "nullif"}), sub(int8), sub(int8))
	case n < 5:
		return node(pick(g.Rand, []expr.Op{expr.OpAnd, expr.OpOr}), t, sub(t), sub(t), sub(t))
	}
	operand, name := pick(g.Rand, []types.Type{int8, text}), pick(g.Rand, []string{"=", "<>", "<", "<=", ">", ">="})
	if g.IntN(2) == 0 {
		return call(name, sub(operand), sub(operand))
	}
	array := pick(g.Rand, []*expr.Expr{
		call("array", g.leaf(operand), g.leaf(operand)), expr.Null(types.ArrayOf(operand)), expr.String("", types.ArrayOf(operand)),
	})
	return quantified(pick(g.Rand, []expr.Op{expr.OpAny, expr.OpAll}), name, sub(operand), array)
}

var sampleInts = []int64{0, 0, 1, 1, -1, 2, 3, 123, -7, math.MaxInt64, math.MinInt64}

func (g *generator) leaf(t types.Type) *expr.Expr {
	switch n := g.IntN(8); {
	case n == 0:
		return expr.Null(t)
	case t == boolean:
		return call("is null", g.leaf(int8))
	case t == text && n < 4:
		return expr.String(pick(g.Rand, []string{"1", "x"}), t)
	case t == text:
		return expr.Column(2, t)
	case n == 1:
		return &expr.Expr{Op: expr.OpParam, Type: t}
	case n < 5:
		return expr.Int(pick(g.Rand, sampleInts), t)
	}
	return expr.Column(g.IntN(2), t)
}

// batch leaves arbitrary values in the slots of NULLs.
func (g *generator) batch() *vec.Batch {
	b := vec.NewBatch([]types.Type{int8, int8, text})
	for row := range pick(g.Rand, []int{0, 1, 5, 70}) {
		b.Weights = append(b.Weights, 1)
		b.Cols[0].Ints = append(b.Cols[0].Ints, pick(g.Rand, sampleInts))
		b.Cols[1].Ints = append(b.Cols[1].Ints, pick(g.Rand, sampleInts))
		b.Cols[2].AppendString(pick(g.Rand, []string{"0", "1", "12", "x", ""}))
		if g.IntN(3) == 0 {
			pick(g.Rand, b.Cols).Nulls.Set(row)
		}
	}
	return b
}

// model evaluates one row by the definitions, to a constant or to nil if it fails.
type model struct {
	in    *vec.Batch
	row   int
	param *vec.Vector
}

func (m model) eval(e *expr.Expr) *expr.Expr {
	switch e.Op {
	case expr.OpConstant:
		return e
	case expr.OpColumn:
		return expr.Constant(m.in.Cols[e.Index], m.row)
	case expr.OpParam:
		return expr.Constant(m.param, 0)
	case expr.OpAnd, expr.OpOr:
		return m.connect(e.Args, e.Op == expr.OpOr)
	case expr.OpCase:
		for args := e.Args; ; args = args[2:] {
			if first := m.eval(args[0]); first == nil || len(args) == 1 {
				return first
			} else if first.IsBool(true) {
				return m.eval(args[1])
			}
		}
	case expr.OpCoalesce:
		for _, a := range e.Args {
			if v := m.eval(a); v == nil || !v.IsNull() {
				return v
			}
		}
		return expr.Null(e.Type)
	}
	return m.apply(e)
}

func (m model) connect(terms []*expr.Expr, decisive bool) *expr.Expr {
	result := expr.Bool(!decisive)
	for _, term := range terms {
		if v := m.eval(term); v != nil && v.IsBool(decisive) {
			return v
		} else if v == nil || v.IsNull() && result != nil {
			result = v
		}
	}
	return result
}

func (m model) apply(e *expr.Expr) *expr.Expr {
	c := fn.Call{Env: &fn.Env{}, Rows: 1, Constant: make([]bool, len(e.Args)), Out: vec.New(e.Type)}
	for _, a := range e.Args {
		v := m.eval(a)
		if v == nil {
			return nil
		}
		c.Args = append(c.Args, v.Vector())
	}
	if e.Op == expr.OpCall {
		if c.Invoke(e.Function().New(), !e.Function().SeesNulls); len(c.Errors) > 0 {
			return nil
		}
		return expr.Constant(c.Out, 0)
	}
	if c.Args[1].IsNull(0) {
		return expr.Null(boolean)
	}
	var terms []*expr.Expr
	elems := vec.New(e.Args[0].Type)
	for i := range elems.AppendElements(c.Args[1].Bytes(0)) {
		terms = append(terms, &expr.Expr{Op: expr.OpCall, Type: boolean, Func: e.Func, Args: []*expr.Expr{expr.Constant(c.Args[0], 0), expr.Constant(elems, i)}})
	}
	return m.connect(terms, e.Op == expr.OpAny)
}

func compile(t testing.TB, env *fn.Env, exprs ...*expr.Expr) *expr.Program {
	p, err := expr.Compile(exprs, env)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestProgramAgainstModel(t *testing.T) {
	for seed := range uint64(600) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), map[types.Type][]*expr.Expr{}}
		exprs, env := []*expr.Expr{g.expr(boolean, 3), g.expr(pick(g.Rand, []types.Type{int8, text}), 3)}, &fn.Env{Zone: time.UTC}
		p := compile(t, env, exprs...)
		for range 3 {
			m := model{in: g.batch(), param: expr.Int(pick(g.Rand, sampleInts), int8).Vector()}
			env.Params = []*vec.Vector{m.param}
			results, failures := p.Run(m.in)
			for m.row = range m.in.Len() {
				failed := false
				for i, e := range exprs {
					want := m.eval(e)
					if want == nil {
						failed, want = true, expr.Null(e.Type)
					}
					if got := expr.Constant(results[i], m.row); !expr.Equal(got, want) || results[i].Len() != m.in.Len() {
						t.Fatalf("seed %d, row %d: %s = %s, want %s", seed, m.row, e, got, want)
					}
				}
				if reported := len(failures) > 0 && failures[0].Row == m.row; reported != failed {
					t.Fatalf("seed %d, row %d: %s: failure reported is %v", seed, m.row, exprs, reported)
				} else if failed {
					failures = failures[1:]
				}
			}
		}
	}
}

func bids() *vec.Batch {
	b, r := vec.NewBatch([]types.Type{int8, text}), rand.New(rand.NewPCG(1, 1))
	for range vec.BatchRows {
		b.Weights, b.Cols[0].Ints = append(b.Weights, 1), append(b.Cols[0].Ints, r.Int64N(1e6))
		b.Cols[1].AppendString("https://www.example.com/abc/def/item.htm?query=1&channel_id=" + strconv.Itoa(r.IntN(1e6)))
	}
	return b
}

func TestLargeConstantIsNotCopiedForEachRow(t *testing.T) {
	large, in := expr.String(strings.Repeat("x", 2<<20), text), bids()
	results, failures := compile(t, nil, call("starts_with", large, expr.Column(1, text))).Run(in)
	if len(failures) > 0 || results[0].Len() != in.Len() {
		t.Errorf("got %d rows and %d failures", results[0].Len(), len(failures))
	}
	if _, failures = compile(t, nil, large).Run(in); len(failures) != in.Len() || show(nil, 0, failures[0].Err) != "error 54000" {
		t.Errorf("a column of 2 GiB gave %d failures", len(failures))
	}
}

func TestVolatileCallsAreNotShared(t *testing.T) {
	results, _ := compile(t, nil, call("random"), call("random")).Run(bids())
	if a, b := results[0].Floats, results[1].Floats; a[0] == a[1] || a[0] == b[0] {
		t.Errorf("random() repeats: %v, %v", a[:2], b[:2])
	}
}

func hotExpressions() map[string]*expr.Expr {
	price, url := expr.Column(0, int8), expr.Column(1, text)
	list := make([]*expr.Expr, 1000)
	for i := range list {
		list[i] = expr.Int(int64(i*977), int8)
	}
	over := func(n int64) *expr.Expr { return call(">", price, number(n)) }
	return map[string]*expr.Expr{
		"multiply": call("*", cast(untyped("0.908"), numeric), price),
		"divide":   call("/", price, cast(untyped("7.5"), numeric)),
		"mod":      call("=", call("mod", price, number(123)), number(0)),
		"and":      expr.And(over(1e5), call("<", price, number(9e5))),
		"case":     node(expr.OpCase, text, over(6e5), expr.String("high", text), over(3e5), call("left", url, number(5)), expr.String("low", text)),
		"in":       quantified(expr.OpAny, "=", price, must(expr.Fold(call("array", list...), nil))),
		"like":     call("~~", url, untyped("%item%=12%")),
		"lower":    call("lower", url),
		"split":    call("split_part", url, untyped("/"), number(4)),
		"regexp":   call("regexp_match", url, untyped("(&|^)channel_id=([^&]*)")),
	}
}

func TestRunDoesNotAllocatePerRow(t *testing.T) {
	in := bids()
	for name, e := range hotExpressions() {
		p := compile(t, nil, must(expr.Fold(e, nil)))
		if n := testing.AllocsPerRun(3, func() { p.Run(in) }); n > 2 && name != "regexp" {
			t.Errorf("%s allocates %v times a batch", name, n)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	in := bids()
	for name, e := range hotExpressions() {
		b.Run(name, func(b *testing.B) {
			p := compile(b, nil, must(expr.Fold(e, nil)))
			for b.Loop() {
				p.Run(in)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*in.Len()), "ns/row")
		})
	}
}
