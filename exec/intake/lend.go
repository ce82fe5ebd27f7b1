package intake

import (
	"context"
	"errors"
	"time"

	"freshet/checkpoint/retry"
	"freshet/exec/connector"
	"freshet/exec/connector/registry"
)

// maxWaiting is how long another node may wait for records that are known to exist.
const maxWaiting = 5 * time.Second

// barring is how long a node gets no partition of a source that it could not read.
var barring = retry.Backoff{First: 15 * time.Second, Longest: 30 * time.Minute}

// post is what one reader has on one host.
type post struct {
	*Host
	assigned     int
	station      *station // nil until it is needed
	gone, warned bool

	barredFor   time.Duration // zero unless its last try has failed
	barredUntil time.Time
}

// station is an open Remote.
type station struct {
	Remote
	post   *post
	ctx    context.Context
	cancel context.CancelFunc
}

func (p *post) close() {
	if s := p.station; s != nil {
		s.cancel()
		s.Close()
		p.station = nil
	}
}

// placement is where a partition is read.
type placement struct {
	post   *post    // nil if it is not assigned
	holder *station // that has read its last piece
	node   string   // as the reader shows it

	// home keeps it on the leader until a piece succeeds. If the next one does, the
	// node that has refused the last is to blame.
	home    bool
	refused *loan

	waitingSince time.Time
}

// away returns the other node that is to read the next piece, or nil.
func (p *placement) away() *post {
	if p.post == nil || p.post.open == nil || p.home || p.post.barredFor > 0 && time.Now().Before(p.post.barredUntil) {
		return nil
	}
	return p.post
}

// release frees what another node keeps of a partition.
func (p *partition) release() {
	if p.holder != nil && p.holder.ctx.Err() == nil {
		p.holder.Forget(p.id)
	}
	p.holder, p.waitingSince = nil, time.Time{}
}

// loan is a piece on another node.
type loan struct {
	station *station
	failure error // nothing of the piece counts
	broken  bool  // and the station cannot go on
}

// lend starts a piece on another node, whose slot it holds, unless the connector objects.
func (p *pump) lend(ctx context.Context, part *partition, to *post) {
	lender := p.scan.(connector.Lender)
	terms := lender.Lend(part.id)
	if terms == nil {
		<-to.slots
		part.home = true
		return
	}
	if to.station == nil {
		to.station = &station{Remote: to.open(p.lending.recipe), post: to}
		to.station.ctx, to.station.cancel = context.WithCancel(ctx)
	}
	s := to.station
	if part.holder != s {
		part.release()
	}
	done, stretches := p.beginPiece(part)
	order := Order{
		Partition: part.id, Name: part.Name, Loan: terms, Continues: part.holder == s, Offset: part.Offset, Budget: done.budget, Stretches: stretches,
		Watermark: part.Watermark, Newest: part.Newest, Now: p.Env.Now(), Widens: p.layout.widens(),
	}
	part.holder, done.loan = s, &loan{station: s}
	overdue := !part.waitingSince.IsZero() && time.Since(part.waitingSince) > maxWaiting
	go func() {
		out, err := s.Read(s.ctx, order)
		<-to.slots
		switch l := done.loan; {
		case err != nil:
			l.failure, l.broken = err, true
		case out.Refusal != "":
			l.failure = errors.New(out.Refusal)
		case out.Waiting != "" && overdue:
			l.failure = errors.New(out.Waiting)
		default:
			done.state, l.failure = lender.Adopt(ctx, part.id, out.Receipt)
			done.slice, done.times, done.parts, done.wasted = out.Slice, eventTimes{out.Watermark, out.Newest}, out.Parts, out.Wasted
			if p.layout.widen(out.Widens && l.failure == nil); out.Waiting != "" {
				done.err = connector.ErrWaiting
			}
		}
		p.done <- done
	}()
}

// settle draws from a piece what it shows of the nodes, and reports whether it counts.
func (p *pump) settle(done *piece) bool {
	part, l := done.partition, done.loan
	switch {
	case l == nil:
		if refused := part.refused; done.err == nil && refused != nil {
			p.bar(refused)
		}
		if part.home = part.home && done.err != nil; !errors.Is(done.err, connector.ErrWaiting) {
			part.refused = nil
		}
		p.show(part, "")
	case l.failure != nil:
		if l.broken {
			p.bar(l)
		} else {
			part.refused = l
		}
		part.release()
		part.home, part.reading = true, false
		p.tracker.place(part)
		return false
	case done.err != nil:
		if part.waitingSince.IsZero() {
			part.waitingSince = time.Now()
		}
	default:
		if post := l.station.post; post.station == l.station {
			post.barredFor = 0
		}
		part.waitingSince = time.Time{}
		p.show(part, l.station.post.name)
	}
	return true
}

// bar takes the source away from the node that has failed a loan, for a while.
func (p *pump) bar(l *loan) {
	post := l.station.post
	if l.station.ctx.Err() != nil {
		return
	}
	if !post.warned && !errors.Is(l.failure, ErrHostGone) {
		post.warned = true
		p.Log.Warn().Str("node", post.name).Err(registry.Conceal(p.Env, p.Relation, l.failure)).
			Msg("a node cannot read a source, so the leader and the others read its share")
	}
	post.close()
	post.barredFor = barring.Next(post.barredFor)
	post.barredUntil = time.Now().Add(post.barredFor)
}
