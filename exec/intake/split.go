package intake

import (
	"context"
	"errors"
	"sync"

	"freshet/exec/connector"
)

// maxSplitPause bounds the pieces that are read whole after splits that were in vain.
const maxSplitPause = 256

// splitting is what a partition remembers of its pieces.
type splitting struct {
	yield       int64 // bytes of rows, from a stretch or a whole piece
	pause, wait int   // pieces: the last pause, and what is left of it
}

// stretchesFor returns the most stretches that the next piece of a partition should have.
func (p *pump) stretchesFor(part *partition, budget int) int {
	if part.wait = max(part.wait-1, 0); part.wait > 0 || budget < pieceBytes || p.tracker.free.least() != nil && !part.ordered {
		return 1
	}
	// Half of the queue, which makes an epoch, bounds the rows too.
	return int(min((part.end-part.Offset)/pieceBytes, p.Pool.queueBytes.Load()/2/max(part.yield, 1)))
}

// split divides a piece among the slots that nothing else wants, if it can, and takes
// one more for each stretch after the first. It makes room for the sieves.
func (d *decoding) split(ctx context.Context, next *piece, wanted int) {
	splitter, ok := d.scan.(connector.Splitter)
	held := 1
	for ok && held < wanted && d.pool.trySlot() {
		held++
	}
	if held > 1 {
		next.stretches = splitter.Split(ctx, next.id, next.budget, held)
	}
	next.sieves = make([]*sieve, max(len(next.stretches), 1))
	for ; held > len(next.sieves); held-- {
		<-d.pool.slots
	}
}

func (p *Pool) trySlot() bool {
	select {
	case p.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

// readStretches judges the rows of each stretch as if it were the first, from the
// piece's first watermark. It keeps the stretches for which that made no difference,
// so the outcome is that of reading in order.
func (d *decoding) readStretches(ctx context.Context, done *piece) {
	stretches := done.stretches
	bugs := make([]error, len(stretches))
	read := func(i int) {
		s := done.sieves[i]
		bugs[i] = d.sift(s, func() { stretches[i].Read(ctx, &s.records, s.sift) })
	}
	all := done.sieves[0]
	before, offset := all.times, done.offset
	var others sync.WaitGroup
	for i := 1; i < len(stretches); i++ {
		others.Go(func() { read(i) })
	}
	read(0)
	others.Wait()
	if done.bug = errors.Join(bugs...); done.bug != nil {
		return
	}
	var joined bool
	if done.state, joined = stretches[0].Join(ctx); !joined {
		all.slice, all.times = Slice{}, before
	}
	for i := 1; i < len(stretches) && joined; i++ {
		s := done.sieves[i]
		// Computed rows would overtake those that came after the output had widened.
		if joined = s.floor >= all.times.watermark && (s.slice.Computed == 0 || !s.output.widens.Load()); joined {
			done.state, joined = stretches[i].Join(ctx)
		}
		if joined {
			all.slice.absorb(&s.slice, &all.rejectBytes)
			all.times = eventTimes{max(all.times.watermark, s.times.watermark), max(all.times.newest, s.times.newest)}
		}
	}
	done.wasted = !joined || done.state.Offset == offset
}

// note follows a piece that was split. After one that was in vain, at least the next
// is read whole, which gets past whatever was in the way.
func (s *splitting) note(wasted bool) {
	if s.pause /= 2; wasted {
		s.pause = min(4*s.pause+2, maxSplitPause)
		s.wait = s.pause
	}
}
