package intake

import (
	"sync"
	"time"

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
	forming bool
}

type standing struct {
	watermark types.EventTime
	step      int64 // of the watermark's last move
	delay     int64 // by which it trails the newest row
	behind    bool  // there is more to read
}

// Form holds the readers that start until done is called, so that the first does
// not run ahead of one that has yet to join.
func (t *Team) Form() (done func()) {
	t.forming = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.forming = false
		for r := range t.members {
			r.nudgePump()
		}
	}
}

// join adds a reader that has not looked at its source yet.
func (t *Team) join(r *Reader, watermark types.EventTime, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.members == nil {
		t.members = map[*Reader]standing{}
	}
	t.members[r] = standing{watermark: watermark, delay: delay.Microseconds(), behind: true}
}

// report records where a reader stands, and lets the others look again.
func (t *Team) report(r *Reader, watermark types.EventTime, behind bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.members[r]
	now := standing{watermark, old.step, old.delay, behind}
	if watermark > old.watermark && old.watermark != types.NoWatermark && watermark != types.EndOfTime {
		now.step = int64(watermark - old.watermark)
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
	var longest int64
	for _, m := range t.members {
		if m.behind {
			longest = max(longest, m.step)
		}
	}
	own := t.members[r]
	for _, other := range t.members {
		if other.behind && own.position(longest) > other.position(longest).Shift(teamLead*min(own.step, other.step)) {
			return false
		}
	}
	return !t.forming
}

// position is where a reader counts as standing, given the longest step of all.
// One with far shorter steps has far more rows to a second, which a join stores
// while they are above the other's watermark. So it counts as further on, and its
// newest row stays below that watermark however the readers are scheduled.
func (s standing) position(longestStep int64) types.EventTime {
	if s.step == 0 || s.step >= longestStep/teamLead {
		return s.watermark
	}
	return s.watermark.Shift(s.delay).Shift((teamLead + 1) * s.step)
}
