package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
)

// refusal runs serve, which must fail, and returns what it printed.
func refusal(t *testing.T, env string, args ...string) string {
	t.Helper()
	cmd := blackbox.Command(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--http", ""}, args...)...)
	cmd.Env = append(cmd.Env, strings.Fields(env)...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("serve %v: %v, want exit status 1\n%s", args, err, output)
	}
	for line := range bytes.Lines(output) {
		if entry := (struct{ Level, Error string }{}); json.Unmarshal(line, &entry) == nil && entry.Level == "fatal" {
			return "freshet: " + entry.Error // as on a terminal
		}
	}
	return string(output)
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeRefuses(t *testing.T) {
	t.Parallel()
	running := blackbox.Start(t)
	for _, c := range []struct{ env, args, want string }{
		{"", "", "--data is required"},
		{"", "--data d --workers 0", "--workers must be from 1 to 256"},
		{"", "--data d --memory 1MiB", "at least 16MiB"},
		{"", "--data d --memory lots", "such as 512MiB"},
		{"", "--data d --files missing", "not a directory"},
		{"", "--data d --backup b", "neither s3://BUCKET/PREFIX nor file://DIR"},
		{"", "--data d --init missing.sql", "missing.sql"},
		{"", "--data d --listen " + running.Addr, "--listen: .* in use"},
		{"", "--data " + running.Data, regexp.QuoteMeta(running.Data)},
		{"FRESHET_DATA=d FRESHET_CLUSTER=c", "", "--cluster needs --backup"},
		{"FRESHET_DATA=d FRESHET_GRACE=1m", "", "--grace needs --cluster"},
		{"FRESHET_DATA=d FRESHET_BACKUP=file://b FRESHET_CLUSTER=c", "", "the address of etcd must be like"},
		{"FRESHET_DATA=d FRESHET_BACKUP=file://b FRESHET_CLUSTER=http://127.0.0.1:1 FRESHET_LEASE_TIMEOUT=2500ms", "", "whole seconds"},
		{"FRESHET_DATA=d FRESHET_BACKUP=file://b FRESHET_CLUSTER=http://127.0.0.1:1 FRESHET_CLUSTER_SECRET=short", "", "at least 16 bytes"},
		{"FRESHET_DATA=d FRESHET_BACKUP=file://b FRESHET_CLUSTER=http://127.0.0.1:1 FRESHET_NODE_NAME=a/b", "", "--node-name can have"},
		{"FRESHET_CHECKPOINT_INTERVAL=soon", "", "FRESHET_CHECKPOINT_INTERVAL: invalid"},
		{"FRESHET_DATA=d FRESHET_WORKERS=2", "--workers 999", "--workers must be"},
	} {
		if got := refusal(t, c.env, strings.Fields(c.args)...); !regexp.MustCompile("freshet: .*" + c.want).MatchString(got) {
			t.Errorf("%s serve %s: got %q, want /%s/", c.env, c.args, got, c.want)
		}
	}
}

func TestOnlyLoopbackIsAllowed(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		if _, err := (&serveOptions{data: t.TempDir()}).resolve(address); (err == nil) != allowed {
			t.Errorf("%s: got %v, want allowed = %v", address, err, allowed)
		}
	}
}

func TestHealth(t *testing.T) {
	t.Parallel()
	server := blackbox.Start(t)
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/other": 404} {
		response, err := http.Get("http://" + server.HTTP + path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s: status %d, want %d", path, response.StatusCode, want)
		}
	}
}

func TestStopTellsClients(t *testing.T) {
	t.Parallel()
	profile := filepath.Join(t.TempDir(), "cpu.prof")
	server := blackbox.Start(t, "--cpu-profile", profile)
	idle, writing, following := server.Connect(), server.Connect(), server.Connect()
	idle.Must("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	writing.Must("BEGIN; INSERT INTO t VALUES (2); DECLARE c CURSOR FOR SUBSCRIBE t")
	results := following.Exec(t.Context(), "SUBSCRIBE t")
	if !results.NextResult() || !results.ResultReader().NextRow() {
		t.Fatal("no first row:", results.Close())
	}

	server.Stop()
	_, idleErr := idle.ReceiveMessage(t.Context())
	_, writingErr := writing.ReceiveMessage(t.Context())
	_, followingErr := results.ResultReader().Close()
	for _, err := range []error{idleErr, writingErr, followingErr} {
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != "57P01" {
			t.Errorf("got %v, want 57P01", err)
		}
	}
	if info, err := os.Stat(profile); err != nil || info.Size() == 0 {
		t.Errorf("no CPU profile: %v", err)
	}
	server.Start()
	if got := server.Connect().Must("SELECT n FROM t").Rows; !slices.Equal(got, []string{"1"}) {
		t.Errorf("got %v, want only the committed row", got)
	}
}

func TestInitRunsOnce(t *testing.T) {
	t.Parallel()
	server := blackbox.Start(t, "--init", writeFile(t, "init.sql", `
		CREATE TABLE t (n int);
		INSERT INTO t VALUES (1), (2);
		CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM t;`))
	server.Crash()
	server.Start()
	if got := server.Connect().Must("SELECT * FROM v").Rows; !slices.Equal(got, []string{"3"}) {
		t.Errorf("got %v, want 3", got)
	}
}

func TestFailedInitIsNotForgotten(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	for _, c := range []struct{ script, want string }{
		{"SELECT 'é';\n\nSELEKT;", "init.sql:3: syntax error"},
		{"CREATE TABLE t (n int);\nSELECT\nm FROM t;", `init.sql:3: column "m" does not exist`},
		{"SELECT 1", "--init did not finish"},
	} {
		if got := refusal(t, "", "--data", data, "--init", writeFile(t, "init.sql", c.script)); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.script, got, c.want)
		}
	}
}

func TestVersion(t *testing.T) {
	output, err := blackbox.Command(t, "version").Output()
	if err != nil || !regexp.MustCompile(`^freshet \S+ \(go`).Match(output) {
		t.Errorf("got %q, %v", output, err)
	}
}
