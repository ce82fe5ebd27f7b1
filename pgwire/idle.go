package pgwire

import (
	"time"

	"freshet/pgwire/session"
	"freshet/sql"
)

var (
	errIdleSession     = sql.Errorf(sql.IdleSessionTimeout, sql.NoPos, "terminating connection due to idle-session timeout")
	errIdleTransaction = sql.Errorf(sql.IdleInTransactionTimeout, sql.NoPos, "terminating connection due to idle-in-transaction timeout")
)

// next waits for a message. After ReadyForQuery, the session's settings say for how long.
func (c *conn) next() (byte, error) {
	timeout, cause := c.session.Settings().IdleTransactionTimeout, errIdleTransaction
	if c.session.Status() == session.Idle {
		timeout, cause = c.session.Settings().IdleSessionTimeout, errIdleSession
	}
	if c.idle && timeout > 0 {
		defer time.AfterFunc(timeout, func() { c.in.end(cause) }).Stop()
	}
	c.idle = false
	return c.in.next()
}
