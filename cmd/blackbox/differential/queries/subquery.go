package queries

import "freshet/cmd/blackbox/differential/phrase"

// scalarSubquery returns a subquery of one column and at most one row.
func (g *generator) scalarSubquery(outer scope, sort phrase.Sort) *phrase.Phrase {
	from, s := g.fromWhere(outer)
	switch {
	case g.may(Limits, 30):
		order := g.sortKey(phrase.New("1"))
		return phrase.New("(SELECT §§ ORDER BY § LIMIT 1§)", g.expression(s, sort), from, order, phrase.Optional(g.Word("", "", " OFFSET 1")))
	case sort == text && g.Percent(50):
		return phrase.New("ARRAY(SELECT §§ ORDER BY 1)::text", g.expression(s, g.anySort()), from)
	}
	grouped := g.groupedBy(s, nil)
	having := g.clause(15, "HAVING", func() *phrase.Phrase { return g.condition(grouped) })
	return phrase.New("(SELECT §§§)", g.aggregate(s, sort), from, having)
}

// subqueryTest returns a condition on the rows of a subquery.
func (g *generator) subqueryTest(outer scope) *phrase.Phrase {
	sort := g.anySort()
	switch g.IntN(8) {
	case 0, 1, 2:
		return phrase.New(g.Word("", "NOT ")+"EXISTS §", g.subquery(outer, sort))
	case 3, 4:
		return phrase.New("§ "+g.Word("IN", "NOT IN")+" §", g.expression(outer, sort), g.subquery(outer, sort))
	case 5:
		operator := g.Word("=", "<>", "<", ">=") + g.Word(" ANY", " ALL")
		return phrase.New("§ "+operator+" §", g.expression(outer, sort), g.subquery(outer, sort))
	case 6:
		return phrase.New("(§, §) "+g.Word("IN", "NOT IN")+" §", g.expression(outer, sort), g.expression(outer, integer), g.subquery(outer, sort, integer))
	}
	return phrase.New("§ "+g.Word("=", "<", ">", ">=")+" §", g.column(outer, sort), typed(sort, g.scalarSubquery(outer, sort)))
}

// subquery returns a subquery with columns of the sorts.
func (g *generator) subquery(outer scope, sorts ...phrase.Sort) *phrase.Phrase {
	from, s := g.fromWhere(outer)
	if g.may(Aggregates, 15) {
		var groupBy *phrase.Phrase
		groupBy, s = g.groupBy(s)
		from = phrase.New("§§", from, groupBy)
	}
	var outputs []*phrase.Phrase
	for _, sort := range sorts {
		outputs = append(outputs, g.expression(s, sort))
	}
	return phrase.New("(SELECT §§)", joined(outputs), from)
}
