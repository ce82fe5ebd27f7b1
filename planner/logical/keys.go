package logical

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

// MaxKeys bounds the keys that are tracked for one node.
const MaxKeys = 16

// Keys are sets of columns on which no two rows agree. In a correlated tree
// that holds for each value of the outer columns.
type Keys [][]ID

// Within reports whether no two rows agree on the columns of s.
func (k Keys) Within(s Set) bool {
	return slices.ContainsFunc(k, func(key []ID) bool { return !slices.ContainsFunc(key, func(id ID) bool { return !s[id] }) })
}

// KeysOf returns some keys of a tree. They guide rewrites; lowering derives
// those that a plan promises.
func KeysOf(n Node) Keys {
	switch n := n.(type) {
	case *Scan:
		return scanKeys(n)
	case *Values:
		if len(n.Rows) <= 1 {
			return Keys{nil}
		}
	case *Filter:
		return KeysOf(n.Input).without(pinned(n))
	case *Project:
		return KeysOf(n.Input).through(n.Output, n.Values)
	case *Shared:
		sources := Passing(nil, n.Sources)
		return n.Common.keys.through(n.Output, sources.Values)
	case *Aggregate:
		return Keys{ids(n.Group)}
	case *Sort:
		if n.Limit != nil && !n.WithTies && expr.Equal(Unwidened(n.Limit), expr.Int(1, Unwidened(n.Limit).Type)) {
			return Keys{nil}
		}
		return KeysOf(n.Input)
	case *TopN:
		if n.Limit == 1 && n.Ranking == plan.RowNumber && !n.WithTies {
			return Keys{ids(n.Partition)}
		}
		return KeysOf(n.Input)
	case *Over:
		return KeysOf(n.Input)
	case *Join:
		return JoinKeys(n, KeysOf(n.Left), KeysOf(n.Right))
	}
	return nil
}

// JoinKeys returns the keys of a join, given those of its inputs.
func JoinKeys(j *Join, left, right Keys) Keys {
	switch {
	case !j.Pairs() || j.Nearest != nil:
		return left
	case j.Kind == plan.FullJoin:
		return nil
	}
	var keys Keys
	equated := j.Sides().Equated(expr.Conjuncts(j.Condition))
	if right.Within(equated.Right) {
		keys = append(keys, left...)
	}
	if left.Within(equated.Left) && j.Kind == plan.InnerJoin && !j.Lateral {
		keys = append(keys, right...)
	}
	if keys == nil && len(left) > 0 && len(right) > 0 {
		return Keys{slices.Concat(left[0], right[0])}
	}
	return keys[:min(len(keys), MaxKeys)]
}

func scanKeys(n *Scan) Keys {
	if n.Changes || !n.Relation.PromisesKey() {
		return nil
	}
	var key []ID
	for _, ordinal := range n.Relation.Key {
		i := slices.Index(n.Ordinals, ordinal)
		if i < 0 {
			return nil
		}
		key = append(key, n.Output[i].ID)
	}
	return Keys{key}
}

// pinned returns the columns that have one value in all rows that pass f.
func pinned(f *Filter) Set {
	input, fixed := SetOf(f.Columns()...), Set{}
	for _, term := range expr.Conjuncts(f.Condition) {
		c, ok := AsComparison(term)
		if !ok || !c.Equates() || expr.Volatility(term) == fn.Volatile {
			continue
		}
		if !input.Touches(c.Left) {
			fixed.addBare(c.Right)
		} else if !input.Touches(c.Right) {
			fixed.addBare(c.Left)
		}
	}
	return fixed
}

func (k Keys) without(s Set) Keys {
	var keys Keys
	for _, key := range k {
		keys = append(keys, slices.DeleteFunc(slices.Clone(key), func(id ID) bool { return s[id] }))
	}
	return keys
}

// through returns the keys that survive a projection.
func (k Keys) through(output []Column, values []*expr.Expr) Keys {
	copies := map[ID]ID{}
	for i, value := range slices.Backward(values) {
		if value = Unwidened(value); value.Op == expr.OpColumn {
			copies[ID(value.Index)] = output[i].ID
		}
	}
	var keys Keys
	for _, key := range k {
		var copied []ID
		for _, id := range key {
			if to, ok := copies[id]; ok {
				copied = append(copied, to)
			}
		}
		if len(copied) == len(key) {
			keys = append(keys, copied)
		}
	}
	return keys
}

func ids(columns []Column) []ID {
	result := make([]ID, len(columns))
	for i, c := range columns {
		result[i] = c.ID
	}
	return result
}

// HasOneRow reports whether a tree always yields exactly one row.
func HasOneRow(n Node) bool {
	switch n := n.(type) {
	case *Values:
		return len(n.Rows) == 1
	case *Aggregate:
		return len(n.Group) == 0
	case *Project:
		return HasOneRow(n.Input)
	case *Join:
		return n.Kind == plan.InnerJoin && n.Condition == nil && n.Nearest == nil && HasOneRow(n.Left) && HasOneRow(n.Right)
	}
	return false
}

// NeverNull reports whether a value over the columns of n is known not to be NULL.
func NeverNull(n Node, e *expr.Expr) bool {
	if e = Unwidened(e); e.Op != expr.OpColumn {
		return e.Op == expr.OpConstant && !e.IsNull()
	}
	i := slices.IndexFunc(n.Columns(), func(c Column) bool { return int(c.ID) == e.Index })
	if i < 0 {
		return false
	}
	switch n := n.(type) {
	case *Scan:
		return !n.Changes && n.Relation.Kind == catalog.Table && n.Relation.Columns[n.Ordinals[i]].NotNull
	case *Project:
		return NeverNull(n.Input, n.Values[i])
	case *Filter:
		return Set{ID(e.Index): true}.RejectedBy(n.Condition) || NeverNull(n.Input, e)
	case *Join:
		return n.Kind != plan.FullJoin && NeverNull(n.Left, e) || n.Kind == plan.InnerJoin && NeverNull(n.Right, e)
	}
	return false
}
