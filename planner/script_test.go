package planner

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/planner/explain"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/parse"
	"freshet/sql/types"
)

var update = flag.Bool("update", false, "rewrite the expectations in testdata/plans")

const separator = "\n----\n"

// TestScripts runs testdata/plans. A script is blocks between blank lines: comment
// lines, one statement, and after a line of four dashes what planning it gives.
// A block without dashes only has to succeed. CREATE adds to the catalog.
func TestScripts(t *testing.T) {
	for _, path := range scripts(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s, blocks := newSession(), readBlocks(t, path)
			for i, block := range blocks {
				input, want, checked := strings.Cut(block+"\n", separator)
				text := statementOf(input)
				if text == "" {
					continue
				}
				planned, err := s.run(t, text)
				if !checked {
					if err != nil {
						t.Fatalf("%s: %v", text, err)
					}
					continue
				}
				got := s.describe(text, planned, err)
				if blocks[i] = input + separator + got; got+"\n" != want && !*update {
					t.Errorf("%s\ngot:\n%s\nwant:\n%s", text, got, want)
				}
			}
			if *update {
				if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func scripts(t testing.TB) []string {
	paths, err := filepath.Glob("../testdata/plans/*.plan")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	return paths
}

func readBlocks(t testing.TB, path string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n\n")
}

func statementOf(input string) string {
	lines := slices.DeleteFunc(strings.Split(input, "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// session stands in for the engine: it keeps the catalog.
type session struct {
	Context
	nextID catalog.ID
	plans  map[catalog.ID]*plan.Plan
}

func newSession() *session {
	columns := []catalog.Column{{Name: "relation", Type: text}}
	system := new(catalog.Catalog).With(
		&catalog.Relation{ID: 1, Schema: catalog.SystemSchema, Name: "rejected_rows", Kind: catalog.System, Columns: columns, Retention: time.Hour},
		&catalog.Relation{ID: 2, Schema: catalog.SystemSchema, Name: "watermarks", Kind: catalog.System, Columns: columns},
	)
	s := &session{Context: Context{Catalog: system, Zone: time.UTC}, nextID: catalog.FirstUserID, plans: map[catalog.ID]*plan.Plan{}}
	s.Running = func(id catalog.ID) plan.Running { return plan.Running{Plan: s.plans[id]} }
	return s
}

func (s *session) run(t testing.TB, text string) (*Planned, error) {
	statements, err := parse.Statements(text)
	if err != nil || len(statements) != 1 {
		t.Fatalf("%s: %d statements, %v", text, len(statements), err)
	}
	if set, ok := statements[0].(*ast.Set); ok && set.Name.Name == "timezone" {
		s.Zone, err = types.LoadZone(set.Values[0])
		return nil, err
	} else if ok {
		s.RefuseUnbounded = set.Values[0] == "error"
		return nil, nil
	}
	planned, err := Plan(s.Context, statements[0])
	if err != nil {
		return nil, err
	}
	checkStatement(t, planned.Statement)
	if create, ok := planned.Statement.(*plan.Create); ok {
		create.Relation.ID, s.plans[s.nextID] = s.nextID, create.Plan
		s.Catalog, s.nextID = s.Catalog.With(create.Relation), s.nextID+1
	}
	return planned, nil
}

func (s *session) describe(text string, planned *Planned, err error) string {
	if err != nil {
		return describeError(text, sql.AsError(err))
	}
	var lines []string
	for _, n := range planned.Notices {
		lines = append(lines, "notice: "+n.Message)
	}
	if len(planned.Params) > 0 {
		lines = append(lines, fmt.Sprint("params: ", planned.Params))
	}
	if planned.Columns != nil {
		lines = append(lines, "returns: "+describeColumns(planned.Columns))
	}
	return strings.Join(append(lines, s.describeStatement(text, planned.Statement)...), "\n")
}

func (s *session) describeStatement(text string, statement plan.Statement) []string {
	switch st := statement.(type) {
	case *plan.Query:
		if values := st.Plan.Root().Values; values != nil && slices.Contains([]string{"SHOW", "EXPLAIN", "DESCRIBE"}, strings.Fields(text)[0]) {
			return describeRows(values.Rows)
		}
		return explain.Lines(st.Plan, s.Catalog, explain.Options{})
	case *plan.Write:
		return append([]string{fmt.Sprint(st.Kind, " ", st.Table.Name, " returning ", st.Returning)}, explain.Lines(st.Rows, s.Catalog, explain.Options{})...)
	case *plan.Create:
		if st.Plan == nil {
			return describeRelation(st.Relation)
		}
		return explain.Lines(st.Plan, s.Catalog, explain.Options{Streaming: true})
	case *plan.CopyIn:
		return []string{fmt.Sprint("COPY (", describeColumns(st.Columns), ") as ", st.Row)}
	case *plan.Subscribe:
		return []string{fmt.Sprintf("SUBSCRIBE %s snapshot=%t after=%v", st.Relation.Name, st.Snapshot, st.After)}
	}
	return []string{fmt.Sprintf("%T %+v", statement, statement)}
}

func describeRows(rows [][]*expr.Expr) (lines []string) {
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, string(cell.Vector().Bytes(0)))
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return lines
}

func describeColumns(columns []plan.Column) string {
	var parts []string
	for _, c := range columns {
		parts = append(parts, c.Name+" "+c.Type.String())
	}
	return strings.Join(parts, ", ")
}

func describeRelation(r *catalog.Relation) []string {
	lines := []string{fmt.Sprintf("%s %s append-only=%t key=%v retention=%v", r.Kind, r.Name, r.AppendOnly, r.Key, r.Retention)}
	for _, c := range r.Columns {
		line := "  " + c.Name + " " + c.Type.String()
		if c.NotNull {
			line += " not null"
		}
		if c.Default != nil {
			line += " default " + c.Default.String()
		}
		if c.Generated != nil {
			line += " as " + c.Generated.String()
		}
		if c.Watermarked {
			line += " watermarked"
		}
		lines = append(lines, line)
	}
	for _, c := range r.Checks {
		lines = append(lines, fmt.Sprint("  check ", c.Name, " ", c.Condition))
	}
	if r.Watermark != nil {
		lines = append(lines, fmt.Sprintf("  watermark %+v", *r.Watermark))
	}
	if r.Connector != nil {
		lines = append(lines, fmt.Sprintf("  connector %+v", *r.Connector))
	}
	return lines
}

// describeError quotes the text at the error's position.
func describeError(text string, e *sql.Error) string {
	line := fmt.Sprintf("error %s: %s", e.Code, e.Message)
	if e.Pos != sql.NoPos {
		line += fmt.Sprintf(" (at %q)", strings.Fields(string([]rune(text)[e.Pos-1:]))[0])
	}
	if e.Hint != "" {
		line += "\nhint: " + e.Hint
	}
	return line
}

func encode[T any](t testing.TB, value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
