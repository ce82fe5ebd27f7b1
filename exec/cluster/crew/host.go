package crew

import (
	"context"
	"errors"
	"sync"
	"time"

	"freshet/checkpoint/archive"
	"freshet/exec/flow"
)

const (
	// queuedTasks lets the leader's stream be read a little ahead of the host's work.
	queuedTasks = 64
	// farewell is how long a leader that does not read can hold up the next.
	farewell = 200 * time.Millisecond
)

// host is a node's part in one crew. One goroutine does its tasks in order, and owns
// its parcels and graphs.
type host struct {
	server     *Server
	leader     *link[reply, command]
	generation uint64
	seat       int

	ctx        context.Context
	end        context.CancelCauseFunc
	closed     chan struct{}
	tasks      chan func() error
	background sync.WaitGroup

	parcels  []*parcel // nil for one that is elsewhere
	graphs   map[uint32]*graph
	shares   []share
	reported archive.Load
	leaving  sync.WaitGroup // the parcels that have moved away, until their files are gone

	mail mail
}

func newHost(ctx context.Context, s *Server, leader *link[reply, command], hello *command) *host {
	h := &host{
		server: s, leader: leader, generation: hello.Generation, seat: hello.Seat, closed: make(chan struct{}),
		tasks: make(chan func() error, queuedTasks), parcels: make([]*parcel, hello.Parcels), graphs: map[uint32]*graph{},
	}
	h.ctx, h.end = context.WithCancelCause(ctx)
	h.mail.init(h)
	return h
}

// serve returns when the host has ended, and has closed its parcels.
func (h *host) serve(helloID uint64) error {
	go func() { h.end(h.listen()) }() // until the stream ends, which follows the return
	told := make(chan struct{})
	context.AfterFunc(h.ctx, func() {
		defer close(told)
		h.mail.stop()
		time.AfterFunc(farewell, h.leader.Close)
		h.tell(reply{Fault: faultOf(context.Cause(h.ctx))})
	})
	h.tell(reply{ID: helloID, Workers: h.server.Workers})
	for h.ctx.Err() == nil {
		select {
		case task := <-h.tasks:
			if err := task(); err != nil {
				h.end(err)
			}
		case <-h.ctx.Done():
		}
	}
	h.server.Commenced(false)
	<-told
	h.background.Wait()
	h.closeParcels()
	return context.Cause(h.ctx)
}

// tell needs no result, since listen fails too.
func (h *host) tell(r reply) {
	if err := h.leader.tell(&r); err != nil {
		h.leader.Close()
	}
}

func (h *host) queue(task func() error) {
	select {
	case h.tasks <- task:
	case <-h.ctx.Done():
	}
}

func (h *host) listen() error {
	for h.ctx.Err() == nil {
		switch c, head, rows, err := h.leader.next(); {
		case err != nil:
			return err
		case head.kind == shareKind:
			h.queue(func() error { return h.keep(share{head.node, head.worker, rows}) })
		case c == nil:
			return errProtocol
		case c.Verb == abort:
			h.mail.during(c.Run, func(g *flow.Graph) { g.Abort(errAborted) })
		default:
			h.queue(func() error { return h.obey(c) })
		}
	}
	return nil
}

// aside answers a command from another goroutine. Its failure does not end the host.
func (h *host) aside(c *command, work func(*reply) error) {
	h.background.Go(func() {
		r := reply{ID: c.ID}
		r.Fault = faultOf(work(&r))
		h.tell(r)
	})
}

func (h *host) obey(c *command) (err error) {
	r := reply{ID: c.ID}
	switch c.Verb {
	case meet:
		h.aside(c, func(*reply) error { return h.mail.meet(c.Addresses) })
		return nil
	case prefetch:
		h.leaving.Wait()
		h.aside(c, func(r *reply) error { return h.prefetch(c.Images, r) })
		return nil
	case save:
		h.save(c)
		return nil
	case take:
		err = errors.Join(h.open(c.Blueprints), h.take(c.Images))
	case give:
		r.Saved, err = h.give(c.Parcel, c.Epoch)
	case place:
		err = h.place(c.Owners)
	case committed:
		for id, image := range c.Images {
			if p := h.parcels[id]; p != nil {
				p.Committed(image)
			}
		}
	case endEpoch:
		h.tidy()
	case sizes:
		for p := range h.own {
			r.Sizes = append(r.Sizes, p.Store().Usage().Sizes()...)
		}
	case figures:
		r.Figures = h.figures()
	case commence:
		h.sweep()
		h.server.Commenced(true)
	default:
		err = h.obeyView(c, &r)
	}
	if err == nil && c.ID != 0 {
		h.tell(r)
	}
	return err
}
