package intake

import (
	"sync"
	"sync/atomic"
	"time"
)

// A reader's queue is sized between these. The pieces that are being read when
// it fills up still enter it.
const (
	minQueueBytes = 32 << 10
	maxQueueBytes = 16 << 20

	// queueGrowth is how much larger a queue may be than the last slice. After a
	// lull queues are thus small, and a burst shows its cost before it fills them.
	queueGrowth = 4

	// longestEpoch is what source input may take of an epoch, for which commits wait.
	longestEpoch = 500 * time.Millisecond
)

// Pool is what all readers of a server share. It is safe for concurrent use.
type Pool struct {
	// slots bounds the goroutines that decode at once: each sends to it before a
	// piece of work and receives afterwards.
	slots      chan struct{}
	epochBytes int64

	queueBytes atomic.Int64
	readers    atomic.Int64 // those that poll

	queuing sync.RWMutex // shared by the readers that add to their queues
}

// NewPool returns a pool in which that many goroutines decode at once, and whose
// readers aim at epochs that take epochBytes of memory.
func NewPool(decoders int, epochBytes int64) *Pool {
	p := &Pool{slots: make(chan struct{}, decoders), epochBytes: epochBytes}
	p.queueBytes.Store(minQueueBytes)
	return p
}

// Still calls take while no queue grows, so that the slices of a Team are as
// close in event time as its readers were.
func (p *Pool) Still(take func()) {
	p.queuing.Lock()
	defer p.queuing.Unlock()
	take()
}

// Observe sizes the queues by an epoch whose largest slice had sliceBytes of
// rows, and which took some time and costBytes of memory in all. The size of the
// input alone says little: a row of three bytes can make a group of three hundred.
// Nor does the memory, if the epoch frees as much as it takes.
func (p *Pool) Observe(sliceBytes, costBytes int64, took time.Duration) {
	if sliceBytes == 0 {
		return
	}
	scale := min(queueGrowth, float64(p.epochBytes)/float64(max(costBytes, 1)), float64(longestEpoch)/float64(max(took, 1)))
	p.queueBytes.Store(min(max(int64(scale*float64(sliceBytes)), minQueueBytes), maxQueueBytes))
}
