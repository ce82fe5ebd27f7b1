package exec

import (
	"context"
	"sync"

	"freshet/exec/machine"
)

// signal wakes everyone who waits for something to change. The zero value is ready.
type signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next returns a channel that the next notify closes. Take it before looking at
// what may change.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// versions holds the newest durable version.
type versions struct {
	mu      sync.Mutex
	current *machine.Version
	newer   signal

	pins           map[*pin]struct{}
	maxPinnedBytes int64
}

// publish takes over a reference to v, which may be nil at the end.
func (p *versions) publish(v *machine.Version) {
	p.mu.Lock()
	old := p.current
	if p.current = v; v != nil && len(p.pins) > 0 && !v.SameCheckpoint(old.Snapshot) {
		p.revokePins(old)
	}
	p.mu.Unlock()
	p.newer.notify()
	if old != nil {
		old.Release()
	}
}

// acquire returns the current version, which the caller releases, and a channel
// that is closed when there is a newer one.
func (p *versions) acquire() (*machine.Version, <-chan struct{}) {
	newer := p.newer.next()
	return p.newest(), newer
}

// newest returns the current version, which the caller releases.
func (p *versions) newest() *machine.Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.Retain()
	return p.current
}

// peek returns the current version for a caller that reads none of its tables.
func (p *versions) peek() *machine.Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// awaitEpoch waits until an epoch is durable and visible.
func (e *Engine) awaitEpoch(ctx context.Context, epoch uint64) error {
	for {
		newer := e.versions.newer.next()
		if e.versions.peek().Epoch >= epoch {
			return nil
		}
		if err := e.waitFor(ctx, newer); err != nil {
			return err
		}
	}
}
