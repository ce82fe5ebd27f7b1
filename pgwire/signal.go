package pgwire

// signal runs pg_cancel_backend or pg_terminate_backend, on the caller's goroutine.
func (c *conn) signal(terminate bool) {
	if terminate {
		c.out.broken(errShutdown)
	} else {
		c.server.cancel(c.id, c.secret[:])
	}
}
