package queries

import (
	"slices"
	"strings"

	"freshet/cmd/blackbox/differential/phrase"
)

// fromWhere returns a FROM clause and a WHERE clause, which is mostly correlated
// if there is anything to correlate with.
func (g *generator) fromWhere(outer scope) (*phrase.Phrase, scope) {
	from, s := g.fromItem(outer)
	var terms []*phrase.Phrase
	for g.mayScan(Joins, 12) {
		item, added := g.fromItem(outer)
		if from = phrase.New("§, §", from, item).As(fromItem); g.Percent(85) {
			terms = append(terms, g.link(added, func(sort phrase.Sort) *phrase.Phrase { return g.column(s, sort) }))
		}
		s = s.beside(added)
	}
	for percent := 80; s.hasOuterColumns() && g.Percent(percent); percent = 15 {
		terms = append(terms, g.link(s, func(sort phrase.Sort) *phrase.Phrase { return g.outerColumn(s, sort) }))
	}
	if len(terms) == 0 && !g.may(Subqueries, 50) && g.Percent(60) {
		return phrase.New(" FROM §", from), s
	}
	return phrase.New(" FROM §§", from, phrase.Optional(" WHERE §", g.conjunction(s, 30, terms...))), s
}

// fromItem returns a relation or a tree of joins.
func (g *generator) fromItem(outer scope) (*phrase.Phrase, scope) {
	item, s := g.aliased(outer)
	if g.mayScan(Joins, 10) {
		item, s = g.mergingJoin(item, s)
	}
	for percent := 40; ; percent = 25 {
		switch {
		case g.mayScan(Joins, percent):
			item, s = g.join(item, s)
		case s.depth > 0 && g.mayScan(Lateral, percent/2):
			item, s = g.lateralJoin(item, s)
		case g.mayScan(AsOf, percent/4):
			item, s = g.asOfJoin(item, s)
		case g.mayScan(Series, percent/3):
			item, s = g.seriesJoin(item, s)
		default:
			return item, s
		}
		item = item.As(fromItem)
	}
}

func (g *generator) aliased(outer scope) (*phrase.Phrase, scope) {
	alias := g.newName("r")
	return phrase.New("§ AS "+alias, g.relation(outer)).As(fromItem), scopeOf(alias, outer)
}

func (g *generator) relation(outer scope) *phrase.Phrase {
	var p *phrase.Phrase
	switch {
	case outer.depth > 1 && g.scans < g.maxScans && g.Percent(30):
		outer.depth--
		p = phrase.New("(§)", g.query(outer))
	case g.Percent(3):
		rows := g.some(1, 3, func() *phrase.Phrase { return g.row(false) })
		p = phrase.New("(SELECT * FROM (VALUES §) AS given (a, b, n, s))", phrase.List(", ", rows...))
	default:
		r := phrase.Pick(g.Dice, g.named)
		if last := g.named[len(g.named)-1]; strings.HasPrefix(last.name, "cte") && g.Percent(60) {
			r = last
		}
		if r.scans > 1 && g.scans+r.scans > g.maxScans {
			r = g.named[0]
		}
		g.scans += r.scans
		p = phrase.New(r.name)
	}
	return p.As(relation).Or(phrase.New(g.named[0].name))
}

func (g *generator) joinKind() string {
	return g.Word(" JOIN", " JOIN", " LEFT JOIN", " LEFT JOIN", " RIGHT JOIN", " FULL JOIN")
}

func (g *generator) join(left *phrase.Phrase, s scope) (*phrase.Phrase, scope) {
	right, added := g.aliased(*s.outer)
	if g.mayScan(Joins, 12) {
		right, added = g.join(right, added)
		right = phrase.New("(§)", right).As(fromItem)
	}
	both, kind := s.beside(added), g.joinKind()
	if g.Percent(6) {
		return phrase.New("§ CROSS JOIN §", left, right), both
	}
	var terms []*phrase.Phrase
	if kind == " FULL JOIN" { // PostgreSQL needs an equality
		terms = append(terms, phrase.New("§ = §", g.column(s, integer), g.column(added, integer)))
	}
	for percent := 90 - 70*len(terms); g.Percent(percent); percent = 20 {
		terms = append(terms, g.link(added, func(sort phrase.Sort) *phrase.Phrase { return g.expression(s.plain(), sort) }))
	}
	return phrase.New("§"+kind+" § ON §", left, right, g.conjunction(both, 30, terms...)), both
}

// mergingJoin joins two relations by USING or NATURAL, and names the merged
// columns through an alias of the join or of the USING clause.
func (g *generator) mergingJoin(left *phrase.Phrase, s scope) (*phrase.Phrase, scope) {
	right, added := g.aliased(*s.outer)
	alias := g.newName("j")
	merged := scopeOf(alias, *s.outer)
	if g.Percent(25) {
		return phrase.New("(§ NATURAL"+g.joinKind()+" §) AS "+alias, left, right), merged
	}
	count := g.Between(1, 2)
	merged.columns = merged.columns[:count]
	using := " USING (" + strings.Join([]string{"a", "b"}[:count], ", ") + ") AS " + alias
	return phrase.New("§"+g.joinKind()+" §"+using, left, right), s.beside(added).beside(merged)
}

func (g *generator) lateralJoin(left *phrase.Phrase, s scope) (*phrase.Phrase, scope) {
	alias := g.newName("r")
	right := phrase.New("LATERAL (§) AS "+alias, g.query(s))
	both := s.beside(scopeOf(alias, s))
	if g.Percent(40) {
		return phrase.New("§ CROSS JOIN §", left, right), both
	}
	on := phrase.New("true")
	if g.Percent(30) {
		on = g.condition(both)
	}
	return phrase.New("§"+g.Word(" JOIN", " LEFT JOIN", " LEFT JOIN")+" § ON §", left, right, on), both
}

// asOfJoin takes the nearest b for each a. Its right side has no ties.
func (g *generator) asOfJoin(left *phrase.Phrase, s scope) (*phrase.Phrase, scope) {
	alias, kind, operator := g.newName("r"), g.Word(" JOIN", " LEFT JOIN"), g.Word(">=", ">", "<=", "<")
	right := phrase.New("(SELECT a, b, min(n) AS n, max(s) AS s FROM § AS candidate GROUP BY a, b) AS "+alias, g.relation(scope{}))
	on := phrase.New("§ = "+alias+".a AND § "+operator+" "+alias+".b", g.column(s, integer), g.column(s, integer))
	direction := map[byte]string{'>': "DESC", '<': "ASC"}[operator[0]]
	nearest := phrase.New(kind+" LATERAL (SELECT * FROM § WHERE § ORDER BY "+alias+".b "+direction+" LIMIT 1) AS "+alias+" ON true", right, on)
	return phrase.New("§§", left, phrase.New(" ASOF"+kind+" § ON §", right, on).Meaning(nearest)), s.beside(scopeOf(alias, s))
}

var seriesForms = map[phrase.Sort][]string{
	integer: {"generate_series(‹0¦1›, ‹integer› % 4)", "generate_series(‹integer› % 3, 0, -1)", "unnest(ARRAY[‹integer›, ‹integer›])"},
	numeric: {"unnest(ARRAY[‹numeric›, ‹numeric›])"},
	text: {
		"unnest(string_to_array(left(‹text›, 3), NULL))", "regexp_split_to_table(left(‹text›, 4), 'x')",
		"jsonb_array_elements_text(jsonb_build_array(‹text›, ‹integer›))", "jsonb_object_keys(jsonb_build_object('x', 1, coalesce(‹text›, 'y'), 2))",
	},
}

func (g *generator) series(s scope, sort phrase.Sort) *phrase.Phrase {
	return g.fill(s.plain(), phrase.Pick(g.Dice, seriesForms[sort]))
}

func (g *generator) seriesJoin(left *phrase.Phrase, s scope) (*phrase.Phrase, scope) {
	g.scans++
	alias, sort := g.newName("f"), g.anySort()
	call, names := g.series(s, sort), " AS "+alias+" (element)"
	if s.columns = append(slices.Clip(s.columns), column{alias + ".element", sort}); g.Percent(30) {
		names = " WITH ORDINALITY AS " + alias + " (element, place)"
		s.columns = append(s.columns, column{alias + ".place", integer})
	}
	if g.Percent(60) {
		return phrase.New("§ CROSS JOIN §"+names, left, call), s
	}
	return phrase.New("§ LEFT JOIN LATERAL §"+names+" ON §", left, call, g.condition(s.plain())), s
}
