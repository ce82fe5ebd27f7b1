package pgcatalog

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"freshet/sql/fn"
)

var update = flag.Bool("update", false, "rewrite the functions in docs/catalog.md")

// Each function that docs/functions.md lacks is this package's, and ends docs/catalog.md.
func TestReference(t *testing.T) {
	const path, heading = "../../docs/catalog.md", "| Name | Signatures | Meaning |\n| --- | --- | --- |\n"
	general, err := os.ReadFile("../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page, _, _ := strings.Cut(string(stored), heading)
	page += heading
	for _, name := range fn.Names() {
		if !strings.Contains(string(general), "`"+strings.ReplaceAll(name, "|", `\|`)+"`") {
			page += referenceRow(name, fn.Overloads(name))
		}
	}
	for _, p := range routines().all {
		if columns := fn.ListColumns[p.name]; columns != nil {
			page += fmt.Sprintf("| `%s` † | (%s) → rows of %s | %s |\n", p.name, p.arguments(), strings.Join(columns, ", "), p.doc)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(stored) != page {
		t.Errorf("%s is stale: run this test with -update", path)
	}
}

func referenceRow(name string, overloads []*fn.Function) string {
	var forms []string
	for _, f := range overloads {
		forms = append(forms, strings.TrimPrefix(f.Signature(), name))
	}
	if strings.HasPrefix(name, "has_") || name == "pg_has_role" {
		forms = []string{"([user,] object, privileges)"}
		if name == "has_column_privilege" {
			forms = []string{"([user,] relation, column, privileges)"}
		}
	}
	first, mark := overloads[0], ""
	if first.Volatility > fn.Zoned {
		mark = " †"
	}
	result := first.ID()[strings.LastIndex(first.ID(), ")")+1:]
	return fmt.Sprintf("| `%s`%s | %s → %s | %s |\n", name, mark, strings.Join(slices.Compact(forms), ", "), result, first.Doc)
}
