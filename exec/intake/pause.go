package intake

import "time"

// SetPaused stops the reading, or lets it go on. A paused reader still polls, so
// its lag stays known and its source keeps the connection.
func (r *Reader) SetPaused(paused bool) {
	if r.paused.Swap(paused) != paused {
		r.disturbed.Store(true)
		r.nudgePump()
	}
}

// notePause precedes what a poll concludes from silence: time spent paused is
// not idleness.
func (p *pump) notePause(now time.Time) {
	if p.reader.disturbed.Swap(false) || p.reader.paused.Load() {
		p.tracker.reconnect(now)
		p.tracker.idle = false
	}
}
