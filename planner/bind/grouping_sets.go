package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const (
	maxGroupingSets = 4096 // as in PostgreSQL, like the next two
	maxCubeItems    = 12
	maxGroupingArgs = 31

	// A set is known by a bigint: one bit for each key that some set lacks, which
	// is 1 if this one does, and above them how many equal sets came before it.
	maxOptionalKeys = 50
)

// keySet is one grouping set: positions in grouping.keys, ascending.
type keySet []int

func (s keySet) with(other keySet) keySet {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s, other))))
}

// groupingSets turns several sets into one aggregation. Each input row is repeated
// for every set, with the set's number as one more key and NULL for each key
// that the set lacks.
type groupingSets struct {
	sets   []keySet
	number logical.Column
	bits   map[int]int64 // of the optional keys, by position
}

// product binds the items of a list, and combines their sets in all ways.
func (g *grouping) product(items []ast.GroupItem, list *selectList) ([]keySet, error) {
	sets := []keySet{nil}
	for _, item := range items {
		factor, err := g.setsOf(item, list)
		if err == nil {
			err = checkSetCount(len(sets)*len(factor), item.Pos)
		}
		if err != nil {
			return nil, err
		}
		var combined []keySet
		for _, a := range sets {
			for _, b := range factor {
				combined = append(combined, a.with(b))
			}
		}
		sets = combined
	}
	return sets, nil
}

func (g *grouping) setsOf(item ast.GroupItem, list *selectList) ([]keySet, error) {
	switch {
	case item.Kind == ast.GroupExpr:
		key, err := g.groupByExpr(item.Expr, list)
		return []keySet{{key}}, err
	case item.Kind == ast.GroupList:
		return g.product(item.Items, list)
	case item.Kind == ast.GroupCube && len(item.Items) > maxCubeItems:
		return nil, sql.Errorf(sql.TooManyColumns, item.Pos, "CUBE is limited to %d elements", maxCubeItems)
	}
	var sets []keySet
	if item.Kind != ast.GroupSets {
		sets = []keySet{nil}
	}
	for _, element := range item.Items {
		more, err := g.setsOf(element, list)
		if err != nil {
			return nil, err
		}
		switch item.Kind {
		case ast.GroupRollup:
			sets = append(sets, sets[len(sets)-1].with(more[0]))
		case ast.GroupCube:
			for _, s := range sets {
				sets = append(sets, s.with(more[0]))
			}
		default:
			sets = append(sets, more...)
		}
		if err := checkSetCount(len(sets), item.Pos); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func checkSetCount(n int, pos sql.Pos) error {
	if n <= maxGroupingSets {
		return nil
	}
	return sql.Errorf(sql.StatementTooComplex, pos, "too many grouping sets present (maximum %d)", maxGroupingSets)
}

// groupBy binds GROUP BY. An optional key gets a column of its own, since the
// calls still read its value where it is NULL.
func (g *grouping) groupBy(sel *ast.Select, list *selectList) (err error) {
	if g.sets, err = g.product(sel.GroupBy, list); err != nil {
		return err
	}
	if sel.GroupDistinct {
		slices.SortFunc(g.sets, slices.Compare)
		g.sets = slices.CompactFunc(g.sets, slices.Equal)
	}
	if len(g.sets) == 1 {
		return nil
	}
	g.number, g.bits = g.b.newColumn("grouping_set", types.Of(types.Int8)), map[int]int64{}
	for i, key := range g.keys {
		if !slices.ContainsFunc(g.sets, func(s keySet) bool { return !slices.Contains(s, i) }) {
			continue
		}
		if len(g.bits) == maxOptionalKeys {
			return sql.Errorf(sql.TooManyColumns, sel.GroupBy[0].Pos, "grouping sets can differ in at most %d expressions", maxOptionalKeys)
		}
		g.bits[i] = 1 << len(g.bits)
		g.keys[i] = g.b.newColumn(key.Name, key.Type)
	}
	return nil
}

// ifLacking returns CASE WHEN the row's set lacks an optional key THEN a ELSE b END.
func (s *groupingSets) ifLacking(key int, a, b *expr.Expr) *expr.Expr {
	bit := expr.Int(s.bits[key], s.number.Type)
	lacks := builtinCall("=", builtinCall("&", s.number.Ref(), bit), bit)
	return &expr.Expr{Op: expr.OpCase, Type: a.Type, Args: []*expr.Expr{lacks, a, b}}
}

// builtinCall calls an operator that is known to accept its operands.
func builtinCall(name string, args ...*expr.Expr) *expr.Expr {
	call, err := expr.Call(name, args...)
	if err != nil {
		panic(err)
	}
	return call
}

// numbers returns those of all sets, and of the empty ones.
func (s *groupingSets) numbers() (all, empty []int64) {
	copies := map[int64]int64{}
	for _, set := range s.sets {
		lacking := int64(1)<<len(s.bits) - 1
		for _, key := range set {
			lacking &^= s.bits[key]
		}
		number := copies[lacking]<<len(s.bits) | lacking
		copies[lacking]++
		if all = append(all, number); len(set) == 0 {
			empty = append(empty, number)
		}
	}
	return all, empty
}

// expandSets makes an aggregation of g.inputs one over several sets.
func (g *grouping) expandSets(node *logical.Aggregate) {
	all, empty := g.numbers()
	array := vec.New(types.ArrayOf(g.number.Type))
	for _, number := range all {
		array.Data = append(array.Data, expr.Int(number, g.number.Type).Value...)
	}
	array.EndValue()

	numbers := logical.SeriesCall{Func: "unnest", Args: []*expr.Expr{expr.Constant(array, 0)}, Value: g.number}
	rows := &logical.Project{Input: &logical.Series{Input: node.Input, Calls: []logical.SeriesCall{numbers}}}
	rows.Pass(rows.Input.Columns()...)
	for i, key := range g.keys {
		if g.bits[i] != 0 {
			rows.Add(key, g.ifLacking(i, expr.Null(key.Type), g.input(key.Name, g.values[i]).Ref()))
		}
	}
	node.Input, node.Group = rows, append(node.Group, g.number)
	if len(empty) > 0 {
		node.Input = g.withSeeds(rows, node.Calls, empty)
	}
}

// withSeeds adds a row of NULLs for each empty set, whose group exists even
// without input. Every call gets a filter, so that none sees those rows.
func (g *grouping) withSeeds(rows *logical.Project, calls []logical.AggregateCall, empty []int64) logical.Node {
	fromInput := g.b.newColumn("from_input", boolean)
	rows.Add(fromInput, expr.Bool(true))
	for i := range calls {
		if calls[i].Filter == nil {
			calls[i].Filter = &fromInput
		}
	}
	output := slices.Clone(rows.Output)
	seeds := &logical.Values{Rows: make([][]*expr.Expr, len(empty))}
	for i, c := range output {
		rows.Output[i] = g.b.newColumn(c.Name, c.Type)
		seeds.Output = append(seeds.Output, g.b.newColumn(c.Name, c.Type))
		null := expr.Null(c.Type)
		for j, number := range empty {
			value := null
			if c == g.number {
				value = expr.Int(number, c.Type)
			}
			seeds.Rows[j] = append(seeds.Rows[j], value)
		}
	}
	return &logical.Union{
		Branches: []logical.Node{rows, seeds}, Output: output,
		Sources: [][]logical.Column{slices.Clone(rows.Output), slices.Clone(seeds.Output)},
	}
}

// groupingCall is a call of grouping(), which a column stands for until the keys are known.
type groupingCall struct {
	output logical.Column
	args   []*expr.Expr
	call   *ast.Call
}

func (c clause) groupingCall(e *ast.Call) (*expr.Expr, error) {
	if err := c.checkAggregatesAllowed(e, "grouping operations"); err != nil {
		return nil, err
	}
	if len(e.Args) > maxGroupingArgs {
		return nil, sql.Errorf(sql.TooManyArguments, e.Pos, "GROUPING must have fewer than %d arguments", maxGroupingArgs+1)
	}
	g := c.groups
	c.inAggregate = true
	args, err := c.exprs(e.Args)
	if err != nil {
		return nil, err
	}
	for _, known := range g.groupingCalls {
		if slices.EqualFunc(known.args, args, expr.Equal) {
			return known.output.Ref(), nil
		}
	}
	output := c.b.newColumn(e.Name, types.Of(types.Int4))
	g.groupingCalls = append(g.groupingCalls, groupingCall{output, args, e})
	return output.Ref(), nil
}

// liftGrouping returns a bit for each argument that the row's set lacks, the last lowest.
func (g *grouping) liftGrouping(c groupingCall) (*expr.Expr, error) {
	zero := expr.Int(0, c.output.Type)
	mask := zero
	for i, arg := range c.args {
		key := indexOf(g.values[:g.written], arg)
		if key < 0 {
			return nil, sql.Errorf(sql.GroupingError, ast.Start(c.call.Args[i]), "arguments to GROUPING must be grouping expressions of the associated query level")
		}
		if g.bits[key] == 0 {
			continue
		}
		bit := g.ifLacking(key, expr.Int(1<<(len(c.args)-1-i), zero.Type), zero)
		if mask != zero {
			bit = builtinCall("|", mask, bit)
		}
		mask = bit
	}
	return mask, nil
}
