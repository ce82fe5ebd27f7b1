package queries

import (
	"slices"

	"freshet/cmd/blackbox/differential/phrase"
)

// scope is what an expression can refer to.
type scope struct {
	columns []column
	outer   *scope
	depth   int // how much deeper queries may nest

	// computed makes an aggregate or window function, where one is allowed.
	computed func(phrase.Sort) *phrase.Phrase
}

// scopeOf returns the columns of a relation, inside an outer scope.
func scopeOf(alias string, outer scope) scope {
	s := scope{outer: &outer, depth: outer.depth - 1}
	for _, c := range columns {
		s.columns = append(s.columns, column{alias + "." + c.name, c.sort})
	}
	return s
}

func (s scope) beside(other scope) scope {
	s.columns = slices.Concat(s.columns, other.columns)
	return s
}

// plain returns s without outer columns and subqueries.
func (s scope) plain() scope { return scope{columns: s.columns} }

var constants = map[phrase.Sort][]string{
	integer: {"1", "0", "2", "3", "4", "(-1)"},
	numeric: {"1.00", "0.00", "0.50", "2.25", "(-1.50)"},
	text:    {"'x'::text", "''::text", "'y'::text", "'xy'::text", "'a longer piece of text'::text"},
	boolean: {"true", "false"},
}

// typed marks p as an expression, which may shrink to a constant.
func typed(sort phrase.Sort, p *phrase.Phrase) *phrase.Phrase {
	return p.As(sort).Or(phrase.New(constants[sort][0]))
}

func (g *generator) constant(sort phrase.Sort) *phrase.Phrase {
	if g.Percent(8) {
		return typed(sort, phrase.New("NULL::"+string(sort)))
	}
	return typed(sort, phrase.New(phrase.Pick(g.Dice, constants[sort])))
}

// column returns a column of s itself, or a constant if it has none of the sort.
func (g *generator) column(s scope, sort phrase.Sort) *phrase.Phrase {
	choices := slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool { return c.sort != sort })
	if len(choices) == 0 {
		return g.constant(sort)
	}
	return typed(sort, phrase.New(phrase.Pick(g.Dice, choices).name))
}

// outerColumn returns a column of some enclosing scope.
func (g *generator) outerColumn(s scope, sort phrase.Sort) *phrase.Phrase {
	for s.outer != nil {
		if s = *s.outer; len(s.columns) > 0 && (!s.hasOuterColumns() || g.Percent(65)) {
			break
		}
	}
	return g.column(s, sort)
}

func (s scope) hasOuterColumns() bool {
	return s.outer != nil && (len(s.outer.columns) > 0 || s.outer.hasOuterColumns())
}

func (g *generator) anySort() phrase.Sort {
	return phrase.Pick(g.Dice, []phrase.Sort{integer, integer, integer, integer, numeric, text})
}

// In a form, ‹T› is an operand of one sort throughout.
var operations = map[phrase.Sort][]string{
	integer: {
		"(‹integer› ‹+¦-› ‹integer›)", "(‹integer› ‹%¦/› 2)", "coalesce(‹integer›, ‹integer›)", "‹nullif¦greatest›(‹integer›, ‹integer›)",
		"CASE WHEN ‹boolean› THEN ‹integer› ELSE ‹integer› END", "length(‹text›)",
	},
	numeric: {"(‹numeric› ‹+¦-› ‹numeric›)", "(‹numeric› * ‹integer›)", "coalesce(‹numeric›, ‹numeric›)", "(‹integer› + 0.00)", "CASE WHEN ‹boolean› THEN ‹numeric› END"},
	text:    {"(‹text› || ‹text›)", "left(‹text›, 1)", "coalesce(‹text›, ‹text›)", "‹integer›::text", "‹boolean›::text"},
	boolean: {
		"‹T› ‹=¦<>¦<¦<=¦>¦>=› ‹T›", "‹T› ‹<>¦<=¦>=› ‹T›", "‹T› IS ‹¦NOT ›NULL", "‹T› IS ‹¦NOT ›DISTINCT FROM ‹T›", "‹T› ‹¦NOT ›IN (‹T›, ‹T›)",
		"‹integer› BETWEEN ‹0¦1› AND ‹integer›", "‹numeric› ‹=¦<¦>› ‹integer›",
		"‹boolean› AND ‹boolean›", "‹boolean› OR ‹boolean›", "NOT ‹boolean›", "‹boolean› IS NOT TRUE",
	},
}

// expression returns mostly a column, and otherwise anything that s allows.
func (g *generator) expression(s scope, sort phrase.Sort) *phrase.Phrase {
	switch {
	case sort == boolean:
		return g.condition(s)
	case s.computed != nil && g.Percent(55):
		return typed(sort, s.computed(sort))
	case s.depth > 0 && g.mayScan(Subqueries, 7):
		return typed(sort, g.scalarSubquery(s, sort))
	case g.Percent(18):
		return typed(sort, g.fill(s, phrase.Pick(g.Dice, operations[sort])))
	case g.Percent(10):
		return g.constant(sort)
	case s.hasOuterColumns() && g.Percent(12):
		return g.outerColumn(s, sort)
	}
	return g.column(s, sort)
}

func (g *generator) condition(s scope) *phrase.Phrase {
	if s.depth > 0 && g.mayScan(Subqueries, 35) {
		return typed(boolean, phrase.New("(§)", g.subqueryTest(s)))
	}
	return typed(boolean, g.fill(s, "("+phrase.Pick(g.Dice, operations[boolean])+")"))
}

// fill puts expressions in the holes of a form.
func (g *generator) fill(s scope, form string) *phrase.Phrase {
	shared := g.anySort()
	return g.Fill(form, func(hole string) *phrase.Phrase {
		if hole == "T" {
			return g.expression(s, shared)
		}
		return g.expression(s, phrase.Sort(hole))
	})
}

// link compares a column of s with another operand, mostly for equality.
func (g *generator) link(s scope, other func(phrase.Sort) *phrase.Phrase) *phrase.Phrase {
	sort := g.anySort()
	operator := g.Word("=", "=", "=", "=", "=", "=", "IS NOT DISTINCT FROM", "<", ">=", "<>")
	return typed(boolean, phrase.New("(§ "+operator+" §)", g.column(s, sort), other(sort)))
}

// conjunction returns the terms, and sometimes a further condition.
func (g *generator) conjunction(s scope, percent int, terms ...*phrase.Phrase) *phrase.Phrase {
	if len(terms) == 0 || g.Percent(percent) {
		terms = append(terms, g.condition(s))
	}
	return phrase.List(" AND ", terms...)
}

// sortKey returns an expression with a direction.
func (g *generator) sortKey(key *phrase.Phrase) *phrase.Phrase {
	return phrase.New("§§", key, phrase.Optional(g.Word("", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")))
}

// totalOrder sorts by all the columns, in any order.
func (g *generator) totalOrder(columns []column) *phrase.Phrase {
	var keys []*phrase.Phrase
	for _, i := range g.Perm(len(columns)) {
		keys = append(keys, g.sortKey(phrase.New(columns[i].name)))
	}
	return joined(keys)
}
