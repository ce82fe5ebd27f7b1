package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"freshet/exec/cluster/crew"
	"freshet/exec/cluster/roster"
	"freshet/exec/cluster/spread"
)

const (
	// seatPatience bounds a node's answer to a new leader, for which it may have to
	// close the parcels of the last.
	seatPatience = 5 * time.Second
	seatRetry    = 100 * time.Millisecond
)

// members is the nodes of a reign. It is safe for concurrent use.
type members struct {
	mu      sync.Mutex
	guests  map[string]*guest
	drained map[string]string // as in roster.Placement
	settled map[string]bool   // the drained nodes that no rebalance concerns any more
	changed chan struct{}     // is closed and replaced
}

// guest is one process of a node, with the last try to seat it.
type guest struct {
	roster.Member
	seat       *crew.Seat // nil until it has answered
	trying     bool
	introduced bool
	warned     bool
	listedAt   time.Time
	since      time.Time // when the try ended
	retryAt    time.Time
}

func (g *guest) seated() bool { return g != nil && g.seat != nil && g.seat.Err() == nil }

func (m *members) init() {
	m.guests, m.drained, m.settled, m.changed = map[string]*guest{}, map[string]string{}, map[string]bool{}, make(chan struct{})
}

// update runs under the lock, and wakes all who wait.
func (m *members) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// roll is a copy of the members.
type roll struct {
	guests  map[string]*guest
	drained map[string]string
	settled map[string]bool
	changed <-chan struct{}
}

func (m *members) roll() roll {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := roll{map[string]*guest{}, maps.Clone(m.drained), maps.Clone(m.settled), m.changed}
	for name, g := range m.guests {
		r.guests[name] = new(*g)
	}
	return r
}

// isDrained reports whether a node is to have no shards.
func (r roll) isDrained(name string) bool {
	g := r.guests[name]
	return g != nil && r.drained[name] == g.Incarnation
}

// names returns, in order, those of the seated guests that pass a test.
func (r roll) names(wanted func(*guest) bool) (names []string) {
	for name, g := range r.guests {
		if g.seated() && wanted(g) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// active returns the nodes that can take shards.
func (r roll) active() []string {
	return r.names(func(g *guest) bool { return g.introduced && !r.isDrained(g.Name) })
}

func (r roll) seats(names []string) (seats []*crew.Seat) {
	for _, name := range names {
		seats = append(seats, r.guests[name].seat)
	}
	return seats
}

func (m *members) readers() (nodes []spread.Node) {
	r := m.roll()
	for _, name := range r.active() {
		nodes = append(nodes, spread.Node{Name: name, Address: r.guests[name].Address, Workers: r.guests[name].Workers})
	}
	return nodes
}

// admit notes that some seats can work with all others that are introduced.
func (m *members) admit(seats []*crew.Seat) {
	m.update(func() {
		for _, g := range m.guests {
			g.introduced = g.introduced || slices.Contains(seats, g.seat)
		}
	})
}

// settle follows a look at a roll after which no rebalance is under way.
func (m *members) settle(seen roll) {
	for name := range seen.drained {
		if !seen.settled[name] {
			m.update(func() { m.settled[name] = true })
		}
	}
}

// commence tells the nodes that the reign takes clients.
func (m *members) commence() {
	r := m.roll()
	for _, seat := range r.seats(r.names(func(g *guest) bool { return g.introduced })) {
		seat.Commence()
	}
}

// usher keeps the seats in step with etcd's list, for as long as the reign lasts. It
// waits for no node, so one that hangs still loses its seat with its lease.
func (r *reign) usher() {
	tick := time.NewTicker(seatRetry)
	defer tick.Stop()
	for r.ctx.Err() == nil {
		s, changed := r.watch.look()
		r.reseat(s)
		select {
		case <-changed:
		case <-tick.C:
		case <-r.ctx.Done():
		}
	}
}

func (r *reign) reseat(s sight) {
	m := &r.members
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, g := range m.guests {
		member, listed := s.member(name)
		if listed && member.Incarnation == g.Incarnation {
			continue
		}
		if delete(m.guests, name); g.seat != nil && listed {
			g.seat.End(errors.New("it has restarted"))
		} else if g.seat != nil {
			g.seat.End(errors.New("its lease has lapsed"))
		}
	}
	for _, member := range s.Members {
		g := m.guests[member.Name]
		if g == nil {
			g = &guest{Member: member, listedAt: time.Now()}
			m.guests[g.Name] = g
		}
		if !g.trying && !g.seated() && time.Now().After(g.retryAt) {
			g.trying, g.introduced = true, false
			r.running.Go(func() { r.seat(g) })
		}
	}
}

func (r *reign) seat(g *guest) {
	ctx, cancel := context.WithTimeout(r.ctx, seatPatience)
	defer cancel()
	seat, err := r.crew.Seat(ctx, g.Name, g.Address)
	r.members.update(func() {
		g.seat, g.trying, g.since, g.retryAt = seat, false, time.Now(), time.Now().Add(seatRetry)
		if err == nil && r.members.guests[g.Name] != g {
			seat.End(errors.New("its lease has lapsed"))
		}
		if err != nil && !g.warned && time.Since(g.listedAt) > firstTryPatience && r.ctx.Err() == nil {
			g.warned = true
			r.log.Warn().Err(err).Str("address", g.Address).Msg("a node that etcd lists does not answer")
		}
	})
}

// dismiss takes a seat away from a node that cannot work with the others, for a while.
func (r *reign) dismiss(name string, cause error) {
	r.log.Warn().Err(cause).Str("node", name).Msg("leaving a node out")
	r.members.update(func() {
		if g := r.members.guests[name]; g != nil && g.seat != nil {
			g.seat.End(cause)
			g.retryAt = time.Now().Add(r.config.Etcd.LeaseTimeout)
		}
	})
}

func (r *reign) works(s *crew.Seat) bool { return slices.Contains(r.crew.Owners(), s) }

// owners returns the name of each parcel's node.
func (r *reign) owners() (names []string) {
	for _, s := range r.crew.Owners() {
		names = append(names, s.Name)
	}
	return names
}
