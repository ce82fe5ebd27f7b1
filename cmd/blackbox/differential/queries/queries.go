// Package queries generates random tables, queries over them and writes to them.
//
// Every table and every query has the same four columns: integers a and b, a
// numeric n of scale 2 and a text s. So any relation can stand in for any other,
// while generating and while shrinking.
//
// A query has one right answer. Whatever depends on order is sorted by enough
// columns that only identical rows tie, equal numerics are spelt alike, and no
// expression can fail.
package queries

import (
	"fmt"
	"slices"

	"freshet/cmd/blackbox/differential/phrase"
)

// Feature is a family of forms that a generator may use.
type Feature string

// The features. Without any, a query projects and filters one relation.
const (
	Joins        Feature = "joins"
	Lateral      Feature = "lateral"
	AsOf         Feature = "asof"
	Subqueries   Feature = "subqueries"
	CTEs         Feature = "ctes"
	SetOps       Feature = "setops"
	Aggregates   Feature = "aggregates"
	Statistics   Feature = "statistics" // the aggregates beyond count, sum, avg, min and max
	GroupingSets Feature = "groupingsets"
	Limits       Feature = "limits"
	Distinct     Feature = "distinct"
	Windows      Feature = "windows"
	Series       Feature = "series" // set-returning functions
)

// Features lists them all.
var Features = []Feature{Joins, Lateral, AsOf, Subqueries, CTEs, SetOps, Aggregates, Statistics, GroupingSets, Limits, Distinct, Windows, Series}

const (
	integer  phrase.Sort = "integer"
	numeric  phrase.Sort = "numeric"
	text     phrase.Sort = "text"
	boolean  phrase.Sort = "boolean"
	query    phrase.Sort = "query"
	relation phrase.Sort = "relation"
	fromItem phrase.Sort = "from item"
)

type column struct {
	name string
	sort phrase.Sort
}

var columns = []column{{"a", integer}, {"b", integer}, {"n", numeric}, {"s", text}}

// scale trades the size of tables against the size of queries, so that products
// of tables stay small.
type scale struct {
	maxScans int // of tables in a query, roughly, with those behind views
	bulkRows int // the most that one statement inserts
}

var scales = []scale{{5, 8}, {5, 8}, {4, 15}, {3, 25}, {2, 120}, {1, 1500}}

// named is a table, view or CTE.
type named struct {
	name  string
	scans int
}

type generator struct {
	phrase.Dice
	scale
	features []Feature
	tables   []table
	named    []named
	names    int // how many have been made up
	scans    int // in the present query
}

// may is true, if the feature is on, that many times in a hundred.
func (g *generator) may(f Feature, percent int) bool {
	return slices.Contains(g.features, f) && g.Percent(percent)
}

// mayScan is may for a form that reads another relation.
func (g *generator) mayScan(f Feature, percent int) bool {
	return g.scans < g.maxScans && g.may(f, percent)
}

func (g *generator) newName(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// some returns from low to high results of generate.
func (g *generator) some(low, high int, generate func() *phrase.Phrase) []*phrase.Phrase {
	parts := make([]*phrase.Phrase, g.Between(low, high))
	for i := range parts {
		parts[i] = generate()
	}
	return parts
}

// clause returns, that many times in a hundred, a keyword and what follows it.
func (g *generator) clause(percent int, keyword string, generate func() *phrase.Phrase) *phrase.Phrase {
	if !g.Percent(percent) {
		return phrase.New("")
	}
	return phrase.Optional(" "+keyword+" §", generate())
}

// joined is phrase.List for parts that must all stay.
func joined(parts []*phrase.Phrase) *phrase.Phrase {
	if len(parts) == 1 {
		return parts[0]
	}
	return phrase.New("§, §", parts[0], joined(parts[1:]))
}
