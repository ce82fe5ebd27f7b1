package fn

import "freshet/sql"

// PollBytes is how much a kernel may read or write between two polls.
const PollBytes = 4 << 20

// ErrCanceled is the error of work that Env.Canceled has stopped.
var ErrCanceled = errorf(sql.QueryCanceled, "canceling statement due to user request")

// Err returns ErrCanceled if the statement should stop.
func (e *Env) Err() error {
	select {
	case <-e.Canceled:
		return ErrCanceled
	default:
		return nil
	}
}

// interruption carries the error of a poll out of a kernel, however deep it is.
type interruption struct{ err error }

// poll is called by a kernel that has worked for a while. It does not return if
// the statement should stop.
func (c *Call) poll() { c.reserve(0) }

func (c *Call) reserve(bytes int) {
	if c.Env == nil || c.Env.Poll == nil {
		return
	}
	if err := c.Env.Poll(bytes); err != nil {
		panic(interruption{err})
	}
}

// spend counts work, in steps of about a byte, and polls after much of it.
func (c *Call) spend(steps int) {
	if c.spent += steps; c.spent > PollBytes {
		c.spent = 0
		c.poll()
	}
}

// grown follows a value that took the result beyond what is reserved for it. The
// first PollBytes are free, and the rest stays reserved, as c.Out keeps its memory.
func (c *Call) grown() {
	more := len(c.Out.Data) - c.reserved
	c.reserved += more
	c.reserve(2 * more) // growing a slice leaves the old one behind
}

// runPolled runs a kernel that a poll may stop, which fails all rows.
func (c *Call) runPolled(kernel Kernel) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interruption:
			c.Errors = c.Errors[:0]
			c.Out.Reset()
			for row := range c.Rows {
				c.Out.AppendNull()
				c.Fail(row, cause.err)
			}
		default:
			panic(cause)
		}
	}()
	for _, a := range c.Args {
		c.spend(len(a.Data))
	}
	kernel(c)
}
