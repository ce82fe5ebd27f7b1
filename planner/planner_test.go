package planner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/parse"
)

const events = `CREATE TABLE e (k text, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '1 second') APPEND ONLY`

func (s *session) must(t testing.TB, text string) plan.Statement {
	t.Helper()
	planned, err := s.run(t, text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return planned.Statement
}

func viewPlan(t *testing.T, query string) *plan.Plan {
	t.Helper()
	s := newSession()
	s.must(t, events)
	return s.must(t, "CREATE MATERIALIZED VIEW m AS "+query).(*plan.Create).Plan
}

// watermarkOf follows the marks of a plan whose scans are all at one watermark.
func watermarkOf(p *plan.Plan, n *plan.Node, column int, scanned int64) (int64, bool) {
	for _, mark := range n.Marks {
		if mark.Column != column {
			continue
		}
		least := scanned
		for i, term := range mark.Terms {
			below, _ := watermarkOf(p, p.Nodes[n.Inputs[term.Input]], term.Column, scanned)
			if below += term.ShiftMicros; i == 0 || below < least {
				least = below
			}
		}
		return least, true
	}
	return 0, false
}

func TestWatermarkShifts(t *testing.T) {
	const second, scanned = 1_000_000, 60_000_000
	const hop = " FROM HOP(e, ts, '2 seconds', '10 seconds')"
	for query, want := range map[string]int64{
		"SELECT ts - INTERVAL '5 seconds' FROM e":                                        scanned - 5*second,
		"SELECT INTERVAL '3 seconds' + ts - INTERVAL '1 second' FROM e":                  scanned + 2*second,
		"SELECT ts + '1 second' FROM e UNION ALL SELECT ts - INTERVAL '1 second' FROM e": scanned - second,
		// The window that ends at the watermark has closed, and the next may end just after.
		"SELECT window_end" + hop:                             scanned + 1,
		"SELECT window_start" + hop:                           scanned + 1 - 10*second,
		"SELECT window_end, count(*)" + hop + " GROUP BY 1":   scanned + 1,
		"SELECT window_time, count(*)" + hop + " GROUP BY 1":  scanned,
		"SELECT window_start, count(*)" + hop + " GROUP BY 1": scanned + 1 - 10*second,
		"SELECT ts, count(*) FROM e GROUP BY 1":               scanned,
	} {
		p := viewPlan(t, query)
		if got, marked := watermarkOf(p, p.Root(), 0, scanned); !marked || got != want {
			t.Errorf("%s: watermark %d (marked: %t), want %d", query, got, marked, want)
		}
	}
}

func TestSignatureFollowsWhatFillsTheState(t *testing.T) {
	signature := func(query string) string {
		for _, n := range viewPlan(t, query).Nodes {
			if len(n.State) > 0 {
				return n.State[0].Signature
			}
		}
		t.Fatalf("%s keeps no state", query)
		return ""
	}
	base := signature("SELECT k, sum(v) FROM e WHERE v > 0 GROUP BY k")
	for query, same := range map[string]bool{
		"SELECT sum(x.v) * 10 AS total, k AS name FROM e x WHERE v > 0 GROUP BY 2": true,
		"SELECT k, sum(v) FROM e WHERE v > 0 GROUP BY k HAVING sum(v) > 3":         true,
		"SELECT k, sum(v) FROM e WHERE v > 1 GROUP BY k":                           false,
		"SELECT k, max(v) FROM e WHERE v > 0 GROUP BY k":                           false,
	} {
		if got := signature(query) == base; got != same {
			t.Errorf("%s: same signature is %t, want %t", query, got, same)
		}
	}
}

// A literal in INSERT ... VALUES takes a fast path, and one in INSERT ... SELECT
// does not.
func TestStoredLiteralsEqualCasts(t *testing.T) {
	literals := []string{
		"NULL", "true", "0", "-0", "-0.0", "007", "2.5", "1e3", "1e-50", "40000", "3000000000", "99999999999999999999",
		"''", "'1'", "' 12 '", "'abcdef'", "'ab    '", "'t'", "'2024-02-29 10:00:00.5'", "'{1}'", "'NaN'", "'1 day'",
	}
	seed := rand.Uint64()
	random := rand.New(rand.NewPCG(seed, 0))
	for range 20 {
		literals = append(literals, fmt.Sprintf("%.*f", random.IntN(12), random.NormFloat64()*1000))
	}
	for _, columnType := range []string{
		"bool", "smallint", "int", "bigint", "real", "float8", "numeric", "numeric(5,2)", "text", "varchar(3)", "char(3)",
		"date", "timestamp(0)", "timestamptz", "interval", "jsonb", "int[]",
	} {
		s := newSession()
		s.must(t, "CREATE TABLE t (c "+columnType+")")
		for _, literal := range literals {
			fast, plain := s.inserted(t, "VALUES ("+literal+")"), s.inserted(t, "SELECT "+literal)
			if !expr.Equal(fast, plain) {
				t.Errorf("seed %d: %s as %s is %v, and by a cast %v", seed, literal, columnType, fast, plain)
			}
		}
	}
}

// inserted returns the one value that a query inserts into t, or nil for an error.
func (s *session) inserted(t *testing.T, query string) *expr.Expr {
	planned, err := s.run(t, "INSERT INTO t "+query)
	if err != nil {
		return nil
	}
	return exprsOf(planned.Statement.(*plan.Write).Rows.Root())[0]
}

func TestLimits(t *testing.T) {
	numbered := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i+1, i)
		}
		return text.String()
	}
	for name, c := range map[string]struct {
		text string
		want sql.Code
	}{
		"doubling CTEs":    {"WITH c0 AS (SELECT 1)" + numbered(40, ", c%d AS (TABLE c%[2]d UNION ALL TABLE c%[2]d)") + " TABLE c40", sql.StatementTooComplex},
		"doubling BETWEEN": {"SELECT " + strings.Repeat("(", 40) + "(v > 0)" + strings.Repeat(" BETWEEN false AND true)", 40) + " FROM e", sql.StatementTooComplex},
		"select list":      {"SELECT 0" + numbered(2000, ", %d - %d"), sql.TooManyColumns},
		"group keys":       {"SELECT 0 FROM e GROUP BY v" + numbered(2000, ", %d + %d"), sql.TooManyColumns},
		"columns":          {"CREATE TABLE wide (c int" + numbered(2000, ", c%d_%d int") + ")", sql.TooManyColumns},
	} {
		s := newSession()
		s.must(t, events)
		if _, err := s.run(t, c.text); err == nil || sql.AsError(err).Code != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

// FuzzPlan checks that any statement gives a sound plan or a user's error.
func FuzzPlan(f *testing.F) {
	s := newSession()
	s.must(f, events)
	s.must(f, "CREATE TABLE t (id int PRIMARY KEY, g text, v bigint, n numeric)")
	s.must(f, "CREATE SOURCE s (k text, v int, note text, ts timestamp(3), WATERMARK FOR ts AS ts) WITH (connector = 'file')")
	for _, path := range scripts(f) {
		for _, block := range readBlocks(f, path) {
			input, _, _ := strings.Cut(block, separator)
			f.Add(statementOf(input))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		statements, _ := parse.Statements(text)
		for _, statement := range statements {
			planned, err := Plan(s.Context, statement)
			if err == nil {
				checkStatement(t, planned.Statement)
			} else if sql.AsError(err).Code == sql.InternalError {
				t.Errorf("%s: %v", text, err)
			}
		}
	})
}

func benchmarkPlan(b *testing.B, text string) {
	s := newSession()
	s.must(b, "CREATE TABLE t (id int PRIMARY KEY, g text, v bigint, ts timestamptz)")
	statements, err := parse.Statements(text)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Plan(s.Context, statements[0]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkInsert100000Rows(b *testing.B) {
	const row = "(12345, 'some text', 67890, '2024-06-01 12:00:00+00')"
	benchmarkPlan(b, "INSERT INTO t VALUES "+row+strings.Repeat(", "+row, 99_999))
}

func BenchmarkPointQuery(b *testing.B) { benchmarkPlan(b, "SELECT g, v FROM t WHERE id = 7") }
