package peer

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/flight"
)

const (
	// maxWaitingBytes make Send wait.
	maxWaitingBytes = 4 << 20
	// frameBytes is where messages stop travelling together.
	frameBytes = 256 << 10
)

var errClosed = errors.New("the stream was closed")

// Message has two parts of any size. Their bytes never change once it is sent.
type Message struct{ Head, Body []byte }

func (m Message) size() int { return len(m.Head) + len(m.Body) }

// Stream carries messages in order, in both directions.
type Stream struct {
	ctx    context.Context
	cancel context.CancelFunc
	out    *queue
	in     *queue // only at the far end of a pipe

	fetch   func() ([]Message, error)
	fetched []Message
}

func newStream(ctx context.Context, fetch func() ([]Message, error)) *Stream {
	s := &Stream{out: new(queue), fetch: fetch}
	s.out.changed.L = &s.out.mu
	s.ctx, s.cancel = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { s.out.breakOff(errClosed) })
	return s
}

// pipe returns the two ends of a stream in memory.
func pipe(ctx context.Context) (near, far *Stream) {
	ctx, cancel := context.WithCancel(ctx)
	near, far = newStream(ctx, nil), newStream(ctx, nil)
	near.fetch, far.fetch, near.cancel, far.cancel = far.out.take, near.out.take, cancel, cancel
	far.in = near.out
	return near, far
}

// Send is safe for concurrent use. It returns at once, unless much waits.
func (s *Stream) Send(m Message) error { return s.out.put(m) }

// Finish lets the other side receive io.EOF after all that was sent.
func (s *Stream) Finish() { s.out.finish(nil) }

// Receive belongs to one goroutine. It returns io.EOF at a clean end.
func (s *Stream) Receive() (m Message, err error) {
	for len(s.fetched) == 0 {
		if s.fetched, err = s.fetch(); err != nil {
			return m, err
		}
	}
	m, s.fetched[0], s.fetched = s.fetched[0], Message{}, s.fetched[1:]
	return m, nil
}

// Close ends both directions at once.
func (s *Stream) Close() { s.cancel() }

// queue is one direction of a stream.
type queue struct {
	mu       sync.Mutex
	changed  sync.Cond
	messages []Message
	bytes    int
	end      error // follows the messages
}

func (q *queue) put(m Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.end == nil && q.bytes >= maxWaitingBytes {
		q.changed.Wait()
	}
	if q.end != nil {
		return errClosed
	}
	q.messages, q.bytes = append(q.messages, m), q.bytes+m.size()
	q.changed.Broadcast()
	return nil
}

// take returns the messages of one frame.
func (q *queue) take() (taken []Message, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.end == nil && len(q.messages) == 0 {
		q.changed.Wait()
	}
	if len(q.messages) == 0 {
		return nil, q.end
	}
	n, size := 0, 0
	for ; n < len(q.messages) && size < frameBytes; n++ {
		size += q.messages[n].size()
	}
	taken, q.messages, q.bytes = q.messages[:n:n], q.messages[n:], q.bytes-size
	q.changed.Broadcast()
	return taken, nil
}

func (q *queue) finish(cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.end == nil {
		if q.end = io.EOF; cause != nil {
			q.end = errors.New(cause.Error())
		}
	}
	q.changed.Broadcast()
}

// breakOff is finish, and drops what waits.
func (q *queue) breakOff(cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages, q.bytes, q.end = nil, 0, cause
	q.changed.Broadcast()
}

// pump sends frames until the queue ends, and returns why it did.
func (e *Endpoint) pump(q *queue, send func(*flight.FlightData) error) error {
	for {
		messages, err := q.take()
		if err != nil {
			return err
		}
		frame := pack(messages)
		clear(messages)
		e.sent.Add(int64(len(frame.AppMetadata) + len(frame.DataBody)))
		if err := send(frame); err != nil {
			q.breakOff(errClosed)
			return errClosed
		}
	}
}

func (e *Endpoint) reader(receive func() (*flight.FlightData, error)) func() ([]Message, error) {
	return func() ([]Message, error) {
		frame, err := receive()
		if err != nil {
			return nil, plain(err)
		}
		e.received.Add(int64(len(frame.AppMetadata) + len(frame.DataBody)))
		return unpack(frame.AppMetadata, frame.DataBody)
	}
}

func pack(messages []Message) *flight.FlightData {
	size := 0
	for _, m := range messages {
		size += m.size()
	}
	lengths, body := make([]byte, 0, 4*len(messages)), make([]byte, 0, size)
	for _, m := range messages {
		lengths = binary.AppendUvarint(binary.AppendUvarint(lengths, uint64(len(m.Head))), uint64(len(m.Body)))
		body = append(append(body, m.Head...), m.Body...)
	}
	return &flight.FlightData{AppMetadata: lengths, DataBody: body}
}

var errFrame = errors.New("a frame does not add up to its length")

func unpack(lengths, body []byte) (messages []Message, err error) {
	next := func() (part []byte) {
		size, n := binary.Uvarint(lengths)
		if n <= 0 || size > uint64(len(body)) {
			lengths, err = nil, errFrame
			return nil
		}
		part, body, lengths = body[:size:size], body[size:], lengths[n:]
		return part
	}
	for len(lengths) > 0 {
		messages = append(messages, Message{next(), next()})
	}
	if err != nil || len(body) > 0 {
		return nil, errFrame
	}
	return messages, nil
}
