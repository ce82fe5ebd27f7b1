package crew

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"freshet/checkpoint/archive"
	"freshet/exec/flow"
)

// Seat is one node's host, as the leader sees it. It is safe for concurrent use.
type Seat struct {
	Name string

	crew    *Crew
	number  int
	address string
	workers int
	link    *link[command, reply]
	load    atomic.Pointer[archive.Load]

	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]chan<- answer // nil once it has ended
}

type answer struct {
	*reply // nil if the seat has ended
	seat   *Seat
}

// Loss says that a node cannot be reached, by the leader or else by a witness.
type Loss struct {
	Node, Witness string
	Cause         error
}

func (l *Loss) Error() string {
	if l.Witness != "" {
		return fmt.Sprintf("node %s cannot reach node %s: %v", l.Witness, l.Node, l.Cause)
	}
	return fmt.Sprintf("node %s was lost: %v", l.Node, l.Cause)
}

// Figures are what a node says of itself.
type Figures struct {
	MemoryBytes, DiskBytes, UnfetchedBytes int64
	SentBytes, ReceivedBytes               int64

	GapP50, GapP99, GapP999, GapMax time.Duration
	LeaseTimeout                    time.Duration
}

// Seat makes a node a host of this crew, without parcels.
func (c *Crew) Seat(ctx context.Context, name, address string) (_ *Seat, err error) {
	s := &Seat{Name: name, crew: c, number: int(c.lastSeat.Add(1)), address: address, pending: map[uint64]chan<- answer{}}
	s.ctx, s.cancel = context.WithCancelCause(c.ctx)
	defer context.AfterFunc(ctx, func() { s.End(errors.New("it does not answer")) })()
	stream, err := c.config.Endpoint.Open(s.ctx, address, ordersRoute)
	if err != nil {
		s.End(err)
		return nil, s.Err()
	}
	s.link = newLink[command, reply](stream)
	c.seats.Store(s.number, s)
	c.listening.Go(s.listen)
	r, err := s.call(s.ctx, command{Verb: hello, Generation: c.config.Generation, Seat: s.number, Parcels: c.Workers()})
	if err != nil {
		s.End(err)
		return nil, err
	}
	s.workers = r.Workers
	return s, nil
}

// End dismisses the host. If it has parcels, that fails the crew.
func (s *Seat) End(cause error) {
	if _, ok := errors.AsType[*Loss](cause); !ok {
		cause = &Loss{Node: s.Name, Cause: cause}
	}
	s.cancel(cause)
}

// Err returns why the seat has ended, or nil.
func (s *Seat) Err() error { return context.Cause(s.ctx) }

// Figures asks the node for them.
func (s *Seat) Figures(ctx context.Context) (Figures, error) {
	r, err := s.call(ctx, command{Verb: figures})
	if err != nil {
		return Figures{}, err
	}
	return r.Figures, nil
}

// Commence tells the node that the cluster takes clients.
func (s *Seat) Commence() { s.tell(command{Verb: commence}) }

// tell needs no result, since a failure ends the seat.
func (s *Seat) tell(c command) {
	if err := s.link.tell(&c); err != nil {
		s.link.Close()
	}
}

// ask sends a command. Exactly one answer comes, for which the channel must have room.
func (s *Seat) ask(c command, answers chan<- answer) {
	s.mu.Lock()
	if s.pending == nil {
		s.mu.Unlock()
		answers <- answer{seat: s}
		return
	}
	s.lastID++
	c.ID, s.pending[s.lastID] = s.lastID, answers
	s.mu.Unlock()
	s.tell(c)
}

func (s *Seat) call(ctx context.Context, c command) (*reply, error) {
	answers := make(chan answer, 1)
	s.ask(c, answers)
	select {
	case a := <-answers:
		return a.reply, a.err()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (a answer) err() error {
	switch {
	case a.reply == nil:
		return a.seat.Err()
	case a.Fault == nil:
		return nil
	case a.Fault.Aborted:
		return errAborted
	case a.Fault.Panic != nil:
		return a.Fault.Panic
	case a.Fault.SQL != nil:
		return a.Fault.SQL
	}
	return a.seat.loss(a.Fault)
}

func (s *Seat) loss(f *fault) *Loss {
	if blamed, ok := s.crew.seats.Load(f.Blame); ok {
		return &Loss{Node: blamed.(*Seat).Name, Witness: s.Name, Cause: errors.New(f.Text)}
	}
	return &Loss{Node: s.Name, Cause: errors.New(f.Text)}
}

// listen takes in what the host sends, until the seat ends.
func (s *Seat) listen() {
	var err error
	for err == nil {
		err = s.receive()
	}
	s.End(err)
	s.link.Close()
	s.crew.noteEnd(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, answers := range s.pending {
		answers <- answer{seat: s}
	}
	s.pending = nil
}

func (s *Seat) receive() error {
	r, head, rows, err := s.link.next()
	switch {
	case err != nil:
		return err
	case head.kind == outputKind:
		return s.outlet().Output(head.worker, rows)
	case head.kind == forgetKind:
		return s.outlet().Forget(head.worker, rows)
	case r == nil:
		return errProtocol
	case r.Failed != nil:
		s.outlet().Failed(r.Worker, *r.Failed)
	case r.HasLoad:
		s.load.Store(&r.Load)
	case r.Leaving:
		s.crew.config.Leaving(s)
	case r.ID == 0 && r.Fault != nil:
		return s.loss(r.Fault)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if answers := s.pending[r.ID]; answers != nil {
			answers <- answer{r, s}
			delete(s.pending, r.ID)
		}
	}
	return nil
}

func (s *Seat) outlet() flow.Outlet { return *s.crew.outlet.Load() }
