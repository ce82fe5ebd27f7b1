package web

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"freshet/exec/cluster/door"
)

// eitherListener takes TLS and plain HTTP on one port, as the SQL port does. So
// probes and clients on this machine need no certificate.
type eitherListener struct {
	net.Listener
	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: socket, config: l.config}, nil
}

// eitherConn learns from its first byte which of the two it is.
type eitherConn struct {
	net.Conn
	config *tls.Config
	plain  io.Reader // nil until the first Read
	secure atomic.Pointer[tls.Conn]
}

const tlsHandshake = 0x16

func (c *eitherConn) Read(p []byte) (int, error) {
	if c.plain == nil {
		first := make([]byte, 1)
		if _, err := io.ReadFull(c.Conn, first); err != nil {
			return 0, err
		}
		if c.plain = io.MultiReader(bytes.NewReader(first), c.Conn); first[0] == tlsHandshake {
			c.secure.Store(tls.Server(rereading{c.Conn, c.plain}, c.config))
		}
	}
	if secure := c.secure.Load(); secure != nil {
		return secure.Read(p)
	}
	return c.plain.Read(p)
}

func (c *eitherConn) Write(p []byte) (int, error) { return c.active().Write(p) }
func (c *eitherConn) Close() error                { return c.active().Close() }

func (c *eitherConn) active() net.Conn {
	if secure := c.secure.Load(); secure != nil {
		return secure
	}
	return c.Conn
}

type rereading struct {
	net.Conn
	from io.Reader
}

func (r rereading) Read(p []byte) (int, error) { return r.from.Read(p) }

type connKey struct{}

func connOf(r *http.Request) net.Conn { return r.Context().Value(connKey{}).(net.Conn) }

// exposed reports whether a client could use TLS, and does not.
func exposed(c net.Conn) bool {
	if passed, ok := c.(*door.Conn); ok {
		return passed.Exposed()
	}
	either, ok := c.(*eitherConn)
	return ok && either.secure.Load() == nil
}
