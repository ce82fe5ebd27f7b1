package planner

import (
	"fmt"
	"strings"
	"testing"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
)

// nest returns format applied n times to its own result. It also gets the level, from n down to 1.
func nest(format, innermost string, n int) string {
	for level := n; level > 0; level-- {
		innermost = fmt.Sprintf(format, innermost, level, level-1)
	}
	return innermost
}

// Each shape would take exponential time or space if a subtree were copied for each use.
func TestPlansGrowInProportion(t *testing.T) {
	const n, nodesPerLevel = 24, 30
	for name, query := range map[string]string{
		"joins":      "SELECT 1 FROM t t0" + nest(", t t%[2]d%[1]s", "", n) + " WHERE " + nest("t%[2]d.id = t%[3]d.v AND %[1]s", "true", n),
		"scalars":    "SELECT " + nest("(SELECT max(id) FROM t WHERE v < t0.v + %[2]d), %[1]s", "1", n) + " FROM t t0",
		"correlated": "SELECT 1 FROM t t0 WHERE " + nest("v > (SELECT count(*) FROM t t%[2]d WHERE id < t%[3]d.id AND %[1]s)", "v = t0.v", n),
		"not in":     "SELECT 1 FROM t WHERE " + nest("v NOT IN (SELECT v + %[2]d FROM t WHERE %[1]s)", "true", n),
		"ctes":       "WITH c0 AS (SELECT DISTINCT v FROM t)" + nest(", c%[2]d AS (SELECT a.v FROM c%[3]d a JOIN c%[3]d b ON a.v < b.v)%[1]s", "", n) + fmt.Sprint(" TABLE c", n),
	} {
		t.Run(name, func(t *testing.T) {
			planned, err := sessionWithTable(t).run(t, query)
			if err != nil {
				t.Fatal(err)
			}
			if nodes := len(planned.Statement.(*plan.Query).Plan.Nodes); nodes > n*nodesPerLevel {
				t.Errorf("%d levels take %d nodes", n, nodes)
			}
		})
	}
}

func TestTooManyJoinsAreRefused(t *testing.T) {
	for name, query := range map[string]string{
		"joins":             "SELECT 1 FROM t" + nest(", t t%[2]d%[1]s", "", logical.MaxJoins+1),
		"subqueries":        "SELECT 1" + strings.Repeat(", (SELECT 1)", logical.MaxJoins+1),
		"correlated not in": "SELECT 1 FROM t t0 WHERE " + nest("v NOT IN (SELECT v FROM t t%[2]d WHERE id < t%[3]d.id AND %[1]s)", "true", 24),
	} {
		if _, err := sessionWithTable(t).run(t, query); err == nil || sql.AsError(err).Code != sql.StatementTooComplex {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func sessionWithTable(t testing.TB) *session {
	s := newSession()
	if _, err := s.run(t, "CREATE TABLE t (id int PRIMARY KEY, v int)"); err != nil {
		t.Fatal(err)
	}
	return s
}
