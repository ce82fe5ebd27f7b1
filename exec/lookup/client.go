package lookup

import (
	"slices"
	"time"

	"freshet/exec/connector"
	"freshet/exec/intake"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const (
	// A watcher gives up on a key that fails this often, or twice over this long.
	hopelessFailures = 6
	hopelessAfter    = 5 * time.Second

	// A client is ripe with ripeAnswers, and gives one epoch about sliceBytes at most.
	ripeAnswers = 8 << 10
	sliceBytes  = 16 << 20
)

// Client asks for one view. Its resolver's lock guards it.
type Client struct {
	resolver *Resolver
	columns  []int // of the table, that the view reads

	wanted   map[string]bool // until their answers are taken
	ready    []answered
	taken    int64
	failing  int // keys
	cause    error
	watchers []*watcher
}

type answered struct {
	*question
	connector.Answer
}

type watcher struct {
	since time.Time

	// The requests for any client that have failed since the last success, and when that was.
	failures int
	hopeful  time.Time

	fail func(cause error, paused bool)
}

// NewClient returns a client whose answers have some columns of the table.
func (r *Resolver) NewClient(columns []int) *Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &Client{resolver: r, columns: columns, wanted: map[string]bool{}}
	r.clients = append(r.clients, c)
	return c
}

// Close withdraws the client's keys.
func (c *Client) Close() {
	r := c.resolver
	r.mu.Lock()
	defer r.mu.Unlock()
	self := func(other *Client) bool { return other == c }
	r.clients = slices.DeleteFunc(r.clients, self)
	for key := range c.wanted {
		if q := r.pending[key]; q != nil {
			if q.clients = slices.DeleteFunc(q.clients, self); len(q.clients) == 0 {
				delete(r.pending, key)
			}
		}
	}
}

// Want asks for keys in their exact form. Each gets one answer, which also serves
// for any repeats until it is taken.
func (c *Client) Want(keys [][]byte) {
	if len(keys) == 0 {
		return
	}
	r := c.resolver
	row, now := vec.NewBatch(r.config.Table.KeyTypes()), r.config.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	var key []byte
	for _, exact := range keys {
		row.Reset()
		vec.DecodeRow(row.Cols, exact)
		if key = vec.AppendKey(key[:0], row.Cols, 0); !c.wanted[string(key)] {
			c.ask(&question{key: string(key), exact: exact}, now)
		}
	}
	c.checkPause()
	r.nudge()
}

func (c *Client) ask(q *question, now time.Time) {
	r := c.resolver
	c.wanted[q.key] = true
	if row, ok := r.cache.get(q.key, now); ok && r.paused == nil {
		c.add(q, connector.Answer{Row: row})
		return
	}
	if earlier := r.pending[q.key]; earlier == nil {
		r.pending[q.key], r.schedule.fresh = q, append(r.schedule.fresh, q)
	} else if q = earlier; q.failing {
		c.failing++
	}
	q.clients = append(q.clients, c)
}

// add queues an answer, and tells the loop when that changes the readiness.
func (c *Client) add(q *question, a connector.Answer) {
	before := c.readiness()
	if c.ready = append(c.ready, answered{q, a}); c.readiness() != before {
		c.resolver.config.Wake()
	}
}

func (c *Client) readiness() intake.Readiness {
	switch n := len(c.ready); {
	case n == 0:
		return intake.Empty
	case n == len(c.wanted) || n >= ripeAnswers:
		return intake.Ripe
	}
	return intake.Filling
}

// Ready says whether Take would return something.
func (c *Client) Ready() intake.Readiness {
	c.resolver.mu.Lock()
	defer c.resolver.mu.Unlock()
	return c.readiness()
}

// Take returns answers as plan.ExternalLookup describes them, or nil if there are none.
func (c *Client) Take() *intake.Slice {
	answers, table := c.take(), c.resolver.config.Table
	if len(answers) == 0 {
		return nil
	}
	row, outcome := vec.NewBatch(table.Types()), vec.New(types.Of(types.Int8))
	keyCols, read := row.Pick(nil, table.Key), &vec.Batch{Cols: append(row.Pick(nil, c.columns), outcome), Weights: []int64{1}}
	slice, out := &intake.Slice{Progress: intake.NewProgress()}, stored.NewPacker(read.Types())
	for _, a := range answers {
		row.Reset()
		kind := plan.Present
		if a.Row != nil {
			vec.DecodeRow(row.Cols, a.Row)
		} else {
			kind = plan.Absent
			vec.DecodeRow(keyCols, a.exact)
		}
		for _, v := range row.Cols {
			if v.Len() == 0 {
				v.AppendNull()
			}
		}
		if a.Bad != nil {
			kind = plan.Unusable
			reject := intake.NewReject(intake.Malformed, a.Bad.Detail, []byte(a.Bad.Data))
			reject.Position = "key " + string(form.AppendRecord(nil, keyCols, 0, time.UTC))
			slice.Rejects = append(slice.Rejects, reject)
		}
		outcome.Ints = append(outcome.Ints[:0], int64(kind))
		out.AddFrom(read, 0)
	}
	if slice.Chunks = out.Take(); len(slice.Rejects) > 0 {
		slice.Counts = map[intake.Reason]int64{intake.Malformed: int64(len(slice.Rejects))}
	}
	return slice
}

func (c *Client) take() []answered {
	c.resolver.mu.Lock()
	defer c.resolver.mu.Unlock()
	n := 0
	for size := 0; n < len(c.ready) && size < sliceBytes; n++ {
		a := c.ready[n]
		delete(c.wanted, a.key)
		if size += len(a.exact) + len(a.Row); a.Bad != nil {
			size += len(a.Bad.Detail) + len(a.Bad.Data)
		}
	}
	answers := c.ready[:n]
	c.ready, c.taken = append([]answered(nil), c.ready[n:]...), c.taken+int64(n)
	return answers
}

// Status returns how many answers have been taken, and the last failure for as
// long as a key that has failed is unanswered.
func (c *Client) Status() (taken int64, err error) {
	c.resolver.mu.Lock()
	defer c.resolver.mu.Unlock()
	if c.failing == 0 {
		return c.taken, nil
	}
	return c.taken, c.cause
}

// Watch tries all failed keys afresh. Until stop is called, it calls fail whenever
// a key of the client keeps failing, or waits for a table that is paused or whose
// service is down. Fail must not block.
func (c *Client) Watch(fail func(cause error, paused bool)) (stop func()) {
	r, w := c.resolver, &watcher{since: time.Now(), hopeful: time.Now(), fail: fail}
	r.mu.Lock()
	defer r.mu.Unlock()
	c.watchers = append(c.watchers, w)
	c.checkPause()
	r.schedule.hurry()
	r.nudge()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		c.watchers = slices.DeleteFunc(c.watchers, func(other *watcher) bool { return other == w })
	}
}

func (c *Client) checkPause() {
	if cause := c.resolver.paused; cause != nil && len(c.wanted) > len(c.ready) {
		for _, w := range c.watchers {
			w.fail(cause, true)
		}
	}
}

// checkFailures follows the last of the failures of a key, after which the service
// has asked for a pause.
func (c *Client) checkFailures(failures []time.Time, pause time.Duration) {
	for _, w := range c.watchers {
		first, _ := slices.BinarySearchFunc(failures, w.since, time.Time.Compare)
		seen := failures[first:]
		if len(seen) >= hopelessFailures || len(seen) > 1 && seen[len(seen)-1].Add(pause).Sub(w.since) >= hopelessAfter {
			w.fail(c.cause, false)
		}
	}
}

// checkService follows any request. In an outage it could be long before the
// client's own keys have had their turns.
func (c *Client) checkService(cause error) {
	queued := c.failing > 0 || len(c.wanted) > len(c.ready) && len(c.resolver.schedule.fresh) > 0
	for _, w := range c.watchers {
		if cause == nil {
			w.failures, w.hopeful = 0, time.Now()
		} else if w.failures++; queued && w.failures >= hopelessFailures && time.Since(w.hopeful) >= hopelessAfter {
			w.fail(cause, false)
		}
	}
}
