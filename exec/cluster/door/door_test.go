package door

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/exec/cluster/peer"
)

// election is what all nodes believe.
type election struct {
	mu      sync.Mutex
	address string
	deposed context.Context
	depose  context.CancelFunc
	asked   chan struct{}
}

func (e *election) elect(address string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.depose != nil {
		e.depose()
	}
	e.address = address
	e.deposed, e.depose = context.WithCancel(context.Background())
}

func (e *election) Leader(ctx context.Context) (string, context.Context, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case e.asked <- struct{}{}:
	default:
	}
	return e.address, e.deposed, ctx.Err()
}

type node struct {
	*election
	*Door
	endpoint *peer.Endpoint
	port     net.Listener
	stop     func()
}

func (n *node) Endpoint() *peer.Endpoint { return n.endpoint }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, e *election) *node {
	peers := must(net.Listen("tcp", "127.0.0.1:0"))
	n := &node{election: e, port: must(net.Listen("tcp", "127.0.0.1:0"))}
	n.endpoint = must(peer.New(peer.Config{Listener: peers, Address: peers.Addr().String(), Timeout: patience}))
	n.Door = New(n, "test")
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { n.Serve(ctx, n.port, func(c net.Conn) { _, _ = c.Write([]byte("refused")) }) })
	n.stop = func() {
		cancel()
		serving.Wait()
		n.endpoint.Close()
	}
	t.Cleanup(n.stop)
	return n
}

func bounded(t *testing.T, c net.Conn) net.Conn {
	_ = c.SetDeadline(time.Now().Add(patience / 2))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (n *node) connect(t *testing.T) net.Conn {
	return bounded(t, must(net.Dial("tcp", n.port.Addr().String())))
}

func accept(t *testing.T, l net.Listener) net.Conn {
	defer time.AfterFunc(patience/2, func() { _ = l.Close() }).Stop()
	return bounded(t, must(l.Accept()))
}

func expect(t *testing.T, c net.Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d of %d bytes, %.20q, %v", n, len(want), got, err)
	}
}

func expectEnd(t *testing.T, c net.Conn) {
	t.Helper()
	if rest, err := io.ReadAll(c); err != nil || len(rest) > 0 {
		t.Fatalf("got %.20q and %v, want the end", rest, err)
	}
}

func always() bool { return true }

func TestConnections(t *testing.T) {
	t.Parallel()
	e := new(election)
	leader, follower := start(t, e), start(t, e)
	e.elect(leader.endpoint.Address())
	var deposed atomic.Bool
	reign := leader.Listen(t.Context(), func() bool { return !deposed.Load() })
	much := bytes.Repeat([]byte("0123456789"), 100_000)
	for _, n := range []*node{leader, follower} {
		client := n.connect(t)
		server := accept(t, reign)
		if server.RemoteAddr().String() != client.LocalAddr().String() || server.(*Conn).Exposed() {
			t.Errorf("the client at %v seems to be at %v", client.LocalAddr(), server.RemoteAddr())
		}
		_ = server.SetReadDeadline(time.Unix(1, 0))
		if _, err := server.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a read after its deadline: %v", err)
		}
		bounded(t, server)
		go func() {
			_, _ = client.Write(much)
			_ = client.(*net.TCPConn).CloseWrite()
		}()
		expect(t, server, much)
		expectEnd(t, server)

		deposed.Store(true)
		if n, err := server.Write([]byte("stale")); n > 0 || err == nil {
			t.Error("a former leader has written")
		}
		deposed.Store(false)
		go func(server net.Conn) {
			_, _ = server.Write(much)
			_ = server.Close()
		}(server)
		expect(t, client, much)
		expectEnd(t, client)

		// One that does not read holds up the writer, whose deadline counts.
		far := Client{Address: netip.MustParseAddrPort("[2001:db8::1]:5"), Exposed: true}
		dialled := make(chan net.Conn, 1)
		go func() { dialled <- must(n.Dial(t.Context(), far)) }()
		server, client = accept(t, reign), <-dialled
		if server.RemoteAddr().String() != far.Address.String() || !server.(*Conn).Exposed() {
			t.Errorf("the client %v seems to be at %v", far, server.RemoteAddr())
		}
		_ = server.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		if _, err := server.Write(make([]byte, 32<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a write to one who does not read: %v", err)
		}
		bounded(t, server)
		_ = client.Close()
		expectEnd(t, server)
	}
}

func TestClientsWaitForAReign(t *testing.T) {
	t.Parallel()
	e := &election{asked: make(chan struct{})}
	first, second := start(t, e), start(t, e)
	e.elect(first.endpoint.Address())
	ctx, end := context.WithCancel(t.Context())
	reign := first.Listen(ctx, always)
	established := second.connect(t)
	server := accept(t, reign)

	end()
	late := make(chan error, 1)
	go func() {
		_, err := reign.Accept()
		late <- err
	}()
	hello := []byte("hello")
	for _, n := range []*node{first, second} {
		must(n.connect(t).Write(hello))
	}
	<-e.asked
	e.elect("127.0.0.1:0") // where nobody can listen
	expectEnd(t, established)
	expectEnd(t, server)
	<-e.asked
	e.elect(second.endpoint.Address())
	ctx, end = context.WithCancel(t.Context())
	next := second.Listen(ctx, always)
	for range 2 {
		expect(t, accept(t, next), hello)
	}
	if _ = reign.Close(); !errors.Is(<-late, net.ErrClosed) {
		t.Error("a reign that has ended took a client")
	}

	end()
	waiting := second.connect(t)
	<-e.asked
	second.stop()
	expect(t, waiting, []byte("refused"))
	expectEnd(t, waiting)
}
