package queries

import (
	"fmt"

	"freshet/cmd/blackbox/differential/phrase"
)

// query returns any query, which may refer to the outer scope.
func (g *generator) query(outer scope) *phrase.Phrase {
	switch {
	case outer.depth > 1 && g.mayScan(CTEs, 15):
		return g.with(outer).As(query)
	case outer.depth > 1 && g.may(Windows, 12):
		return g.ranked(outer).As(query)
	case g.may(Distinct, 12):
		return g.distinctOn(outer).As(query)
	}
	if g.may(Limits, 6) {
		return g.limitedByInput(outer).As(query)
	}
	q := g.selection(outer, "")
	for percent := 25; g.mayScan(SetOps, percent); percent = 15 {
		q = g.setOperation(q, outer).As(query)
	}
	if g.may(Limits, 25) {
		return phrase.New("§ ORDER BY § §", q, g.totalOrder(columns), g.limit()).As(query)
	}
	if g.may(Limits, 6) {
		key := g.sortKey(phrase.New(phrase.Pick(g.Dice, columns).name))
		return phrase.New(fmt.Sprintf("§ ORDER BY § FETCH FIRST %d ROWS WITH TIES", g.Between(1, 3)), q, key).As(query)
	}
	return q
}

func (g *generator) limit() *phrase.Phrase {
	return g.Fill(g.Word("LIMIT ‹1¦1¦2¦3¦5›", "LIMIT ‹0¦1¦2¦4› OFFSET ‹1¦2›", "OFFSET ‹1¦3›", "FETCH FIRST ‹1¦2› ROWS ONLY"), nil)
}

// limitedByInput sorts by columns that it need not return.
func (g *generator) limitedByInput(outer scope) *phrase.Phrase {
	from, s := g.fromWhere(outer)
	return phrase.New("SELECT §§ ORDER BY § §", g.outputs(s, 0), from, g.totalOrder(s.columns), g.limit())
}

// outputs returns a select list. Some in a hundred of its items return sets.
func (g *generator) outputs(s scope, seriesPercent int) *phrase.Phrase {
	var outputs []*phrase.Phrase
	for _, c := range columns {
		output := g.expression(s, c.sort)
		if g.may(Series, seriesPercent) {
			output = typed(c.sort, g.series(s, c.sort))
		}
		outputs = append(outputs, phrase.New("§ AS "+c.name, output))
	}
	return joined(outputs)
}

func (g *generator) with(outer scope) *phrase.Phrase {
	outer.depth--
	name, before := g.newName("cte"), g.scans
	definition := g.query(outer)
	g.named, g.scans = append(g.named, named{name, g.scans - before}), before
	defer func() { g.named = g.named[:len(g.named)-1] }()
	return phrase.New("(WITH "+name+" AS "+g.Word("", "", "MATERIALIZED ")+"(§) §)", definition, g.selection(outer, ""))
}

// setOperation mostly has operands of few distinct rows, so that they overlap.
func (g *generator) setOperation(left *phrase.Phrase, outer scope) *phrase.Phrase {
	operator := g.Word(" UNION", " UNION", " INTERSECT", " EXCEPT") + g.Word("", " ALL")
	right := g.selection(outer, "")
	if g.Percent(60) {
		const coarse = "SELECT a, b % 2 AS b, 1.00 AS n, nullif(left(s, 0), '') AS s FROM (§) AS fine"
		left, right = phrase.New(coarse, left).As(query), phrase.New(coarse, right).As(query)
	}
	return phrase.New("§"+operator+" §", left, right)
}

// selection returns one SELECT, with a modifier such as DISTINCT ON or without.
func (g *generator) selection(outer scope, modifier string) *phrase.Phrase {
	from, s := g.fromWhere(outer)
	if g.may(Aggregates, 35) {
		var groupBy *phrase.Phrase
		groupBy, s = g.groupBy(s)
		from = phrase.New("§§", from, groupBy)
	}
	if g.may(Windows, 35) {
		s = g.windowed(s)
	}
	distinct := phrase.New(modifier)
	if modifier == "" && g.may(Distinct, 20) {
		distinct = phrase.Optional("DISTINCT ")
	}
	return phrase.New("SELECT §§§", distinct, g.outputs(s, 3), from).As(query)
}

// distinctOn keeps the first row for each value of an output column.
func (g *generator) distinctOn(outer scope) *phrase.Phrase {
	key := g.Word("a", "b", "s", "a, b")
	q := g.selection(outer, "DISTINCT ON ("+key+") ")
	return phrase.New("§ ORDER BY §, §", q.As(""), g.sortKey(phrase.New(key)), g.totalOrder(columns))
}

// ranked returns top-N or deduplication, spelt with a ranking function.
func (g *generator) ranked(outer scope) *phrase.Phrase {
	outer.depth--
	item, s := g.aliased(outer)
	function, order := "row_number", g.totalOrder(s.columns)
	if g.Percent(40) {
		function, order = g.Word("rank", "dense_rank"), g.partialOrder(s)
	}
	inner := phrase.New("SELECT *, "+function+"() OVER (§ ORDER BY §) AS place FROM §", g.partition(s), order, item)
	bound := g.Word("place = 1", "place = 1", "place <= 2", "place < 4", "place = 2", "place BETWEEN 2 AND 3", "3 >= place AND b > 0", "place > 1")
	return phrase.New("SELECT a, "+g.Word("b", "place AS b")+", n, s FROM (§) AS ranked WHERE "+bound, inner)
}
