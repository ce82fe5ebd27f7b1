package deliver

import (
	"context"
	"errors"
)

// errPaused ends an attempt, so that a paused sink holds nothing of its target.
var errPaused = errors.New("the sink is paused")

// awaitResume returns once the sink is not paused, or false when ctx ends.
func (d *Delivery) awaitResume(ctx context.Context) bool {
	for {
		version := d.config.Latest()
		r := version.Relation(d.config.ID)
		version.Release()
		if r == nil || r.Paused == "" {
			return true
		}
		select {
		case <-d.fed:
		case <-ctx.Done():
			return false
		}
	}
}
