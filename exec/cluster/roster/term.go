package roster

import (
	"context"
	"errors"
	"fmt"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/retry"
)

const (
	journalDir = "journal/"

	// resignPatience bounds a farewell, without which the lease has to lapse.
	resignPatience = time.Second
)

// Term is one member's leadership, and the archive.Arbiter of its reigns. Each request
// is a transaction on condition that it still leads, and is repeated through an outage.
type Term struct {
	session  *Session
	election *concurrency.Election
	leads    etcd.Cmp
	ctx      context.Context
	end      context.CancelCauseFunc
}

var errDeposed = errors.New("another node has become the leader")

// Campaign waits until the member leads. The term outlives ctx, but if that ends
// first, the session follows.
func (s *Session) Campaign(ctx context.Context) (*Term, error) {
	// The library only needs to know the lease, which the session renews.
	lease, err := concurrency.NewSession(s.client, concurrency.WithLease(s.lease), concurrency.WithContext(s.ctx))
	if err != nil {
		return nil, err
	}
	lease.Orphan()
	// A member of etcd that is cut off from the others would never tell of a vacancy.
	ctx, cancel := context.WithCancel(etcd.WithRequireLeader(ctx))
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	t := &Term{session: s, election: concurrency.NewElection(lease, s.roster.prefix+electionDir)}
	// The library withdraws when ctx ends, and waits for etcd until its client is closed.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(resignPatience, func() { s.end(context.Cause(ctx)) }) })()
	for pause := backoff.First; t.election.Campaign(ctx, s.self.Name) != nil; pause = backoff.Next(pause) {
		if !retry.Wait(ctx, pause) {
			return nil, context.Cause(ctx)
		}
	}
	t.leads = etcd.Compare(etcd.CreateRevision(t.election.Key()), "=", t.election.Rev())
	t.ctx, t.end = context.WithCancelCause(s.ctx)
	return t, nil
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// Valid reports whether no other member can have been elected by now. It is cheap.
func (t *Term) Valid() bool { return t.ctx.Err() == nil && t.session.valid() }

// Resign ends the term.
func (t *Term) Resign() {
	t.end(errors.New("the leader has resigned"))
	ctx, cancel := context.WithTimeout(t.session.ctx, resignPatience)
	defer cancel()
	_ = t.election.Resign(ctx) // then it is elected again, or its lease lapses
}

func (t *Term) key(name string) string { return t.session.roster.prefix + name }

func (t *Term) do(ctx context.Context, conditions []etcd.Cmp, ops ...etcd.Op) (result *etcd.TxnResponse, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.ctx, func() { cancel(context.Cause(t.ctx)) })()
	err = t.session.roster.persist(ctx, func(ctx context.Context) (err error) {
		result, err = t.session.client.Txn(ctx).If(append(conditions, t.leads)...).Then(ops...).Commit()
		return err
	})
	if err == nil && !result.Succeeded {
		t.end(errDeposed)
		return nil, errDeposed
	}
	return result, err
}

func (t *Term) put(ctx context.Context, name, value string) error {
	_, err := t.do(ctx, nil, etcd.OpPut(t.key(name), value))
	return err
}

func get[T any](ctx context.Context, t *Term, name string) (value T, err error) {
	result, err := t.do(ctx, nil, etcd.OpGet(t.key(name)))
	if err != nil {
		return value, err
	}
	for _, kv := range result.Responses[0].GetResponseRange().Kvs {
		err = decode(kv.Value, &value)
	}
	return value, err
}

// Placement is where the parcels are.
type Placement struct {
	Owners  []string          // the name of each one's node
	Drained map[string]string // the incarnations that are to have none, by name
}

// Placement returns the last that was stored.
func (t *Term) Placement(ctx context.Context) (Placement, error) {
	return get[Placement](ctx, t, "placement")
}

// Place stores one.
func (t *Term) Place(ctx context.Context, p Placement) error {
	return t.put(ctx, "placement", encode(p))
}

// Identity implements archive.Arbiter.
func (t *Term) Identity(ctx context.Context) (string, error) { return get[string](ctx, t, "identity") }

// Identify implements archive.Arbiter.
func (t *Term) Identify(ctx context.Context, id string) error {
	return t.put(ctx, "identity", encode(id))
}

// Fence implements archive.Arbiter.
func (t *Term) Fence(ctx context.Context, generation uint64) ([]backup.Part, error) {
	result, err := t.do(ctx, nil, etcd.OpPut(t.key("generation"), encode(generation)), etcd.OpGet(t.key(journalDir), etcd.WithPrefix()))
	if err != nil {
		return nil, err
	}
	found := result.Responses[1].GetResponseRange().Kvs
	parts := make([]backup.Part, len(found))
	for i, kv := range found {
		err = errors.Join(err, decode(kv.Value, &parts[i]))
	}
	return parts, err
}

func (t *Term) partKey(last uint64) string { return t.key(fmt.Sprintf("%s%020d", journalDir, last)) }

// Commit implements archive.Arbiter.
func (t *Term) Commit(ctx context.Context, generation uint64, part backup.Part) error {
	current := etcd.Compare(etcd.Value(t.key("generation")), "=", encode(generation))
	_, err := t.do(ctx, []etcd.Cmp{current}, etcd.OpPut(t.partKey(part.Last), encode(part)))
	return err
}

// Forget implements archive.Arbiter.
func (t *Term) Forget(ctx context.Context, throughEpoch uint64) error {
	_, err := t.do(ctx, nil, etcd.OpDelete(t.partKey(0), etcd.WithRange(t.partKey(throughEpoch+1))))
	return err
}
