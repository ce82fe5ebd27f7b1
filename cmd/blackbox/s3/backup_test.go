//go:build integration

package s3

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"freshet/cmd/blackbox"
)

// place is where backups go.
type place struct {
	root   string
	env    []string
	outage func() (end func())
}

func (s *store) place() place {
	return place{
		root: "s3://" + bucket + "/backups",
		env:  s.Env(),
		outage: func() func() {
			s.Stop(syscall.SIGKILL)
			return s.start
		},
	}
}

// serve starts a server on an empty directory.
func (p place) serve(t testing.TB, name string, flags ...string) *blackbox.Server {
	server := blackbox.New(t, append(flags, "--backup", p.root+"/"+name)...)
	server.Env = p.env
	server.Start()
	return server
}

func (p place) command(t *testing.T, args ...string) (string, error) {
	cmd := blackbox.Command(t, args...)
	cmd.Env = append(cmd.Env, p.env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestBackupInAFolder(t *testing.T) {
	root := filepath.Join(t.TempDir(), "backups")
	place{root: "file://" + root, outage: func() func() {
		must(t, os.Rename(root, root+".away"))
		return func() { must(t, os.Rename(root+".away", root)) }
	}}.test(t)
}

func TestBackupInS3(t *testing.T) { startStore(t).place().test(t) }

func (p place) test(t *testing.T) {
	t.Run("kills", p.testKills)
	t.Run("two servers", p.testTwoServers)
	t.Run("outage", p.testOutage)
}

func number(t *testing.T, conn *blackbox.Conn, query string) int {
	t.Helper()
	n, err := strconv.Atoi(conn.Must(query).Rows[0])
	must(t, err)
	return n
}

func awaitRows(t *testing.T, conn *blackbox.Conn, query string, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(blackbox.Patience); time.Now().Before(deadline) && !slices.Equal(conn.Must(query).Rows, want); {
		time.Sleep(20 * time.Millisecond)
	}
	expect(t, conn, query, want...)
}

func refused(t *testing.T, conn *blackbox.Conn, text, code string) {
	t.Helper()
	if _, err := conn.Run(text, ""); err == nil || !strings.Contains(err.Error(), code) {
		t.Errorf("%s: got %v, want %s", text, err, code)
	}
}

func (p place) testKills(t *testing.T) {
	script := filepath.Join(t.TempDir(), "init.sql")
	must(t, os.WriteFile(script, []byte("CREATE TABLE t (n int PRIMARY KEY); CREATE MATERIALIZED VIEW v AS SELECT count(*) AS c, max(n) AS top FROM t"), 0o600))
	server := p.serve(t, "kills", "--checkpoint-interval", "200ms", "--init", script)
	for round := range 6 {
		conn, writer, stopped := server.Connect(), server.Connect(), make(chan struct{})
		go func() {
			defer close(stopped)
			for err := error(nil); err == nil; {
				_, err = writer.Run("INSERT INTO t SELECT coalesce(top, 0) + i FROM v, generate_series(1, 50) i", "")
			}
		}()
		time.Sleep(100 * time.Millisecond)
		rows := number(t, conn, "SELECT c FROM v")
		awaitRows(t, conn, fmt.Sprintf("SELECT uploaded_epoch >= %d FROM freshet.backup", number(t, conn, "SELECT epoch FROM freshet.views")), "t")
		time.Sleep(rand.N(300 * time.Millisecond))
		server.Crash()
		<-stopped
		if round%3 > 0 {
			server.Data = filepath.Join(t.TempDir(), "data")
		}
		server.Flags = append(server.Flags, "--workers", strconv.Itoa(1+round))
		server.Start()
		expect(t, server.Connect(), fmt.Sprintf("SELECT c >= %d AND c = top AND c = (SELECT count(*) FROM t) FROM v", rows), "t")
	}
	expect(t, server.Connect(), "SELECT count(*), sum(replay_mismatches) FROM freshet.recoveries WHERE kind = 'restore'", "4 0")
}

func (p place) testTwoServers(t *testing.T) {
	first := p.serve(t, "two")
	old := first.Connect()
	for _, text := range []string{"CREATE TABLE t (n int)", "INSERT INTO t VALUES (1)", "CHECKPOINT 'one/../row'", "INSERT INTO t VALUES (2)", "CHECKPOINT"} {
		old.Must(text)
	}
	conn := p.serve(t, "two").Connect()
	lost := number(t, old, "SELECT max(epoch) + 1 FROM freshet.checkpoints")
	old.Must("INSERT INTO t VALUES (4)")
	refused(t, old, "CHECKPOINT", "55000")
	expect(t, old, "SELECT state FROM freshet.backup", "fenced")
	if first.Stop(); strings.Count(first.Log(), "is fenced off") != 1 {
		t.Error("the fenced server does not say so once")
	}
	output, err := p.command(t, "serve", "--data", first.Data, "--listen", "127.0.0.1:0", "--http", "", "--backup", p.root+"/two")
	if err == nil || !strings.Contains(output, "start with an empty data directory") {
		t.Errorf("the old directory is not refused: %v, %s", err, output)
	}
	conn.Must("CHECKPOINT")
	expect(t, conn, "SELECT sum(n) FROM t", "3")
	expect(t, conn, "SELECT name FROM freshet.checkpoints WHERE name IS NOT NULL AND uploaded", "one/../row")
	refused(t, conn, fmt.Sprintf("SUBSCRIBE t AFTER %d", lost), "lost in a restore")

	for _, from := range []string{p.root + "/two", first.Data} {
		copied := blackbox.New(t)
		if output, err := p.command(t, "restore", "--from", from, "--checkpoint", "one/../row", "--data", copied.Data); err != nil {
			t.Fatal(output)
		}
		copied.Start()
		expect(t, copied.Connect(), "SELECT n, kind FROM t, freshet.recoveries", "1 restore")
	}
	conn.Must("DROP CHECKPOINT 'one/../row'") // no restore has fenced it
}

func (p place) testOutage(t *testing.T) {
	server := p.serve(t, "outage")
	server.Connect().Must("CREATE TABLE t (n int)")
	server.Connect().Must("CHECKPOINT")
	end := p.outage()
	conn := server.Connect()
	conn.Must("INSERT INTO t VALUES (1)")
	refused(t, conn, "CHECKPOINT", "58030")
	expect(t, conn, "SELECT state, error IS NOT NULL FROM freshet.backup", "failing t")
	conn.Must("INSERT INTO t VALUES (2)")
	end()
	awaitRows(t, conn, "SELECT state FROM freshet.backup", "running")
	conn.Must("CHECKPOINT")
	server.Crash()
	expect(t, p.serve(t, "outage").Connect(), "SELECT sum(n) FROM t", "3")
}
