package intake

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/rs/zerolog"

	"freshet/exec/connector"
)

// piece is one Read, or the stretches of one Split, and what has come of it.
type piece struct {
	id        string
	offset    int64
	budget    int
	stretches []connector.Stretch
	sieves    []*sieve // one for each stretch, or else one

	slice    Slice
	times    eventTimes
	state    connector.Partition
	parts    int  // its stretches, or 1
	wasted   bool // some of them were dropped
	err, bug error

	partition *partition // nil on a Station
	loan      *loan      // nil unless another node was asked
}

// decoding reads the pieces of one scan on this machine.
type decoding struct {
	pool   *Pool
	log    zerolog.Logger
	scan   connector.Scan // nil until the source is open
	layout *layout
}

// read gives back the piece's slots. Its sieves have begun.
func (d *decoding) read(ctx context.Context, done *piece) {
	s := done.sieves[0]
	if done.stretches != nil {
		d.readStretches(ctx, done)
	} else {
		done.bug = d.sift(s, func() { done.state, done.err = d.scan.Read(ctx, done.id, done.budget, &s.records, s.sift) })
	}
	done.slice, done.times, done.parts = s.slice, s.times, len(done.sieves)
	for _, s := range done.sieves {
		s.slice = Slice{}
	}
}

// sift runs a read that feeds s, and gives its slot back. It survives a bug in a
// decoder or an expression. Otherwise the same input would end the process at every
// start, with no chance to drop its reader.
func (d *decoding) sift(s *sieve, read func()) (bug error) {
	defer func() {
		<-d.pool.slots
		if cause := recover(); cause != nil {
			d.log.Error().Str("stack", string(debug.Stack())).Msgf("panic in a reader: %v", cause)
			bug = fmt.Errorf("internal error: %v", cause)
		}
	}()
	read()
	s.flush()
	return nil
}
