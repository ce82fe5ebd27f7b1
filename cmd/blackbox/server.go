// Package blackbox runs the real freshet binary for tests, on loopback ports
// that the kernel picks and in directories that the test owns.
//
//	func TestMain(m *testing.M) { blackbox.Main(m) }
//
//	server := blackbox.Start(t, "--workers", "5")
//	conn := server.Connect()
//	conn.Must("CREATE TABLE t (n int)")
//	server.Crash()
//	server.Start()
//
// A test fails if its server panics or exits unasked, and then shows the log.
package blackbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience is how long anything may take before it counts as stuck.
const Patience = time.Minute

var binDir string

// Main runs a package's tests, and removes the binary that they built.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "freshet-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build compiles the server with the build tags and race detector of the tests.
var build = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(binDir, "freshet")
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "-race" || s.Key == "-tags" {
				args = append(args, s.Key+"="+s.Value)
			}
		}
	}
	if output, err := exec.Command("go", append(args, "freshet/cmd/freshet")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the server: %w\n%s", err, output)
	}
	return binary, nil
})

// Command returns a run of the binary in an empty directory, free of the
// caller's FRESHET_* variables. It is killed when the test ends.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if binDir == "" {
		t.Fatal("call blackbox.Main from TestMain")
	}
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FRESHET_") })
	cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// Server is a data directory, and the process that serves it now.
type Server struct {
	Data, Files string
	Flags       []string // for the next Start
	Env         []string // likewise
	Password    string   // of the administrator, if it has one
	Addr, HTTP  string   // they change with each Start

	t       testing.TB
	process *os.Process // nil while stopped
	exited  chan error

	mu  sync.Mutex
	log strings.Builder
}

// Start starts a server on new directories, with extra flags for serve.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := newServer(t, flags)
	s.Start()
	return s
}

// New is Start for a server that is not started yet.
func New(t testing.TB, flags ...string) *Server { return newServer(t, flags) }

func newServer(t testing.TB, flags []string) *Server {
	s := &Server{t: t, Data: filepath.Join(t.TempDir(), "data"), Files: t.TempDir(), Flags: flags}
	t.Cleanup(func() {
		if s.process != nil {
			s.Crash()
		}
		if strings.Contains(s.Log(), "panic") {
			t.Error("the server panicked")
		}
		if t.Failed() {
			lines := strings.SplitAfter(s.Log(), "\n")
			t.Logf("the end of the server's log:\n%s", strings.Join(lines[max(0, len(lines)-200):], ""))
		}
	})
	return s
}

// readiness is the line of the log that gives the addresses.
type readiness struct{ Message, Listen, HTTP string }

// Start starts a stopped server again, and waits until it is ready.
func (s *Server) Start() {
	s.t.Helper()
	args := []string{"serve", "--data", s.Data, "--files", s.Files, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	cmd := Command(s.t, append(args, s.Flags...)...)
	cmd.Env = append(cmd.Env, s.Env...)
	cmd.Cancel = nil // the cleanup stops it, to tell that from an exit of its own
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	ready, exited := make(chan readiness, 1), make(chan error, 1)
	s.process, s.exited = cmd.Process, exited
	go func() {
		s.follow(stderr, ready)
		exited <- cmd.Wait()
	}()
	select {
	case r := <-ready:
		s.Addr, s.HTTP = r.Listen, r.HTTP
	case err := <-exited:
		s.process = nil
		s.t.Fatalf("the server did not start: %v", err)
	case <-time.After(Patience):
		s.t.Fatal("the server is still not ready")
	}
}

func (s *Server) follow(stderr io.Reader, ready chan<- readiness) {
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadBytes('\n')
		s.mu.Lock()
		s.log.Write(line)
		s.mu.Unlock()
		if err != nil {
			return
		}
		if r := (readiness{}); json.Unmarshal(line, &r) == nil && r.Message == "ready" {
			ready <- r
		}
	}
}

// Log returns what the server has logged, over all its starts.
func (s *Server) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

// Stop sends SIGTERM, and requires a clean exit.
func (s *Server) Stop() {
	s.t.Helper()
	if err := s.end(syscall.SIGTERM); err != nil {
		s.t.Fatalf("the server did not stop cleanly: %v", err)
	}
}

// Crash sends SIGKILL.
func (s *Server) Crash() {
	s.t.Helper()
	if err := s.end(syscall.SIGKILL); err == nil || err.Error() != "signal: killed" {
		s.t.Errorf("the server had exited by itself: %v", err)
	}
}

// Wait waits for a server that should exit by itself, and returns its status.
func (s *Server) Wait() int {
	s.t.Helper()
	err := s.end(syscall.Signal(0))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

func (s *Server) end(signal os.Signal) error {
	process := s.process
	s.process = nil
	_ = process.Signal(signal) // if it is gone already, its exit status says why
	select {
	case err := <-s.exited:
		return err
	case <-time.After(Patience):
		_ = process.Signal(syscall.SIGQUIT) // which logs every goroutine's stack
		return fmt.Errorf("stuck, and then: %w", <-s.exited)
	}
}

// URL returns the connection string of the running server.
func (s *Server) URL() string {
	if s.Password != "" {
		return s.URLOf("postgres", s.Password)
	}
	return "postgres://freshet@" + s.Addr + "/freshet?sslmode=disable"
}
