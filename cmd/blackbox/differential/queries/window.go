package queries

import "freshet/cmd/blackbox/differential/phrase"

// windowed returns s with window functions in place of aggregates.
//
// The functions that tell identical rows apart share one partition and one total
// order. With two, the pairing of their results on such rows would be open.
func (g *generator) windowed(s scope) scope {
	rows := s.plain()
	var total *phrase.Phrase
	if len(s.columns) > 0 && s.computed == nil { // grouping sets can give rows that differ only in aggregates
		total = frozen(phrase.New("§ ORDER BY §", g.partition(rows), g.totalOrder(s.columns)))
	}
	aggregate := s.computed
	s.computed = func(sort phrase.Sort) *phrase.Phrase {
		switch {
		case aggregate != nil && g.Percent(40):
			return aggregate(sort)
		case aggregate != nil && g.Percent(50):
			return phrase.New(g.Word("min", "max")+"(§) OVER (§)", aggregate(sort), g.peerWindow(rows))
		case total != nil && g.Percent(55):
			return g.positional(rows, sort, total)
		case sort == integer && g.Percent(30):
			return phrase.New(g.Word("rank", "dense_rank")+"() OVER (§ ORDER BY §)", g.partition(rows), g.partialOrder(rows))
		case sort == numeric && g.Percent(15):
			return phrase.New("("+g.Word("percent_rank", "cume_dist")+"() OVER (§ ORDER BY §))::numeric(30, 2)", g.partition(rows), g.partialOrder(rows))
		}
		return g.fillAggregate(rows, g.unorderedAggregate(sort), g.peerWindow(rows))
	}
	return s
}

func (g *generator) keys(s scope, decorate func(*phrase.Phrase) *phrase.Phrase) *phrase.Phrase {
	return phrase.List(", ", g.some(1, 2, func() *phrase.Phrase { return decorate(g.column(s, g.anySort())) })...)
}

func (g *generator) partition(s scope) *phrase.Phrase {
	if g.Percent(30) {
		return phrase.New("")
	}
	return phrase.Optional("PARTITION BY §", g.keys(s, func(key *phrase.Phrase) *phrase.Phrase { return key }))
}

func (g *generator) partialOrder(s scope) *phrase.Phrase { return g.keys(s, g.sortKey) }

// positional returns a function that depends on a row's place among its peers.
func (g *generator) positional(s scope, sort phrase.Sort, window *phrase.Phrase) *phrase.Phrase {
	framed := phrase.New("§§", window, g.frame("ROWS", "0", "1", "1", "2", "5"))
	value := g.column(s, sort)
	switch roll := g.IntN(10); {
	case roll < 2 && sort == integer:
		return phrase.New(g.Word("row_number()", "row_number()", "ntile(3)")+" OVER (§)", window)
	case roll < 3:
		return phrase.New(g.Word("lag", "lead")+"(§"+g.Word("", ", 2", ", 0", ", -1")+") OVER (§)", value, window)
	case roll < 4:
		return phrase.New(g.Word("lag", "lead")+"(§, 1, §) OVER (§)", value, g.expression(s, sort), window)
	case roll < 6:
		return phrase.New(g.Word("first_value(§)", "last_value(§)", "nth_value(§, 2)")+" OVER (§)", value, framed)
	case sort == text && g.may(Statistics, 50):
		return phrase.New(g.Word("(string_agg(§, ',') OVER (§))", "(array_agg(§) OVER (§))::text"), value, framed)
	}
	return g.fillAggregate(s, g.unorderedAggregate(sort), framed)
}

// peerWindow returns a window in which peers have one frame, so ties do no harm.
func (g *generator) peerWindow(s scope) *phrase.Phrase {
	var order, frame *phrase.Phrase
	switch g.IntN(8) {
	case 0, 1:
		return g.partition(s)
	case 2, 3:
		order, frame = g.partialOrder(s), g.frame("RANGE")
	case 4:
		order, frame = g.sortKey(g.column(s, numeric)), g.frame("RANGE", "0.5", "1", "2.25")
	case 5:
		order = g.sortKey(phrase.New("timestamp '2024-01-01' + § * interval '1 hour'", g.column(s, integer)))
		frame = g.frame("RANGE", "interval '1 hour'", "interval '150 minutes'")
	default:
		order, frame = g.sortKey(g.column(s, integer)), g.frame("RANGE", "0", "1", "2")
	}
	return phrase.New("§ ORDER BY §§", g.partition(s), order, frame)
}

// frame returns a frame whose bounds use the offsets, or none.
func (g *generator) frame(unit string, offsets ...string) *phrase.Phrase {
	const unboundedStart, preceding, current, following, unboundedEnd = 0, 1, 2, 3, 4
	bound := func(kind int) string {
		switch {
		case kind == unboundedStart:
			return "UNBOUNDED PRECEDING"
		case kind == unboundedEnd:
			return "UNBOUNDED FOLLOWING"
		case kind == current || len(offsets) == 0:
			return "CURRENT ROW"
		case kind == preceding:
			return g.Word(offsets...) + " PRECEDING"
		}
		return g.Word(offsets...) + " FOLLOWING"
	}
	if g.Percent(20) {
		return phrase.New("")
	}
	start := phrase.Pick(g.Dice, []int{unboundedStart, preceding, preceding, current, following})
	return phrase.Optional(" " + unit + " BETWEEN " + bound(start) + " AND " + bound(g.Between(max(start, preceding), unboundedEnd)))
}
