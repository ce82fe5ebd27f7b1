package rewrite

import (
	"cmp"
	"math"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// findSeek lets a filtered scan skip rows, by the key or index whose leading
// columns the filter pins down best.
func findSeek(n logical.Node) {
	scan, condition := filteredScan(n)
	if scan == nil || scan.Changes || scan.Relation.Kind == catalog.System {
		return
	}
	terms, best := expr.Conjuncts(condition), 0
	try := func(index catalog.ID, columns []int, unique bool) {
		seek := seekBy(terms, columns)
		if m := merit(seek, unique && len(seek.Equal) == len(columns)); m > best {
			seek.Index, seek.Key, scan.Seek, best = index, scan.Relation.Key, seek, m
		}
	}
	// An append-only view is stored as a log, whatever its key.
	if r := scan.Relation; len(r.Key) > 0 && (r.Kind == catalog.Table || !r.IsLog()) {
		try(0, r.Key, true)
	}
	for _, index := range scan.Indexes {
		try(index.ID, index.Index.Columns, index.Index.Unique)
	}
}

// merit ranks seeks without statistics: single rows first, then by the number of
// equalities, then of bounds.
func merit(s *plan.Seek, singleRows bool) int {
	if singleRows {
		return math.MaxInt
	}
	merit := 3 * len(s.Equal)
	if s.Low != nil {
		merit++
	}
	if s.High != nil {
		merit++
	}
	return merit
}

func seekBy(terms []*expr.Expr, columns []int) *plan.Seek {
	seek := new(plan.Seek)
	for _, column := range columns {
		if choice, ok := pinnedValues(terms, column); ok {
			seek.Equal = append(seek.Equal, choice)
			continue
		}
		for _, term := range terms {
			switch operator, value := comparison(term, column); operator {
			case ">", ">=":
				seek.Low = cmp.Or(seek.Low, value)
			case "<", "<=":
				seek.High = cmp.Or(seek.High, value)
			}
		}
		break
	}
	return seek
}

// pinnedValues returns the values to which some term confines a column.
func pinnedValues(terms []*expr.Expr, column int) (plan.Choice, bool) {
	for _, term := range terms {
		var choice plan.Choice
		alternatives := expr.Disjuncts(term)
		for _, e := range alternatives {
			if operator, value := comparison(e, column); operator == "=" {
				choice.Values = append(choice.Values, value)
			} else if e.Op == expr.OpAny && e.Function().Name == "=" &&
				isColumn(e.Args[0], column, e.Args[1].Type.Elem()) && isFixed(e.Args[1]) {
				choice.Arrays = append(choice.Arrays, e.Args[1])
			}
		}
		if len(alternatives) > 0 && len(choice.Values)+len(choice.Arrays) == len(alternatives) {
			return choice, true
		}
	}
	return plan.Choice{}, false
}

// comparison reads a term as: column, operator, value. Otherwise the operator is empty.
func comparison(term *expr.Expr, column int) (operator string, value *expr.Expr) {
	if c, ok := logical.AsComparison(term); ok {
		for _, c := range []logical.Comparison{c, c.Flipped()} {
			if isColumn(c.Left, column, c.Right.Type) && isFixed(c.Right) {
				return c.Op, c.Right
			}
		}
	}
	return "", nil
}

// isColumn reports whether e is a column whose keys are like those of type t.
func isColumn(e *expr.Expr, column int, t types.Type) bool {
	e = logical.Unwidened(e)
	return e.Op == expr.OpColumn && e.Index == column && logical.KeyFamily(e.Type) == logical.KeyFamily(t)
}

// isFixed reports whether e has one value for the whole statement.
func isFixed(e *expr.Expr) bool {
	return len(expr.Columns(e)) == 0 && expr.Volatility(e) != fn.Volatile
}
