//go:build integration

package clients

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keyboard, terminal
}

func TestPsqlCompletes(t *testing.T) {
	bothWays(t, func(t *testing.T, s target) {
		s.Connect().Must(furniture)
		keyboard, terminal := openTerminal(t)
		cmd := s.command("psql", "--set", "HISTFILE="+os.DevNull)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = terminal, terminal, terminal, append(cmd.Env, "TERM=dumb", "INPUTRC="+os.DevNull)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
		_ = terminal.Close() // so that reading ends when psql does

		typeAndAwait := func(keys, want string) {
			_, err := keyboard.WriteString(keys)
			for screen, buf := "", make([]byte, 1024); !strings.Contains(screen, want); {
				n := 0
				if err == nil {
					n, err = keyboard.Read(buf)
				}
				if screen += string(buf[:n]); err != nil {
					t.Fatalf("typing %q showed %q and not %q: %v", keys, screen, want, err)
				}
			}
		}
		typeAndAwait("", "freshet=#")
		for keys, want := range map[string]string{
			"SELECT * FROM ord":              "orders ",
			"SELECT * FROM freshet.rej":      "rejected_rows ",
			"SELECT * FROM pg_stat_act":      "pg_stat_activity ",
			"SELECT * FROM orders WHERE reg": "region ",
			"UPDATE orders SET am":           "amount ",
			"DROP MATERIALIZED VIEW tot":     "totals ",
			"DROP INDEX by_":                 "by_region ",
			"DROP SCHEMA sh":                 "shop ",
			"DROP USER an":                   "ann ",
			"SHOW unbou":                     "unbounded_state ",
			`\d cli`:                         "clicks ",
			`\sf current_ep`:                 "current_epoch ",
			`\dT regnam`:                     "regnamespace ",
		} {
			const killLine = "\x15"
			typeAndAwait(killLine+keys+"\t", want)
		}
	})
}
