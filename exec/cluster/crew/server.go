package crew

import (
	"context"
	"errors"
	"sync"

	"freshet/checkpoint/vault"
	"freshet/exec/cluster/peer"
)

// ServerConfig describes a node's Server.
type ServerConfig struct {
	Endpoint  *peer.Endpoint
	Site      *vault.Site
	Workers   int // goroutines for one run
	HoldBytes int // as in machine.Config

	// These are called from any goroutine, and do not block.
	Figures    func() Figures  // those that are not of its parcels
	Commenced  func(yes bool)  // it is, or no longer is, part of a cluster that takes clients
	StoreFault func(err error) // a store of this node has failed
}

// Server hosts parcels on one node, for one crew at a time.
type Server struct {
	ServerConfig

	mu       sync.Mutex
	current  *host // nil, or one that may have ended
	stopping bool
}

var (
	errStopping  = errors.New("it is stopping")
	errNewerCrew = errors.New("it has a newer leader")
)

// Serve starts to take orders.
func Serve(c ServerConfig) *Server {
	s := &Server{ServerConfig: c}
	c.Endpoint.Handle(ordersRoute, s.serveOrders)
	c.Endpoint.Handle(mailRoute, s.serveMail)
	return s
}

func (s *Server) serveOrders(ctx context.Context, stream *peer.Stream) error {
	leader := newLink[reply, command](stream)
	first, _, _, err := leader.next()
	if err != nil {
		return err
	} else if first == nil || first.Verb != hello {
		return errProtocol
	}
	h := newHost(ctx, s, leader, first)
	defer close(h.closed)
	defer h.end(nil)
	before, err := s.admit(h)
	if err != nil {
		return err
	}
	if before != nil {
		before.end(errNewerCrew)
		<-before.closed
	}
	return h.serve(first.ID)
}

func (s *Server) admit(h *host) (before *host, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch before = s.current; {
	case s.stopping:
		return nil, errStopping
	case before != nil && before.ctx.Err() == nil && before.generation > h.generation:
		return nil, errNewerCrew
	}
	s.current = h
	return before, nil
}

func (s *Server) host() *host {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// Close tells the leader, which has until ctx ends to take a checkpoint, and then
// closes all parcels.
func (s *Server) Close(ctx context.Context) {
	s.mu.Lock()
	h := s.current
	s.stopping = true
	s.mu.Unlock()
	if h == nil {
		return
	}
	defer context.AfterFunc(ctx, func() { h.end(errStopping) })()
	h.tell(reply{Leaving: true})
	<-h.closed
}
