// Package intake reads sources ahead of the epoch loop. A Reader decodes its
// partitions in parallel, judges each row against its own partition's watermark,
// filters, and queues the rest in stored form. A full queue is the backpressure.
package intake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"freshet/exec/audit"
	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/vec"
)

// Config describes one reader of a source, or of a table with a connector.
type Config struct {
	Env      connector.Env
	Relation *catalog.Relation
	Columns  []int      // the columns to deliver, generated ones included
	Filter   *expr.Expr // over the relation's columns; may be nil
	Progress Progress   // where to go on from; the reader keeps a copy
	Pool     *Pool
	Team     *Team  // of the readers that feed one view; may be nil
	Spread   Spread // nil on a single server
	Log      zerolog.Logger

	// Zone is that of the view, in which Filter and Output are computed.
	Zone string
	// Output, over the delivered columns, is set if it is all that the view does.
	Output []*expr.Expr

	// Wake tells the epoch loop that Ready may have changed. It does not block.
	Wake func()
}

// Reader reads one source for one consumer. Its methods are safe for concurrent
// use, and none but Close waits for the outside.
type Reader struct {
	pool    *Pool
	wake    func()
	nudge   chan struct{} // tells the pump of a new ticket, or of room in the queue
	cancel  context.CancelFunc
	stopped chan struct{}

	paused, disturbed atomic.Bool // the latter: paused has changed since the last poll

	mu          sync.Mutex
	queued      *Slice // nil if there is nothing
	rowBytes    int    // in queued
	rejectBytes int    // in queued
	full        bool   // the pump waits for room
	issued      uint64 // the last ticket
	passed      uint64 // the last ticket whose input has been taken
	outlook     outlook
	nodes       map[string]string // by partition, for Node
}

// outlook is what the pump says of the input that follows the queue.
type outlook struct {
	Status
	busy    bool   // more is being read
	reached uint64 // the last ticket whose input has been queued
	failed  uint64 // the last ticket that was issued before the try that gave Err
}

// Start starts a reader. Failures, also to open the source, are retried and
// shown by Status.
func Start(c Config) *Reader {
	return start(c, func() (connector.Source, error) { return registry.NewSource(c.Env, c.Relation) })
}

func start(c Config, newSource func() (connector.Source, error)) *Reader {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Reader{pool: c.Pool, wake: c.Wake, nudge: make(chan struct{}, 1), cancel: cancel, stopped: make(chan struct{})}
	if c.Progress.Finished {
		r.passed = allTickets
		close(r.stopped)
		return r
	}
	c.Progress.Partitions = maps.Clone(c.Progress.Partitions)
	if c.Team == nil || c.Relation.Watermark == nil {
		c.Team = new(Team)
	}
	c.Team.join(r, c.Progress.Watermark, cmp.Or(c.Relation.Watermark, &catalog.Watermark{}).Delay)
	p := newPump(c, r, newSource)
	go func() {
		defer close(r.stopped)
		p.run(ctx)
	}()
	return r
}

// Readiness says how much a reader wants an epoch.
type Readiness uint8

// The degrees of readiness.
const (
	Empty   Readiness = iota // nothing is queued
	Filling                  // more is on its way, so a short wait makes a better epoch
	Ripe                     // half of the queue is full, or the source is read to its end
)

// Ready says whether Take would return something, and how many bytes of rows.
func (r *Reader) Ready() (readiness Readiness, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.queued == nil:
		return Empty, 0
	case r.outlook.busy && !r.full && int64(r.rowBytes) < r.pool.queueBytes.Load()/2:
		return Filling, r.rowBytes
	}
	return Ripe, r.rowBytes
}

// Slice is a reader's input to one epoch.
type Slice struct {
	// Chunks hold the rows, in order within each partition.
	Chunks []vec.Chunk `json:"-"`

	// The first Computed chunks hold rows of Config.Output.
	Computed int `json:",omitzero"`

	// Captured is set by a Capture, and then says how to apply the chunks.
	Captured []Captured `json:"-"`

	// Progress is the change that the slice makes. Its watermark follows the rows.
	Progress Progress

	// Rejects lists rows that were left out, up to a bound; Counts counts them all.
	Rejects    []Reject         `json:",omitzero"`
	Counts     map[Reason]int64 `json:",omitzero"`
	LostRanges int64            `json:",omitzero"`

	// Records counts all that were read, whatever has become of them.
	Records int64 `json:",omitzero"`

	// Lateness has, for late rows, how much longer the delay would have had to be.
	Lateness audit.Histogram `json:",omitzero"`
}

// Bytes returns the size of the rows.
func (s *Slice) Bytes() (size int) {
	for _, chunk := range s.Chunks {
		size += len(chunk)
	}
	return size
}

// Take removes and returns all that is queued, or nil.
func (r *Reader) Take() *Slice {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.full {
		r.nudgePump()
	}
	taken := r.queued
	r.queued, r.rowBytes, r.rejectBytes, r.full = nil, 0, 0, false
	r.passed = max(r.passed, r.outlook.reached)
	return taken
}

// Barrier asks the reader to look at the source again now. It returns a ticket
// for Passed.
func (r *Reader) Barrier() (ticket uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.issued++
	r.nudgePump()
	return r.issued
}

// Passed reports whether all that the source held when the ticket was issued has
// been taken, with the watermark that follows from it. The error is set if a
// fresh try since then has failed. Wake is called when the answer changes other
// than by Take.
func (r *Reader) Passed(ticket uint64) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case ticket <= r.passed:
		return true, nil
	case ticket > r.outlook.reached && ticket <= r.outlook.failed:
		return false, r.outlook.Err
	}
	return false, nil
}

// Status is the health of a reader.
type Status struct {
	Lag int64 // bytes or records that are known and not yet read
	Err error // why it is failing

	// Placed says that the reader is in touch, and so has settled where it starts.
	Placed bool

	// Headroom is set if the source Expires: the least number of records by which a
	// partition is ahead of the oldest that its log still has.
	Expires  bool
	Headroom int64

	// Partitions is how many the nodes of a cluster can share, or else 0.
	Partitions int
}

// Status returns the reader's health.
func (r *Reader) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outlook.Status
}

// Close stops the reader and waits for its goroutines.
func (r *Reader) Close() {
	r.cancel()
	<-r.stopped
}

func (r *Reader) nudgePump() {
	select {
	case r.nudge <- struct{}{}:
	default:
	}
}

// demand returns the last ticket, and whether the queue has room.
func (r *Reader) demand() (ticket uint64, room bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.full = int64(r.rowBytes) >= r.pool.queueBytes.Load()
	return r.issued, !r.full && !r.paused.Load()
}

// publish queues a slice, which may be nil, together with what follows from it.
func (r *Reader) publish(s *Slice, next outlook) {
	r.mu.Lock()
	before := r.outlook
	r.outlook = next
	if s != nil {
		r.enqueue(s)
	}
	if r.queued == nil {
		r.passed = max(r.passed, next.reached)
	}
	ripened := r.queued != nil && before.busy && !next.busy
	r.mu.Unlock()
	if s != nil || ripened || next.reached != before.reached || next.failed != before.failed || next.Placed != before.Placed {
		r.wake()
	}
}

func (r *Reader) enqueue(s *Slice) {
	if r.queued == nil {
		r.queued = &Slice{}
	}
	r.rowBytes += s.Bytes()
	r.queued.absorb(s, &r.rejectBytes)
}

// absorb adds a later slice. The size of the rejects is kept in rejectBytes.
func (s *Slice) absorb(later *Slice, rejectBytes *int) {
	s.Chunks = append(slices.Insert(s.Chunks, s.Computed, later.Chunks[:later.Computed]...), later.Chunks[later.Computed:]...)
	s.Captured, s.Computed = append(s.Captured, later.Captured...), s.Computed+later.Computed
	s.Progress.merge(later.Progress)
	for _, reject := range later.Rejects {
		if len(s.Rejects) < maxRejects && *rejectBytes < maxRejectBytes {
			s.Rejects, *rejectBytes = append(s.Rejects, reject), *rejectBytes+reject.Size()
		}
	}
	for reason, count := range later.Counts {
		s.count(reason, count)
	}
	s.LostRanges += later.LostRanges
	s.Records += later.Records
	s.Lateness.Merge(later.Lateness)
}

func (s *Slice) count(reason Reason, rows int64) {
	if s.Counts == nil {
		s.Counts = map[Reason]int64{}
	}
	s.Counts[reason] += rows
}
