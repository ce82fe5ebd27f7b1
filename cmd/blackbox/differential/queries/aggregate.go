package queries

import (
	"slices"
	"strings"

	"freshet/cmd/blackbox/differential/phrase"
)

// In an aggregate's form, ‹filter› is the place for FILTER and OVER, and ‹x› and
// ‹y› are two integer arguments.
var (
	commonAggregates = map[phrase.Sort][]string{
		integer: {"count(*)‹filter›", "count(‹distinct›‹x›)‹filter›", "count(‹distinct›‹text›)‹filter›", "(sum(‹distinct›‹x›)‹filter›)::bigint", "‹min¦max›(‹x›)‹filter›"},
		numeric: {"‹sum¦min¦max›(‹distinct›‹numeric›)‹filter›", "round(avg(‹distinct›‹numeric›)‹filter›, 2)", "round(avg(‹x›)‹filter›, 2)"},
		text:    {"‹min¦max›(‹text›)‹filter›"},
	}
	statistics = map[phrase.Sort][]string{
		integer: {"‹bit_and¦bit_or¦bit_xor›(‹x›)‹filter›", "(‹bool_and¦bool_or¦every›(‹x› > 1)‹filter›)::int", "regr_count(‹x›, ‹y›)‹filter›"},
		numeric: {
			"round(‹var_pop¦var_samp¦variance¦stddev¦stddev_pop›(‹distinct›‹numeric›)‹filter›, 2)",
			"round((‹sum¦avg¦var_samp¦stddev_pop›(‹x›::float8 / 4)‹filter›)::numeric(30, 8), 2)",
			"round((‹covar_pop¦covar_samp¦corr¦regr_slope¦regr_intercept¦regr_r2¦regr_avgx¦regr_sxy›(‹x›, ‹y›)‹filter›)::numeric(30, 8), 2)",
		},
		text: {"(‹sum¦avg¦max›(‹x› * interval '1 hour')‹filter›)::text"},
	}
	// orderedAggregates cannot be window functions.
	orderedAggregates = map[phrase.Sort][]string{
		integer: {"percentile_disc(‹0¦0.3¦0.5¦1›) WITHIN GROUP (ORDER BY ‹x›‹¦ DESC›)‹filter›", "mode() WITHIN GROUP (ORDER BY ‹x›‹¦ DESC›)‹filter›"},
		numeric: {"(percentile_cont(‹0.25¦0.5¦1›) WITHIN GROUP (ORDER BY ‹x›‹¦ DESC›)‹filter›)::numeric(30, 2)"},
		text: {
			"string_agg(‹y›::text, ',' ORDER BY ‹x›‹¦ DESC¦ NULLS FIRST›, ‹y›)‹filter›", "string_agg(‹distinct›‹text›, '' ORDER BY ‹text›‹¦ DESC›)‹filter›",
			"(‹array_agg¦jsonb_agg›(‹x› ORDER BY ‹text›, ‹x› DESC)‹filter›)::text", "(array_agg(DISTINCT ‹x›)‹filter›)::text",
			"(jsonb_object_agg(coalesce(‹text›, '?'), ‹x› ORDER BY ‹x›)‹filter›)::text", "mode() WITHIN GROUP (ORDER BY ‹text›)‹filter›",
		},
	}
)

// aggregate returns an aggregate of the rows of s.
func (g *generator) aggregate(s scope, sort phrase.Sort) *phrase.Phrase {
	switch {
	case g.may(Statistics, 5):
		return g.firstOrLast(s, sort)
	case g.may(Statistics, 25):
		return g.fillAggregate(s, phrase.Pick(g.Dice, orderedAggregates[sort]), nil)
	}
	return g.fillAggregate(s, g.unorderedAggregate(sort), nil)
}

func (g *generator) unorderedAggregate(sort phrase.Sort) string {
	if g.may(Statistics, 35) {
		return phrase.Pick(g.Dice, statistics[sort])
	}
	return phrase.Pick(g.Dice, commonAggregates[sort])
}

// fillAggregate fills a form, as a window function if over is given. A hole that
// appears twice has one argument, and the call then shrinks only as a whole.
func (g *generator) fillAggregate(s scope, form string, over *phrase.Phrase) *phrase.Phrase {
	arguments := map[string]*phrase.Phrase{}
	return g.Fill(form, func(hole string) *phrase.Phrase {
		switch {
		case hole == "distinct" && over == nil:
			return phrase.Optional(g.Word("", "", "DISTINCT "))
		case hole == "distinct":
			return phrase.New("")
		case hole == "filter":
			filter := g.clause(20, "FILTER", func() *phrase.Phrase { return phrase.New("(WHERE §)", g.condition(s.plain())) })
			if over == nil {
				return filter
			}
			return phrase.New("§ OVER (§)", filter, over)
		case arguments[hole] == nil:
			arguments[hole] = g.argument(s, hole)
			if strings.Count(form, "‹"+hole+"›") > 1 {
				arguments[hole] = frozen(arguments[hole])
			}
		}
		return arguments[hole]
	})
}

// frozen returns a phrase that shrinking leaves alone.
func frozen(p *phrase.Phrase) *phrase.Phrase { return phrase.New("§", p).Meaning(p) }

// argument mentions a column of s, or the aggregate would belong to an outer query.
func (g *generator) argument(s scope, hole string) *phrase.Phrase {
	sort := phrase.Sort(hole)
	if hole == "x" || hole == "y" {
		sort = integer
	}
	switch {
	case g.Percent(15):
		s.computed = nil
		return typed(sort, phrase.New("coalesce(§, §)", g.column(s, sort), g.expression(s, sort)))
	case g.Percent(20):
		return g.expression(s.plain(), sort)
	}
	return g.column(s, sort)
}

// firstOrLast returns an aggregate that PostgreSQL must spell with an array.
func (g *generator) firstOrLast(s scope, sort phrase.Sort) *phrase.Phrase {
	value := g.column(s, sort)
	arguments := phrase.New("§ ORDER BY §, §", value, g.sortKey(g.column(s, g.anySort())), value)
	if g.Percent(50) {
		return phrase.New("first_value(§)", arguments).Meaning(phrase.New("(array_agg(§))[1]", arguments))
	}
	return phrase.New("last_value(§)", arguments).Meaning(phrase.New("(array_agg(§))[count(*)]", arguments))
}

// groupedBy returns the scope of what follows the grouping of s by keys.
func (g *generator) groupedBy(s scope, keys []column) scope {
	grouped := s
	grouped.columns = keys
	grouped.computed = func(sort phrase.Sort) *phrase.Phrase { return g.aggregate(s, sort) }
	return grouped
}

// groupBy returns GROUP BY and HAVING, and the scope that follows them.
func (g *generator) groupBy(s scope) (*phrase.Phrase, scope) {
	var keys []column
	var names []string
	for _, i := range g.Perm(len(s.columns))[:phrase.Pick(g.Dice, []int{0, 1, 1, 1, 2, 2, 3})] {
		key := s.columns[i]
		if key.sort == integer && g.Percent(10) {
			key.name = "(" + key.name + " % 2)"
		}
		keys, names = append(keys, key), append(names, key.name)
	}
	grouped, list := g.groupedBy(s, keys), strings.Join(names, ", ")
	if g.may(Subqueries, 20) { // an aggregate that subqueries may mention, and that stays this query's
		c := phrase.Pick(g.Dice, s.columns)
		grouped.columns = append(slices.Clip(keys), column{"max(" + c.name + ")", c.sort})
	}
	clause := phrase.New(" GROUP BY " + list)
	switch {
	case len(keys) == 0:
		clause = phrase.New(" GROUP BY ()")
		if g.Percent(80) {
			clause = phrase.New(" HAVING true") // aggregates even if no aggregate is chosen
			return clause.Or(phrase.New("")), grouped
		}
	case g.may(GroupingSets, 45):
		clause = phrase.New(" GROUP BY " + g.groupingSets(names)).Or(clause)
		aggregate := grouped.computed
		grouped.computed = func(sort phrase.Sort) *phrase.Phrase {
			if sort == integer && g.Percent(30) {
				return phrase.New("grouping(" + list + ")")
			}
			return aggregate(sort)
		}
	}
	return phrase.New("§§", clause, g.clause(25, "HAVING", func() *phrase.Phrase { return g.condition(grouped) })), grouped
}

func (g *generator) groupingSets(names []string) string {
	list := strings.Join(names, ", ")
	if g.Percent(60) {
		return g.Word("", "", names[0]+", ", "DISTINCT "+names[0]+", ") + g.Word("ROLLUP", "CUBE") + " (" + list + ")"
	}
	sets := []string{"(" + list + ")"}
	for range g.Between(1, 3) {
		subset := slices.DeleteFunc(slices.Clone(names), func(string) bool { return g.Percent(50) })
		sets = append(sets, "("+strings.Join(subset, ", ")+")")
	}
	return "GROUPING SETS (" + strings.Join(sets, ", ") + ")"
}
