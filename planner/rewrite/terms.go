package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

// maxFactoredTerms bounds the terms that are looked for in each alternative of an OR.
const maxFactoredTerms = 64

// conjuncts splits a condition into as many terms as it can: NOT moves through
// OR, and what all alternatives of an OR demand becomes a term of its own.
func conjuncts(condition *expr.Expr) []*expr.Expr {
	var terms []*expr.Expr
	for _, term := range expr.Conjuncts(condition) {
		switch {
		case term.Name() == "not" && (term.Args[0].Op == expr.OpOr || term.Args[0].Name() == "not"):
			terms = append(terms, conjuncts(logical.Negate(term.Args[0]))...)
		case term.Op == expr.OpOr:
			terms = append(terms, factor(term)...)
		default:
			terms = append(terms, term)
		}
	}
	return terms
}

// factor turns (a AND b) OR (a AND c) into a, and b OR c.
func factor(or *expr.Expr) []*expr.Expr {
	alternatives := expr.Disjuncts(or)
	if len(alternatives) < 2 || len(expr.Conjuncts(alternatives[0])) > maxFactoredTerms {
		return []*expr.Expr{or}
	}
	common := slices.DeleteFunc(expr.Conjuncts(alternatives[0]), func(term *expr.Expr) bool {
		return volatile(term) || slices.ContainsFunc(alternatives[1:], func(e *expr.Expr) bool { return !has(expr.Conjuncts(e), term) })
	})
	if len(common) == 0 {
		return []*expr.Expr{or}
	}
	for i, alternative := range alternatives {
		rest := slices.DeleteFunc(expr.Conjuncts(alternative), func(term *expr.Expr) bool { return has(common, term) })
		if len(rest) == 0 {
			return common
		}
		alternatives[i] = expr.And(rest...)
	}
	return append(common, expr.Or(alternatives...))
}

// implied returns what an OR demands of some columns alone, or nil.
func implied(or *expr.Expr, columns logical.Set) *expr.Expr {
	alternatives := expr.Disjuncts(or)
	if len(alternatives) < 2 {
		return nil
	}
	for i, alternative := range alternatives {
		own := slices.DeleteFunc(expr.Conjuncts(alternative), func(term *expr.Expr) bool {
			return !columns.Covers(term) || expr.CanFail(term) || volatile(term)
		})
		if len(own) == 0 {
			return nil
		}
		alternatives[i] = expr.And(own...)
	}
	return expr.Or(alternatives...)
}

func has(terms []*expr.Expr, term *expr.Expr) bool {
	return slices.ContainsFunc(terms, func(e *expr.Expr) bool { return expr.Equal(e, term) })
}

func volatile(e *expr.Expr) bool { return expr.Volatility(e) == fn.Volatile }

// all returns the AND of terms, or nil if there are none.
func all(terms ...*expr.Expr) *expr.Expr {
	if condition := expr.And(terms...); !condition.IsBool(true) {
		return condition
	}
	return nil
}
