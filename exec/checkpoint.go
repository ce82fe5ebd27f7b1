package exec

import (
	"context"
	"errors"
	"time"

	"freshet/checkpoint"
	"freshet/sql"
)

const (
	keptCheckpoints = 100 // in freshet.checkpoints
	// checkpointRetry keeps a failing disk from being tried in a hot loop.
	checkpointRetry = time.Second
)

// checkpoints is the loop's schedule of checkpoints.
type checkpoints struct {
	running <-chan struct{} // nil if none is
	began   time.Time
	paused  time.Duration // epochs, by the running one so far
	err     error         // of the last one
	stale   bool          // the published version still pins what the last one freed

	wanted, served []chan<- error // by the next checkpoint, and by the running one
	history        []finishedCheckpoint

	between []func() // wait for the running one to end
}

type finishedCheckpoint struct {
	checkpoint.Result
	at time.Time
}

// takeCheckpoint takes a checkpoint and waits for it.
func (e *Engine) takeCheckpoint(ctx context.Context) error {
	result := make(chan error, 1)
	err := e.submit(&request{run: func(d *draft) error {
		d.loop.checkpoints.wanted = append(d.loop.checkpoints.wanted, result)
		return nil
	}})
	if err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-e.failed:
		return e.errFailed()
	}
}

func (l *loop) scheduleCheckpoint() error {
	c := &l.checkpoints
	if c.running != nil {
		return nil
	}
	for ; len(c.between) > 0; c.between = c.between[1:] {
		c.between[0]()
	}
	if c.stale && l.versions.peek() == l.latest {
		l.versions.publish(l.refresh())
		l.reclaimScratch()
	}
	if l.latest.Epoch == l.dir.Epoch() {
		c.served, c.wanted = c.wanted, nil
		c.answer(nil)
		return nil
	}
	age := l.config.Now().Sub(c.began).Abs() // the clock may have gone back
	early := (l.dir.Pressing() || l.refusing()) && (c.err == nil || age >= checkpointRetry)
	if len(c.wanted) > 0 || early || age >= l.config.CheckpointInterval {
		return l.beginCheckpoint()
	}
	return nil
}

func (l *loop) beginCheckpoint() error {
	start := time.Now()
	if err := errors.Join(l.machine.NoteSizes(l.config.Now().UnixMicro()), l.machine.Save()); err != nil {
		return err
	}
	c := &l.checkpoints
	c.running, c.began, c.served, c.wanted = l.dir.Begin(), l.config.Now(), c.wanted, nil
	c.paused = time.Since(start)
	return nil
}

func (l *loop) finishCheckpoint() {
	start := time.Now()
	c, result := &l.checkpoints, l.dir.Finish()
	c.paused += time.Since(start)
	c.running, c.err, c.stale = nil, result.Err, true
	if c.err != nil && l.config.Cluster != nil {
		c.answer(l.interrupted(c.err))
		return
	} else if c.err != nil {
		l.config.Log.Error().Err(result.Err).Msg("a checkpoint failed; the journal keeps its changes")
		c.answer(sql.Errorf(sql.IOError, sql.NoPos, "the checkpoint failed: %v", result.Err))
		return
	}
	l.config.Log.Debug().Uint64("epoch", result.Epoch).Dur("took", result.Duration).Dur("paused", c.paused).Int64("new_bytes", result.NewBytes).Msg("checkpoint")
	c.history = append(c.history[max(0, len(c.history)+1-keptCheckpoints):], finishedCheckpoint{result, l.config.Now()})
	c.answer(nil)
}

func (c *checkpoints) answer(err error) {
	for _, result := range c.served {
		result <- err
	}
	c.served = nil
}

// lastCheckpoint spares the next start a replay.
func (l *loop) lastCheckpoint() {
	if l.latest.Epoch == l.dir.Epoch() {
		return
	}
	if err := l.beginCheckpoint(); err != nil {
		l.fail(err)
		return
	}
	<-l.checkpoints.running
	l.finishCheckpoint()
}
