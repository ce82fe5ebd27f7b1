package frame

import "math"

// Until returns the latest time from which a row at time t may lie within the
// distances of r, in rows that ascend by time. Without distances it is the least.
func (r Reach) Until(t int64) int64 {
	until := int64(math.MinInt64)
	for _, d := range r.distances {
		moved, landed := d.moveMoment(t, move{up: true, high: true, generous: true})
		if landed == outOfRange {
			return math.MaxInt64
		}
		until = max(until, moved)
	}
	return until
}

// StartCounting starts a walk that heeds only the rows and groups of a reach. The
// peer key is empty for a row that is yet to come, and has no peer in the walk.
func (m *Meter) StartCounting(r Reach, peerKey []byte) {
	r.distances = nil
	m.left, m.peerKey = r, append(m.peerKey[:0], peerKey...)
}
