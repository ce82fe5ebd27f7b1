// Package meter holds the figures of running relations: rows, time and hot keys.
//
// They are measured and not computed, so no epoch may depend on them, nothing
// stores them, and they start from zero with the process. The engine adds to them
// once for each epoch, any goroutine may read them, and a reader never makes the
// engine wait.
package meter

import (
	"sync/atomic"
	"time"
)

// Relation is the figures of a table, view or sink.
type Relation struct {
	Operators []Operator // for each node of its plan
	// Store nets the output of the plan and keeps it. Its Rows are the relation's changes.
	Store Operator
	// Read counts, for each scan of a source, the records before any was left out.
	Read []Counter
}

// New returns the figures of a plan.
func New(nodes, scans int) *Relation {
	return &Relation{Operators: make([]Operator, nodes), Read: make([]Counter, scans)}
}

// Operator is the figures of one node, over all workers.
type Operator struct {
	Rows  Counter // that it has emitted, retractions too
	Nanos Counter // spent in it, and not in those that it feeds

	// Key is the columns of its input by which it divides rows, if any. Their values
	// are in a sketch for each worker that is here, and in those that Elsewhere reads.
	Key       []int
	Sketches  []*Sketch
	Elsewhere func() []Sample // may be nil
}

// Busy returns how many cores a relation has kept busy of late.
func (r *Relation) Busy(clockMicros int64) float64 {
	busy := r.Store.Busy(clockMicros)
	for i := range r.Operators {
		busy += r.Operators[i].Busy(clockMicros)
	}
	return busy
}

// Busy returns how many cores an operator has kept busy of late.
func (o *Operator) Busy(clockMicros int64) float64 {
	return o.Nanos.Rate(clockMicros) / float64(time.Second)
}

const (
	rateSeconds     = 10
	microsPerSecond = int64(time.Second / time.Microsecond)
)

// Counter is a total with its recent rate. One goroutine at a time adds to it.
type Counter struct {
	total atomic.Int64
	first atomic.Int64 // the second of the first Add

	// seconds is a ring that is longer than what Rate reads, which so never meets
	// a slot that is being reused.
	seconds [rateSeconds + 2]struct{ second, sum atomic.Int64 }
}

// Add counts n at the time of an epoch.
func (c *Counter) Add(clockMicros, n int64) {
	if n == 0 {
		return
	}
	second := clockMicros / microsPerSecond
	if c.total.Add(n) == n {
		c.first.Store(second)
	}
	if slot := &c.seconds[uint64(second)%uint64(len(c.seconds))]; slot.second.Load() == second {
		slot.sum.Add(n)
	} else {
		slot.sum.Store(n)
		slot.second.Store(second)
	}
}

// Total returns all that was added.
func (c *Counter) Total() int64 { return c.total.Load() }

// Rate returns the mean for each of the last ten whole seconds, or of as many as
// have passed since the first Add.
func (c *Counter) Rate(clockMicros int64) float64 {
	now, sum := clockMicros/microsPerSecond, int64(0)
	for i := range c.seconds {
		if age := now - c.seconds[i].second.Load(); age > 0 && age <= rateSeconds {
			sum += c.seconds[i].sum.Load()
		}
	}
	return float64(sum) / float64(max(1, min(rateSeconds, now-c.first.Load())))
}
