//go:build integration

package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

func run(t *testing.T, cache string, args ...string) (string, error) {
	var out strings.Builder
	c := command()
	c.SetArgs(append([]string{"--freshet", blackbox.Command(t).Path, "--cache", cache, "--events", "50000", "--watch", "100ms"}, args...))
	c.SetOut(&out)
	c.SetErr(io.Discard)
	err := c.ExecuteContext(t.Context())
	return out.String(), err
}

func TestAllAnswersAreRight(t *testing.T) {
	if out, err := run(t, t.TempDir(), "--parts", "answers"); err != nil || !strings.Contains(out, "All 48 answers") {
		t.Fatal(out, err)
	}
}

func TestAWrongAnswerFailsTheRun(t *testing.T) {
	cache := t.TempDir()
	if _, err := run(t, cache, "--parts", "answers", "q2"); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(cache, "50000-at-200", "bid", "part-1"), 0); err != nil {
		t.Fatal(err)
	}
	if _, err := run(t, cache, "--parts", "answers", "q2"); err == nil || !strings.Contains(err.Error(), "50000-at-200 q2") {
		t.Fatalf("with half of the bids: %v", err)
	}
}

func TestEveryFigureIsPrinted(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	out, err := run(t, t.TempDir(), "--parts", "queries,untidy,latency,idle", "--chart", chart, "q4")
	if err != nil {
		t.Fatal(err)
	}
	expectRows(t, out, `q4( \| N){7}`, `Geometric mean( \| N){7}`, `q4( \| N){3}`, `From sending.*( \| N){2}`, `From a row.*( \| N){2}`, `200 views( \| N){2}`)
	if svg, err := os.ReadFile(chart); err != nil || !strings.Contains(string(svg), ">q4</text>") {
		t.Errorf("the chart: %s, %v", svg, err)
	}
}

// expectRows looks for rows of tables by patterns, in which N stands for a number.
func expectRows(t *testing.T, out string, rows ...string) {
	t.Helper()
	for _, row := range rows {
		if !regexp.MustCompile(`(?m)^\| ` + strings.ReplaceAll(row, "N", `[0-9.]+`) + ` \|$`).MatchString(out) {
			t.Errorf("no row like %s in\n%s", row, out)
		}
	}
}
