package backup

import (
	"context"
	"io"
	"time"

	"github.com/rs/zerolog"

	"freshet/checkpoint/retry"
)

const warmBytesPerSecond = 64 << 20

// Pace lets the downloads that nobody waits for take turns, at a limited rate.
type Pace struct{ turn chan struct{} }

// NewPace returns one that is safe for concurrent use.
func NewPace() *Pace { return &Pace{make(chan struct{}, 1)} }

func (p *Pace) do(ctx context.Context, bytes int64, fetch func() error) error {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-p.turn }()
	began, err := time.Now(), fetch()
	if err == nil {
		retry.Wait(ctx, time.Duration(bytes)*time.Second/warmBytesPerSecond-time.Since(began))
	}
	return err
}

// Download is that of an Object, in its turn.
func (p *Pace) Download(ctx context.Context, s Store, o Object, to io.Writer) (err error) {
	for first := int64(0); first < o.blocks() && err == nil; first += warmBlocks {
		err = p.do(ctx, min(warmBlocks*blockBytes, o.Size-first*blockBytes), func() error {
			data, err := o.read(ctx, s, first, first+warmBlocks)
			if err == nil {
				_, err = to.Write(data)
			}
			return err
		})
	}
	return err
}

// lastingPatience is how long an object may seem missing or damaged, as it can in a
// store that has just started.
const lastingPatience = 10 * time.Second

// Persist repeats a step until it succeeds, is refused, or ctx ends. An object that
// stays missing or damaged is a Refusal.
func Persist(ctx context.Context, log zerolog.Logger, step func() error) error {
	backoff := retry.Backoff{First: 20 * time.Millisecond, Longest: time.Second}
	var pause, missing time.Duration
	for {
		err := step()
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		} else if err == nil || Refused(err) {
			return err
		}
		next := backoff.Next(pause)
		if next == backoff.Longest && pause < next {
			log.Warn().Err(err).Msg("the object store is failing, and is tried until it works")
		}
		if pause = next; !lasting(err) {
			missing = 0
		} else if missing += pause; missing > lastingPatience {
			return Refusal{err}
		}
		if !retry.Wait(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
