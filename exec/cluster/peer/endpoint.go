// Package peer carries streams of messages between nodes, each as one DoExchange of
// Arrow Flight on a connection of its own.
//
// Both ends prove by TLS that they know the cluster's secret. A FlightData holds the
// messages that waited together: their lengths in AppMetadata, and their bytes in
// DataBody. Rows travel in their stored form, which is smaller than Arrow's.
package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const (
	// Protocol covers all that nodes say to each other, on any route. A release changes it
	// unless its nodes can work with those of the last.
	Protocol = "freshet-1"

	// windowBytes may be on their way on one stream.
	windowBytes = 4 << 20
	socketBytes = 128 << 10
)

// Config describes an endpoint.
type Config struct {
	Listener net.Listener
	Address  string // as others know it
	Secret   string
	Timeout  time.Duration // after which a silent peer counts as dead
}

// Endpoint is safe for concurrent use.
type Endpoint struct {
	config      Config
	credentials credentials.TransportCredentials
	fingerprint string
	server      *grpc.Server

	ctx  context.Context
	stop context.CancelFunc

	sent, received atomic.Int64

	mu      sync.Mutex
	routes  map[string]Handler
	serving sync.WaitGroup
}

// Handler serves one stream. Its return ends that, after what it has sent, and the
// text of its error reaches the other side.
type Handler func(context.Context, *Stream) error

// New starts to answer on the listener.
func New(c Config) (*Endpoint, error) {
	secure, err := tlsOf(c.Secret)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{config: c, credentials: credentials.NewTLS(secure), fingerprint: fingerprintOf(secure), routes: map[string]Handler{}}
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.server = grpc.NewServer(
		grpc.Creds(e.credentials), grpc.ConnectionTimeout(c.Timeout), grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes), grpc.WriteBufferSize(socketBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: c.Timeout, Timeout: c.Timeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}),
	)
	flight.RegisterFlightServiceServer(e.server, &service{Endpoint: e})
	e.serving.Go(func() { _ = e.server.Serve(c.Listener) }) // it ends with Close
	return e, nil
}

// Address returns the endpoint's own.
func (e *Endpoint) Address() string { return e.config.Address }

// Fingerprint is the same for all endpoints of one secret, and tells no more of that
// than a handshake does.
func (e *Endpoint) Fingerprint() string { return e.fingerprint }

// Traffic returns the bytes of all messages to and from other nodes.
func (e *Endpoint) Traffic() (sent, received int64) { return e.sent.Load(), e.received.Load() }

// Handle adds a route.
func (e *Endpoint) Handle(route string, h Handler) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.routes[route] = h
}

// Close ends all streams, and waits for their handlers.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	e.server.Stop()
	e.serving.Wait()
}

// serve starts the handler of a stream.
func (e *Endpoint) serve(route string, s *Stream) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	handler := e.routes[route]
	if handler == nil || e.ctx.Err() != nil {
		return errors.New("the node is starting or stopping")
	}
	e.serving.Go(func() {
		defer context.AfterFunc(e.ctx, s.Close)()
		if s.out.finish(handler(s.ctx, s)); s.in != nil {
			s.in.breakOff(errClosed)
		}
	})
	return nil
}

type service struct {
	flight.BaseFlightServer
	*Endpoint
}

func (e *service) DoExchange(x flight.FlightService_DoExchangeServer) error {
	first, err := x.Recv()
	if err != nil {
		return err
	}
	path := first.GetFlightDescriptor().GetPath()
	if len(path) != 2 || path[0] != Protocol {
		return fmt.Errorf("the node speaks only %s: run the same release on all nodes", Protocol)
	}
	s := newStream(x.Context(), e.reader(x.Recv))
	defer s.Close()
	if err := e.serve(path[1], s); err != nil {
		return err
	}
	// Only a return ends a Send that waits for the other side.
	ended := make(chan error, 1)
	go func() {
		err := x.Send(new(flight.FlightData))
		if err == nil {
			err = e.pump(s.out, x.Send)
		}
		ended <- err
	}()
	select {
	case err = <-ended:
	case <-s.ctx.Done():
		err = errClosed
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Open starts a stream, which lasts until ctx ends or Close. One to the endpoint's own
// address goes through memory.
func (e *Endpoint) Open(ctx context.Context, address, route string) (*Stream, error) {
	if address == e.config.Address {
		near, far := pipe(ctx)
		e.tie(near)
		if err := e.serve(route, far); err != nil {
			near.Close()
			return nil, err
		}
		return near, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(e.credentials), grpc.WithAuthority(serverName), grpc.WithNoProxy(), grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), grpc.WithWriteBufferSize(socketBytes),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: e.config.Timeout, Timeout: e.config.Timeout}),
	)
	if err != nil {
		return nil, err
	}
	s := newStream(ctx, nil)
	e.tie(s)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	if err := e.greet(s, flight.NewClientFromConn(conn, nil), route); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", address, plain(err))
	}
	return s, nil
}

// tie ends a stream with the endpoint.
func (e *Endpoint) tie(s *Stream) {
	untie := context.AfterFunc(e.ctx, s.Close)
	context.AfterFunc(s.ctx, func() { untie() })
}

func (e *Endpoint) greet(s *Stream, client flight.Client, route string) (err error) {
	overdue := time.AfterFunc(e.config.Timeout, s.Close)
	defer func() {
		if !overdue.Stop() {
			err = fmt.Errorf("no answer in %v", e.config.Timeout)
		}
	}()
	x, err := client.DoExchange(s.ctx)
	if err != nil {
		return err
	}
	_ = x.Send(&flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{Protocol, route}}}) // Recv says why
	if _, err := x.Recv(); err != nil {
		return err
	}
	s.fetch = e.reader(x.Recv)
	go func() {
		if errors.Is(e.pump(s.out, x.Send), io.EOF) {
			_ = x.CloseSend() // it never fails
		}
	}()
	return nil
}

// plain leaves out what only gRPC has to say.
func plain(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return errors.New(s.Message())
	}
	return err
}
