//go:build integration

package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	client "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"freshet/checkpoint/backup"
	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
	"freshet/exec/cluster/roster"
)

// The lease is long, unless a test waits for it.
const lease, shortLease = time.Minute, 2 * time.Second

// trial is one prefix of an etcd.
type trial struct {
	*testing.T
	ctx    context.Context
	etcd   *rig.Service
	admin  *client.Client
	prefix string
}

func startEtcd(t *testing.T) *rig.Service {
	etcd, err := rig.StartEtcd()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(etcd.Close)
	return etcd
}

// TestRoster runs its parts side by side, whatever -parallel says, since they mostly wait.
func TestRoster(t *testing.T) {
	shared := startEtcd(t)
	var running sync.WaitGroup
	defer running.Wait()
	for name, test := range map[string]func(trial){
		"deposed": testDeposed, "generations": testGenerations, "rejoin": testRejoin, "clashes": testClashes, "dead namesake": testDeadNamesake,
		"own/outage": testOutage, "own/security": testSecurity,
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), blackbox.Patience)
				defer cancel()
				x := trial{T: t, ctx: ctx, etcd: shared, prefix: "/" + strings.ReplaceAll(name, " ", "-")}
				if strings.HasPrefix(name, "own/") {
					x.etcd = startEtcd(t)
				}
				x.admin = must(client.New(client.Config{Endpoints: []string{x.etcd.Address}, Logger: zap.NewNop()}))(x)
				defer x.admin.Close()
				test(x)
			})
		})
	}
}

func must[T any](value T, err error) func(trial) T {
	return func(x trial) T {
		x.Helper()
		x.check(err)
		return value
	}
}

func (x trial) check(err error) {
	if x.Helper(); err != nil {
		x.Fatal(err)
	}
}

func (x trial) refused(err error, want string) {
	if x.Helper(); err == nil || !strings.Contains(err.Error(), want) {
		x.Errorf("got %v, want an error with %q", err, want)
	}
}

func (x trial) roster(lease time.Duration) *roster.Roster {
	return must(roster.New(roster.Config{URL: "http://" + x.etcd.Address + x.prefix, LeaseTimeout: lease}))(x)
}

func member(name string) roster.Member {
	return roster.Member{Name: name, Directory: "directory of " + name, Incarnation: "first of " + name, Address: name + ":1"}
}

func (x trial) join(r *roster.Roster, m roster.Member) *roster.Session {
	x.Helper()
	s := must(r.Join(x.ctx, m))(x)
	x.Cleanup(s.Close)
	return s
}

// await waits for a view like "a b, led by a".
func (x trial) await(s *roster.Session, want string) {
	x.Helper()
	for {
		view, changed := s.View()
		var names []string
		for _, m := range view.Members {
			names = append(names, m.Name)
		}
		got := strings.Join(names, " ") + ", led by " + cmp.Or(view.Leader, "nobody")
		if got == want {
			return
		}
		select {
		case <-changed:
		case <-x.ctx.Done():
			x.Fatalf("the view is %q, want %q", got, want)
		}
	}
}

func (x trial) awaitEnd(ctx context.Context) {
	x.Helper()
	select {
	case <-ctx.Done():
	case <-x.ctx.Done():
		x.Fatal("it does not end")
	}
}

func part(first, last uint64) backup.Part { return backup.Part{First: first, Last: last} }

func (x trial) fence(term *roster.Term, generation uint64, want ...backup.Part) {
	x.Helper()
	if got := must(term.Fence(x.ctx, generation))(x); !slices.Equal(got, want) {
		x.Errorf("the journal is %v, want %v", got, want)
	}
}

// The old leader keeps its lease, so nothing but the condition of each write stops it.
func testDeposed(x trial) {
	a, b := x.join(x.roster(lease), member("a")), x.join(x.roster(lease), member("b"))
	placement := roster.Placement{Owners: []string{"a", "b"}}
	for name, write := range map[string]func(*roster.Term) error{
		"Commit":   func(t *roster.Term) error { return t.Commit(x.ctx, 1, part(2, 2)) },
		"Forget":   func(t *roster.Term) error { return t.Forget(x.ctx, 1) },
		"Place":    func(t *roster.Term) error { return t.Place(x.ctx, roster.Placement{}) },
		"Identify": func(t *roster.Term) error { return t.Identify(x.ctx, "other") },
		"Fence":    func(t *roster.Term) error { _, err := t.Fence(x.ctx, 9); return err },
	} {
		old := must(a.Campaign(x.ctx))(x)
		must(old.Fence(x.ctx, 1))(x)
		x.check(errors.Join(old.Commit(x.ctx, 1, part(1, 1)), old.Place(x.ctx, placement), old.Identify(x.ctx, "id")))
		must(x.admin.Delete(x.ctx, x.prefix+"/live/election/", client.WithPrefix()))(x)
		next := must(b.Campaign(x.ctx))(x)
		if err := write(old); err == nil || old.Valid() || !next.Valid() {
			x.Errorf("%s of a deposed leader: %v", name, err)
		}
		x.check(next.Commit(x.ctx, 1, part(1, 1)))
		x.fence(next, 2, part(1, 1))
		if p, id := must(next.Placement(x.ctx))(x), must(next.Identity(x.ctx))(x); !slices.Equal(p.Owners, placement.Owners) || id != "id" {
			x.Errorf("after %s: %v, %q", name, p, id)
		}
		x.await(a, "a b, led by b")
		next.Resign()
	}
}

func testGenerations(x trial) {
	s := x.join(x.roster(lease), member("a"))
	term := must(s.Campaign(x.ctx))(x)
	x.fence(term, 1)
	for _, p := range []backup.Part{part(1, 2), part(3, 9), part(10, 100), part(10, 100)} {
		x.check(term.Commit(x.ctx, 1, p))
	}
	x.check(term.Forget(x.ctx, 2))
	x.fence(term, 2, part(3, 9), part(10, 100))
	if term.Commit(x.ctx, 1, part(101, 101)) == nil {
		x.Error("an old generation has committed")
	}
	x.fence(must(s.Campaign(x.ctx))(x), 3, part(3, 9), part(10, 100))
}

func testRejoin(x trial) {
	first, b := x.roster(shortLease), x.join(x.roster(lease), member("b"))
	a := x.join(first, member("a"))
	term := must(a.Campaign(x.ctx))(x)
	x.await(b, "a b, led by a")
	key := x.prefix + "/live/members/a"
	created := must(x.admin.Get(x.ctx, key))(x).Kvs[0].CreateRevision

	restarted := member("a")
	restarted.Incarnation = "second"
	a = x.join(x.roster(lease), restarted)
	x.await(b, "a b, led by nobody")
	if x.awaitEnd(term.Context()); must(x.admin.Get(x.ctx, key))(x).Kvs[0].CreateRevision != created {
		x.Error("the member has left the list in between")
	}
	_, err := first.Join(x.ctx, member("a"))
	x.refused(err, "a copy of this data directory")

	must(x.admin.Delete(x.ctx, key))(x)
	x.awaitEnd(a.Context())
	x.await(b, "b, led by nobody")
}

func testClashes(x trial) {
	a := x.join(x.roster(lease), member("a"))
	var joining sync.WaitGroup
	for want, change := range map[string]func(*roster.Member){
		"--node-name":            func(m *roster.Member) { m.Name = "a" },
		"--peer-advertise":       func(m *roster.Member) { m.Address = "a:1" },
		"FRESHET_CLUSTER_SECRET": func(m *roster.Member) { m.Key = "other" },
		"another release":        func(m *roster.Member) { m.Protocol = "other" },
	} {
		m, r := member("b"), x.roster(shortLease)
		change(&m)
		joining.Go(func() {
			_, err := r.Join(x.ctx, m)
			x.refused(err, want)
		})
	}
	joining.Wait()
	x.await(a, "a, led by nobody")
}

func testDeadNamesake(x trial) {
	x.join(x.roster(shortLease), member("a")).Close()
	wiped := member("a")
	wiped.Directory = "new"
	x.await(x.join(x.roster(lease), wiped), "a, led by nobody")
}

func testOutage(x trial) {
	short := x.roster(shortLease)
	a, b, c := x.join(short, member("a")), x.join(x.roster(lease), member("b")), x.join(x.roster(lease), member("c"))
	term := must(a.Campaign(x.ctx))(x)
	stopping, stop := context.WithCancel(x.ctx)
	defer stop()
	withdrawn := make(chan error, 1)
	go func() {
		_, err := c.Campaign(stopping)
		withdrawn <- err
	}()
	for must(x.admin.Get(x.ctx, x.prefix+"/live/election/", client.WithPrefix()))(x).Count < 2 {
		time.Sleep(time.Millisecond)
	}
	x.etcd.Stop(syscall.SIGKILL)
	stop()
	if term.Place(x.ctx, roster.Placement{}) == nil || x.ctx.Err() != nil || term.Valid() {
		x.Error("the term outlasts its lease")
	}
	if <-withdrawn == nil || x.ctx.Err() != nil {
		x.Error("a candidate cannot stop without etcd")
	}

	x.check(x.etcd.Start())
	x.join(short, member("a"))
	x.await(b, "a b c, led by c") // which could not withdraw
	if gaps := short.Gaps(); gaps.Max < shortLease*9/10 || b.Context().Err() != nil {
		x.Errorf("the gaps are %+v, and the long lease: %v", gaps, context.Cause(b.Context()))
	}
}

func testSecurity(x trial) {
	certificate, key := blackbox.SelfSigned(x)
	stranger, _ := blackbox.SelfSigned(x)
	address := must(x.etcd.AddTLS(certificate, key))(x)
	must(x.admin.UserAdd(x.ctx, "root", "root"))(x)
	must(x.admin.UserGrantRole(x.ctx, "root", "root"))(x)
	must(x.admin.UserAdd(x.ctx, "app", "hush/@,:"))(x)
	must(x.admin.RoleAdd(x.ctx, "app"))(x)
	must(x.admin.RoleGrantPermission(x.ctx, "app", "/app/", "/app0", client.PermissionType(client.PermReadWrite)))(x)
	must(x.admin.UserGrantRole(x.ctx, "app", "app"))(x)
	must(x.admin.AuthEnable(x.ctx))(x)

	var log strings.Builder
	unwarned, warn := context.WithCancel(x.ctx)
	defer warn()
	logger := zerolog.New(&log).Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) { warn() }))
	open := func(url, authority string, logger zerolog.Logger) *roster.Roster {
		return must(roster.New(roster.Config{
			URL: fmt.Sprintf("https://"+url, address), CAFile: authority, CertFile: certificate, KeyFile: key, LeaseTimeout: 2 * shortLease, Log: logger,
		}))(x)
	}
	const login = "app:hush%%2F%%40%%2C%%3A@%s"
	good := open(login+"/app", certificate, zerolog.Nop())
	term := must(x.join(good, member("a")).Campaign(x.ctx))(x)
	if a, b := must(good.Secret(x.ctx))(x), must(good.Secret(x.ctx))(x); a != b || a == "" {
		x.Errorf("the secrets are %q and %q", a, b)
	}
	for _, url := range []string{"app:hush@%s/app", login + "/other", "%s/app"} {
		_, err := open(url, certificate, zerolog.Nop()).Join(x.ctx, member("b"))
		x.refused(err, "needs a user of etcd")
		fmt.Fprintln(&log, err)
	}
	_, err := open(login+"/app", stranger, logger).Join(unwarned, member("b"))
	if err == nil || !strings.Contains(log.String(), "x509") || strings.Contains(log.String(), "hush") {
		x.Errorf("with another authority: %v, and the log\n%s", err, &log)
	}
	x.check(term.Identify(x.ctx, "still here"))
}
