package roster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	etcd "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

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
	Protocol    string // that it speaks to the others
	Key         string // a fingerprint of the one by which they know each other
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

var (
	errLapsed   = errors.New("the lease could not be renewed in time")
	errUnlisted = errors.New("etcd no longer lists this node")
)

// extend follows the answer to a grant or a renewal.
func (s *Session) extend(sent time.Time) {
	timeout := s.roster.config.LeaseTimeout
	s.until.Store(new(sent.Add(timeout - timeout/leaseMargin)))
	s.roster.gaps.beat()
}

// valid reads the clock, since a process that has just thawed has not run its timers.
func (s *Session) valid() bool { return s.ctx.Err() == nil && time.Now().Before(*s.until.Load()) }

func (s *Session) renew() {
	for s.valid() {
		s.renewOnOneStream()
		retry.Wait(s.ctx, backoff.First)
	}
	s.end(errLapsed)
}

// renewOnOneStream returns at the first trouble, and the next stream goes to another
// member of etcd. The client's own KeepAlive does not tell when a renewal was sent, and
// its KeepAliveOnce has etcd hash the password each time.
func (s *Session) renewOnOneStream() {
	timeout := s.roster.config.LeaseTimeout
	patience := func() time.Duration { return min(timeout/3, time.Until(*s.until.Load())) }
	ctx, cancel := context.WithCancel(etcd.WithRequireLeader(s.ctx))
	defer cancel()
	overdue := time.AfterFunc(patience(), cancel)
	defer overdue.Stop()
	stream, err := etcdserverpb.NewLeaseClient(s.client.ActiveConnection()).LeaseKeepAlive(ctx, grpc.WaitForReady(true))
	if err != nil {
		return
	}
	for {
		sent := time.Now()
		overdue.Reset(patience())
		_ = stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(s.lease)}) // Recv fails too
		answer, err := stream.Recv()
		if overdue.Stop(); err != nil || !s.valid() {
			return
		} else if answer.TTL <= 0 {
			s.end(errUnlisted)
			return
		}
		s.extend(sent)
		retry.Wait(ctx, min(timeout/renewals, time.Second))
	}
}

// entry is a member as etcd has it.
type entry struct {
	Member
	lease    etcd.LeaseID
	revision int64
}

// list returns the members, the lease of the oldest candidate, and the revision.
func (s *Session) list(ctx context.Context) (entries []entry, leading etcd.LeaseID, revision int64, err error) {
	prefix := s.roster.prefix
	found, err := s.client.Get(ctx, prefix+"live/", etcd.WithPrefix())
	if err != nil {
		return nil, 0, 0, err
	}
	var oldest int64
	for _, kv := range found.Kvs {
		switch key := string(kv.Key); {
		case strings.HasPrefix(key, prefix+membersDir):
			e := entry{lease: etcd.LeaseID(kv.Lease), revision: kv.ModRevision}
			if err := decode(kv.Value, &e.Member); err != nil {
				return nil, 0, 0, err
			}
			entries = append(entries, e)
		case strings.HasPrefix(key, prefix+electionDir+"/") && (oldest == 0 || kv.CreateRevision < oldest):
			oldest, leading = kv.CreateRevision, etcd.LeaseID(kv.Lease)
		}
	}
	return entries, leading, found.Header.Revision, nil
}

// look reads the view, and returns its revision.
func (s *Session) look(ctx context.Context) (int64, error) {
	entries, leading, revision, err := s.list(ctx)
	if err != nil {
		return 0, err
	}
	var view View
	listed := false
	for _, e := range entries {
		if view.Members, listed = append(view.Members, e.Member), listed || e.lease == s.lease; e.lease == leading {
			view.Leader = e.Name
		}
	}
	if !listed {
		s.end(errUnlisted)
		return revision, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.view, s.changed = view, make(chan struct{})
	return revision, nil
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
