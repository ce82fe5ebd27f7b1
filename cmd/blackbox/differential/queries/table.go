package queries

import (
	"fmt"

	"freshet/cmd/blackbox/differential/phrase"
)

type table struct {
	name       string
	key        string // the primary key's columns, if any
	appendOnly bool
}

func (g *generator) createTable(name string) *phrase.Phrase {
	t := table{name: name, key: g.Word("", "", "", "a", "a", "a, b")}
	t.appendOnly = t.key == "" && g.Percent(40)
	g.tables, g.named = append(g.tables, t), append(g.named, named{t.name, 1})
	p := g.Fill("CREATE TABLE "+t.name+" (a ‹int¦int¦smallint›, b ‹int¦bigint›, n numeric(12, 2), s ‹text¦text¦varchar›", nil)
	switch {
	case t.key != "":
		return phrase.New("§, PRIMARY KEY ("+t.key+"))", p)
	case t.appendOnly:
		return phrase.New("§)§", p, phrase.Optional(" APPEND ONLY").Meaning(phrase.New("")))
	}
	return phrase.New("§)", p)
}

// row returns a row of constants, in which a and b may have to serve as a key.
func (g *generator) row(keyed bool) *phrase.Phrase {
	var values []*phrase.Phrase
	for _, c := range columns {
		if keyed && c.sort == integer {
			values = append(values, phrase.New(fmt.Sprint(g.IntN(6))))
		} else {
			values = append(values, g.constant(c.sort))
		}
	}
	return phrase.New("(§)", joined(values))
}

// transaction returns a few writes, which are now and then rolled back.
func (g *generator) transaction() *phrase.Phrase {
	writes := phrase.List("; ", g.some(1, 4, func() *phrase.Phrase { return g.write(phrase.Pick(g.Dice, g.tables)) })...)
	if g.Percent(5) {
		return phrase.New("BEGIN; §; ROLLBACK", writes)
	}
	return phrase.New("BEGIN; §; COMMIT", writes).Or(writes)
}

func (g *generator) write(t table) *phrase.Phrase {
	g.scans = g.maxScans - 1
	s := scopeOf(t.name, scope{depth: 2})
	switch roll := g.IntN(100); {
	case roll < 4:
		return g.bulkInsert(t)
	case roll < 45 || t.appendOnly:
		return g.insert(t)
	case roll < 48:
		return phrase.New(g.Word("TRUNCATE ", "DELETE FROM ") + t.name)
	case roll < 53 && g.may(Joins, 100):
		other, added := g.aliased(scope{})
		on := g.link(added, func(sort phrase.Sort) *phrase.Phrase { return g.column(s, sort) })
		return phrase.New("DELETE FROM "+t.name+" USING § WHERE § AND §", other, on, g.condition(added))
	case roll < 58 && g.may(Joins, 100):
		other := "(SELECT a, min(n) AS n FROM " + phrase.Pick(g.Dice, g.tables).name + " GROUP BY a) AS other"
		return phrase.New("UPDATE " + t.name + " SET n = other.n FROM " + other + " WHERE other.a = " + t.name + ".b")
	case roll < 75:
		return phrase.New("DELETE FROM "+t.name+" WHERE §", g.conjunction(s, 30, g.link(s, g.constant)))
	}
	target := phrase.Pick(g.Dice, columns)
	where := g.conjunction(s, 20, g.link(s, g.constant))
	if target.sort == integer && t.key != "" { // one row at most, as PostgreSQL checks keys row by row
		where = phrase.New(fmt.Sprintf("a = %d AND b = %d", g.IntN(6), g.IntN(6)))
	}
	return phrase.New("UPDATE "+t.name+" SET "+target.name+" = § WHERE §", g.expression(s.plain(), target.sort), where)
}

// bulkInsert writes rows from a formula, with few or with many distinct values.
func (g *generator) bulkInsert(t table) *phrase.Phrase {
	rows := g.Between(g.bulkRows/3, g.bulkRows)
	spread := func() string {
		return fmt.Sprintf("(i * %d + i / 3) %% %d", g.Between(1, 50), phrase.Pick(g.Dice, []int{3, 5, 5, rows/4 + 2, rows + 1}))
	}
	a, b, conflict := "nullif("+spread()+", 4)", "nullif("+spread()+", 4)", ""
	if t.key != "" {
		a, b, conflict = "i - 1", spread(), " ON CONFLICT DO NOTHING"
	}
	count := phrase.New(fmt.Sprint(rows))
	for fewer, p := rows/2, count; fewer > 0; fewer, p = fewer/2, p.Plainer {
		p.Plainer = phrase.New(fmt.Sprint(fewer))
	}
	return phrase.New(fmt.Sprintf("INSERT INTO %s SELECT %s, %s, %s / 4.0, (ARRAY['x', 'y', 'xy', 'z' || i])[%s] FROM generate_series(1, §) AS i%s",
		t.name, a, b, spread(), spread(), conflict), count)
}

func (g *generator) insert(t table) *phrase.Phrase {
	into := "INSERT INTO " + t.name
	rows := g.some(1, 3, func() *phrase.Phrase { return g.row(t.key != "") })
	switch {
	case t.key != "" && g.Percent(40):
		return phrase.New(into+" VALUES § ON CONFLICT ("+t.key+") DO UPDATE SET b = excluded.b, n = "+t.name+".n + 1, s = excluded.s", rows[0])
	case t.key != "":
		return phrase.New(into+" VALUES § ON CONFLICT DO NOTHING", phrase.List(", ", rows...))
	case g.Percent(12):
		return phrase.New(into+" SELECT * FROM "+phrase.Pick(g.Dice, g.tables).name+" ORDER BY § LIMIT 2", g.totalOrder(columns))
	case g.Percent(25):
		rows = append(rows, rows[0])
	}
	return phrase.New(into+" VALUES §", phrase.List(", ", rows...))
}
