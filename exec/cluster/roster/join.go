package roster

import (
	"context"
	"errors"
	"fmt"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"freshet/checkpoint/retry"
)

// clashPoll is how often a node looks whether a member that is in its way has lapsed.
const clashPoll = 100 * time.Millisecond

// Join lists a member. One of the same name and directory is a process that has ended,
// or this one's past, and is replaced at once. For any other that it clashes with, it
// waits, and fails if that turns out to be alive. The session outlives ctx.
func (r *Roster) Join(ctx context.Context, self Member) (_ *Session, err error) {
	s := &Session{roster: r, self: self, changed: make(chan struct{})}
	if s.client, err = r.connect(ctx); err != nil {
		return nil, err
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	revision, err := s.register(ctx)
	context.AfterFunc(s.ctx, func() { _ = s.client.Close() })
	if err != nil {
		s.Close()
		return nil, err
	}
	r.joined.Store(true)
	s.running.Go(s.renew)
	s.running.Go(func() { s.watch(revision) })
	return s, nil
}

// register returns the revision of the first view.
func (s *Session) register(ctx context.Context) (revision int64, err error) {
	r := s.roster
	// An outage does not count, since etcd prolongs all leases after one.
	for waited := time.Duration(0); ; waited += clashPoll {
		var clash error
		err := r.persist(ctx, func(ctx context.Context) error {
			entries, _, _, err := s.list(ctx)
			if err != nil {
				waited = 0
				return err
			}
			var past entry
			if past, clash = s.findPlace(entries); clash != nil {
				return nil
			}
			if err = s.replace(ctx, past); err == nil {
				revision, err = s.look(ctx)
			}
			return err
		})
		switch {
		case err != nil || clash == nil:
			return revision, err
		case waited > 2*r.config.LeaseTimeout:
			return 0, clash
		case waited == 0:
			r.config.Log.Warn().Err(clash).Msg("waiting to see if another node is dead")
		}
		retry.Wait(ctx, clashPoll)
	}
}

// findPlace returns the entry to replace, if any, or why the member cannot be listed.
func (s *Session) findPlace(entries []entry) (past entry, clash error) {
	self := s.self
	for _, other := range entries {
		switch {
		case other.Name == self.Name && other.Directory != self.Directory:
			return past, fmt.Errorf("the node at %s has the name %q too: stop it, or choose another --node-name", other.Address, other.Name)
		case other.Name == self.Name && other.Incarnation != self.Incarnation && s.roster.joined.Load():
			return past, fmt.Errorf("the node at %s has taken the name %q with a copy of this data directory: give each node its own, and its own --node-name", other.Address, other.Name)
		case other.Name == self.Name:
			past = other
		case other.Address == self.Address:
			return past, fmt.Errorf("node %s has the address %s too: give each node its own --peer-advertise", other.Name, other.Address)
		case other.Protocol != self.Protocol:
			return past, fmt.Errorf("node %s runs release %s, which cannot work with %s: stop all nodes before you start any of another release", other.Name, other.Version, self.Version)
		case other.Key != self.Key:
			return past, fmt.Errorf("node %s has another FRESHET_CLUSTER_SECRET: give all nodes the same, and stop all before you change it", other.Name)
		}
	}
	return past, nil
}

// replace revokes the old lease last, so that the member never leaves the list.
func (s *Session) replace(ctx context.Context, past entry) error {
	sent, key := time.Now(), s.roster.prefix+membersDir+s.self.Name
	granted, err := s.client.Grant(ctx, int64(s.roster.config.LeaseTimeout/time.Second))
	if err != nil {
		return err
	}
	s.lease = granted.ID
	s.extend(sent)
	put, err := s.client.Txn(ctx).If(etcd.Compare(etcd.ModRevision(key), "=", past.revision)).Then(etcd.OpPut(key, encode(s.self), etcd.WithLease(s.lease))).Commit()
	if err != nil {
		return err
	} else if !put.Succeeded {
		return errors.New("the list of members has changed")
	}
	if past.lease != etcd.NoLease {
		_, _ = s.client.Revoke(ctx, past.lease) // or it lapses
	}
	return nil
}
