//go:build integration

package differential

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"freshet/cmd/blackbox/differential/phrase"
	"freshet/cmd/blackbox/differential/scalars"
)

const expressionsPerTrial = 200

func TestExpressions(t *testing.T) {
	p, found, counts := startPair(t), findings{}, map[string]int{}
	for seed := range found.seeds() {
		g := scalars.Generator{Dice: phrase.NewDice(seed)}
		setZone := "SET TIME ZONE " + g.Word("'UTC'", "'Europe/Berlin'", "'America/New_York'")
		p.must(setZone + "; DROP TABLE IF EXISTS edge")
		p.must(g.Table())
		for range expressionsPerTrial {
			generate := g.Expression
			if g.Percent(20) {
				generate = g.Chain
			}
			for _, c := range p.compareRows(generate()) {
				if c.agrees() {
					counts["agreed"]++
					continue
				}
				c = p.blame(c)
				if reason := excuse(c); reason != "" {
					counts[reason]++
				} else if found.isNew(c.kind()) {
					t.Errorf("seed %d:\n%s; %s;\n-- Freshet:    %s\n-- PostgreSQL: %s", seed, setZone, p.standalone(c), c.got, c.want)
				}
			}
		}
	}
	t.Log(counts)
}

// comparison is an expression's outcome on both servers.
type comparison struct {
	expression *phrase.Phrase
	rows       string // the condition that chooses them
	got, want  answer
	inner      []comparison // of the operands at all depths, once blamed
}

func (c comparison) agrees() bool { return c.got.equal(c.want) }

// kind is the same for comparisons that probably differ for one reason.
func (c comparison) kind() string { return c.expression.Format + c.got.code + c.want.code }

func (p *pair) compare(expression *phrase.Phrase, rows string) comparison {
	query := fmt.Sprintf("SELECT %s FROM edge WHERE %s ORDER BY id", expression, rows)
	c := comparison{expression: expression, rows: rows, got: ask(p.freshet, query), want: ask(p.postgres, query)}
	if c.got.code == codeLost {
		p.t.Fatalf("%s: %s", query, c.got)
	}
	return c
}

// compareRows evaluates an expression on the whole table, and then on each row
// if one row's error may hide the others or there is a difference to find.
func (p *pair) compareRows(expression *phrase.Phrase) (each []comparison) {
	whole := p.compare(expression, "true")
	if whole.agrees() && !isDataError(whole.want) {
		return []comparison{whole}
	}
	explained := whole.agrees()
	for id := range scalars.Rows {
		c := p.compare(expression, fmt.Sprint("id = ", id))
		each, explained = append(each, c), explained || !c.agrees() || c.want.failed()
		if !c.agrees() && !isDataError(c.want) && c.want.failed() {
			break
		}
	}
	if !explained {
		return []comparison{whole}
	}
	return each
}

func isDataError(a answer) bool { return strings.HasPrefix(a.code, "22") }

// blame returns the innermost part of an expression on which the servers differ.
func (p *pair) blame(c comparison) comparison {
	for _, part := range c.expression.Descendants() {
		if part.Sort != scalars.Operand {
			continue
		}
		inner := p.compare(part, c.rows)
		if !inner.agrees() {
			return p.blame(inner)
		}
		c.inner = append(c.inner, inner)
	}
	return c
}

var columnName = regexp.MustCompile(`\b(\w+_[01]|id)\b`)

// standalone returns a script that repeats a comparison without the table.
func (p *pair) standalone(c comparison) string {
	columns, seen := []string{"1"}, findings{}
	for _, name := range columnName.FindAllString(c.expression.String(), -1) {
		if seen.isNew(name) {
			columns = append(columns, fmt.Sprintf("format('%%L::%%s AS %s', %[1]s, replace(pg_typeof(%[1]s)::text, 'character', 'char'))", name))
		}
	}
	query := "SELECT string_agg('SELECT ' || concat_ws(', ', " + strings.Join(columns, ", ") + "), ' UNION ALL ') FROM edge WHERE " + c.rows
	rows := strings.ReplaceAll(unquote(ask(p.postgres, query).rows[0]), "::char AS", "::char(4) AS")
	return fmt.Sprintf("SELECT %s FROM (%s) AS edge", c.expression, rows)
}
