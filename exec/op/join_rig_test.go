package op

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// joinRig runs a join on some workers. It borrows a pipeline's store and output.
type joinRig struct {
	pipeline
	node    *plan.Node
	inputs  [2]*plan.Node
	workers []Operator
}

func newJoinRig(t testing.TB, spec *plan.Join, left, right []types.Type) *joinRig {
	g := &joinRig{pipeline: pipeline{t: t, store: state.Scratch()}, inputs: [2]*plan.Node{nodeOf(left...), nodeOf(right...)}}
	if spec.Kind == plan.MarkJoin {
		right = []types.Type{boolean}
	}
	var columns []types.Type
	for _, c := range spec.Output {
		columns = append(columns, slices.Concat(left, right)[c])
	}
	g.node = nodeOf(columns...)
	g.node.Join = spec
	for i, name := range spec.Tables() {
		g.node.State = append(g.node.State, plan.State{Name: name})
		g.tables = append(g.tables, state.TableID{Group: 1, Index: uint32(i)})
	}
	return g
}

func (g *joinRig) config() Config {
	c := configOf(g.node, g.inputs[:]...)
	c.Store, c.Tables, c.RowError = g.store, g.tables, g.rowError
	return c
}

func (g *joinRig) startView(workers int) {
	g.workers = nil
	for worker := range workers {
		c := g.config()
		c.Owner = state.Owner{Worker: worker, Workers: workers}
		g.workers = append(g.workers, mustNew(g.t, c))
	}
}

func (g *joinRig) startOneOff(rightEnded *bool, reserve func(int) error) {
	c := g.config()
	c.Ended, c.Reserve = func(input int) bool { return input == rightSide && *rightEnded }, reserve
	g.workers = []Operator{mustNew(g.t, c)}
}

func (g *joinRig) check(err error) {
	if err != nil {
		g.t.Helper()
		g.t.Fatal(err)
	}
}

func (g *joinRig) push(side int, b *vec.Batch) {
	if len(g.workers) == 1 {
		g.check(g.workers[0].Push(side, b, g.out))
		return
	}
	key := b.Pick(nil, [][]int{g.node.Join.LeftKey, g.node.Join.RightKey}[side])
	for worker, o := range g.workers {
		part := vec.NewBatch(b.Types())
		for i, weight := range b.Weights {
			if state.WorkerOf(state.ShardOf(vec.AppendKey(nil, key, i)), len(g.workers)) == worker {
				part.AppendFrom(b, i, weight)
			}
		}
		if part.Len() > 0 {
			g.check(o.Push(side, part, g.out))
		}
	}
}

func (g *joinRig) endEpoch() {
	for _, o := range g.workers {
		g.check(o.EndEpoch(g.out))
	}
}

// change parses and pushes one row.
func (g *joinRig) change(side int, weight int64, row string) {
	b := batchOf(g.t, g.inputs[side].Types(), row)
	b.Weights[0] = weight
	g.push(side, b)
}

// evalJoin joins two batches by nested loops. It also lists the pairs on which
// the Condition fails, as pipeline.collect does.
func evalJoin(spec *plan.Join, left, right *vec.Batch) multiset {
	m := joinModel{spec: spec, left: left, right: right, want: multiset{}}
	if spec.Condition != nil {
		m.condition = must(expr.Compile([]*expr.Expr{spec.Condition}, nil))
	}
	nulls := func(b *vec.Batch) string { return strings.Join(slices.Repeat([]string{null}, len(b.Cols)), "|") }
	rightMatched := make([]bool, right.Len())
	for l, weight := range left.Weights {
		matched := false
		for _, r := range m.candidates(l) {
			copies := weight * right.Weights[r]
			if spec.Nearest {
				copies = weight
			}
			if !m.holds(l, r, copies) {
				continue
			}
			matched, rightMatched[r] = true, true
			if spec.Kind == plan.InnerJoin || spec.Kind == plan.LeftJoin || spec.Kind == plan.FullJoin {
				m.add(rowText(left, l), rowText(right, r), copies)
			}
		}
		switch {
		case spec.Kind == plan.MarkJoin:
			m.add(rowText(left, l), map[bool]string{true: "t", false: "f"}[matched], weight)
		case spec.Kind != plan.InnerJoin && matched == (spec.Kind == plan.SemiJoin):
			m.add(rowText(left, l), nulls(right), weight)
		}
	}
	for r, matched := range rightMatched {
		if spec.Kind == plan.FullJoin && !matched {
			m.add(nulls(left), rowText(right, r), right.Weights[r])
		}
	}
	return m.want
}

type joinModel struct {
	spec        *plan.Join
	left, right *vec.Batch
	condition   *expr.Program
	want        multiset
}

func pickValues(left, right string, columns []int) string {
	all, picked := strings.Split(left+"|"+right, "|"), []string{}
	for _, c := range columns {
		picked = append(picked, all[c])
	}
	return strings.Join(picked, "|")
}

func (m *joinModel) add(left, right string, weight int64) {
	m.want.add(pickValues(left, right, m.spec.Output), weight)
}

func compareValues(a *vec.Vector, i int, b *vec.Vector, k int) int {
	return bytes.Compare(a.AppendKey(nil, i), b.AppendKey(nil, k))
}

func (m *joinModel) agree(l, r int) bool {
	for i := range m.spec.LeftKey {
		a, b := m.left.Cols[m.spec.LeftKey[i]], m.right.Cols[m.spec.RightKey[i]]
		if compareValues(a, l, b, r) != 0 || a.IsNull(l) && !slices.Contains(m.spec.NullSafe, i) {
			return false
		}
	}
	band := m.spec.Band
	if band == nil {
		return true
	}
	a, b := m.left.Cols[band.Left], m.right.Cols[band.Right]
	return !a.IsNull(l) && !b.IsNull(r) && strings.Contains(band.Op, string("<=>"[compareValues(a, l, b, r)+1]))
}

func (m *joinModel) candidates(l int) (rows []int) {
	for r := range m.right.Len() {
		if m.agree(l, r) {
			rows = append(rows, r)
		}
	}
	if !m.spec.Nearest || len(rows) == 0 {
		return rows
	}
	cols := m.right.Cols
	return []int{slices.MinFunc(rows, func(a, b int) int {
		order := compareValues(cols[m.spec.Band.Right], a, cols[m.spec.Band.Right], b)
		if m.spec.Band.Op[0] == '>' {
			order = -order
		}
		if order == 0 {
			order = bytes.Compare(vec.AppendKey(nil, cols, a), vec.AppendKey(nil, cols, b))
		}
		if order == 0 {
			order = bytes.Compare(vec.AppendRow(nil, cols, a), vec.AppendRow(nil, cols, b))
		}
		return order
	})}
}

func (m *joinModel) holds(l, r int, copies int64) bool {
	if m.condition == nil {
		return true
	}
	left, right := vec.NewBatch(m.left.Types()), vec.NewBatch(m.right.Types())
	left.AppendFrom(m.left, l, 1)
	right.AppendFrom(m.right, r, 1)
	results, failed := m.condition.Run(&vec.Batch{Cols: slices.Concat(left.Cols, right.Cols), Weights: left.Weights})
	for _, f := range failed {
		tested := pickValues(rowText(left, 0), rowText(right, 0), expr.Columns(m.spec.Condition))
		m.want.add(tested+" fails "+string(sql.AsError(f.Err).Code), copies)
	}
	return valueText(results[0], 0) == "t"
}
