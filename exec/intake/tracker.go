package intake

import (
	"bytes"
	"slices"
	"time"

	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

const (
	// maxLead is how many pieces a partition may be ahead of the one furthest
	// behind and still be read beside it.
	maxLead = 2

	// paceStep is how often the clock moves the watermark of an idle source. Each
	// move costs an epoch.
	paceStep = 500 * time.Millisecond
)

// tracker derives a source's watermark from its partitions, and chooses which of
// them to read. A partition that is not idle has a watermark at or above the
// source's, and only such a one is read. So no row is delivered below a
// watermark that has been.
type tracker struct {
	rule       *catalog.Watermark // nil if the source has no event time
	bounded    bool
	partitions []*partition
	byID       map[string]*partition

	free    queue        // those that can be read now
	holding queue        // those that hold the watermark
	watched []*partition // those that are being read, rest, fail or expire
	lag     int64
	unended int

	watermark types.EventTime
	highest   types.EventTime // of any partition, also of those that are gone
	activeAt  time.Time       // when any partition last had input
	pacedAt   time.Time       // up to when the clock has moved the watermark
	idle      bool            // no partition has had input for the idle timeout
	turns     uint64
	found     uint64

	changed   map[string]Partition // since the last call of change
	published Progress             // without its partitions
}

type partition struct {
	id string
	Partition
	phase connector.Phase
	end   int64

	ordered, warm bool

	// What the tracker has counted of it.
	lag              int64
	unended, watched bool

	expires bool
	oldest  int64

	activeAt time.Time // when it last had input
	stride   int64     // how far the last piece moved Newest
	number   uint64    // in the order of discovery
	turn     uint64    // when it was last chosen
	reading  bool
	resting  bool // it must not be read until a poll says so
	failure  failure
	splitting
	placement
}

func newTracker(rule *catalog.Watermark, from Progress) *tracker {
	t := &tracker{
		rule: rule, byID: map[string]*partition{},
		watermark: from.Watermark, highest: from.Watermark, idle: from.Idle,
		published: Progress{Watermark: from.Watermark, Idle: from.Idle},
	}
	t.free.less, t.holding.less = readsBefore, func(a, b *partition) bool { return a.Watermark < b.Watermark }
	for id, stored := range from.Partitions {
		t.add(&partition{id: id, Partition: stored, phase: connector.CaughtUp})
		t.highest = max(t.highest, stored.Watermark)
	}
	return t
}

func (t *tracker) add(p *partition) {
	t.partitions, t.byID[p.id] = append(t.partitions, p), p
	t.found++
	p.number = t.found
	t.place(p)
}

// place follows every change of a partition.
func (t *tracker) place(p *partition) {
	t.free.set(p, p.phase == connector.Behind && !p.reading && !p.resting)
	t.holding.set(p, !p.Idle && !p.Gone)
	lag, unended := max(p.end-p.Offset, 0), p.phase < connector.Ended
	watched := !p.Gone && (p.reading || p.resting || p.failure.err != nil || p.expires)
	if p.Gone {
		lag = 0
	}
	if unended && !p.unended {
		t.unended++
	} else if p.unended && !unended {
		t.unended--
	}
	if watched && !p.watched {
		t.watched = append(t.watched, p)
	} else if p.watched && !watched {
		t.watched = slices.DeleteFunc(t.watched, func(other *partition) bool { return other == p })
	}
	t.lag += lag - p.lag
	p.lag, p.unended, p.watched = lag, unended, watched
}

// reconnect starts all silences anew: time out of touch is not idleness.
func (t *tracker) reconnect(now time.Time) {
	t.activeAt = now
	for _, p := range t.partitions {
		p.activeAt = now
	}
}

// observe takes in what the connector says of a partition.
func (t *tracker) observe(state connector.Partition, now time.Time) {
	p := t.byID[state.ID]
	if p == nil {
		p = &partition{id: state.ID, activeAt: now}
		p.Watermark, p.Newest = t.watermark, types.NoWatermark
		t.add(p)
	}
	if state.Phase == connector.Behind || state.Offset != p.Offset {
		p.activeAt, t.activeAt, t.idle = now, now, false
	}
	next := p.Partition
	next.Name, next.Position, next.Offset = printable(state.Name), state.Position, state.Offset
	p.phase, p.end, p.expires, p.oldest = state.Phase, state.End, state.Expires, state.Oldest
	p.ordered, p.warm = state.Ordered, state.Warm
	switch state.Phase {
	case connector.Behind:
		next.Idle, next.Watermark = false, max(next.Watermark, t.watermark)
	case connector.Quiet, connector.Ended:
		next.Idle = true
	case connector.Gone:
		next.Gone = true
		delete(t.byID, p.id)
	}
	t.update(p, next)
}

// advance records the event times of a piece that has been read.
func (t *tracker) advance(p *partition, times eventTimes) {
	if p.Newest != types.NoWatermark {
		p.stride = int64(times.newest - p.Newest)
	}
	next := p.Partition
	next.Watermark, next.Newest = times.watermark, times.newest
	t.highest = max(t.highest, times.watermark)
	t.update(p, next)
}

func (t *tracker) update(p *partition, next Partition) {
	defer t.place(p)
	if p.Name == next.Name && bytes.Equal(p.Position, next.Position) && p.Offset == next.Offset &&
		p.Watermark == next.Watermark && p.Newest == next.Newest && p.Idle == next.Idle && p.Gone == next.Gone {
		return
	}
	if t.changed == nil {
		t.changed = map[string]Partition{}
	}
	p.Partition, t.changed[p.id] = next, next
}

// polled follows the observations of one poll, which alone can show that a
// partition is still silent. With exact, even a short step of the clock counts.
func (t *tracker) polled(now time.Time, exact bool) {
	t.partitions = slices.DeleteFunc(t.partitions, func(p *partition) bool { return p.Gone })
	if t.rule == nil || t.rule.IdleTimeout == 0 {
		return
	}
	for _, p := range t.partitions {
		if p.phase == connector.Behind {
			t.activeAt = now
		} else if !p.Idle && now.Sub(p.activeAt) >= t.rule.IdleTimeout {
			next := p.Partition
			next.Idle = true
			t.update(p, next)
		}
	}
	idleFrom := t.activeAt.Add(t.rule.IdleTimeout)
	if t.idle = t.idle || !now.Before(idleFrom); t.pacedAt.Before(idleFrom) {
		t.pacedAt = idleFrom
	}
	if step := now.Sub(t.pacedAt); step >= paceStep || step > 0 && exact {
		if t.pacedAt = now; t.settle() {
			t.watermark = t.watermark.Shift(step.Microseconds())
		}
	}
}

// settle raises the source's watermark to the least of the partitions that hold
// it, and reports whether none does. Then it is the highest of all, as it would
// be had that partition been the last to let go.
func (t *tracker) settle() (allIdle bool) {
	least := t.highest
	p := t.holding.least()
	if allIdle = p == nil; !allIdle {
		least = min(least, p.Watermark)
	}
	t.watermark = max(t.watermark, least)
	return allIdle
}

// change returns what has moved since it was last called, and whether anything has.
func (t *tracker) change() (change Progress, moved bool) {
	t.settle()
	change = Progress{Watermark: t.watermark, Idle: t.idle, Partitions: t.changed}
	if t.bounded && t.unended == 0 {
		change.Watermark, change.Finished = types.EndOfTime, true
	}
	moved = len(t.changed) > 0 || change.Watermark != t.published.Watermark || change.Idle != t.published.Idle || change.Finished
	t.changed, t.published = nil, Progress{Watermark: change.Watermark, Idle: change.Idle}
	return change, moved
}

// readsBefore puts first the partition that is furthest behind. Equals take turns,
// unless one is warm.
func readsBefore(a, b *partition) bool {
	switch {
	case a.ordered && a.Name != b.Name:
		return a.Name < b.Name
	case a.Newest != b.Newest:
		return a.Newest < b.Newest
	case a.warm != b.warm:
		return a.warm
	case a.turn != b.turn:
		return a.turn < b.turn
	}
	return a.number < b.number
}

// next returns the partition to read next: the first that is free, unless that is
// too far ahead of one being read, or must wait for another.
func (t *tracker) next() *partition {
	if free := t.free.least(); free != nil && t.admits(free, free) {
		return free
	}
	return nil
}

// admits reports whether a free partition may be read now, given the first that is free.
func (t *tracker) admits(free, first *partition) bool {
	slowest := first
	for _, p := range t.watched {
		switch {
		case p.phase != connector.Behind:
		case free.ordered && (p.reading || p.resting && p.Name < free.Name):
			return false
		case p.reading && p.Newest < slowest.Newest:
			slowest = p
		}
	}
	return slowest == free || free.Newest <= slowest.Newest.Shift(maxLead*slowest.stride)
}

// busy reports whether a partition is being read or can be.
func (t *tracker) busy() bool {
	return t.next() != nil || slices.ContainsFunc(t.watched, func(p *partition) bool { return p.reading })
}

// take marks a partition as being read.
func (t *tracker) take(p *partition) {
	t.turns++
	p.reading, p.turn = true, t.turns
	t.place(p)
}
