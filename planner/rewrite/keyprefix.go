package rewrite

import (
	"freshet/planner/logical"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// findKeyPrefix tells a scan which leading key columns its filter pins down.
func findKeyPrefix(n logical.Node) {
	scan, condition := filteredScan(n)
	if scan == nil || scan.Changes || scan.Relation.Kind == catalog.System {
		return
	}
	terms := expr.Conjuncts(condition)
	for _, column := range scan.Relation.Key {
		value := pinnedValue(terms, column)
		if value == nil {
			return
		}
		scan.KeyPrefix = append(scan.KeyPrefix, value)
	}
}

// pinnedValue returns the value that a term equates with a column, or nil.
func pinnedValue(terms []*expr.Expr, column int) *expr.Expr {
	for _, term := range terms {
		if term.Name() != "=" {
			continue
		}
		for side, e := range term.Args {
			value := term.Args[1-side]
			if e.Name() == fn.CastName && widens(e.Args[0].Type, e.Type) {
				e = e.Args[0]
			}
			if e.Op == expr.OpColumn && e.Index == column && keyFamily(e.Type) == keyFamily(value.Type) &&
				len(expr.Columns(value)) == 0 && expr.Volatility(value) != fn.Volatile {
				return value
			}
		}
	}
	return nil
}

// keyFamily is the same for types whose equal values have the same key.
func keyFamily(t types.Type) types.Type {
	switch {
	case t.Is(types.Int2), t.Is(types.Int4):
		return types.Of(types.Int8)
	case t.Is(types.Varchar):
		return types.Of(types.Text)
	}
	return t.Unsized()
}

// widens reports whether a cast leaves the key of each value as it is.
func widens(from, to types.Type) bool { return !to.Sized && keyFamily(from) == keyFamily(to) }
