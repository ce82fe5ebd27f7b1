package intake

import (
	"sync"

	"freshet/sql/types"
)

// teamLead is how far one reader may run ahead of another, in the shorter of their
// steps, so that they still read side by side.
const teamLead = 4

// Team keeps the readers of one view abreast in event time while they work off
// a backlog. Rows of an input that ran ahead would only wait in the view's
// state. A reader that has caught up holds nobody back. The zero value is ready.
type Team struct {
	mu      sync.Mutex
	members map[*Reader]standing
}

type standing struct {
	watermark types.EventTime
	step      int64 // of the watermark's last move
	behind    bool  // there is more to read
}

// report records where a reader stands, and lets the others look again.
func (t *Team) report(r *Reader, watermark types.EventTime, behind bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, known := t.members[r]
	now := standing{watermark, old.step, behind}
	if known && watermark > old.watermark && old.watermark != types.NoWatermark && watermark != types.EndOfTime {
		now.step = int64(watermark - old.watermark)
	}
	if t.members == nil {
		t.members = map[*Reader]standing{}
	}
	t.members[r] = now
	for other := range t.members {
		if other != r && now != old {
			other.nudgePump()
		}
	}
}

// allows reports whether a reader may read on.
func (t *Team) allows(r *Reader) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.members[r]
	for _, other := range t.members {
		if other.behind && own.watermark > other.watermark.Shift(teamLead*min(own.step, other.step)) {
			return false
		}
	}
	return true
}
