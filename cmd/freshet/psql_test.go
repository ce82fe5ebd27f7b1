//go:build integration

package main

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
)

func psql(t *testing.T, target string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "psql", append([]string{"--no-psqlrc", "--no-align", "--tuples-only", target}, args...)...)
}

// screen is the output of a running command.
type screen struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

func watch(t *testing.T, cmd *exec.Cmd) screen {
	t.Helper()
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stuck := time.AfterFunc(blackbox.Patience, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { stuck.Stop() })
	return screen{t, cmd, bufio.NewScanner(output)}
}

// await reads up to a line that matches, and returns its submatches.
func (s screen) await(pattern string) []string {
	s.t.Helper()
	var seen []string
	for s.lines.Scan() {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(s.lines.Text()); found != nil {
			return found
		}
		seen = append(seen, s.lines.Text())
	}
	s.t.Fatalf("no line matches /%s/:\n%s", pattern, strings.Join(seen, "\n"))
	return nil
}

func (s screen) interrupt() {
	if err := s.cmd.Process.Signal(os.Interrupt); err != nil {
		s.t.Fatal(err)
	}
}

// subscribe follows a relation with psql. Unless on a terminal, psql holds COPY
// data back until its buffer fills, so stdbuf makes it write lines.
func subscribe(t *testing.T, target, relation string) screen {
	args := psql(t, target, "--command", "COPY (SUBSCRIBE "+relation+") TO STDOUT").Args
	return watch(t, exec.CommandContext(t.Context(), "stdbuf", append([]string{"-oL"}, args...)...))
}

func TestPsqlSession(t *testing.T) {
	cmd := psql(t, blackbox.Start(t).URL())
	cmd.Stdin = strings.NewReader(`
CREATE TABLE t (id int PRIMARY KEY, name text);
COPY t FROM STDIN CSV;
1,one
2,"t,wo"
\.
\set FETCH_COUNT 1
SELECT * FROM t ORDER BY id;
\set FETCH_COUNT 0
\copy (SELECT name FROM t WHERE id = 2) TO pstdout CSV
SELECT id, name FROM t WHERE nme = 'é';
\echo :SERVER_VERSION_NUM :ENCODING :LAST_ERROR_SQLSTATE
`)
	output := watch(t, cmd)
	for _, line := range []string{
		"CREATE TABLE", "COPY 2", "1|one", "2|t,wo", `"t,wo"`, `ERROR:  column "nme" does not exist`,
		strings.Repeat(" ", len("LINE 1: SELECT id, name FROM t WHERE ")) + "^", "150000 UTF8 42703",
	} {
		output.await("^" + regexp.QuoteMeta(line) + "$")
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestPsqlSubscribes(t *testing.T) {
	server := blackbox.Start(t)
	conn := server.Connect()
	conn.Must("CREATE TABLE t (n int); CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM t; INSERT INTO t VALUES (1)")
	changes := subscribe(t, server.URL(), "v")
	changes.await(`^\d+\t1\t1$`)
	conn.Must("INSERT INTO t VALUES (2)")
	changes.await(`^\d+\t-1\t1$`)
	changes.await(`^\d+\t1\t3$`)
	changes.interrupt()
	changes.await("canceling statement due to user request")
	if err := changes.cmd.Wait(); changes.cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("psql: %v, want exit status 1", err)
	}
}

// The test does what the demo tells its reader to.
func TestDemoCanBeJoined(t *testing.T) {
	demo := watch(t, blackbox.Command(t, "demo"))
	dir := demo.await(`running in (.+), which`)[1]
	address := demo.await(`psql -h (\S+) -p (\d+)`)
	target := "postgres://" + address[1] + ":" + address[2]
	create := psql(t, target, "--command", demo.await(`CREATE MATERIALIZED VIEW totals .*`)[0])
	if output, err := create.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	totals := subscribe(t, target, "totals")
	demo.await(`^ *\d+ +1  \d{4}-.* coffee +\d+ +\d+\.\d\d$`)
	totals.await(`^\d+\t-1\tcoffee\t`)

	demo.interrupt()
	demo.await(`The sink wrote [1-9]\d* changes`)
	demo.await(`"diff":1.*"revenue"`)
	totals.await("terminating connection due to administrator command")
	_ = totals.cmd.Wait() // it has lost its server
	if err := demo.cmd.Wait(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("%s is left behind: %v", dir, err)
	}
}

func TestDemoEndsByItself(t *testing.T) {
	demo := watch(t, blackbox.Command(t, "demo", "--for", "100ms"))
	demo.await("The sink wrote")
	if err := demo.cmd.Wait(); err != nil {
		t.Error(err)
	}
}
