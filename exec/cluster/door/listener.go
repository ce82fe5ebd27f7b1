package door

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// Listen returns the clients of all nodes to a reign. Nothing can be written to them
// unless leading says so at that moment, so a former leader shows nothing stale. Once
// ctx has ended, new clients are left to the next reign.
func (d *Door) Listen(ctx context.Context, leading func() bool) net.Listener {
	l := &listener{door: d, leading: leading, ended: ctx.Done(), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

type listener struct {
	door    *Door
	leading func() bool
	ended   <-chan struct{}
	closed  chan struct{}
	close   func()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case <-l.ended:
	case <-l.closed:
	default:
		select {
		case socket := <-l.door.inner:
			return &Conn{socket, l.leading}, nil
		case <-l.ended:
		case <-l.closed:
		}
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.close()
	return nil
}

func (l *listener) Addr() net.Addr { return new(net.TCPAddr) }

// Conn is a client, as a reign has it.
type Conn struct {
	net.Conn
	leading func() bool
}

var errDeposed = errors.New("this node may no longer be the leader")

func (c *Conn) Write(p []byte) (int, error) {
	if !c.leading() {
		return 0, errDeposed
	}
	return c.Conn.Write(p)
}

// Exposed is Client.Exposed.
func (c *Conn) Exposed() bool {
	v, ok := c.Conn.(visitor)
	return ok && v.client.Exposed
}

// visitor is pipes that stand for a client's socket. With one for each direction, a
// client that has shut down its own still gets its answers.
type visitor struct {
	net.Conn
	in     net.Conn
	client Client
}

func (v visitor) Read(p []byte) (int, error)        { return v.in.Read(p) }
func (v visitor) SetReadDeadline(t time.Time) error { return v.in.SetReadDeadline(t) }
func (v visitor) Close() error                      { return errors.Join(v.in.Close(), v.Conn.Close()) }

func (v visitor) SetDeadline(t time.Time) error {
	return errors.Join(v.SetReadDeadline(t), v.SetWriteDeadline(t))
}

func (v visitor) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(v.client.Address) }
