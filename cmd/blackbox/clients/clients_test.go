//go:build integration

package clients

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
)

const (
	python  = "/usr/bin/python3" // the one that has Debian's packages
	jdbcJar = "/usr/share/java/postgresql.jar"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// target is a server that has the schema of docs/clients.md.
type target struct {
	*blackbox.Server
	t *testing.T
}

func newTarget(t *testing.T, password string) target {
	var server *blackbox.Server
	if password == "" {
		server = blackbox.Start(t)
	} else {
		server = blackbox.StartWithPassword(t, password)
	}
	server.Connect().Must(blocks(t, "schema")[0].text)
	return target{server, t}
}

// bothWays runs a test without a password, and with one.
func bothWays(t *testing.T, test func(*testing.T, target)) {
	for name, password := range map[string]string{"open": "", "password": "sésame 1'2"} {
		t.Run(name, func(t *testing.T) { test(t, newTarget(t, password)) })
	}
}

// command returns a client that finds the server through its environment, and
// is killed if it gets stuck or outlives the test.
func (s target) command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), blackbox.Patience)
	s.t.Cleanup(cancel)
	host, port, _ := net.SplitHostPort(s.Addr)
	cache, err := os.UserCacheDir()
	if err != nil {
		s.t.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") }),
		"PGHOST="+host, "PGPORT="+port, "PGUSER=postgres", "PGDATABASE=freshet", "PGPASSWORD="+s.Password, "PSQLRC="+os.DevNull,
		"LC_ALL=C.UTF-8", "TZ=UTC", "PYTHONDONTWRITEBYTECODE=1", "NODE_PATH="+filepath.Join(cache, "freshet/node/node_modules"))
	return cmd
}

// run returns the output of a client that must succeed.
func (s target) run(name string, args ...string) string {
	s.t.Helper()
	output, err := s.command(name, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %q: %v (.ci/install installs the clients)\n%s", name, args, err, output)
	}
	return string(output)
}

func (s target) expectRows(query string, want ...string) {
	s.t.Helper()
	if got := s.Connect().Must(query).Rows; !slices.Equal(got, want) {
		s.t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

func interpreter(path string) []string {
	switch filepath.Ext(path) {
	case ".java":
		return []string{"java", "-XX:TieredStopAtLevel=1", "-cp", jdbcJar, path}
	case ".js":
		return []string{"node", path}
	case ".sh":
		return []string{"sh", "-c", `eval "exec $(cat "$0")"`, path}
	}
	return []string{python, path}
}

// Each program checks what it reads, and ends by writing one more order.
func TestDrivers(t *testing.T) {
	for _, file := range []string{"with_psycopg2.py", "with_psycopg3.py", "with_asyncpg.py", "with_sqlalchemy.py", "WithJDBC.java", "with_node.js"} {
		t.Run(file, func(t *testing.T) {
			bothWays(t, func(_ *testing.T, s target) {
				args := interpreter(filepath.Join("testdata", file))
				s.run(args[0], args[1:]...)
				s.expectRows("SELECT total FROM totals WHERE region = 'done'", "1.00")
			})
		})
	}
}

func TestPgbench(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script.sql")
	err := os.WriteFile(script, []byte(`\set id 100 + :client_id
BEGIN;
INSERT INTO orders VALUES (:id, 'bench', 1) ON CONFLICT (id) DO UPDATE SET amount = orders.amount + 1;
COMMIT;
UPDATE orders SET amount = amount + 1 WHERE id = 1;
SELECT total FROM totals WHERE region = 'bench';
`), 0o644)
	if err != nil {
		t.Fatal(err)
	}
	bothWays(t, func(_ *testing.T, s target) {
		for _, mode := range []string{"simple", "extended", "prepared"} {
			s.run("pgbench", "--no-vacuum", "--protocol", mode, "--client", "3", "--transactions", "10", "--file", script)
		}
		s.expectRows("SELECT * FROM totals ORDER BY 1", "bench 90.00", "east 100.00")
	})
}

type block struct{ language, text string }

// blocks returns the code in docs/clients.md that has a mark after its language.
func blocks(t *testing.T, mark string) (found []block) {
	page, err := os.ReadFile("../../../docs/clients.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range regexp.MustCompile("(?s)```(\\w+) "+mark+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		found = append(found, block{m[1], m[2]})
	}
	if len(found) == 0 {
		t.Fatalf("no code is marked %q", mark)
	}
	return found
}

func TestExamples(t *testing.T) {
	for _, example := range blocks(t, "example") {
		t.Run(example.language, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "Follow."+example.language)
			if err := os.WriteFile(path, []byte(example.text), 0o644); err != nil {
				t.Fatal(err)
			}
			args := interpreter(path)
			if example.language == "go" {
				args = []string{path + ".bin"}
				if output, err := exec.Command("go", "build", "-o", args[0], path).CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
			}
			bothWays(t, func(t *testing.T, s target) { followTotals(t, s, s.command(args[0], args[1:]...)) })
		})
	}
}

func followTotals(t *testing.T, s target, cmd *exec.Cmd) {
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it never ends by itself
	lines := bufio.NewScanner(output)
	expect := func(want string) {
		lines.Scan()
		if _, got, _ := strings.Cut(blackbox.Squeeze(lines.Text()), " "); got != want {
			t.Fatalf("got %q, want an epoch and %q", lines.Text(), want)
		}
	}
	expect("1 east 10.00")
	s.Connect().Must("INSERT INTO orders VALUES (2, 'east', 2.5)")
	expect("-1 east 10.00")
	expect("1 east 12.50")
}
