package bind

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/aggregates.md")

const (
	referencePath   = "../../docs/aggregates.md"
	referenceHeader = `# Aggregate functions

Each works in views under inserts and deletes, and takes DISTINCT, FILTER and ORDER BY as in
PostgreSQL. For those marked ‡, the last argument is written as ` + "`WITHIN GROUP (ORDER BY ...)`" + `.
` + "`go test ./planner/bind -run Reference -update`" + ` writes this page from the binder's table.

| Name | Signatures | Meaning |
| --- | --- | --- |
`
)

func TestReference(t *testing.T) {
	page := referenceHeader
	for _, name := range slices.Sorted(maps.Keys(aggregates)) {
		var forms []string
		a, mark := aggregates[name], ""
		for _, f := range a.overloads {
			_, result, _ := strings.Cut(f.ID(), ")")
			forms = append(forms, strings.TrimPrefix(f.Signature(), f.Name)+" → "+result)
		}
		if a.withinGroup {
			mark = " ‡"
		}
		page += fmt.Sprintf("| `%s`%s | %s | %s |\n", name, mark, strings.Join(forms, "; "), a.overloads[0].Doc)
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(referencePath); err != nil || string(stored) != page {
		t.Errorf("%s is stale (%v): run this test with -update", referencePath, err)
	}
}
