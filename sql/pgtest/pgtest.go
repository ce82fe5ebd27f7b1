//go:build unix

// Package pgtest starts a scratch PostgreSQL server for tests that compare with
// it or connect to it. Such tests carry the build tag integration.
//
// The server listens on loopback only, with locale C, UTF8, time zone UTC and
// no fsync. It and its files are gone when the test ends.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const startTimeout = time.Minute

// Server is a running PostgreSQL.
type Server struct {
	URL       string // of the superuser, who needs no password
	Bin, Data string // the folders of its programs and its files

	command func() *exec.Cmd
	running *exec.Cmd
}

// Start runs a server with extra settings such as "wal_level=logical". It fails
// the test if PostgreSQL is not installed.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	bin, owner := binDir(t), unprivileged(t)
	dir := scratchDir(t, owner)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", "data"}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	if out, err := command("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	port := freePort(t)
	args := []string{"-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "timezone=UTC", "-c", "jit=off"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	s := &Server{
		URL: "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable", Bin: bin, Data: filepath.Join(dir, "data"),
		command: func() *exec.Cmd { return command("postgres", args...) },
	}
	t.Cleanup(func() {
		if s.running != nil {
			s.Crash(t)
		}
	})
	s.Start(t)
	return s
}

// Start starts a stopped server again, on the same port.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	log, err := os.Create(filepath.Join(s.Data, "..", "log"))
	check(t, err)
	defer log.Close()
	server := s.command()
	server.Stderr = log
	check(t, server.Start())
	s.running = server
	if err := s.await(t.Context()); err != nil {
		out, _ := os.ReadFile(log.Name())
		t.Fatalf("PostgreSQL did not start: %v\n%s", err, out)
	}
}

// Stop shuts the server down with a checkpoint.
func (s *Server) Stop(t testing.TB) { s.end(t, syscall.SIGINT) }

// Crash stops the server at once, so that its next start recovers from the log.
func (s *Server) Crash(t testing.TB) { s.end(t, syscall.SIGQUIT) }

func (s *Server) end(t testing.TB, signal syscall.Signal) {
	check(t, s.running.Process.Signal(signal))
	_ = s.running.Wait() // the status of an immediate shutdown says nothing
	s.running = nil
}

// Connect opens a connection that closes when the test ends.
func (s *Server) Connect(t testing.TB) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), s.URL)
	check(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func (s *Server) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.URL)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func binDir(t testing.TB) string {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		check(t, err)
		return filepath.Dir(initdb)
	}
	found, err := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	check(t, err)
	if len(found) == 0 {
		t.Fatal("initdb is neither on PATH nor under /usr/lib/postgresql: install PostgreSQL")
	}
	return filepath.Dir(found[len(found)-1])
}

// unprivileged returns the user to run as, since PostgreSQL refuses root. It is
// nil for the current one.
func unprivileged(t testing.TB) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	check(t, err)
	var owner syscall.Credential
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &owner.Uid, &owner.Gid)
	check(t, err)
	return &owner
}

func scratchDir(t testing.TB, owner *syscall.Credential) string {
	dir, err := os.MkdirTemp("", "pgtest") //nolint:usetesting // another user cannot enter t.TempDir's parent
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	if owner != nil {
		check(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	return dir
}

func freePort(t testing.TB) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
