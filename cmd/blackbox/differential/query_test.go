//go:build integration

package differential

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox/differential/phrase"
	"freshet/cmd/blackbox/differential/queries"
)

var (
	featureList = flag.String("features", "", "the query forms to use, with commas, out of "+fmt.Sprint(queries.Features)+" (default all)")
	shrinkTime  = flag.Duration("shrink", 30*time.Second, "how long to shrink one failing script")
)

func chosenFeatures(t *testing.T) (features []queries.Feature) {
	if *featureList == "" {
		return queries.Features
	}
	for name := range strings.SplitSeq(*featureList, ",") {
		if !slices.Contains(queries.Features, queries.Feature(name)) {
			t.Fatalf("unknown feature %q: choose from %v", name, queries.Features)
		}
		features = append(features, queries.Feature(name))
	}
	return features
}

func TestQueries(t *testing.T) {
	features := chosenFeatures(t)
	p, found := &player{pair: startPair(t)}, findings{}
	for seed := range found.seeds() {
		steps := queries.Script(seed, features)
		m := p.play(steps)
		for m != nil && m.got.failed() && found[m.kind()] { // look past an error that is reported already
			steps = slices.Delete(steps, m.step, m.step+1)
			m = p.play(steps)
		}
		if m == nil {
			continue
		}
		workers, counts := p.workers, p.counts
		steps, m = p.shrink(steps, m)
		if p.counts = counts; m.got.failed() {
			found[m.kind()] = true
		} else {
			found[m.query] = true
		}
		t.Errorf("seed %d, %d workers:\n%s%s", seed, workers, replay(steps), m)
	}
	t.Logf("%+v", p.counts)
	if c := p.counts; c.Queries > 100 && (c.Invalid > c.Queries/5 || c.WithRows < c.Comparisons/3) {
		t.Error("too many queries were invalid or empty to prove much")
	}
}

// rareQueries once failed, and come up too seldom for a brief random run.
var rareQueries = []string{
	"SELECT * FROM t0 FULL JOIN (SELECT a AS c, b AS d FROM t1) AS r ON a = c AND b IN (SELECT b FROM t1 AS x WHERE x.a <> d)",
	"SELECT x.a, y.b, count(*) FROM t0 x FULL JOIN t0 y ON x.a = y.b AND NOT EXISTS (SELECT FROM t1 WHERE a = x.b AND b > y.a) GROUP BY 1, 2",
	`SELECT a, (SELECT count(*) FROM (SELECT * FROM t1 WHERE b >= t0.b) x
		FULL JOIN t1 y ON x.a = y.b AND (SELECT max(b) FROM t1 WHERE a = x.b AND b <> y.a) > 0) FROM t0`,
}

// TestRareQueries puts them in the place of the queries of random scripts.
func TestRareQueries(t *testing.T) {
	p := &player{pair: startPair(t)}
	for seed := range uint64(4) {
		var steps []queries.Step
		for _, s := range queries.Script(seed, nil) {
			if s.Action == queries.Define || s.Action == queries.Write && !strings.Contains(s.SQL.String(), "generate_series") {
				steps = append(steps, s)
			}
		}
		firstWrite := slices.IndexFunc(steps, func(s queries.Step) bool { return s.Action == queries.Write })
		for i, query := range rareQueries {
			steps = slices.Insert(steps, firstWrite, queries.Step{Action: queries.View, Name: fmt.Sprint("v", i), SQL: phrase.New(query)})
			steps = append(steps, queries.Step{Action: queries.Select, SQL: phrase.New(query)})
		}
		if m := p.play(steps); m != nil {
			t.Errorf("%s%s", replay(steps[:m.step+1]), m)
		}
	}
	if p.counts.Invalid > 0 || p.counts.WithRows < p.counts.Comparisons/2 {
		t.Errorf("too little was compared: %+v", p.counts)
	}
}

// mismatch is a statement on which the servers differ.
type mismatch struct {
	step      int
	statement string
	view      string // the one read, if any
	query     string // behind the statement
	got, want answer
}

var particulars = regexp.MustCompile(`"[^"]*"|\d+`)

// kind is the same for mismatches that probably have one cause.
func (m *mismatch) kind() string {
	return m.got.code + particulars.ReplaceAllString(m.got.message, "")
}

func (m *mismatch) String() string {
	return fmt.Sprintf("-- differs: %.60s\n-- Freshet:    %s\n-- PostgreSQL: %s", m.statement, m.got, m.want)
}

// player plays scripts on both servers.
type player struct {
	*pair
	views  []queries.Step
	counts struct{ Queries, Invalid, Comparisons, WithRows int }
}

// play runs steps up to the first mismatch, and drops what they created.
func (p *player) play(steps []queries.Step) (m *mismatch) {
	p.views = nil
	for i := 0; i < len(steps) && m == nil; i++ {
		if m = p.step(steps[i]); m != nil {
			m.step = i
		}
	}
	drop := phrase.New("DROP TABLE IF EXISTS " + strings.Join(queries.Tables, ", "))
	for _, s := range steps {
		if s.Action == queries.View {
			drop = phrase.New("DROP §VIEW IF EXISTS "+s.Name+"; §", materialized, drop)
		}
	}
	if failure := p.execute(drop); failure != nil {
		p.replaceFreshet()
		failure.step = len(steps) - 1
		return cmp.Or(m, failure)
	}
	return m
}

var materialized = phrase.New("MATERIALIZED ").Meaning(phrase.New(""))

func (p *player) step(s queries.Step) (m *mismatch) {
	switch s.Action {
	case queries.Select, queries.SortedSelect:
		p.counts.Queries++
		return p.compareQuery(s.SQL, s.Action == queries.SortedSelect)
	case queries.Define:
		return p.execute(s.SQL)
	case queries.Write:
		m = p.execute(s.SQL)
	case queries.View:
		p.counts.Queries++
		before := len(p.views)
		if m = p.createView(s); m == nil {
			m = p.compareViews(p.views[before:])
		}
		return m
	case queries.Crash:
		p.crash(s.Workers)
	}
	if m != nil {
		return m
	}
	return p.compareViews(p.views)
}

// execute compares the success of statements that return no rows. Freshet does
// not see those that PostgreSQL finds invalid, as shrinking makes many.
func (p *player) execute(statements *phrase.Phrase) *mismatch {
	want := ask(p.postgres, statements.ForPostgres())
	if want.failed() {
		ask(p.postgres, "ROLLBACK")
		if !strings.HasPrefix(want.code, "23") {
			p.counts.Invalid++
			return nil
		}
	}
	got := ask(p.freshet, statements.String())
	if got.failed() {
		ask(p.freshet, "ROLLBACK")
	}
	if got.code != want.code {
		return &mismatch{statement: statements.String(), got: got, want: want}
	}
	return nil
}

func createView(s queries.Step) *phrase.Phrase {
	return phrase.New("CREATE §VIEW "+s.Name+" AS §", materialized, s.SQL)
}

func (p *player) createView(s queries.Step) *mismatch {
	invalid := p.counts.Invalid
	// PostgreSQL refuses some joins only when it plans them.
	if ask(p.postgres, "EXPLAIN "+s.SQL.ForPostgres()).failed() {
		p.counts.Invalid++
		return nil
	}
	m := p.execute(createView(s))
	if m == nil && p.counts.Invalid == invalid {
		p.views = append(p.views, s)
	}
	return m
}

func (p *player) compareViews(views []queries.Step) *mismatch {
	for _, view := range views {
		if m := p.compareQuery(phrase.New("SELECT * FROM "+view.Name), false); m != nil {
			m.view, m.query = view.Name, view.SQL.String()
			return m
		}
	}
	return nil
}

func (p *player) compareQuery(query *phrase.Phrase, sorted bool) *mismatch {
	want := ask(p.postgres, query.ForPostgres())
	if want.failed() {
		p.counts.Invalid++
		return nil
	}
	if p.counts.Comparisons++; len(want.rows) > 0 {
		p.counts.WithRows++
	}
	got := ask(p.freshet, query.String())
	if !sorted {
		slices.Sort(got.rows)
		slices.Sort(want.rows)
	}
	if !got.equal(want) {
		return &mismatch{statement: query.String(), query: query.String(), got: got, want: want}
	}
	return nil
}
