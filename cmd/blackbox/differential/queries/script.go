package queries

import (
	"fmt"
	"slices"

	"freshet/cmd/blackbox/differential/phrase"
)

// Action is what a step does.
type Action uint8

// The actions. Every view is due for comparison after a View, a Write or a Crash.
const (
	Define       Action = iota // runs DDL
	View                       // creates the view Name of the query
	Write                      // runs a transaction, which may violate a constraint
	Select                     // compares the query's rows as a bag
	SortedSelect               // compares them in order
	Crash                      // kills the server, and starts it with Workers
)

// Step is one step of a script.
type Step struct {
	Action  Action
	SQL     *phrase.Phrase
	Name    string
	Workers int
}

// Tables are the names that a script may give its tables.
var Tables = []string{"t0", "t1", "t2", "t3"}

const (
	rounds        = 10
	viewsAtStart  = 4
	maxQueryDepth = 4
)

// Script returns tables, views over them from before and after their data,
// one-off queries, and rounds of writes. It uses a random part of the features,
// since a few forms meet more often by themselves.
func Script(seed uint64, features []Feature) (steps []Step) {
	g := &generator{Dice: phrase.NewDice(seed)}
	g.scale = phrase.Pick(g.Dice, scales)
	share := phrase.Pick(g.Dice, []int{50, 75, 100})
	g.features = slices.DeleteFunc(slices.Clone(features), func(Feature) bool { return !g.Percent(share) })
	for _, name := range Tables[:g.Between(2, len(Tables))] {
		steps = append(steps, Step{Action: Define, SQL: g.createTable(name)})
	}
	if g.Percent(30) {
		steps = append(steps, Step{Action: Define, SQL: g.Fill("CREATE INDEX by_value ON ‹t0¦t1› (‹b¦s¦b, n›)", nil)})
	}
	for range viewsAtStart {
		steps = append(steps, g.view())
	}
	for _, t := range g.tables {
		if g.Percent(85) {
			steps = append(steps, Step{Action: Write, SQL: phrase.List("; ", g.insert(t), g.bulkInsert(t))})
		}
	}
	for range rounds {
		steps = append(steps, g.round()...)
	}
	return steps
}

func (g *generator) round() []Step {
	views := g.named
	g.named = g.named[:len(g.tables)] // inside a transaction, a view lags behind PostgreSQL's
	steps := []Step{{Action: Write, SQL: g.transaction()}}
	g.named = views
	if g.Percent(35) {
		steps = append(steps, g.view())
	}
	if g.Percent(40) {
		steps = append(steps, Step{Action: Select, SQL: g.topQuery()})
	}
	if g.Percent(15) {
		steps = append(steps, Step{Action: SortedSelect, SQL: phrase.New("SELECT * FROM (§) AS result ORDER BY §", g.topQuery(), g.totalOrder(columns))})
	}
	if g.Percent(4) {
		steps = append(steps, Step{Action: Define, SQL: phrase.New("CHECKPOINT").Meaning(phrase.New("SELECT"))})
	}
	if g.Percent(4) {
		steps = append(steps, Step{Action: Crash, Workers: g.Between(1, 5)})
	}
	return steps
}

func (g *generator) topQuery() *phrase.Phrase {
	g.scans, g.names = 0, 0
	return g.query(scope{depth: g.Between(2, maxQueryDepth)})
}

func (g *generator) view() Step {
	step := Step{Action: View, SQL: g.topQuery(), Name: fmt.Sprint("v", len(g.named)-len(g.tables))}
	g.named = append(g.named, named{step.Name, g.scans})
	return step
}
