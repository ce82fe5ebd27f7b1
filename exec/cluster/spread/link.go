package spread

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"freshet/exec/cluster/peer"
	"freshet/exec/intake"
	"freshet/sql/vec"
)

// link is the leader's stream to one node.
type link struct {
	timing
	stream *peer.Stream
	ctx    context.Context
	fail   context.CancelCauseFunc

	serial   atomic.Uint64 // of stations and pieces
	heard    atomic.Bool   // since the last beat
	answered bool          // ever; for after run

	mu    sync.Mutex
	calls map[uint64]*call
}

// call is a piece that has been ordered.
type call struct {
	chunks  []vec.Chunk
	outcome chan []byte
}

func newLink(stream *peer.Stream, t timing) *link {
	l := &link{timing: t, stream: stream, calls: map[uint64]*call{}}
	l.ctx, l.fail = context.WithCancelCause(context.Background())
	return l
}

// run returns why the link has ended.
func (l *link) run() error {
	var listening sync.WaitGroup
	defer listening.Wait()
	defer l.stream.Close()
	listening.Go(func() { l.fail(l.listen()) })
	tick := time.NewTicker(l.beat)
	defer tick.Stop()
	// Counting beats, and not time, keeps a leader that was frozen from blaming the node.
	for silent := 0; ; {
		select {
		case <-tick.C:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
		l.mu.Lock()
		idle := len(l.calls) == 0
		l.mu.Unlock()
		switch silent++; {
		case l.heard.Swap(false) || idle:
			silent = 0
		case silent == 1:
			listening.Go(func() { l.send(label{Kind: pingKind}, nil) })
		case silent > l.beats:
			l.fail(fmt.Errorf("it has been silent for %v", time.Duration(l.beats)*l.beat))
		}
	}
}

func (l *link) listen() error {
	for {
		head, body, err := receive(l.stream)
		if err != nil {
			return err
		}
		l.heard.Store(true)
		l.answered = true
		l.mu.Lock()
		switch c := l.calls[head.Piece]; {
		case c == nil: // a ping, or a piece that was given up
		case head.Kind == chunkKind:
			c.chunks = append(c.chunks, body)
		case head.Kind == outcomeKind:
			c.outcome <- body
			delete(l.calls, head.Piece)
		}
		l.mu.Unlock()
	}
}

func (l *link) send(head label, body []byte) {
	_ = l.stream.Send(head.on(body)) // listen learns why the stream has ended
}

// remote implements intake.Remote.
type remote struct {
	*link
	station uint64
	err     error
}

func (l *link) open(recipe *intake.Recipe) intake.Remote {
	body, err := json.Marshal(recipe)
	r := &remote{l, l.serial.Add(1), err}
	if err == nil {
		l.send(label{Kind: openKind, Station: r.station}, body)
	}
	return r
}

func (r *remote) Read(ctx context.Context, order intake.Order) (out intake.Outcome, err error) {
	body, err := json.Marshal(order)
	if err = errors.Join(r.err, err); err != nil {
		return out, err
	}
	piece, c := r.serial.Add(1), &call{outcome: make(chan []byte, 1)}
	r.mu.Lock()
	r.calls[piece] = c
	r.mu.Unlock()
	r.send(label{orderKind, r.station, piece}, body)
	select {
	case body := <-c.outcome:
		err = json.Unmarshal(body, &out)
		out.Slice.Chunks = c.chunks
		return out, err
	case <-time.After(r.piece):
		err = fmt.Errorf("it has not read a piece of %q within %v", order.Name, r.piece)
	case <-r.ctx.Done():
		err = intake.ErrHostGone
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.calls, piece)
	return out, err
}

func (r *remote) Forget(partition string) {
	r.send(label{Kind: forgetKind, Station: r.station}, []byte(partition))
}

func (r *remote) Close() { r.send(label{Kind: closeKind, Station: r.station}, nil) }
