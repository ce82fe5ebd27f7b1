// Package spread has the nodes of a cluster read the partitions of its sources.
//
// The leader's readers decide everything (package intake). This package carries their
// orders to a station on another node, and the rows back, on one stream for each node.
// A node keeps only caches, which end with that stream, so losing one costs no more
// than reading its last pieces again.
package spread

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"freshet/checkpoint/retry"
	"freshet/exec/cluster/peer"
	"freshet/exec/intake"
)

// Node is one that can read.
type Node struct {
	Name, Address string
	Workers       int
}

// timing is what tests make short.
type timing struct {
	beat   time.Duration // at which the nodes are listed, and those with work are asked for a sign of life
	beats  int           // without one, after which a node hangs
	piece  time.Duration // that a node which lives may take for a piece
	redial time.Duration
}

// Spread implements intake.Spread for one leader.
type Spread struct {
	timing
	endpoint *peer.Endpoint
	self     string
	nodes    func() []Node
	log      zerolog.Logger
	roll     atomic.Pointer[intake.Roll]

	mu     sync.Mutex
	listed []Node
	hosts  map[Node]*intake.Host
}

// New returns a Spread over the nodes that a function lists, among which the leader may
// be. Until Run, the leader reads everything.
func New(endpoint *peer.Endpoint, self string, nodes func() []Node, log zerolog.Logger) *Spread {
	s := &Spread{
		timing:   timing{beat: 100 * time.Millisecond, beats: 30, piece: 30 * time.Second, redial: time.Second},
		endpoint: endpoint, self: self, nodes: nodes, log: log, hosts: map[Node]*intake.Host{},
	}
	s.update(func() { s.listed = nodes() })
	return s
}

// Roll implements intake.Spread.
func (s *Spread) Roll() *intake.Roll { return s.roll.Load() }

func (s *Spread) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	roll := &intake.Roll{Leader: s.self, Nodes: len(s.listed)}
	for _, n := range s.listed {
		if host := s.hosts[n]; host != nil {
			roll.Hosts = append(roll.Hosts, host)
		}
	}
	s.roll.Store(roll)
}

// Run keeps in touch with the nodes until ctx ends.
func (s *Spread) Run(ctx context.Context) {
	var attending sync.WaitGroup
	defer attending.Wait()
	dismiss := map[Node]context.CancelFunc{}
	for last := []Node(nil); ctx.Err() == nil; retry.Wait(ctx, s.beat) {
		listed := s.nodes()
		if slices.Equal(listed, last) {
			continue
		}
		s.update(func() { s.listed, last = listed, listed })
		maps.DeleteFunc(dismiss, func(n Node, cancel context.CancelFunc) bool {
			if slices.Contains(listed, n) {
				return false
			}
			cancel()
			return true
		})
		for _, n := range listed {
			if dismiss[n] == nil {
				ctx, cancel := context.WithCancel(ctx)
				dismiss[n] = cancel
				attending.Go(func() { s.attend(ctx, n) })
			}
		}
	}
}

// enlist puts a host on the roll until strike is called.
func (s *Spread) enlist(n Node, open func(*intake.Recipe) intake.Remote) (strike func()) {
	host := intake.NewHost(n.Name, n.Workers, open)
	s.update(func() { s.hosts[n] = host })
	return func() {
		s.update(func() {
			if s.hosts[n] == host {
				delete(s.hosts, n)
			}
		})
	}
}

// attend keeps a node on the roll whenever it answers, until ctx ends.
func (s *Spread) attend(ctx context.Context, n Node) {
	if n.Name == s.self {
		defer s.enlist(n, nil)()
		<-ctx.Done()
		return
	}
	for warned := false; ctx.Err() == nil; retry.Wait(ctx, s.redial) {
		stream, err := s.endpoint.Open(ctx, n.Address, route)
		if err == nil {
			l := newLink(stream, s.timing)
			strike := s.enlist(n, l.open)
			err = l.run()
			strike()
			warned = warned && !l.answered
		}
		if !warned && ctx.Err() == nil {
			warned = true
			s.log.Warn().Err(err).Str("node", n.Name).Msg("a node does not answer, so the leader and the others read its partitions")
		}
	}
}
