package roster

import (
	"slices"
	"sync"
	"time"
)

// keptGaps is some hours of them.
const keptGaps = 20_000

// Gaps describes the times between the answered renewals of a node's leases. A lease
// lapses in one that is as long as its timeout.
type Gaps struct{ P50, P99, P999, Max time.Duration }

type gapLog struct {
	mu     sync.Mutex
	recent []time.Duration // a ring
	count  int
	max    time.Duration
	last   time.Time
}

// beat notes that a lease has been granted or renewed. So a gap in which one has lapsed
// counts in full.
func (l *gapLog) beat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, gap := l.last.IsZero(), time.Since(l.last)
	if l.last = time.Now(); first {
		return
	}
	if l.count < keptGaps {
		l.recent = append(l.recent, 0)
	}
	l.recent[l.count%keptGaps], l.count, l.max = gap, l.count+1, max(l.max, gap)
}

// Gaps returns the quantiles of the recent ones, and the longest since the start.
func (r *Roster) Gaps() Gaps {
	r.gaps.mu.Lock()
	gaps, longest := slices.Clone(r.gaps.recent), r.gaps.max
	r.gaps.mu.Unlock()
	if slices.Sort(gaps); len(gaps) == 0 {
		return Gaps{}
	}
	n := len(gaps)
	return Gaps{gaps[n/2], gaps[n*99/100], gaps[n*999/1000], longest}
}
