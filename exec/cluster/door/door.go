// Package door brings the clients of any node to the leader. A connection is passed on
// byte for byte, with the client's address, so logins, TLS and cancel requests work as
// on one server. While the cluster has no reign, a new one waits.
package door

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"freshet/checkpoint/retry"
	"freshet/exec/cluster/peer"
)

const (
	// patience is how long a client waits for a reign, and knockPatience how long it
	// does so at one node before it looks for the leader again.
	patience      = time.Minute
	knockPatience = time.Second
	// farewell is how long a former leader's last bytes wait for a client that does not read.
	farewell = time.Second

	readBytes = 32 << 10
)

var backoff = retry.Backoff{First: 20 * time.Millisecond, Longest: 250 * time.Millisecond}

// Node is what a door needs of a cluster.Node.
type Node interface {
	Endpoint() *peer.Endpoint
	Leader(context.Context) (address string, deposed context.Context, err error)
}

// Client is who is at the far end of a connection.
type Client struct {
	Address netip.AddrPort
	Exposed bool // it could use TLS with its node, and does not
}

// Door is one port of a node. It is safe for concurrent use.
type Door struct {
	node  Node
	route string
	inner chan net.Conn // is read while this node reigns
}

// New returns the door of a port, which has the same name on all nodes.
func New(node Node, port string) *Door {
	d := &Door{node: node, route: "door/" + port, inner: make(chan net.Conn)}
	node.Endpoint().Handle(d.route, d.answer)
	return d
}

// Serve passes on the connections of a listener until ctx ends. Refuse tells a client
// that has waited in vain.
func (d *Door) Serve(ctx context.Context, listener net.Listener, refuse func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var passing sync.WaitGroup
	defer passing.Wait()
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // it is out of file descriptors
			retry.Wait(ctx, backoff.First)
			continue
		}
		passing.Go(func() {
			client := Client{Address: socket.RemoteAddr().(*net.TCPAddr).AddrPort()}
			if relay, err := d.pass(ctx, socket, client); err != nil {
				refuse(socket)
				_ = socket.Close()
			} else {
				relay()
			}
		})
	}
}

// Dial returns a connection to the leader on behalf of a client, until ctx ends.
func (d *Door) Dial(ctx context.Context, client Client) (net.Conn, error) {
	near, far := net.Pipe()
	relay, err := d.pass(ctx, visitor{far, far, client}, client)
	if err != nil {
		return nil, err
	}
	go relay()
	return near, nil
}

// pass finds the reign for a socket, of which it reads nothing. Relay then returns when
// the socket is no longer in this door's hands.
func (d *Door) pass(ctx context.Context, socket net.Conn, client Client) (relay func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := backoff.First; ; pause = backoff.Next(pause) {
		address, deposed, err := d.node.Leader(waiting)
		if err != nil {
			return nil, err
		}
		if address == d.node.Endpoint().Address() {
			if d.admit(waiting, socket) {
				return func() {}, nil
			}
		} else if stream, err := d.knock(waiting, deposed, address, client); err == nil {
			return func() {
				defer socket.Close()
				defer stream.Close()
				defer context.AfterFunc(ctx, stream.Close)()
				defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
				defer context.AfterFunc(deposed, func() { _ = socket.SetWriteDeadline(time.Now().Add(farewell)) })()
				go send(socket, stream)
				receive(socket, stream)
			}, nil
		}
		if !retry.Wait(waiting, pause) {
			return nil, waiting.Err()
		}
	}
}

// knock returns a stream that the leader has admitted, and that ends with its term.
func (d *Door) knock(waiting, deposed context.Context, address string, client Client) (*peer.Stream, error) {
	stream, err := d.node.Endpoint().Open(deposed, address, d.route)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(waiting, stream.Close)()
	greeting, err := json.Marshal(client)
	if err == nil {
		err = stream.Send(peer.Message{Head: greeting})
	}
	if err == nil {
		_, err = stream.Receive()
	}
	if err != nil {
		stream.Close()
	}
	return stream, err
}

func (d *Door) admit(ctx context.Context, socket net.Conn) bool {
	select {
	case d.inner <- socket:
		return true
	case <-time.After(knockPatience):
	case <-ctx.Done():
	}
	return false
}

func (d *Door) answer(ctx context.Context, stream *peer.Stream) error {
	var client Client
	greeting, err := stream.Receive()
	if err == nil {
		err = json.Unmarshal(greeting.Head, &client)
	}
	if err != nil {
		return err
	}
	answers, out := net.Pipe()
	requests, in := net.Pipe()
	hangUp := func() { _, _ = answers.Close(), requests.Close() }
	defer hangUp()
	if !d.admit(ctx, visitor{out, in, client}) {
		return errors.New("the node does not reign")
	}
	defer context.AfterFunc(ctx, hangUp)()
	if err := stream.Send(peer.Message{}); err != nil {
		return err
	}
	go receive(requests, stream)
	send(answers, stream)
	return nil
}

func send(from net.Conn, to *peer.Stream) {
	defer to.Finish()
	for buffer := make([]byte, readBytes); ; {
		n, err := from.Read(buffer)
		if n > 0 && to.Send(peer.Message{Body: bytes.Clone(buffer[:n])}) != nil || err != nil {
			return
		}
	}
}

func receive(to net.Conn, from *peer.Stream) {
	defer to.Close()
	for {
		m, err := from.Receive()
		if err == nil {
			_, err = to.Write(m.Body)
		}
		if err != nil {
			return
		}
	}
}
