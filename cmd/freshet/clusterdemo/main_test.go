//go:build integration

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"freshet/cmd/blackbox"
)

// asDemo makes the test's own binary the demo.
const asDemo = "RUN_AS_CLUSTER_DEMO"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	blackbox.Main(m)
}

// run is a demo in a process group of its own, as under a shell.
type run struct {
	t     *testing.T
	cmd   *exec.Cmd
	temp  string
	lines *bufio.Scanner
	seen  strings.Builder
}

func start(t *testing.T, args ...string) *run {
	temp, err := os.MkdirTemp("", "demo") //nolint:usetesting // sockets need a short path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(temp) })
	r := &run{t: t, temp: temp, cmd: exec.Command(os.Args[0], append(args, "--freshet", blackbox.Command(t).Path)...)}
	r.cmd.Env, r.cmd.SysProcAttr = append(os.Environ(), asDemo+"=1", "TMPDIR="+temp), &syscall.SysProcAttr{Setpgid: true}
	output, err := r.cmd.StdoutPipe()
	if r.cmd.Stderr = r.cmd.Stdout; err == nil {
		err = r.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	kill := func() { _ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }
	stuck := time.AfterFunc(2*blackbox.Patience, kill)
	t.Cleanup(func() {
		if stuck.Stop() && t.Failed() {
			kill()
		}
	})
	r.lines = bufio.NewScanner(output)
	return r
}

func (r *run) await(pattern string) []string {
	r.t.Helper()
	for wanted := regexp.MustCompile(pattern); r.lines.Scan(); {
		r.seen.WriteString(r.lines.Text() + "\n")
		if found := wanted.FindStringSubmatch(r.lines.Text()); found != nil {
			return found
		}
	}
	r.t.Fatalf("no line matches /%s/:\n%s", pattern, &r.seen)
	return nil
}

func (r *run) signal(pid int, signal syscall.Signal) {
	if err := syscall.Kill(pid, signal); err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) leavesNothing() {
	r.await("Stopping everything")
	if err := r.cmd.Wait(); err != nil {
		r.t.Error(err)
	}
	if syscall.Kill(-r.cmd.Process.Pid, 0) == nil {
		r.t.Error("a process is left")
	}
	if left, err := os.ReadDir(r.temp); err != nil || len(left) > 0 {
		r.t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestSurvivesAKillUntilCtrlC(t *testing.T) {
	t.Parallel()
	r := start(t, "--restart-after", "0s")
	pid, _ := strconv.Atoi(r.await(`n1  psql .* kill -9 (\d+)`)[1])
	port := r.await(`n2  psql -h 127.0.0.1 -p (\d+)`)[1]
	conn := blackbox.Dial(t, "postgres://freshet@127.0.0.1:"+port+"/freshet")
	for range 4 { // all that it suggests, but the endless SUBSCRIBE
		conn.Must(r.await(`^  (SELECT|ALTER) .*;$`)[0])
	}
	r.await(`[1-9]\d* orders +n1\*? \d\d +n2\*? \d\d +n3\*? \d\d$`)
	r.signal(pid, syscall.SIGKILL)
	r.await(`node n1 is started again`)
	r.await(`^failover at .* n1`)
	r.await(`[1-9]\d* orders`)
	r.signal(-r.cmd.Process.Pid, syscall.SIGINT)
	r.leavesNothing()
}

func TestEndsByItself(t *testing.T) {
	t.Parallel()
	start(t, "--for", "100ms").leavesNothing()
}

func TestSaysHowToGetWhatIsMissing(t *testing.T) {
	empty := t.TempDir()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "--freshet", os.Args[0])
	cmd.Env = []string{asDemo + "=1", "HOME=" + empty, "PATH=" + filepath.Join(empty, "bin")}
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "-c conda-forge etcd") {
		t.Errorf("got %v: %s", err, output)
	}
}
