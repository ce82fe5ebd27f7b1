package crew

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"freshet/checkpoint/archive"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/exec/cluster/peer"
	"freshet/exec/flow"
)

// Config describes a crew.
type Config struct {
	Endpoint   *peer.Endpoint
	Generation uint64         // a host leaves the crew that it has for a later one
	Images     []backup.Image // of each parcel

	// These are called from any goroutine, and do not block.
	Fail    func(error) // a host with parcels has ended
	Leaving func(*Seat) // its node is about to stop
}

// Crew is the leader's side. It is the machine.Shards and the archive.Parcels of one
// engine, whose loop calls those methods and Move.
type Crew struct {
	config Config
	ctx    context.Context
	cancel context.CancelFunc

	lastSeat  atomic.Int64
	seats     sync.Map // all that there have been, by number
	listening sync.WaitGroup

	layout atomic.Pointer[layout]
	images atomic.Pointer[[]backup.Image] // of the last checkpoint
	outlet atomic.Pointer[flow.Outlet]    // of the present run

	blueprints map[uint32][]byte
	runs       uint64
	ran        bool // in this epoch
}

// layout is immutable.
type layout struct {
	owners   []*Seat // for each parcel
	working  []*Seat // each of them once
	scanners []int
}

// New returns a crew that lasts until ctx ends or Close.
func New(ctx context.Context, config Config) *Crew {
	c := &Crew{config: config, blueprints: map[uint32][]byte{}}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.images.Store(&config.Images)
	c.layout.Store(new(layout))
	return c
}

// Close dismisses all hosts. No Seat may be under way.
func (c *Crew) Close() {
	c.cancel()
	c.listening.Wait()
}

func (c *Crew) noteEnd(s *Seat) {
	if slices.Contains(c.layout.Load().working, s) && c.ctx.Err() == nil {
		c.config.Fail(s.Err())
	}
}

// askAll sends each seat a command, and returns what waits for the replies. That
// returns the first error as soon as there is one.
func askAll(seats []*Seat, commandFor func(*Seat) command) func(context.Context) ([]*reply, error) {
	answers := make(chan answer, len(seats))
	for _, s := range seats {
		s.ask(commandFor(s), answers)
	}
	return func(ctx context.Context) (replies []*reply, err error) {
		for range seats {
			select {
			case a := <-answers:
				if err := a.err(); err != nil {
					return nil, err
				}
				replies = append(replies, a.reply)
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
		return replies, nil
	}
}

func (c *Crew) callWorking(order command) ([]*reply, error) {
	return askAll(c.layout.Load().working, func(*Seat) command { return order })(c.ctx)
}

func (c *Crew) tellWorking(order command) {
	for _, s := range c.layout.Load().working {
		s.tell(order)
	}
}

// Introduce has some hosts connect to each other, as all must that work together.
func (c *Crew) Introduce(ctx context.Context, seats []*Seat) error {
	addresses := map[int]string{}
	for _, s := range seats {
		addresses[s.number] = s.address
	}
	_, err := askAll(seats, func(*Seat) command { return command{Verb: meet, Addresses: addresses} })(ctx)
	return err
}

// Owners returns the host of each parcel, in a slice that never changes.
func (c *Crew) Owners() []*Seat { return c.layout.Load().owners }

// Deal has each parcel opened by its first host.
func (c *Crew) Deal(owners []*Seat) error {
	c.place(owners)
	images := *c.images.Load()
	_, err := askAll(c.layout.Load().working, func(s *Seat) command { return command{Verb: take, Images: imagesOf(s, owners, images)} })(c.ctx)
	return err
}

func imagesOf(s *Seat, owners []*Seat, images []backup.Image) map[int]backup.Image {
	own := map[int]backup.Image{}
	for parcel, owner := range owners {
		if owner == s {
			own[parcel] = images[parcel]
		}
	}
	return own
}

// place makes owners the layout, and tells all hosts that it concerns.
func (c *Crew) place(owners []*Seat) {
	next, numbers, parcels := &layout{owners: owners}, make([]int, len(owners)), map[*Seat][]int{}
	for parcel, s := range owners {
		if parcels[s] == nil {
			next.working = append(next.working, s)
		}
		numbers[parcel], parcels[s] = s.number, append(parcels[s], parcel)
	}
	for s, own := range parcels {
		next.scanners = append(next.scanners, flow.Leads(own, s.workers)...)
	}
	slices.Sort(next.scanners)
	for _, s := range c.layout.Swap(next).working {
		parcels[s] = nil
	}
	for s := range parcels {
		if s.tell(command{Verb: place, Owners: numbers}); s.Err() != nil {
			c.noteEnd(s)
		}
	}
}

// Bytes returns the size of a parcel in the last checkpoint.
func (c *Crew) Bytes(parcel int) int64 { return (*c.images.Load())[parcel].Bytes() }

// Prefetch has a host download what it lacks of a parcel's last checkpoint, and
// returns how much that was.
func (c *Crew) Prefetch(ctx context.Context, parcel int, to *Seat) (int64, error) {
	r, err := to.call(ctx, command{Verb: prefetch, Images: map[int]backup.Image{parcel: (*c.images.Load())[parcel]}})
	if err != nil {
		return 0, err
	}
	return r.Bytes, nil
}

// Move gives a parcel to another host, after an epoch and outside any checkpoint. Only
// its changes since the last one are written. After an error it has not moved.
func (c *Crew) Move(parcel int, to *Seat, epoch uint64) error {
	now := c.layout.Load()
	r, err := now.owners[parcel].call(c.ctx, command{Verb: give, Parcel: parcel, Epoch: epoch})
	if err != nil {
		return err
	}
	order := command{Verb: take, Images: map[int]backup.Image{parcel: r.Saved[parcel].Image}}
	if !slices.Contains(now.working, to) {
		order.Blueprints = slices.Collect(maps.Values(c.blueprints))
	}
	if _, err := to.call(c.ctx, order); err != nil {
		return err
	}
	owners := slices.Clone(now.owners)
	owners[parcel] = to
	c.place(owners)
	return nil
}

// Begin implements archive.Parcels.
func (c *Crew) Begin(epoch uint64) func() ([]vault.Saved, error) {
	wait := askAll(c.layout.Load().working, func(*Seat) command { return command{Verb: save, Epoch: epoch} })
	return func() ([]vault.Saved, error) {
		replies, err := wait(c.ctx)
		all := make([]vault.Saved, c.Workers())
		for _, r := range replies {
			for parcel, saved := range r.Saved {
				all[parcel] = saved
			}
		}
		return all, err
	}
}

// Committed implements archive.Parcels.
func (c *Crew) Committed(images []backup.Image) {
	c.images.Store(&images)
	now := c.layout.Load()
	for _, s := range now.working {
		s.tell(command{Verb: committed, Images: imagesOf(s, now.owners, images)})
	}
}

// Load implements archive.Parcels.
func (c *Crew) Load() (most archive.Load) {
	for _, s := range c.layout.Load().working {
		if l := s.load.Load(); l != nil {
			most.Pressing, most.Overloaded = most.Pressing || l.Pressing, most.Overloaded || l.Overloaded
			most.ChangedBytes = max(most.ChangedBytes, l.ChangedBytes)
		}
	}
	return most
}
