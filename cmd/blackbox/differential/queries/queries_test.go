package queries

import (
	"strings"
	"testing"
)

func scriptText(seed uint64, features []Feature) string {
	var text strings.Builder
	for _, s := range Script(seed, features) {
		if s.SQL != nil {
			text.WriteString(s.SQL.String() + ";\n")
		}
	}
	return text.String()
}

func TestEveryFormAppears(t *testing.T) {
	var all strings.Builder
	for seed := range uint64(100) {
		text := scriptText(seed, Features)
		if text != scriptText(seed, Features) {
			t.Fatalf("seed %d does not repeat", seed)
		}
		all.WriteString(text)
	}
	for form := range strings.SplitSeq("FULL JOIN|RIGHT JOIN|CROSS JOIN|NATURAL|USING (|LATERAL (|ASOF|NOT EXISTS|NOT IN (SELECT| ALL (SELECT|ARRAY(SELECT|"+
		"WITH cte|(VALUES|UNION|INTERSECT ALL|EXCEPT|FILTER|ROLLUP|CUBE|GROUPING SETS|grouping(|WITHIN GROUP|string_agg|WITH TIES|OFFSET|"+
		"DISTINCT ON|AS ranked|ROWS BETWEEN|RANGE BETWEEN|lag(|ORDINALITY|APPEND ONLY|DO UPDATE|TRUNCATE|ROLLBACK", "|") {
		if n := strings.Count(all.String(), form); n < 5 {
			t.Errorf("%q appears %d times", form, n)
		}
	}
}

func TestFeaturesCanBeLeftOut(t *testing.T) {
	for seed := range uint64(20) {
		if text := scriptText(seed, []Feature{Aggregates}); strings.Contains(text, " JOIN ") || strings.Contains(text, " OVER ") {
			t.Fatalf("seed %d:\n%s", seed, text)
		}
	}
}
