package crew

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"freshet/exec/cluster/peer"
	"freshet/exec/flow"
)

// mail is a host's streams to and from the others, one each way. It is the
// flow.Courier of all its graphs.
type mail struct {
	host *host

	mu      sync.Mutex
	changed sync.Cond
	streams map[int]*peer.Stream // by seat
	others  []int                // the seats that have parcels, if this one does
	run     uint64               // the last that has started
	graph   *flow.Graph          // while that runs

	// These change between runs.
	routes []route // for each parcel
	all    []route // for each of others
}

type route struct {
	seat   int
	stream *peer.Stream
}

func (r route) send(l label, rows []byte) error {
	if err := r.stream.Send(l.on(rows)); err != nil {
		return unreachable{r.seat, err}
	}
	return nil
}

var errNoStream = errors.New("the connection has ended")

func (m *mail) init(h *host) {
	m.host, m.streams, m.changed.L = h, map[int]*peer.Stream{}, &m.mu
}

// stop follows the end of the host.
func (m *mail) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.changed.Broadcast(); m.graph != nil {
		m.graph.Abort(errStopping)
	}
}

// meet connects to those of some seats that are new.
func (m *mail) meet(addresses map[int]string) error {
	var dialling errgroup.Group
	for seat, address := range addresses {
		if seat != m.host.seat && m.stream(seat) == nil {
			dialling.Go(func() error {
				if err := m.dial(seat, address); err != nil {
					return unreachable{seat, err}
				}
				return nil
			})
		}
	}
	return dialling.Wait()
}

func (m *mail) stream(seat int) *peer.Stream {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.streams[seat]
}

func (m *mail) dial(seat int, address string) error {
	h := m.host
	stream, err := h.server.Endpoint.Open(h.ctx, address, mailRoute)
	if err != nil {
		return err
	}
	l := newLink[greeting, greeting](stream)
	if err = l.tell(&greeting{h.generation, h.seat, seat}); err == nil {
		_, _, _, err = l.next()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.streams[seat] != nil {
		stream.Close()
		return err
	}
	m.streams[seat] = stream
	h.background.Go(func() {
		_, err := stream.Receive()
		stream.Close()
		m.lose(seat, err)
	})
	return nil
}

// lose ends the host if it works with a seat whose stream has ended.
func (m *mail) lose(seat int, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.streams, seat); slices.Contains(m.others, seat) {
		m.host.end(unreachable{seat, cause})
	}
}

// route takes the seat of each parcel.
func (m *mail) route(owners []int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.routes, m.all, m.others = nil, nil, nil
	if !slices.Contains(owners, m.host.seat) {
		return nil
	}
	for _, seat := range owners {
		r := route{seat, m.streams[seat]}
		if m.routes = append(m.routes, r); seat == m.host.seat || slices.Contains(m.others, seat) {
			continue
		} else if r.stream == nil {
			return unreachable{seat, errNoStream}
		}
		m.all, m.others = append(m.all, r), append(m.others, seat)
	}
	return nil
}

// setRun says that a graph takes the mail of a run, or with nil that it has ended.
func (m *mail) setRun(run uint64, g *flow.Graph) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.run, m.graph = run, g; g != nil && m.host.ctx.Err() != nil {
		g.Abort(errStopping)
	}
	m.changed.Broadcast()
}

// during waits for a run to start, and calls use unless it has ended. The leader
// orders a run on all hosts without waiting for any, so this never waits for long.
func (m *mail) during(run uint64, use func(*flow.Graph)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.run < run && m.host.ctx.Err() == nil {
		m.changed.Wait()
	}
	if m.run == run && m.graph != nil {
		use(m.graph)
	}
}

func (m *mail) Others() int { return len(m.all) }

func (m *mail) Send(l flow.Letter) error {
	head := label{letterKind, m.run, l.Node, l.Worker}
	if l.Counted {
		head.kind = countedKind
	}
	return m.routes[l.Worker].send(head, l.Rows)
}

func (m *mail) Arrive(node int) error {
	for _, r := range m.all {
		if err := r.send(label{kind: arriveKind, run: m.run, node: node}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) serveMail(_ context.Context, stream *peer.Stream) error {
	l := newLink[greeting, greeting](stream)
	g, _, _, err := l.next()
	h := s.host()
	switch {
	case err != nil:
		return err
	case g == nil:
		return errProtocol
	case h == nil || h.generation != g.Generation || h.seat != g.To:
		return errNewerCrew
	}
	defer context.AfterFunc(h.ctx, stream.Close)()
	for err = l.tell(g); err == nil; {
		var head label
		var rows []byte
		if _, head, rows, err = l.next(); err == nil {
			h.mail.during(head.run, func(graph *flow.Graph) { h.mail.receive(graph, g.From, head, rows) })
		}
	}
	h.mail.mu.Lock()
	defer h.mail.mu.Unlock()
	if slices.Contains(h.mail.others, g.From) {
		h.end(unreachable{g.From, err})
	}
	return err
}

// receive runs under the lock.
func (m *mail) receive(g *flow.Graph, from int, head label, rows []byte) {
	switch letter := (flow.Letter{Node: head.node, Worker: head.worker, Rows: rows}); head.kind {
	case arriveKind:
		g.Arrived(head.node)
	case takenKind:
		g.Taken(head.node, head.worker)
	case countedKind:
		back := m.all[slices.Index(m.others, from)]
		head.kind = takenKind
		g.Deliver(letter, func() { _ = back.send(head, nil) }) // a broken stream ends the host
	default:
		g.Deliver(letter, nil)
	}
}
