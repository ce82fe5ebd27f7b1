package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"freshet/checkpoint/archive"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/retry"
	"freshet/exec"
	"freshet/exec/cluster/crew"
	"freshet/exec/cluster/roster"
	"freshet/exec/cluster/spread"
	"freshet/exec/machine"
)

// reignPause keeps reigns that fail at once from doing so in a hot loop.
const reignPause = 100 * time.Millisecond

// leader is a node during one term.
type leader struct {
	*Node
	term    *roster.Term
	service Service

	failedOver map[string]bool   // the nodes whose parcels were taken away, until they have one again
	processes  map[string]string // the incarnation of each node when it was last introduced

	// Of the time since the last reign that took clients.
	cause    string
	hearsay  bool // the cause is what one node has said of another
	endedAt  time.Time
	troubled map[string]time.Time // since when each node has been lost to another
	shunned  map[string]bool      // those for which that has gone on for the grace period
}

func newLeader(n *Node, term *roster.Term, service Service) *leader {
	return &leader{
		Node: n, term: term, service: service,
		failedOver: map[string]bool{}, processes: map[string]string{}, troubled: map[string]time.Time{}, shunned: map[string]bool{},
	}
}

// inherit finds out why, and since when, the cluster has had no reign.
func (l *leader) inherit() {
	s, changed := l.watch.look()
	for s.Leader != l.Name() { // the watch may hear of the election last
		select {
		case <-changed:
			s, changed = l.watch.look()
		case <-l.term.Context().Done():
			return
		case <-time.After(firstTryPatience):
			return
		}
	}
	if s.former == l.Name() {
		l.cause = fmt.Sprintf("node %s lost its lease", s.former)
	} else if s.former != "" {
		l.cause = fmt.Sprintf("the leader %s was lost", s.former)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endedAt = l.lostAt; l.ready.Load() { // the last leader has only fallen silent, for a lease
		l.endedAt = time.Now().Add(-l.config.Etcd.LeaseTimeout)
	}
}

// lead runs one reign after another, until ctx or the term ends.
func (l *leader) lead(ctx context.Context) {
	l.inherit()
	for ctx.Err() == nil && l.term.Context().Err() == nil {
		r := newReign(l)
		err := r.run(ctx)
		if r.commenced {
			loss, lost := errors.AsType[*crew.Loss](err)
			l.cause, l.hearsay, l.endedAt = err.Error(), lost && loss.Witness != "", r.closedAt
			clear(l.troubled)
			clear(l.shunned)
		}
		if ctx.Err() == nil {
			l.judge(err)
			retry.Wait(ctx, reignPause)
		}
	}
}

// judge decides what the end of a reign says of this node and of the others.
func (l *leader) judge(err error) {
	loss, lost := errors.AsType[*crew.Loss](err)
	switch {
	case backup.Refused(err):
		l.doom(err)
	case !lost && !errors.As(err, new(archive.Overtaken)) && l.term.Context().Err() == nil:
		l.noteFault(err)
	default:
		l.log.Warn().Err(err).Msg("going back to the last checkpoint")
	}
	if lost && loss.Witness != "" {
		name := loss.Node
		if name == l.Name() { // it is the one that stays
			name = loss.Witness
		}
		if l.troubled[name].IsZero() {
			l.troubled[name] = time.Now()
		}
		l.shunned[name] = time.Since(l.troubled[name]) >= l.config.Grace
	}
}

// reign is one engine, with its crew.
type reign struct {
	*leader
	ctx  context.Context
	fail context.CancelCauseFunc

	// closing ends when clients must go. Unless ctx has ended too, a checkpoint follows.
	closing context.Context
	close   context.CancelCauseFunc

	crew      *crew.Crew
	engine    *exec.Engine
	members   members
	recording sync.Mutex
	commenced bool
	closedAt  time.Time
	running   sync.WaitGroup
}

func newReign(l *leader) *reign {
	r := &reign{leader: l}
	r.ctx, r.fail = context.WithCancelCause(l.term.Context())
	r.closing, r.close = context.WithCancelCause(r.ctx)
	r.members.init()
	return r
}

var errStopping = errors.New("the leader is stopping")

// run returns why the reign has ended, which it does in good order if node ends.
func (r *reign) run(node context.Context) error {
	defer r.fail(nil)
	defer context.AfterFunc(node, func() { r.close(errStopping) })()
	abortable := context.AfterFunc(r.closing, func() { r.fail(context.Cause(r.closing)) })
	err := r.open()
	if r.engine != nil && abortable() {
		r.commenced = true
		r.rule()
	} else if r.fail(err); r.engine != nil {
		_ = r.engine.Close() // the cause says more
	}
	r.fail(context.Cause(r.closing))
	r.running.Wait()
	if r.crew != nil {
		r.crew.Close()
	}
	return context.Cause(r.closing)
}

// open recovers the database.
func (r *reign) open() error {
	c, began := r.config.Engine, time.Now()
	home, err := archive.Claim(r.ctx, archive.Config{
		Store: c.Backup, Arbiter: r.term, Site: r.site, Parcels: r.config.Parcels, Log: r.log, Now: time.Now, Fail: r.fail,
	})
	if err != nil {
		return err
	}
	r.crew = crew.New(r.ctx, crew.Config{Endpoint: r.endpoint, Generation: home.Generation(), Images: home.Images(), Fail: r.fail, Leaving: r.letLeave})
	home.Attach(r.crew)
	change, err := r.muster()
	if err != nil {
		r.fail(err)
		_ = home.Close() // the cause says more
		return err
	}
	if c.Began = began; !r.endedAt.IsZero() {
		c.Began = r.endedAt
	}
	c.Home, c.Shards, c.Cluster, c.Generation, c.Change = home, r.crew, r, home.Generation(), change
	readers := spread.New(r.endpoint, r.Name(), r.members.readers, r.log)
	r.running.Go(func() { readers.Run(r.ctx) })
	c.Spread = readers
	if r.engine, err = exec.Open(c); err != nil {
		return err
	}
	context.AfterFunc(r.ctx, func() { r.engine.Abort(context.Cause(r.ctx)) })
	return nil
}

// rule serves clients until the reign is closing, and then closes the engine.
func (r *reign) rule() {
	r.running.Go(func() {
		select {
		case <-r.engine.Failed():
			r.fail(r.engine.Failure())
		case <-r.closing.Done():
		}
		r.closedAt = time.Now()
		if retry.Wait(r.ctx, stopPatience) {
			r.fail(errors.New("the last checkpoint takes too long"))
		}
	})
	if err := r.service.Prepare(r.closing, r.engine); err == nil {
		r.members.commence()
		var balancing sync.WaitGroup
		balancing.Go(r.balance)
		r.service.Serve(r.closing, r.engine)
		balancing.Wait()
	} else if !r.over() {
		r.doom(err)
		r.close(errStopping)
	}
	if err := r.engine.Close(); err != nil && r.ctx.Err() == nil {
		r.log.Warn().Err(err).Msg("stopping without a last checkpoint; the journal has all commits")
	}
}

// over reports whether the reign is ending, of which the engine may know first.
func (r *reign) over() bool {
	select {
	case <-r.engine.Failed():
		return true
	default:
		return r.closing.Err() != nil
	}
}

// letLeave lets a node stop, after a checkpoint if it has shards.
func (r *reign) letLeave(s *crew.Seat) {
	cause := &crew.Loss{Node: s.Name, Cause: errors.New("it was stopped")}
	if r.works(s) {
		r.close(cause)
	} else {
		s.End(cause)
	}
}

// Leading implements exec.Cluster.
func (r *reign) Leading() bool { return r.term.Valid() }

// change describes a reign's start, for freshet.recoveries.
func (r *reign) change(moved []int, missing []string) machine.Change {
	c := machine.Change{Cause: r.cause}
	if c.Cause == "" && len(missing) > 0 {
		c.Cause = fmt.Sprintf("node %s did not come back", missing[0])
	}
	for _, parcel := range moved {
		c.Shards, c.Bytes = c.Shards+shardsOf(parcel, r.crew.Workers()), c.Bytes+r.crew.Bytes(parcel)
	}
	c.Failover = c.Cause != ""
	return c
}
