package session

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"freshet/exec"
	"freshet/sql"
	"freshet/sql/vec"
)

var errClosed = sql.Errorf(sql.InvalidCursorState, sql.NoPos, "cursor is closed")

// stream turns rows that the engine pushes into rows that a client pulls.
//
// The producer runs on its own goroutine, in lock step with the session: after
// each event it waits to be resumed. So a client that stops reading costs one
// batch, and a query never runs beside another statement of its transaction. Only
// an endless stream, which belongs to no transaction, is left running when a
// request times out. Batches are copied, since the engine may abort a producer
// while the session still reads its last one.
type stream struct {
	endless bool
	notice  func(sql.Notice)

	cancel context.CancelCauseFunc
	events chan event // closed when the producer has returned
	resume chan struct{}
	parked bool // the producer waits for resume

	// Set by the producer, and read after events is closed.
	err   error
	crash string

	ended   bool
	pending []*vec.Batch
	offset  int // of the next row of pending[0]
}

// event is a batch, a notice or, with neither, the producer running out of rows for now.
type event struct {
	batch  *vec.Batch
	notice *sql.Notice
}

type producer func(ctx context.Context, call exec.Call, idle func() error) error

// heldStream returns a stream of rows that are computed already.
func heldStream(batches []*vec.Batch) *stream {
	return &stream{ended: true, pending: batches}
}

// startStream returns once produce has emitted rows or gone idle, and so has
// fixed the epoch that it reads.
func startStream(ctx context.Context, call exec.Call, endless bool, produce producer) (*stream, error) {
	life, cancel := context.WithCancelCause(context.Background())
	s := &stream{endless: endless, notice: call.Notice, cancel: cancel, events: make(chan event), resume: make(chan struct{}, 1)}
	call.Emit = func(b *vec.Batch) error { return s.offer(life, event{batch: b.Clone()}) }
	call.Abort, call.Runners = cancel, nil                                    // the runners belong to the session's goroutine
	call.Notice = func(n sql.Notice) { _ = s.offer(life, event{notice: &n}) } // the next Emit reports a stop
	go func() {
		defer close(s.events)
		defer func() {
			if cause := recover(); cause != nil {
				s.crash = fmt.Sprintf("%v\n%s", cause, debug.Stack())
			}
		}()
		s.err = produce(life, call, func() error { return s.offer(life, event{}) })
	}()
	if _, err := s.advance(ctx, nil); err != nil {
		s.stop(err)
		return nil, err
	}
	return s, nil
}

func (s *stream) offer(life context.Context, e event) error {
	select {
	case s.events <- e:
	case <-life.Done():
		return context.Cause(life)
	}
	select {
	case <-s.resume:
		return nil
	case <-life.Done():
		return context.Cause(life)
	}
}

// advance lets the producer run until it has rows, goes idle or ends.
func (s *stream) advance(ctx context.Context, deadline <-chan time.Time) (expired bool, err error) {
	for {
		if s.parked {
			s.parked = false
			s.resume <- struct{}{}
		}
		select {
		case e, ok := <-s.events:
			if !ok {
				s.finish()
				return false, s.err
			}
			s.parked = true
			if e.notice != nil {
				s.notice(*e.notice)
				continue
			}
			if e.batch != nil {
				s.pending = append(s.pending, e.batch)
			}
			return false, nil
		case <-deadline:
			return true, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// finish follows the producer's return, and hands its panic on to the session.
func (s *stream) finish() {
	s.ended = true
	s.cancel(nil)
	if s.crash != "" {
		panic(s.crash)
	}
}

// stop ends the producer and waits for it. Later requests fail with cause.
func (s *stream) stop(cause error) {
	s.pending = nil
	if !s.ended {
		s.cancel(cause)
		for range s.events {
		}
		s.finish()
	}
	s.err = cause
}

// request asks a stream for rows.
type request struct {
	count int64
	rows  func(b *vec.Batch, from, to int) error
	idle  func() error

	// eager settles for fewer rows when there are no more for now.
	eager bool
	// deadline settles for what has come by then. A query's next batch is
	// always awaited, so that no rows still means that there are no more.
	deadline <-chan time.Time
}

// take serves a request. An error stops the stream for good, since the client
// cannot know which rows it missed.
func (s *stream) take(ctx context.Context, r request) (taken int64, err error) {
	if s.ended && s.err != nil {
		return 0, sql.Errorf(sql.InvalidCursorState, sql.NoPos, "cursor has failed: %v", s.err).
			WithHint("CLOSE it and DECLARE it again.")
	}
	for done := false; taken < r.count && !done && err == nil; {
		if len(s.pending) == 0 {
			done, err = s.await(ctx, r, taken > 0)
			continue
		}
		b, from := s.pending[0], s.offset
		n := min(int64(b.Len()-from), r.count-taken)
		taken, s.offset = taken+n, from+int(n)
		err = r.rows(b, from, s.offset)
		if s.offset == b.Len() {
			s.pending, s.offset = s.pending[1:], 0
		}
	}
	if err != nil {
		s.stop(err)
	}
	return taken, err
}

// await waits for the producer's next step, and reports whether r is over.
func (s *stream) await(ctx context.Context, r request, hasRows bool) (done bool, err error) {
	if s.ended || hasRows && fired(r.deadline) {
		return true, nil
	}
	if !s.endless {
		r.deadline = nil
	}
	expired, err := s.advance(ctx, r.deadline)
	switch {
	case expired || err != nil || s.ended:
		return true, err
	case len(s.pending) > 0:
		return false, nil
	case r.eager && hasRows:
		return true, nil
	}
	return false, r.idle()
}

func fired(deadline <-chan time.Time) bool {
	select {
	case <-deadline:
		return true
	default:
		return false
	}
}
