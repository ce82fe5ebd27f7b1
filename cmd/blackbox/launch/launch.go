// Package launch runs `freshet serve` as a child process, for tests and benchmarks,
// on loopback ports that the kernel picks.
package launch

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Patience is how long anything may take before it counts as stuck.
const Patience = time.Minute

// ServeArgs returns the arguments that every launch begins with.
func ServeArgs(data, files string) []string {
	return []string{"serve", "--data", data, "--files", files, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}
}

// Log gathers what servers log. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Process is a running server.
type Process struct {
	PID        int
	Addr, HTTP string // once it is ready

	process *os.Process
	ready   chan readiness
	exited  chan struct{}
	status  error // once it has exited
}

// readiness is the line of the log that gives the addresses.
type readiness struct{ Message, Listen, HTTP string }

// Start runs cmd, and waits until the server is ready. After an error no process is left.
func Start(cmd *exec.Cmd, log *Log) (*Process, error) {
	p, err := Begin(cmd, log)
	if err != nil {
		return nil, err
	}
	if err := p.Await(); err != nil {
		return nil, err
	}
	return p, nil
}

// Await follows Begin, and waits until the server is ready. After an error no process is left.
func (p *Process) Await() error {
	select {
	case r := <-p.ready:
		p.Addr, p.HTTP = r.Listen, r.HTTP
		return nil
	case <-p.exited:
		return fmt.Errorf("the server did not start: %w", p.status)
	case <-time.After(Patience):
		return errors.Join(errors.New("the server is still not ready"), p.End(syscall.SIGQUIT))
	}
}

// Begin is Start without the wait.
func Begin(cmd *exec.Cmd, log *Log) (*Process, error) {
	tie(cmd)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	p := &Process{PID: cmd.Process.Pid, process: cmd.Process, ready: make(chan readiness, 1), exited: make(chan struct{})}
	go func() {
		p.follow(stderr, log)
		p.status = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *Process) follow(stderr io.Reader, log *Log) {
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadBytes('\n')
		log.mu.Lock()
		log.text.Write(line)
		log.mu.Unlock()
		if err != nil {
			return
		}
		if r := (readiness{}); json.Unmarshal(line, &r) == nil && r.Message == "ready" {
			p.ready <- r
		}
	}
}

// Signal sends one, and does not wait.
func (p *Process) Signal(signal syscall.Signal) error { return p.process.Signal(signal) }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// End sends a signal, and returns how the process exited.
func (p *Process) End(signal syscall.Signal) error {
	_ = p.process.Signal(signal) // if it is gone already, its exit status says why
	select {
	case <-p.exited:
		return p.status
	case <-time.After(Patience):
		_ = p.process.Signal(syscall.SIGQUIT) // which logs every goroutine's stack
		<-p.exited
		return fmt.Errorf("stuck, and then: %w", p.status)
	}
}

// Kill sends SIGKILL, and fails if the process had ended before.
func (p *Process) Kill() error {
	if err := p.End(syscall.SIGKILL); err == nil || err.Error() != "signal: killed" {
		return errors.Join(errors.New("the server had exited by itself"), err)
	}
	return nil
}
