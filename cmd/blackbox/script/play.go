package script

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
)

const (
	eventuallyWithin = 15 * time.Second
	pollInterval     = 20 * time.Millisecond
)

// Mode is one way to play a script. No mode changes what a script expects.
type Mode struct {
	Workers int
	// CrashAlways kills the server after each statement that leaves no transaction open.
	CrashAlways bool
	// Update rewrites the expected rows in the file instead of failing on them.
	Update bool

	outside Outside
}

// Target is a running server or cluster, with an empty database.
type Target struct {
	Cluster     bool
	Files       string // its --files
	Connect     func() *blackbox.Conn
	Stop, Crash func()
	Start       func() // follows either
}

type player struct {
	Mode
	t        *testing.T
	server   Target
	current  string
	conns    map[string]*blackbox.Conn
	settings map[string][]string // the SET and RESET of each connection, to repeat after a restart
}

// Play plays the script on a new server, and fails t at the first mismatch.
func (s *Script) Play(t *testing.T, mode Mode) {
	t.Helper()
	server := blackbox.New(t, "--workers", strconv.Itoa(mode.Workers))
	server.Env = mode.outside.Env
	server.Start()
	s.PlayOn(t, Target{Files: server.Files, Connect: server.Connect, Stop: server.Stop, Crash: server.Crash, Start: server.Start}, mode)
}

// PlayOn is Play for a target that has its workers already.
func (s *Script) PlayOn(t *testing.T, target Target, mode Mode) {
	t.Helper()
	p := &player{Mode: mode, t: t, server: target, current: "main", conns: map[string]*blackbox.Conn{}, settings: map[string][]string{}}
	updates := map[int][]string{}
	for i, r := range s.records {
		if r.words[0] == "nocluster" && target.Cluster {
			break
		}
		err := p.play(r)
		if wrong, ok := errors.AsType[*wrongRows](err); ok && mode.Update {
			updates[i] = wrong.got
		} else if err != nil {
			t.Fatalf("%s:%d:\n%s\n%v", s.path, r.line, r.body, err)
		}
	}
	if len(updates) > 0 {
		if err := os.WriteFile(s.path, []byte(s.rewritten(updates)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (p *player) play(r record) error {
	if r.service != "" {
		if r.service != p.outside.service {
			return nil
		}
		r.body = strings.NewReplacer(p.outside.Replace...).Replace(r.body)
	}
	if r.database != "" {
		return r.check(blackbox.Dial(p.t, p.outside.DatabaseURL(r.database)).Run(r.body, ""))
	}
	switch r.words[0] {
	case "shell":
		return shell(p.server.Files, r.body)
	case "statement":
		return p.statement(r)
	case "query":
		return p.query(r)
	case "append":
		return appendTo(filepath.Join(p.server.Files, r.words[1]), r.body+"\n")
	case "connection":
		p.current = r.words[1]
	case "restart":
		p.restart(p.server.Stop)
	case "crash":
		p.restart(p.server.Crash)
	case "nocrash":
		p.CrashAlways = false
	}
	return nil
}

func (p *player) conn() *blackbox.Conn {
	if p.conns[p.current] == nil {
		p.conns[p.current] = p.server.Connect()
		for _, setting := range p.settings[p.current] {
			p.conns[p.current].Must(setting)
		}
	}
	return p.conns[p.current]
}

var changesSetting = regexp.MustCompile(`(?i)^(RE)?SET\b`)

func (p *player) statement(r record) error {
	var input strings.Builder
	for _, line := range r.below {
		input.WriteString(line + "\n")
	}
	result, failure := p.conn().Run(r.body, input.String())
	if err := r.check(result, failure); err != nil {
		return err
	}
	if failure == nil && changesSetting.MatchString(r.body) {
		p.settings[p.current] = append(p.settings[p.current], r.body)
	}
	if p.CrashAlways && !p.inTransaction() {
		p.restart(p.server.Crash)
	}
	return nil
}

func (p *player) query(r record) error {
	deadline := time.Now().Add(eventuallyWithin)
	for {
		result, failure := p.conn().Run(r.body, "")
		err := r.check(result, failure)
		if err == nil || failure != nil || !r.has("eventually") || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pollInterval)
	}
}

func (p *player) inTransaction() bool {
	for _, conn := range p.conns {
		if conn.TxStatus() != 'I' {
			return true
		}
	}
	return false
}

func (p *player) restart(stop func()) {
	stop()
	for _, conn := range p.conns {
		_ = conn.Conn().Close() // its server is gone
	}
	clear(p.conns)
	p.server.Start()
}

func appendTo(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
