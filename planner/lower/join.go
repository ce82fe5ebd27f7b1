package lower

import (
	"maps"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

// matching is the condition of a join, in the parts that its operator takes.
type matching struct {
	keys     []logical.Comparison
	band     *logical.Comparison
	residual []*expr.Expr

	carried [2][]*expr.Expr // more values of each side that the operator reads
}

// splitCondition finds the equalities of a join, and its first inequality.
func splitCondition(n *logical.Join, banded bool) matching {
	var m matching
	sides, terms := n.Sides(), expr.Conjuncts(n.Condition)
	if n.Nearest != nil {
		band, _ := sides.Comparison(n.Nearest)
		m.band = &band
	}
	// An operand is computed for every row of its side, and not only for those with a match.
	safeOnly := n.Pairwise && slices.ContainsFunc(terms, func(term *expr.Expr) bool {
		c, ok := sides.Comparison(term)
		return ok && c.Equates() && !expr.CanFail(term)
	})
	for _, term := range terms {
		c, ok := sides.Comparison(term)
		ok = ok && (!safeOnly || !expr.CanFail(term)) && expr.Volatility(term) != fn.Volatile
		switch {
		case ok && c.Equates():
			m.keys = append(m.keys, c)
		case ok && c.Orders() && m.band == nil && banded:
			m.band = &c
		default:
			m.residual = append(m.residual, term)
		}
	}
	if len(m.keys) == 0 && m.band == nil {
		m.keyByLeftTerm(sides)
	}
	return m
}

// keyByLeftTerm makes a key of a term that reads only the left side, so that
// the rows that fail it meet no right row.
func (m *matching) keyByLeftTerm(sides logical.Sides) {
	if i := slices.IndexFunc(m.residual, func(term *expr.Expr) bool { return sides.Left.Covers(term) && !expr.CanFail(term) }); i >= 0 {
		m.keys = []logical.Comparison{{Op: "=", Left: m.residual[i], Right: expr.Bool(true)}}
		m.residual = slices.Delete(m.residual, i, i+1)
	}
}

// operands returns the values of each side that the keys and then the band compare.
func (m *matching) operands() (left, right []*expr.Expr) {
	comparisons := slices.Clip(m.keys)
	if m.band != nil {
		comparisons = append(comparisons, *m.band)
	}
	for _, c := range comparisons {
		left, right = append(left, logical.Unwidened(c.Left)), append(right, logical.Unwidened(c.Right))
	}
	return left, right
}

func (l *lowering) join(n *logical.Join) stream {
	if s, ok := l.intervalJoin(n); ok {
		return s
	}
	m := splitCondition(n, true)
	if m.band != nil && len(m.keys) > 0 && !l.needsOrder(n) {
		m = splitCondition(n, false)
	}
	return l.assemble(n, m, func(join *plan.Join, _ [2][]int) *plan.Node { return &plan.Node{Join: join} })
}

// assemble adds the inputs of a join, and the node that operate makes of it, given
// where the carried values are.
func (l *lowering) assemble(n *logical.Join, m matching, operate func(join *plan.Join, carried [2][]int) *plan.Node) stream {
	columns := n.Columns()
	twins := m.twins(n)
	read := logical.Set{}
	for _, c := range columns {
		read.AddUsed(twins.Inline(c.Ref()))
	}
	condition := twins.Inline(expr.And(m.residual...))
	read.AddUsed(condition)
	if n.Nearest != nil {
		read.Add(n.Right.Columns()...) // they break ties
	}

	leftOperands, rightOperands := m.operands()
	right, rightAt := l.joinInput(n.Right, read, append(rightOperands, m.carried[1]...), len(m.keys))
	left, leftAt := l.joinInput(n.Left, read, append(leftOperands, m.carried[0]...), len(m.keys))
	join := &plan.Join{Kind: n.Kind, Nearest: n.Nearest != nil, LeftKey: leftAt[:len(m.keys)], RightKey: rightAt[:len(m.keys)], Output: []int{}}
	for i, key := range m.keys {
		if key.Op == logical.NullSafeEqual {
			join.NullSafe = append(join.NullSafe, i)
		}
	}
	if m.band != nil {
		join.Band = &plan.Band{Left: leftAt[len(m.keys)], Right: rightAt[len(m.keys)], Op: m.band.Op}
	}
	both := stream{at: maps.Clone(left.at)}
	for id, i := range right.at {
		both.at[id] = len(left.Columns) + i
	}
	both.at[n.Mark.ID] = len(left.Columns)
	if len(m.residual) > 0 {
		join.Condition = both.expr(condition)
	}
	output, at := []plan.Column(nil), map[logical.ID]int{}
	for _, c := range columns {
		from := both.expr(twins.Inline(c.Ref())).Index
		if at[c.ID] = slices.Index(join.Output, from); at[c.ID] < 0 {
			at[c.ID] = len(join.Output)
			join.Output, output = append(join.Output, from), append(output, plan.Column{Name: c.Name, Type: c.Type})
		}
	}
	node := operate(join, [2][]int{leftAt[len(leftOperands):], rightAt[len(rightOperands):]})
	node.Columns = output
	return stream{l.add(node, left.operator, right.operator), at}
}

// needsOrder reports whether a join with keys gains by keeping the rows of each
// key in order. An inner join whose rows never change meets each pair only once.
func (l *lowering) needsOrder(n *logical.Join) bool {
	if n.Kind != plan.InnerJoin || n.Nearest != nil {
		return true
	}
	return l.Streaming && (!l.lower(n.Left).AppendOnly || !l.lower(n.Right).AppendOnly)
}

// twins defines the right key columns of an inner join as the identical left ones.
func (m *matching) twins(n *logical.Join) logical.Definitions {
	twins := logical.Definitions{}
	for _, key := range m.keys {
		a, b := key.Left, key.Right
		if n.Kind == plan.InnerJoin && a.Op == expr.OpColumn && b.Op == expr.OpColumn && a.Type == b.Type && a.Type.Canonical() {
			twins[logical.ID(b.Index)] = a
		}
	}
	return twins
}

// joinInput lowers one side to the columns that are read and the operands, and
// partitions it by the first keys of those. It returns where the operands are.
func (l *lowering) joinInput(n logical.Node, read logical.Set, operands []*expr.Expr, keys int) (stream, []int) {
	in := l.lower(n)
	var p logical.Project
	place := func(e *expr.Expr, name string) int {
		i := slices.IndexFunc(p.Values, func(value *expr.Expr) bool { return expr.Equal(value, e) })
		if i < 0 {
			i = len(p.Values)
			p.Add(logical.Column{ID: logical.ID(i), Name: name, Type: e.Type}, e)
		}
		return i
	}
	out := stream{at: map[logical.ID]int{}}
	for _, c := range n.Columns() {
		if read[c.ID] || slices.ContainsFunc(operands, func(e *expr.Expr) bool { return expr.Equal(e, c.Ref()) }) {
			out.at[c.ID] = place(in.expr(c.Ref()), c.Name)
		}
	}
	var at []int
	for _, e := range in.exprs(operands) {
		at = append(at, place(e, expr.Format(e, in.names())))
	}
	byPosition := stream{in.operator, map[logical.ID]int{}}
	for i := range in.Columns {
		byPosition.at[logical.ID(i)] = i
	}
	out.operator = l.partition(l.exactly(l.project(byPosition, p.Output, p.Values), p.Output), at[:keys])
	return out, at
}

func (o *operator) names() []string {
	names := make([]string, len(o.Columns))
	for i, c := range o.Columns {
		names[i] = c.Name
	}
	return names
}

func (o *operator) deriveJoin(left, right *operator) {
	j := o.Join
	o.AppendOnly = left.AppendOnly && right.AppendOnly && !j.Nearest && (j.Kind == plan.InnerJoin || j.Kind == plan.SemiJoin)
	for i, name := range j.Tables() {
		o.keep(name, []*operator{left, right}[i].retention())
	}
	if j.Kind == plan.FullJoin {
		return
	}
	findLeft := func(column int) int { return slices.Index(j.Output, column) }
	findRight := func(column int) int {
		if i := slices.Index(j.RightKey, column); i >= 0 && j.Kind == plan.InnerJoin && findLeft(j.LeftKey[i]) >= 0 {
			return findLeft(j.LeftKey[i])
		}
		return slices.Index(j.Output, len(left.Columns)+column)
	}
	o.placement, o.placed = translate(j.LeftKey, findLeft)
	leftKeys := translateKeys(left.keys, findLeft)
	if j.Kind != plan.InnerJoin && j.Kind != plan.LeftJoin || j.Nearest || right.uniqueOn(j.RightKey) {
		o.keys = leftKeys
	}
	if j.Kind != plan.InnerJoin && j.Kind != plan.LeftJoin || j.Nearest {
		return
	}
	rightKeys := translateKeys(right.keys, findRight)
	if j.Kind == plan.InnerJoin && left.uniqueOn(j.LeftKey) {
		o.keys = slices.Concat(o.keys, rightKeys)
	}
	if len(o.keys) == 0 && len(leftKeys) > 0 && len(rightKeys) > 0 {
		key := slices.Concat(leftKeys[0], rightKeys[0])
		slices.Sort(key)
		o.keys = [][]int{slices.Compact(key)}
	}
}

func (o *operator) uniqueOn(columns []int) bool {
	return slices.ContainsFunc(o.keys, func(key []int) bool { return subset(key, columns) })
}

func subset(a, b []int) bool {
	return !slices.ContainsFunc(a, func(c int) bool { return !slices.Contains(b, c) })
}
