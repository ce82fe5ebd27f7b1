package intake

import (
	"time"

	"freshet/exec/connector"
)

// doze follows a poll. A reader with nothing to do and no clock to follow gives up
// its buffers, and leaves it to the source to say when the next poll is due.
func (p *pump) doze() (wait time.Duration, dozes bool) {
	if time.Since(p.readAt) < activeFor || p.tracker.busy() {
		return 0, false
	}
	p.sieves = nil
	watcher, ok := p.scan.(connector.Watcher)
	if rule := p.Relation.Watermark; !ok || len(p.tracker.watched) > 0 || rule != nil && rule.IdleTimeout > 0 {
		return 0, false
	}
	if p.lending != nil {
		p.lending.closeStations()
	}
	p.stirred, wait, p.unwatch = watcher.Watch()
	return wait, wait > 0
}

func (p *pump) rouse() {
	if p.unwatch != nil {
		p.unwatch()
	}
	p.stirred, p.unwatch = nil, nil
}
