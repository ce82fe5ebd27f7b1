package parse_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/sql"
	"freshet/sql/parse"
)

var update = flag.Bool("update", false, "rewrite the expectations in testdata")

// A script in testdata has one input a line, each followed by its outcome on a
// line that starts with a tab. Blank lines and lines that start with # are kept.
type script struct {
	path  string
	lines []string
}

func readScripts(t testing.TB) []script {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	var scripts []script
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		scripts = append(scripts, script{path, strings.Split(string(data), "\n")})
	}
	return scripts
}

func isInput(line string) bool { return line != "" && line[0] != '#' && line[0] != '\t' }

func outcome[T any](tree T, err error) string {
	if err == nil {
		return show(tree)
	}
	e := sql.AsError(err)
	return strings.TrimSpace(fmt.Sprintf("ERROR %s at %d: %s  %s", e.Code, e.Pos, e.Message, e.Hint))
}

func (s script) run(input string) string {
	switch filepath.Base(s.path) {
	case "expressions.txt":
		return outcome(parse.Expression(input))
	case "types.txt":
		return outcome(parse.Type(input))
	case "names.txt":
		return outcome(parse.Name(input))
	}
	stmts, err := parse.Statements(input)
	if len(stmts) == 1 {
		return show(stmts[0])
	}
	return outcome(stmts, err)
}

func TestScripts(t *testing.T) {
	for _, s := range readScripts(t) {
		var rewritten []string
		for i, line := range s.lines {
			if !strings.HasPrefix(line, "\t") {
				rewritten = append(rewritten, line)
			}
			if !isInput(line) {
				continue
			}
			got := "\t" + s.run(line)
			rewritten = append(rewritten, got)
			if want := s.lines[min(i+1, len(s.lines)-1)]; got != want && !*update {
				t.Errorf("%s:%d: %s\n got%s\nwant%s", s.path, i+1, line, got, want)
			}
		}
		if *update {
			if err := os.WriteFile(s.path, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}
