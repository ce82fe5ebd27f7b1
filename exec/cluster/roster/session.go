package roster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"

	"freshet/checkpoint/retry"
)

const (
	membersDir  = "live/members/"
	electionDir = "live/election"

	// A lease is renewed so many times in its life, and at least every second.
	renewals = 5
	// A node gives up its lease early by one part in this, since clocks differ in pace.
	leaseMargin = 20
)

// Member is one process of a node.
type Member struct {
	Name        string
	Directory   string // the identity of its data directory
	Incarnation string // of the process
	Address     string
	Version     string
	Workers     int
	StartedAt   time.Time
}

// View is the cluster at one moment.
type View struct {
	Members []Member // by name
	Leader  string   // a name, or empty
}

// Session is one lease of a member. It is safe for concurrent use.
type Session struct {
	roster *Roster
	client *etcd.Client
	self   Member
	lease  etcd.LeaseID

	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	until   atomic.Pointer[time.Time] // the lease cannot have lapsed before

	mu      sync.Mutex
	view    View
	changed chan struct{}
}

var errLapsed = errors.New("the lease could not be renewed in time")

// Join lists a member. One of the same name and directory is a process that has ended,
// or this one's past, and is replaced at once. The session outlives ctx.
func (r *Roster) Join(ctx context.Context, self Member) (_ *Session, err error) {
	s := &Session{roster: r, self: self, changed: make(chan struct{})}
	if s.client, err = r.connect(ctx); err != nil {
		return nil, err
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	context.AfterFunc(s.ctx, func() { _ = s.client.Close() })
	var revision int64
	if err = s.register(ctx); err == nil {
		s.running.Go(s.renew)
		err = r.persist(ctx, func(ctx context.Context) (err error) {
			revision, err = s.look(ctx)
			return err
		})
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.running.Go(func() { s.watch(revision) })
	return s, nil
}

func (s *Session) register(ctx context.Context) error {
	r, key := s.roster, s.roster.prefix+membersDir+s.self.Name
	var takenSince time.Time
	return r.persist(ctx, func(ctx context.Context) error {
		found, err := s.client.Get(ctx, key)
		if err != nil {
			return err
		}
		var other Member
		var revision, lease int64
		if len(found.Kvs) > 0 {
			revision, lease, err = found.Kvs[0].ModRevision, found.Kvs[0].Lease, decode(found.Kvs[0].Value, &other)
		}
		if err == nil && revision != 0 && other.Directory != s.self.Directory {
			if err = fmt.Errorf("the node at %s has the name %q too: stop it, or choose another --node-name", other.Address, other.Name); takenSince.IsZero() {
				takenSince = time.Now()
			} else if time.Since(takenSince) > 2*r.config.LeaseTimeout {
				return final{err}
			}
		}
		if err != nil {
			return err
		}
		return s.replace(ctx, key, revision, etcd.LeaseID(lease))
	})
}

// replace revokes the old lease last, so that the member never leaves the list.
func (s *Session) replace(ctx context.Context, key string, revision int64, old etcd.LeaseID) error {
	sent := time.Now()
	granted, err := s.client.Grant(ctx, int64(s.roster.config.LeaseTimeout/time.Second))
	if err != nil {
		return err
	}
	s.lease = granted.ID
	s.extend(sent)
	put, err := s.client.Txn(ctx).If(etcd.Compare(etcd.ModRevision(key), "=", revision)).Then(etcd.OpPut(key, encode(s.self), etcd.WithLease(s.lease))).Commit()
	if err != nil {
		return err
	} else if !put.Succeeded {
		return errors.New("the list of members has changed")
	}
	if old != 0 {
		_, _ = s.client.Revoke(ctx, old) // or it lapses
	}
	return nil
}

func (s *Session) extend(sent time.Time) {
	timeout := s.roster.config.LeaseTimeout
	s.until.Store(new(sent.Add(timeout - timeout/leaseMargin)))
}

// valid reads the clock, since a process that has just thawed has not run its timers.
func (s *Session) valid() bool { return s.ctx.Err() == nil && time.Now().Before(*s.until.Load()) }

func (s *Session) renew() {
	timeout := s.roster.config.LeaseTimeout
	interval := min(timeout/renewals, time.Second)
	for answered, pause := time.Now(), interval; retry.Wait(s.ctx, min(pause, time.Until(*s.until.Load()))); {
		sent := time.Now()
		ctx, cancel := context.WithTimeout(s.ctx, min(timeout/3, time.Until(*s.until.Load())))
		_, err := s.client.KeepAliveOnce(ctx, s.lease)
		cancel()
		switch {
		case !s.valid() || errors.Is(err, rpctypes.ErrLeaseNotFound):
			s.roster.gaps.add(time.Since(answered))
			s.end(errLapsed)
		case err != nil:
			pause = backoff.First
		default:
			s.extend(sent)
			s.roster.gaps.add(time.Since(answered))
			answered, pause = time.Now(), interval
		}
	}
}

// look reads the view, and returns its revision.
func (s *Session) look(ctx context.Context) (int64, error) {
	prefix := s.roster.prefix
	found, err := s.client.Get(ctx, prefix+"live/", etcd.WithPrefix())
	if err != nil {
		return 0, err
	}
	var view View
	var oldest int64
	for _, kv := range found.Kvs {
		if strings.HasPrefix(string(kv.Key), prefix+membersDir) {
			view.Members = append(view.Members, Member{})
			if err := decode(kv.Value, &view.Members[len(view.Members)-1]); err != nil {
				return 0, err
			}
		} else if oldest == 0 || kv.CreateRevision < oldest {
			oldest, view.Leader = kv.CreateRevision, string(kv.Value)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.view, s.changed = view, make(chan struct{})
	return found.Header.Revision, nil
}

// watch looks again after any event, a broken or compacted watch included.
func (s *Session) watch(revision int64) {
	for s.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(etcd.WithRequireLeader(s.ctx))
		event := <-s.client.Watch(ctx, s.roster.prefix+"live/", etcd.WithPrefix(), etcd.WithRev(revision+1))
		if cancel(); len(event.Events) == 0 {
			retry.Wait(s.ctx, backoff.First)
		}
		err := s.roster.persist(s.ctx, func(ctx context.Context) (err error) {
			revision, err = s.look(ctx)
			return err
		})
		if err != nil {
			s.end(err)
		}
	}
}

// Context ends as soon as the lease may have lapsed.
func (s *Session) Context() context.Context { return s.ctx }

// View returns the newest, and a channel that is closed when there is another.
func (s *Session) View() (View, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view, s.changed
}

// Close stops renewing. The member stays listed until its lease lapses.
func (s *Session) Close() {
	s.end(nil)
	s.running.Wait()
}
