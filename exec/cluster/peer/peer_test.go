package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"
)

const patience = 30 * time.Second

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func start(t *testing.T, l net.Listener, secret string, timeout time.Duration) *Endpoint {
	e, err := New(Config{Listener: l, Address: l.Addr().String(), Secret: secret, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func connect(t *testing.T, from, to *Endpoint, h Handler) *Stream {
	to.Handle(t.Name(), h)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s, err := from.Open(ctx, to.Address(), t.Name())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func echo(_ context.Context, s *Stream) error {
	for {
		m, err := s.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = s.Send(m)
		}
		if err != nil {
			return err
		}
	}
}

func same(a, b Message) bool { return bytes.Equal(a.Head, b.Head) && bytes.Equal(a.Body, b.Body) }

var mebibyte = Message{Body: make([]byte, 1<<20)}

func TestStreams(t *testing.T) {
	t.Parallel()
	a, b := start(t, listen(t), "secret", patience), start(t, listen(t), "secret", patience)
	for path, far := range map[string]*Endpoint{"memory": a, "network": b} {
		for name, test := range map[string]func(*testing.T, func(Handler) *Stream){
			"order": testOrder, "backpressure": testBackpressure, "failure": testFailure, "close": testClose,
		} {
			t.Run(path+"/"+name, func(t *testing.T) { test(t, func(h Handler) *Stream { return connect(t, a, far, h) }) })
		}
		if _, err := a.Open(t.Context(), far.Address(), "nowhere"); err == nil {
			t.Errorf("%s: a route that does not exist has answered", path)
		}
	}
	if sent, received := a.Traffic(); sent < 3*windowBytes || received < 3*windowBytes {
		t.Errorf("the traffic is %d and %d bytes", sent, received)
	}
}

func testOrder(t *testing.T, open func(Handler) *Stream) {
	const senders, each = 3, 2000
	message := func(sender byte, i int) Message {
		size := i % 100
		if sender == 0 && i == each/2 {
			size = 3 * windowBytes
		}
		return Message{Head: []byte{sender, byte(i), byte(i >> 8)}, Body: bytes.Repeat([]byte{byte(i)}, size)}
	}
	s := open(echo)
	if err := s.Send(Message{}); err != nil {
		t.Fatal(err)
	} else if m, err := s.Receive(); err != nil || m.size() != 0 {
		t.Fatalf("an empty message comes back as %v, %v", m, err)
	}
	go func() {
		var sending sync.WaitGroup
		for sender := range byte(senders) {
			sending.Go(func() {
				for i := 0; i < each && s.Send(message(sender, i)) == nil; {
					i++
				}
			})
		}
		sending.Wait()
		s.Finish()
	}()
	var next [senders]int
	for range senders * each {
		m, err := s.Receive()
		if err != nil || !same(m, message(m.Head[0], next[m.Head[0]])) {
			t.Fatalf("after %v: got %v and %d bytes, %v", next, m.Head, len(m.Body), err)
		}
		next[m.Head[0]]++
	}
	if _, err := s.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("the end is %v", err)
	}
}

// stall sends until it is held up, and returns how many MiB that took and what waits
// for the sender to end.
func stall(s *Stream, limit int64) (sent int64, wait func() error) {
	var count atomic.Int64
	ended := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && count.Load() < limit; count.Add(1) {
			err = s.Send(mebibyte)
		}
		ended <- err
	}()
	for ; sent == 0 || sent < count.Load(); time.Sleep(50 * time.Millisecond) {
		sent = count.Load()
	}
	return sent, func() error { return <-ended }
}

func testBackpressure(t *testing.T, open func(Handler) *Stream) {
	const limit = 24
	gate := make(chan struct{})
	s := open(func(_ context.Context, s *Stream) (err error) {
		<-gate
		for i := 0; i < limit && err == nil; i++ {
			_, err = s.Receive()
		}
		return err
	})
	sent, wait := stall(s, limit)
	close(gate)
	if _, end := s.Receive(); sent > 2*(maxWaitingBytes+windowBytes)>>20 || wait() != nil || !errors.Is(end, io.EOF) {
		t.Errorf("%d MiB were sent to one who does not read, and the end is %v", sent, end)
	}
}

func testFailure(t *testing.T, open func(Handler) *Stream) {
	s := open(func(_ context.Context, s *Stream) error { return errors.Join(s.Send(mebibyte), errors.New("no more")) })
	if m, err := s.Receive(); err != nil || !same(m, mebibyte) {
		t.Errorf("what was sent before the failure: %v", err)
	}
	if _, err := s.Receive(); err == nil || err.Error() != "no more" {
		t.Errorf("the end is %v", err)
	}
	if _, wait := stall(s, 100); wait() == nil || s.ctx.Err() != nil {
		t.Error("Send outlasts the handler")
	}
}

func testClose(t *testing.T, open func(Handler) *Stream) {
	far := make(chan error, 1)
	s := open(func(ctx context.Context, s *Stream) error {
		_, wait := stall(s, 100)
		far <- nil
		<-ctx.Done()
		far <- wait()
		return nil
	})
	_, wait := stall(s, 100)
	if err := <-far; err != nil {
		t.Fatal(err)
	}
	if s.Close(); wait() == nil || <-far == nil {
		t.Error("a Send that waited has not failed")
	}
}

func TestStrangersAndTheDead(t *testing.T) {
	t.Parallel()
	a, stranger := start(t, listen(t), "secret", patience), start(t, listen(t), "other", patience)
	stranger.Handle("echo", echo)
	if _, err := a.Open(t.Context(), stranger.Address(), "echo"); err == nil || !strings.Contains(err.Error(), "certificate") || a.Fingerprint() == stranger.Fingerprint() {
		t.Errorf("with another secret: %v", err)
	}

	// This client takes any server, so only the server can refuse.
	secure, err := tlsOf("other")
	if err != nil {
		t.Fatal(err)
	}
	secure.InsecureSkipVerify = true
	stranger.credentials = credentials.NewTLS(secure)
	a.Handle("echo", echo)
	if _, err := stranger.Open(t.Context(), a.Address(), "echo"); err == nil {
		t.Error("a stranger was let in")
	}

	b := start(t, listen(t), "secret", patience)
	to, from := connect(t, a, b, echo), connect(t, b, a, echo)
	b.Close()
	for _, s := range []*Stream{to, from} {
		if _, err := s.Receive(); err == nil || errors.Is(err, io.EOF) || errors.Is(s.ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("a stream of a closed endpoint ends with %v", err)
		}
	}
	if _, err := a.Open(t.Context(), b.Address(), t.Name()); err == nil || strings.Contains(err.Error(), "no answer") || a.Fingerprint() != b.Fingerprint() {
		t.Errorf("the dead: %v", err)
	}
}

// deafListener's connections can lose all that arrives.
type deafListener struct {
	net.Listener
	deaf *atomic.Bool
}

type deafConn struct {
	net.Conn
	deaf *atomic.Bool
}

func (l deafListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return deafConn{c, l.deaf}, err
}

func (c deafConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func TestSilence(t *testing.T) {
	if testing.Short() {
		t.Skip("gRPC pings after a second at the earliest")
	}
	t.Parallel()
	var deaf atomic.Bool
	a, b := start(t, listen(t), "secret", patience), start(t, deafListener{listen(t), &deaf}, "secret", time.Second)
	ended := make(chan error, 1)
	s := connect(t, a, b, func(ctx context.Context, s *Stream) error {
		ended <- echo(ctx, s)
		return nil
	})
	deaf.Store(true)
	if _, err := b.Open(t.Context(), listen(t).Addr().String(), "echo"); err == nil || !strings.Contains(err.Error(), "no answer in 1s") {
		t.Errorf("a port that says nothing: %v", err)
	}
	if err := <-ended; err == nil || s.ctx.Err() != nil {
		t.Errorf("the stream of a silent peer ends with %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	frame := pack([]Message{{}, {[]byte("head"), make([]byte, 200)}})
	f.Add(frame.AppMetadata, frame.DataBody)
	f.Add([]byte{1}, []byte{0})
	f.Add([]byte{0, 0}, []byte{0})
	f.Add(append(bytes.Repeat([]byte{0xff}, 9), 1, 0), []byte{})
	f.Fuzz(func(t *testing.T, lengths, body []byte) {
		messages, err := unpack(lengths, body)
		if err != nil {
			return
		}
		frame := pack(messages)
		again, err := unpack(frame.AppMetadata, frame.DataBody)
		if err != nil || !bytes.Equal(frame.DataBody, body) || !slices.EqualFunc(again, messages, same) {
			t.Errorf("%v became %v, %v", messages, again, err)
		}
	})
}
