//go:build integration

package differential

import (
	"fmt"
	"slices"
	"testing"

	"freshet/cmd/blackbox/differential/phrase"
	"freshet/cmd/blackbox/differential/queries"
	"freshet/cmd/blackbox/differential/tpch"
)

// TestTPCH keeps each query as a view from before the data and as one from after
// it, and also runs it once.
func TestTPCH(t *testing.T) {
	const rounds = 8
	p, workload := &player{pair: startPair(t)}, tpch.NewWorkload(*firstSeed)
	play := func(s queries.Step) {
		if m := p.step(s); m != nil {
			t.Errorf("seed %d: %s", *firstSeed, m)
			p.views = slices.DeleteFunc(p.views, func(v queries.Step) bool { return v.Name == m.view })
		}
	}
	playQueries := func(action queries.Action, prefix string) {
		for i, query := range tpch.Queries() {
			play(queries.Step{Action: action, Name: fmt.Sprint(prefix, i+1), SQL: phrase.New(query)})
		}
	}
	p.must(tpch.Schema)
	playQueries(queries.View, "before_")
	p.must(workload.Load())
	ask(p.postgres, "ANALYZE")
	for i, query := range tpch.Queries() {
		if a := ask(p.postgres, query); len(a.rows) == 0 || a.rows[0] == "NULL" {
			t.Errorf("seed %d: query %d finds nothing: %s", *firstSeed, i+1, a)
		}
	}
	playQueries(queries.View, "after_")
	for round := range rounds {
		play(queries.Step{Action: queries.Write, SQL: phrase.New(workload.Round())})
		if round == rounds/2 {
			play(queries.Step{Action: queries.Crash, Workers: 3})
		}
	}
	playQueries(queries.Select, "")
	if len(p.views) != 2*22 || p.counts.Invalid > 0 {
		t.Errorf("%d views are left, and PostgreSQL refused %d statements", len(p.views), p.counts.Invalid)
	}
}
