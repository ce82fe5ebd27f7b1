package intake

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
)

const (
	// pieceBytes is how much input is read for one slot. A partition's first piece
	// only has to show where it stands in event time.
	pieceBytes      = 1 << 20
	firstPieceBytes = 16 << 10

	// A source is polled at activePoll while it has had input within activeFor,
	// and else at idlePoll. Polls that are costly are spread to take about one part
	// in pollShare of the time, and those of all idle readers share one such part,
	// as far as maxIdlePoll allows.
	activePoll  = 20 * time.Millisecond
	idlePoll    = 100 * time.Millisecond
	maxIdlePoll = time.Second
	activeFor   = 2 * time.Second
	pollShare   = 50

	// The wait before a retry doubles from idlePoll up to maxBackoff.
	maxBackoff = 5 * time.Second

	// Beyond maxBarriers, a new barrier stands in for the one before it.
	maxBarriers = 16

	allTickets = math.MaxUint64
)

// pump is the goroutine behind a Reader. It polls the source, hands pieces of
// partitions to goroutines of their own, and publishes what they bring back.
// Event time follows Env.Now; polls and retries follow the machine's clock.
type pump struct {
	Config
	reader    *Reader
	newSource func() (connector.Source, error)
	tracker   *tracker

	decoding
	sieves  []*sieve // those not in use
	lending *lending // nil unless other nodes can read the source

	running  int
	done     chan piece
	finished bool

	bug      error // a piece has panicked, so where the scan stands is unknown
	inTouch  bool  // the last poll has succeeded
	failure  failure
	health   health
	pollCost time.Duration
	readAt   time.Time

	stirred <-chan struct{} // these are set while it dozes
	unwatch func()

	ticket   uint64 // the last that was issued before the last poll
	reached  uint64
	barriers []barrier
}

// barrier is reached when each of its partitions has been read to the goal, or
// to its end.
type barrier struct {
	ticket uint64
	goals  []goal
}

type goal struct {
	partition *partition
	offset    int64
}

// reached forgets the goals that it finds met.
func (b *barrier) reached() bool {
	for ; len(b.goals) > 0; b.goals = b.goals[1:] {
		if g := b.goals[0]; g.partition.phase == connector.Behind && g.partition.Offset < g.offset {
			return false
		}
	}
	return true
}

// failure is a run of failed tries. Its zero value is health.
type failure struct {
	err     error
	ticket  uint64 // the last that was issued before the last try
	backoff time.Duration
	retryAt time.Time
}

func (f *failure) note(err error, ticket uint64) {
	f.err, f.ticket, f.backoff = err, ticket, backoff.Next(f.backoff)
	f.retryAt = time.Now().Add(f.backoff)
}

func newPump(c Config, r *Reader, newSource func() (connector.Source, error)) *pump {
	return &pump{
		Config: c, reader: r, newSource: newSource,
		decoding: decoding{pool: c.Pool, log: c.Log},
		tracker:  newTracker(c.Relation.Watermark, c.Progress),
		done:     make(chan piece, cap(c.Pool.slots)),
	}
}

func (p *pump) run(ctx context.Context) {
	p.Pool.readers.Add(1)
	defer p.Pool.readers.Add(-1)
	defer p.close()
	timer := time.NewTimer(p.poll(ctx, 0))
	defer timer.Stop()
	// A piece is owed after each poll, so that no run of barriers starves reading.
	pollDue, owed := false, true
	for !p.finished && ctx.Err() == nil {
		ticket, room := p.reader.demand()
		pollDue = pollDue || ticket > p.ticket
		var next *partition
		var away *post
		var slots chan<- struct{}
		if room && p.inTouch && p.Team.allows(p.reader) && (owed || !pollDue) {
			next = p.tracker.next()
		}
		if next != nil {
			if p.lending != nil {
				next = p.bypass(next)
			}
			away, slots = p.route(next)
		} else if pollDue && p.running == 0 {
			timer.Reset(p.poll(ctx, ticket))
			pollDue, owed = false, true
			continue
		}
		select {
		case slots <- struct{}{}:
			running := p.running
			if away != nil {
				p.lend(ctx, next, away)
			} else {
				p.startPiece(ctx, next)
			}
			owed = owed && p.running == running
		case done := <-p.done:
			p.endPiece(done)
		case <-timer.C:
			pollDue = true
		case <-p.stirred:
			pollDue = true
		case <-p.reader.nudge:
		case <-ctx.Done():
		}
	}
}

func (p *pump) close() {
	for ; p.running > 0; p.running-- {
		<-p.done
	}
	if p.lending != nil {
		p.lending.closeStations()
		for _, part := range p.tracker.partitions {
			part.move(nil)
		}
	}
	if p.rouse(); p.scan != nil {
		p.scan.Close()
	}
}

func (p *pump) open() error {
	source, err := p.newSource()
	if err != nil {
		return err
	}
	if p.layout, err = newLayout(p.Config); err != nil {
		return err
	}
	positions := make(map[string][]byte, len(p.Progress.Partitions))
	for id, stored := range p.Progress.Partitions {
		positions[id] = stored.Position
	}
	scan, err := source.Open(p.layout.decoded, positions)
	if err != nil {
		return err
	}
	p.scan, p.tracker.bounded = scan, source.Bounded()
	p.lending = p.newLending()
	return nil
}

// poll looks at the source while no piece is being read, and returns how long
// to wait before doing so again.
func (p *pump) poll(ctx context.Context, ticket uint64) (wait time.Duration) {
	fresh := ticket > p.ticket
	p.ticket = ticket
	p.rouse()
	began, now := time.Now(), p.Env.Now()
	var states []connector.Partition
	err := p.bug
	if p.scan == nil {
		err = p.open()
	}
	if lagging, ok := p.scan.(connector.Refresher); ok && fresh && err == nil {
		err = lagging.Refresh(ctx)
	}
	if err == nil {
		states, err = p.scan.Poll(ctx)
	}
	if err != nil {
		p.inTouch = false
		p.failure.note(registry.Conceal(p.Env, p.Relation, err), ticket)
		p.announce(nil)
		return p.failure.backoff
	}
	if !p.inTouch {
		p.inTouch, p.failure = true, failure{}
		p.tracker.reconnect(now)
	}
	var slice Slice
	for _, state := range states {
		p.observe(state, now, &slice)
	}
	if p.lending != nil {
		p.assign()
	}
	p.notePause(now)
	p.tracker.polled(now, fresh)
	for _, part := range slices.Clone(p.tracker.watched) {
		part.resting = part.resting && !fresh && began.Before(part.failure.retryAt)
		p.tracker.place(part)
	}
	if fresh {
		p.raiseBarrier()
	}
	p.publish(&slice)
	if wait, dozes := p.doze(); dozes {
		return wait
	}
	return p.pollInterval(time.Since(began))
}

func (p *pump) pollInterval(cost time.Duration) time.Duration {
	// The lesser of two costs leaves out a poll that merely lost its core.
	spread := min(pollShare*min(cost, p.pollCost), maxBackoff)
	p.pollCost = cost
	if time.Since(p.readAt) < activeFor {
		return max(activePoll, spread)
	}
	return max(idlePoll, spread, min(spread*time.Duration(p.Pool.readers.Load()), maxIdlePoll))
}

func (p *pump) observe(state connector.Partition, now time.Time, slice *Slice) {
	p.tracker.observe(state, now)
	if state.Lost {
		slice.LostRanges++
	}
}

func (p *pump) raiseBarrier() {
	b := barrier{ticket: p.ticket}
	for _, part := range p.tracker.partitions {
		if part.phase == connector.Behind {
			b.goals = append(b.goals, goal{part, part.end})
		}
	}
	p.barriers = append(p.barriers[:min(len(p.barriers), maxBarriers-1)], b)
}

// beginPiece also returns how many stretches the piece may have.
func (p *pump) beginPiece(part *partition) (next piece, stretches int) {
	next = piece{partition: part, id: part.id, offset: part.Offset, budget: pieceBytes}
	if part.turn == 0 && p.Relation.Watermark != nil {
		next.budget = firstPieceBytes
	}
	p.tracker.take(part)
	p.running++
	return next, p.stretchesFor(part, next.budget)
}

// startPiece holds a slot, which the piece gives back.
func (p *pump) startPiece(ctx context.Context, part *partition) {
	part.release()
	done, stretches := p.beginPiece(part)
	p.split(ctx, &done, stretches)
	for i := range done.sieves {
		if last := len(p.sieves) - 1; last >= 0 {
			done.sieves[i], p.sieves = p.sieves[last], p.sieves[:last]
		} else {
			done.sieves[i] = p.layout.newSieve()
		}
		done.sieves[i].begin(part.Name, eventTimes{part.Watermark, part.Newest}, p.Env.Now())
	}
	go func() {
		p.read(ctx, &done)
		p.done <- done
	}()
}

func (p *pump) endPiece(done piece) {
	part, slice := done.partition, done.slice
	p.running--
	if done.bug != nil {
		p.bug, p.inTouch = done.bug, false // the next poll reports it
		return
	}
	if p.lending != nil && !p.settle(&done) {
		return
	}
	p.readAt, part.reading, part.resting = time.Now(), false, done.err != nil
	if done.err == nil || errors.Is(done.err, connector.ErrStale) {
		part.failure = failure{}
	} else {
		part.failure.note(registry.Conceal(p.Env, p.Relation, done.err), p.ticket)
	}
	p.tracker.advance(part, done.times)
	p.observe(done.state, p.Env.Now(), &slice)
	if done.parts > 1 {
		part.note(done.wasted)
	}
	p.sieves, part.yield = append(p.sieves, done.sieves...), int64(slice.Bytes()/done.parts)
	p.publish(&slice)
}

// publish completes a slice with the progress since the last one, and queues it.
func (p *pump) publish(slice *Slice) {
	var moved bool
	slice.Progress, moved = p.tracker.change()
	for len(p.barriers) > 0 && p.barriers[0].reached() {
		p.reached, p.barriers = p.barriers[0].ticket, p.barriers[1:]
	}
	if slice.Progress.Finished {
		p.reached, p.finished = allTickets, true
	}
	if !moved && len(slice.Chunks) == 0 && len(slice.Counts) == 0 && slice.LostRanges == 0 {
		slice = nil
	}
	p.announce(slice)
}

// announce queues a slice, which may be nil, and says where the reader stands.
func (p *pump) announce(slice *Slice) {
	o := p.outlook()
	p.health.note(p.Log, o.Err)
	p.Pool.queuing.RLock()
	defer p.Pool.queuing.RUnlock()
	p.reader.publish(slice, o)
	p.Team.report(p.reader, p.tracker.watermark, o.busy)
}

func (p *pump) outlook() outlook {
	o := outlook{reached: p.reached, Status: Status{Placed: p.inTouch}}
	if p.lending != nil {
		o.Partitions = p.lending.partitions
	}
	worst := p.failure
	o.Lag, o.busy = p.tracker.lag, p.inTouch && !p.reader.paused.Load() && p.tracker.busy()
	for _, part := range p.tracker.watched {
		if headroom := part.Offset - part.oldest; part.expires && (!o.Expires || headroom < o.Headroom) {
			o.Expires, o.Headroom = true, headroom
		}
		if part.phase != connector.Behind {
			continue
		}
		if f := part.failure; f.err != nil && (worst.err == nil || f.ticket > worst.ticket) {
			worst = f
		}
	}
	o.Err, o.failed = worst.err, worst.ticket
	return o
}
