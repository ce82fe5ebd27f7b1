package pgwire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/sql"
	"freshet/sql/vec"
)

const (
	// maxMessageBytes fits the largest value in hexadecimal. COPY data is
	// streamed, so its messages may be of any size.
	maxMessageBytes = 2*vec.MaxValueBytes + 1<<20
	// maxStartupBytes is PostgreSQL's limit.
	maxStartupBytes = 10_000
	// idleBufferBytes is the most that a buffer keeps between queries.
	idleBufferBytes = 8 << 10
	// watchDelay spares short statements the goroutine that watches their socket.
	watchDelay = 200 * time.Millisecond
)

// longAgo is a deadline that interrupts a read at once.
var longAgo = time.Unix(1, 0)

// reader frames a client's messages. pgproto3's own framing can neither look
// ahead nor stream a body, and allocates whatever size a header claims.
//
// Any failure to read ends the connection, since the framing is lost.
type reader struct {
	life   context.Context // of the connection
	end    context.CancelCauseFunc
	socket net.Conn
	in     *bufio.Reader
	unread int // bytes of the current message's body
	body   []byte

	bind     pgproto3.Bind
	describe pgproto3.Describe
	execute  pgproto3.Execute

	watching  bool
	watcher   *time.Timer
	watchDone chan struct{}
}

func newReader(life context.Context, socket net.Conn, end context.CancelCauseFunc) *reader {
	return &reader{
		life: life, end: end, socket: socket,
		in: bufio.NewReaderSize(socket, idleBufferBytes), watchDone: make(chan struct{}, 1),
	}
}

func (r *reader) fail(cause error) error {
	r.end(cause)
	return context.Cause(r.life)
}

// setDeadline never undoes the deadline that the end of the connection sets.
func (r *reader) setDeadline(t time.Time) {
	_ = r.socket.SetReadDeadline(t) // if the socket is closed, the next read says so
	if r.life.Err() != nil {
		_ = r.socket.SetReadDeadline(longAgo)
	}
}

// startupPacket returns a packet of at least four bytes.
func (r *reader) startupPacket() ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return nil, r.fail(errHungUp)
	}
	size := binary.BigEndian.Uint32(header[:])
	if size < 8 || size > maxStartupBytes {
		return nil, violation("invalid length of startup packet")
	}
	r.unread = int(size) - 4
	return r.readBody()
}

// next skips what is left of the current message, and returns the type of the next.
func (r *reader) next() (byte, error) {
	const headerBytes = 5
	header, err := r.peek(headerBytes)
	if err != nil {
		return 0, err
	}
	kind, size := header[0], int32(binary.BigEndian.Uint32(header[1:]))
	if size < 4 {
		return 0, r.fail(violation("invalid message length"))
	}
	_, _ = r.in.Discard(headerBytes) // they are buffered
	r.unread = int(size) - 4
	return kind, nil
}

// peek returns the first n bytes after the current message.
func (r *reader) peek(n int) ([]byte, error) {
	if _, err := r.in.Discard(r.unread); err != nil {
		return nil, r.fail(errHungUp)
	}
	r.unread = 0
	ahead, err := r.in.Peek(n)
	if err != nil {
		return nil, r.fail(errHungUp)
	}
	return ahead, nil
}

// syncFollows waits for the next message and reports whether it is Sync. No
// client can be waiting for an answer meanwhile: it must send Sync or Flush first.
func (r *reader) syncFollows() bool {
	r.unwatch()
	defer r.watch()
	ahead, err := r.peek(1)
	return err == nil && ahead[0] == 'S'
}

// readBody returns the rest of the current message, valid until the next call.
// Memory grows with the bytes that arrive, not with the size that was claimed.
func (r *reader) readBody() ([]byte, error) {
	if r.unread > maxMessageBytes {
		return nil, r.fail(sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "message of %d bytes exceeds the limit of %d", r.unread, maxMessageBytes).
			WithHint("Split the statement, or load the rows with COPY."))
	}
	r.body = r.body[:0]
	for r.unread > 0 {
		have := len(r.body)
		step := min(r.unread, max(have, idleBufferBytes))
		r.body = slices.Grow(r.body, step)[:have+step]
		if _, err := io.ReadFull(r.in, r.body[have:]); err != nil {
			return nil, r.fail(errHungUp)
		}
		r.unread -= step
	}
	return r.body, nil
}

// decode reads the current message. It is valid until the next one is read.
func (r *reader) decode(kind byte) (pgproto3.FrontendMessage, error) {
	message := r.message(kind)
	if message == nil {
		return nil, r.fail(violation("invalid frontend message type %d", kind))
	}
	body, err := r.readBody()
	if err != nil {
		return nil, err
	}
	if err := message.Decode(body); err != nil {
		return nil, r.fail(violation("invalid message of type %q: %v", kind, err))
	}
	return message, nil
}

// message returns an empty message, or one that decoding overwrites.
func (r *reader) message(kind byte) pgproto3.FrontendMessage {
	switch kind {
	case 'B':
		return &r.bind
	case 'C':
		return &pgproto3.Close{}
	case 'D':
		return &r.describe
	case 'E':
		return &r.execute
	case 'F':
		return &pgproto3.FunctionCall{}
	case 'H':
		return &pgproto3.Flush{}
	case 'P':
		return &pgproto3.Parse{}
	case 'Q':
		return &pgproto3.Query{}
	case 'S':
		return &pgproto3.Sync{}
	}
	return nil
}

func (r *reader) shrink() {
	if cap(r.body) > idleBufferBytes {
		r.body, r.bind = nil, pgproto3.Bind{}
	}
}

// watch ends the connection if the client hangs up before unwatch. In between,
// nothing else may read.
func (r *reader) watch() {
	r.watching = true
	if r.watcher == nil {
		r.watcher = time.AfterFunc(watchDelay, r.readAhead)
	} else {
		r.watcher.Reset(watchDelay)
	}
}

func (r *reader) unwatch() {
	if r.watching && !r.watcher.Stop() {
		r.setDeadline(longAgo)
		<-r.watchDone
		r.setDeadline(time.Time{})
	}
	r.watching = false
}

// readAhead buffers what the client has pipelined, to see what comes after it.
// It gives up when the buffer is full; a failed write then tells of a hang-up.
func (r *reader) readAhead() {
	var err error
	for err == nil {
		_, err = r.in.Peek(r.in.Buffered() + 1)
	}
	if !errors.Is(err, bufio.ErrBufferFull) && !errors.Is(err, os.ErrDeadlineExceeded) {
		r.end(errHungUp)
	}
	r.watchDone <- struct{}{}
}
