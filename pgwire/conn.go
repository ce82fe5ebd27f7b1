package pgwire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/pgwire/session"
	"freshet/pgwire/setting"
	"freshet/sql"
)

// errHungUp ends a connection whose client is no longer there to be told.
var errHungUp = errors.New("the client has gone")

// conn is one client's connection.
type conn struct {
	server *server
	in     *reader
	out    *writer

	id              uint32
	secret          [4]byte
	cancelStatement atomic.Pointer[context.CancelCauseFunc]

	session  *session.Session
	reported *setting.Values // as the client last heard them
	idle     bool            // ReadyForQuery was the last message
	skipping bool            // an extended-protocol message failed, and Sync has yet to come
}

func (s *server) serve(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(ctx, func() {
		_ = socket.SetReadDeadline(longAgo)
		_ = socket.SetWriteDeadline(time.Now().Add(farewellTimeout))
	})()

	c := &conn{server: s, in: newReader(ctx, socket, end), out: &writer{socket: socket, broken: end}}
	end(c.run(ctx))
	if cause := context.Cause(ctx); !errors.Is(cause, errHungUp) {
		c.out.send(errorResponse("FATAL", sql.AsError(cause)))
		_ = c.out.flush() // there is nobody left to tell of a failure
	}
}

// run returns the reason why the connection ends.
func (c *conn) run(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.Log.Error().Uint32("connection", c.id).Str("stack", string(debug.Stack())).Msgf("panic: %v", cause)
			summary, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
			err = sql.Errorf(sql.InternalError, sql.NoPos, "internal error: %s", summary).
				WithHint("This is a bug in Freshet. The server's log has the details.")
		}
	}()
	login, err := c.startup()
	if err != nil {
		return err
	}
	if err := c.server.register(c); err != nil {
		return err
	}
	defer c.server.unregister(c)
	login.ProcessID, login.Signal = c.id, c.signal
	if c.session, err = session.New(c.server.Engine, client{c.in, c.out}, login); err != nil {
		return err
	}
	defer c.session.Close()

	c.out.send(&pgproto3.AuthenticationOk{})
	c.out.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret[:]})
	err = c.ready()
	for err == nil && ctx.Err() == nil {
		err = c.step(ctx)
	}
	return err
}

// step answers one message. Only what ends the connection is returned as an error.
func (c *conn) step(ctx context.Context) error {
	kind, err := c.next()
	switch {
	case err != nil:
		return err
	case kind == 'X':
		return errHungUp
	case kind == 'd' || kind == 'c' || kind == 'f': // the rest of a COPY that failed
		return nil
	case c.skipping && kind != 'S':
		return nil
	}
	message, err := c.in.decode(kind)
	if err != nil {
		return err
	}
	switch m := message.(type) {
	case *pgproto3.Query:
		c.report(ctx, c.cancellable(ctx, func(ctx context.Context) error { return c.session.Run(ctx, m.String) }))
		return c.readyUnlessOver(ctx)
	case *pgproto3.Sync:
		c.skipping = false
		c.report(ctx, c.session.Sync(ctx)) // nothing cancels a commit
		return c.readyUnlessOver(ctx)
	case *pgproto3.Flush:
		return c.out.flush()
	case *pgproto3.FunctionCall:
		c.session.Abort()
		c.report(ctx, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "the function call message is not supported").
			WithHint("Call the function in a SELECT."))
		return c.ready()
	}
	if err := c.extended(ctx, message); err != nil {
		c.skipping = true
		c.session.Abort()
		c.report(ctx, err)
		return c.out.flush()
	}
	return c.out.flushIfFull()
}

// cancellable runs work that a cancel request, or the client's going away, should stop.
func (c *conn) cancellable(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.cancelStatement.Store(&cancel)
	c.out.statement, c.out.interrupt = ctx, cancel
	c.in.watch()
	defer func() {
		c.in.unwatch()
		c.out.statement, c.out.interrupt = nil, nil
	}()
	return work(ctx)
}

// report sends a statement's error, unless the end of the connection caused it.
func (c *conn) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	failure := sql.AsError(err)
	if failure.Code == sql.InternalError {
		c.server.Log.Error().Uint32("connection", c.id).Err(err).Msg("statement failed")
	}
	c.out.send(errorResponse("ERROR", failure))
}

func (c *conn) readyUnlessOver(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.ready()
}

// ready tells the client of changed settings, and that it may send a query.
func (c *conn) ready() error {
	if settings := c.session.Settings(); settings != c.reported {
		for _, d := range setting.Definitions {
			name := strings.ToLower(d.Name)
			value, _ := settings.Get(name)
			if d.Reported && !c.hasReported(name, value) {
				c.out.send(&pgproto3.ParameterStatus{Name: d.Name, Value: value})
			}
		}
		c.reported = settings
	}
	c.session.ShowIdle()
	c.out.send(&pgproto3.ReadyForQuery{TxStatus: byte(c.session.Status())})
	err := c.out.flush()
	c.idle = true
	c.in.shrink()
	c.out.shrink()
	return err
}

func (c *conn) hasReported(name, value string) bool {
	if c.reported == nil {
		return false
	}
	old, _ := c.reported.Get(name)
	return old == value
}

func violation(format string, args ...any) *sql.Error {
	return sql.Errorf(sql.ProtocolViolation, sql.NoPos, format, args...)
}
