// Package archive is the checkpoint.Home of a cluster's leader. It keeps nothing that
// matters on the local disk.
//
// A commit is one object with the records of some epochs, and then one write to the
// arbiter that names it, which only the leader can make. A checkpoint is an image of
// the head and of each parcel, and then one manifest that names them all. About once a
// second a manifest also takes over the arbiter's list, so the object store alone is a
// backup, in the format of package backup.
//
// An outage of either delays all this, and fails nothing.
package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/state"
)

// Arbiter says which parts of the journal count. Each call waits out an outage, and
// fails for good unless the caller is still the leader.
type Arbiter interface {
	// Identity returns that of the cluster, which is empty until Identify.
	Identity(context.Context) (string, error)
	Identify(ctx context.Context, id string) error

	// Fence returns the parts that have been committed, in order. From then on a Commit
	// of another generation fails, even one that is already under way.
	Fence(ctx context.Context, generation uint64) ([]backup.Part, error)
	Commit(ctx context.Context, generation uint64, part backup.Part) error
	Forget(ctx context.Context, throughEpoch uint64) error
}

// Parcels holds the operators' state.
type Parcels interface {
	// Begin starts an image of each after an epoch. Wait may be called on any goroutine.
	Begin(epoch uint64) (wait func() ([]vault.Saved, error))
	// Committed says, before the checkpoint ends, that a manifest names them.
	Committed([]backup.Image)
	Load() Load
}

// Load is the most that any node has of changes since the last checkpoint.
type Load struct {
	Pressing, Overloaded bool
	ChangedBytes         int64
}

// Config describes an archive.
type Config struct {
	Store   backup.Store
	Arbiter Arbiter
	Site    *vault.Site
	Parcels int // of a new cluster
	Log     zerolog.Logger
	Now     func() time.Time

	MirrorInterval time.Duration // between the manifests that take over commits; a second if zero

	// Fail is called, from any goroutine, when nothing more can be committed.
	Fail func(error)
}

// Archive belongs to the goroutine that runs epochs, as a checkpoint.Dir does.
type Archive struct {
	config     Config
	ctx        context.Context
	stop       context.CancelCauseFunc
	background sync.WaitGroup
	generation uint64

	head    *vault.Vault
	parcels Parcels
	journal journal
	last    uint64 // the epoch that the stores are at
	running *attempt
	debt    checkpoint.Debt

	publishing sync.Mutex
	needed     map[string]bool // as of the manifest's checkpoint, the objects that vaults may yet fetch

	mu         sync.Mutex
	status     backup.Status
	garbage    map[string]bool // that is yet to be deleted
	collectDue chan struct{}
}

// Claim makes the caller the only writer of the backup and of the journal, until ctx
// ends. A backup.Refusal will not go away by itself.
func Claim(ctx context.Context, c Config) (*Archive, error) {
	a := &Archive{config: c, debt: checkpoint.NewDebt(time.Now()), status: backup.Status{Location: c.Store.URL("")}}
	a.garbage, a.collectDue = map[string]bool{}, make(chan struct{}, 1)
	a.ctx, a.stop = context.WithCancelCause(ctx)
	if err := a.open(); err != nil {
		a.stop(err)
		return nil, err
	}
	a.journal.init(a)
	a.background.Go(a.journal.run)
	a.background.Go(a.mirror)
	a.background.Go(a.collect)
	return a, nil
}

func (a *Archive) open() error {
	c := a.config
	if err := a.claim(); err != nil {
		return err
	}
	// This follows the claim, so a leader that was deposed before that goes no further.
	parts, err := c.Arbiter.Fence(a.ctx, a.generation)
	if err != nil {
		return err
	}
	m := a.manifest()
	head := m.Head
	if head == nil {
		head = new(backup.Image)
	}
	if len(head.Parcels) == 0 {
		split, err := c.Site.Split(a.ctx, *head, c.Parcels, a.generation)
		if err == nil {
			err = a.publish(func(m *backup.Manifest) { m.Advance(split) })
		}
		if err != nil {
			return err
		}
		m = a.manifest()
	}
	for _, part := range parts {
		if part.First > m.Epoch()+1 {
			return backup.Refuse("the backup %s ends with epoch %d, but etcd goes on with %d: put the newest manifest back, or start a new cluster from the backup under another prefix in etcd",
				c.Store.URL(""), m.Epoch(), part.First)
		}
		m.Extend(part)
	}
	if len(parts) > 0 { // so that no collection takes them for leftovers
		if err := a.publish(func(m *backup.Manifest) { m.Extend(parts...) }); err != nil {
			return err
		}
	}
	a.last = m.Head.Epoch
	a.head, err = c.Site.Open(a.ctx, vault.Options{Name: vault.Head, Image: backup.Image{Epoch: a.last, Files: m.Head.Files}, Generation: a.generation, Fail: a.fail})
	return err
}

// claim takes the manifest. A cluster without an identity adopts whatever is there.
func (a *Archive) claim() error {
	c := a.config
	var id string
	var deposed error
	whole := false
	approve := func(m *backup.Manifest) (err error) {
		// Asking after the manifest was read keeps a former leader, however long it
		// has slept, from writing one on top of its successor's.
		switch id, deposed = c.Arbiter.Identity(a.ctx); {
		case deposed != nil:
			return backup.Refuse("%w", deposed)
		case id == "":
			if m.Cluster, m.Adopted = rand.Text(), m.Head != nil; !whole { // only once, or a busy owner would win every race
				err = cmp.Or(backup.Check(a.ctx, c.Store, m), c.Store.Prepare())
				whole = err == nil
			}
		case m.Cluster != id:
			err = errForeign(c.Store)
		}
		return err
	}
	var m *backup.Manifest
	err := backup.Persist(a.ctx, c.Log, func() (err error) {
		m, err = backup.Claim(a.ctx, c.Store, rand.Text(), approve)
		return err
	})
	if err != nil {
		return cmp.Or(deposed, err)
	}
	if a.generation, a.status.Manifest, a.status.CommittedAt = m.Sequence, *m, time.Now(); id == "" {
		return c.Arbiter.Identify(a.ctx, m.Cluster)
	}
	return nil
}

func (a *Archive) manifest() backup.Manifest { return a.Status().Manifest }

// publish commits a changed manifest. Change may be called again on its own result.
func (a *Archive) publish(change func(*backup.Manifest)) error {
	a.publishing.Lock()
	defer a.publishing.Unlock()
	return a.publishLocked(change)
}

func (a *Archive) publishLocked(change func(*backup.Manifest)) error {
	base := a.manifest()
	var m *backup.Manifest
	err := a.persist(func() (err error) {
		m, err = backup.Succeed(a.ctx, a.config.Store, &base, func(m *backup.Manifest) error {
			change(m)
			return nil
		})
		return err
	})
	if backup.Refused(err) {
		err = Overtaken{err.Error()}
	}
	if err != nil {
		a.fail(err)
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status.Manifest, a.status.CommittedAt = *m, time.Now()
	return nil
}

// persist repeats a write to the object store, and shows meanwhile why it fails.
func (a *Archive) persist(write func() error) error {
	return backup.Persist(a.ctx, a.config.Log, func() error {
		err := write()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.status.Err = err
		return err
	})
}

// Overtaken says that another has claimed the backup: the next leader, or another cluster.
type Overtaken struct{ cause string }

func (o Overtaken) Error() string { return o.cause }

func (a *Archive) fail(err error) {
	if a.ctx.Err() == nil {
		a.stop(err)
		a.config.Fail(err)
	}
}

// Generation grows with each Claim of one backup.
func (a *Archive) Generation() uint64 { return a.generation }

// Images returns that of each parcel in the last checkpoint.
func (a *Archive) Images() []backup.Image { return a.manifest().Head.Parcels }

// Attach precedes the methods of checkpoint.Home, but for Close.
func (a *Archive) Attach(p Parcels) { a.parcels = p }

// Store implements checkpoint.Home.
func (a *Archive) Store() *state.Store { return a.head.Store() }

// Tidy implements checkpoint.Home.
func (a *Archive) Tidy() { a.head.Tidy() }

// UnfetchedBytes implements checkpoint.Home.
func (a *Archive) UnfetchedBytes() int64 { return a.head.UnfetchedBytes() }

// Uploads implements checkpoint.Home.
func (a *Archive) Uploads() checkpoint.Uploads { return a }

// Sync implements checkpoint.Uploads. What is complete is uploaded.
func (a *Archive) Sync(context.Context) error { return nil }

// Status implements checkpoint.Uploads.
func (a *Archive) Status() backup.Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status
}

// Close implements checkpoint.Home. What has not been committed by now may never be.
func (a *Archive) Close() error {
	a.stop(nil)
	a.background.Wait()
	return a.head.Close()
}
