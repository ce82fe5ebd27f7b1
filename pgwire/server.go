// Package pgwire serves PostgreSQL's wire protocol, version 3.0. It frames,
// decodes and encodes messages; what they mean is up to package session.
//
// Each connection has one goroutine, which runs its statements and writes their
// rows as they come. A client that stops reading therefore stops only its own
// statement, and holds one buffer. A panic ends only its connection.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"freshet/exec"
	"freshet/sql"
)

const (
	// DefaultMaxConnections is well above what pools ask for; an idle connection costs a few pages.
	DefaultMaxConnections = 2000
	// spareSockets are accepted beyond the limit, to be told so or to cancel a statement.
	spareSockets = 256
	// loginTimeout frees the socket of a client that never finishes its startup.
	loginTimeout = 30 * time.Second
	// farewellTimeout is how long a last message may wait for a client that does not read.
	farewellTimeout = time.Second
	// acceptRetryDelay paces a listener that is out of file descriptors.
	acceptRetryDelay = 100 * time.Millisecond
)

var (
	errShutdown = sql.Errorf(sql.AdminShutdown, sql.NoPos, "terminating connection due to administrator command")
	errCanceled = sql.Errorf(sql.QueryCanceled, sql.NoPos, "canceling statement due to user request")
)

// Config describes a server.
type Config struct {
	Engine         *exec.Engine
	Log            zerolog.Logger
	TLS            *tls.Config // nil for none, or else with one certificate
	MaxConnections int         // zero means DefaultMaxConnections
}

type server struct {
	Config

	mu     sync.Mutex
	conns  map[uint32]*conn // those that have logged in, by process ID
	lastID uint32
}

// Serve answers the clients of listener until ctx ends or the listener is closed.
// It then cancels their statements, tells them why, and waits until all sessions have ended.
func Serve(ctx context.Context, listener net.Listener, c Config) {
	if c.MaxConnections == 0 {
		c.MaxConnections = DefaultMaxConnections
	}
	s := &server{Config: c, conns: map[uint32]*conn{}}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()

	var running sync.WaitGroup
	defer running.Wait()
	serving, shutDown := context.WithCancelCause(context.WithoutCancel(ctx))
	defer shutDown(errShutdown)

	sockets := make(chan struct{}, c.MaxConnections+spareSockets)
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.Log.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptRetryDelay)
			continue
		}
		select {
		case sockets <- struct{}{}:
			running.Go(func() {
				defer func() { <-sockets }()
				s.serve(serving, socket)
			})
		default:
			_ = socket.Close()
		}
	}
}

// register admits a connection, and gives it the key that cancels its statements.
func (s *server) register(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.MaxConnections {
		return sql.Errorf(sql.TooManyConnections, sql.NoPos, "sorry, too many clients already").
			WithHint("The server takes %d connections. Close idle ones, or use a pool.", s.MaxConnections)
	}
	for c.id == 0 || s.conns[c.id] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		c.id = s.lastID
	}
	_, _ = rand.Read(c.secret[:]) // documented never to fail
	s.conns[c.id] = c
	return nil
}

func (s *server) unregister(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
}

// cancel stops the running statement of the connection that has the given key.
func (s *server) cancel(id uint32, secret []byte) {
	s.mu.Lock()
	c := s.conns[id]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(secret, c.secret[:]) == 1 {
		if cancel := c.cancelStatement.Load(); cancel != nil {
			(*cancel)(errCanceled)
		}
	}
}
