// Package web serves the HTTP port: /healthz while the process lives, /readyz
// while it takes SQL, and /ingest.
//
// A route that touches data goes through guarded, which applies the users of the
// SQL port, keeps other sites' pages out, and answers errors as JSON.
package web

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"freshet/cmd/web/console"
	"freshet/exec"
	"freshet/sql"
	"freshet/sql/catalog"
)

const (
	// idleTimeout frees the socket of a client that stalls in its headers, or stays idle.
	idleTimeout = 30 * time.Second
	// requestTimeout bounds a request from its headers until its commit begins.
	requestTimeout = time.Minute
	maxHeaderBytes = 64 << 10
)

var (
	errNotReady = sql.Errorf(sql.AdminShutdown, sql.NoPos, "the server is starting or stopping")
	errNoLeader = sql.Errorf(sql.CannotConnectNow, sql.NoPos, "the leader of the cluster cannot be reached").
			WithDetail("A request that was under way may or may not have taken effect.")
	errTimeout = sql.Errorf(sql.QueryCanceled, sql.NoPos, "the request took longer than %v", requestTimeout).WithHint("Send fewer rows at a time.")
)

// Server answers from before recovery until after the engine has closed.
type Server struct {
	log     zerolog.Logger
	http    *http.Server
	serving sync.WaitGroup

	passwords passwords
	scripts   console.Runner
	buffered  atomic.Int64 // bytes of all bodies in memory

	mu       sync.Mutex
	engine   *exec.Engine // nil unless attached
	attached context.Context
	requests sync.WaitGroup // that use the engine
}

// Serve starts answering on listener. With secure, which may be nil, it speaks
// TLS to the clients that do.
func Serve(listener net.Listener, secure *tls.Config, log zerolog.Logger) *Server {
	s := &Server{log: log}
	s.start(s.routes(), listener, secure)
	return s
}

func (s *Server) routes() *http.ServeMux {
	mux := probes(s.ready)
	mux.Handle("POST /ingest/{table}", s.guarded(s.ingest))
	s.routeMonitoring(mux)
	s.routeConsole(mux)
	return mux
}

func probes(ready func() bool) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ready() {
			fmt.Fprintln(w, "ready")
		} else {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (s *Server) start(mux *http.ServeMux, listener net.Listener, secure *tls.Config) {
	log := s.log
	s.http = &http.Server{
		Handler: mux, ReadHeaderTimeout: idleTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, ErrorLog: stdlog.New(log.With().Str(zerolog.LevelFieldName, "warn").Logger(), "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	if secure != nil {
		listener = eitherListener{listener, secure}
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("cannot serve HTTP")
		}
	})
}

// Attach serves an engine until ctx ends. Detach ends that too, and returns when
// no request uses the engine.
func (s *Server) Attach(ctx context.Context, engine *exec.Engine) (detach func()) {
	ctx, stop := context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.engine, s.attached = engine, ctx
	return func() {
		s.mu.Lock()
		stop()
		s.mu.Unlock()
		s.requests.Wait()
	}
}

// Close lets answers that are under way go out for a moment, and closes the port.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // it fails only if the listener is closed already
	}
	s.serving.Wait()
}

// enter reports whether there is an engine. If so, requests.Done must follow.
func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine == nil || s.attached.Err() != nil {
		return false
	}
	s.requests.Add(1)
	return true
}

func (s *Server) ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine != nil && s.attached.Err() == nil
}

// route answers a user's request, unless it returns an error.
type route func(ctx context.Context, w http.ResponseWriter, r *http.Request, user catalog.UserID) error

func (s *Server) guarded(serve route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.enter() {
			s.fail(w, errNotReady)
			return
		}
		defer s.requests.Done()
		ctx, stop := context.WithTimeoutCause(r.Context(), requestTimeout, errTimeout)
		defer stop()
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(s.attached, func() {
			cancel(errNotReady)
			_ = connOf(r).SetDeadline(time.Now().Add(time.Second)) // if it is closed, nothing waits on it
		})()
		user, err := s.admit(r)
		if err == nil {
			err = serve(ctx, w, r, user)
		}
		if errors.Is(err, context.Canceled) { // the socket has timed out, or else nobody hears this
			err = errTimeout
		}
		if err != nil {
			s.fail(w, err)
		}
	}
}

// problem is an error with what only HTTP has to say of it.
type problem struct {
	cause  error
	status int // zero leaves it to the SQLSTATE
	line   int
}

func (p *problem) Error() string { return p.cause.Error() }
func (p *problem) Unwrap() error { return p.cause }

type errorBody struct {
	Code    sql.Code `json:"sqlstate"`
	Message string   `json:"message"`
	Line    int      `json:"line,omitzero"`
	Detail  string   `json:"detail,omitzero"`
	Hint    string   `json:"hint,omitzero"`
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	e := sql.AsError(err)
	body, status := errorBody{e.Code, e.Message, 0, e.Detail, e.Hint}, statusOf(e.Code)
	if p, ok := errors.AsType[*problem](err); ok {
		if body.Line = p.line; p.status != 0 {
			status = p.status
		}
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="freshet", charset="UTF-8"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		s.log.Error().Err(err).Msg("request failed")
	}
	reply(w, status, map[string]errorBody{"error": body})
}

func statusOf(code sql.Code) int {
	switch code {
	case sql.InvalidPassword:
		return http.StatusUnauthorized
	case sql.InvalidAuthorization, sql.InsufficientPrivilege:
		return http.StatusForbidden
	case sql.UndefinedTable, sql.InvalidSchemaName:
		return http.StatusNotFound
	case sql.UniqueViolation:
		return http.StatusConflict
	case sql.QueryCanceled:
		return http.StatusRequestTimeout
	}
	switch code[:2] {
	case "54":
		return http.StatusRequestEntityTooLarge
	case "40", "53", "57", "58", "72":
		return http.StatusServiceUnavailable
	case "XX":
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // there is nobody left to tell of a failure
}
