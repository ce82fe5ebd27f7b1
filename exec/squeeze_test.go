package exec

import (
	"testing"

	"freshet/state"
)

// squeeze is a dimension of the random tests. With every other seed the state has so
// little memory that all of it is evicted and spilled.
type squeeze struct {
	tried, parcelSpilled       bool // of a parcel no more is known
	evictedBytes, spilledBytes int64
}

// newSqueeze fails the test at its end unless both have happened.
func newSqueeze(t *testing.T) *squeeze {
	s := new(squeeze)
	t.Cleanup(func() {
		if !t.Failed() && s.tried && !s.parcelSpilled && (s.evictedBytes == 0 || s.spilledBytes == 0) {
			t.Errorf("%d bytes of state were evicted, and %d spilled", s.evictedBytes, s.spilledBytes)
		}
	})
	return s
}

func (s *squeeze) newDB(t *testing.T, seed uint64, change func(*Config)) *testDB {
	db := newDB(t, func(c *Config) {
		if change != nil {
			change(c)
		}
		c.Limits.StateBytes = []int64{0, 1, 0, 16 << 10}[seed%4]
	})
	s.tried = s.tried || db.config.Limits.StateBytes == 1
	db.closing = func() {
		stats := db.stateStats()
		s.parcelSpilled = s.parcelSpilled || db.cluster != nil && db.cluster.spilled.Load()
		s.evictedBytes, s.spilledBytes = s.evictedBytes+stats.EvictedBytes, s.spilledBytes+stats.SpilledBytes
	}
	return db
}

func (db *testDB) stateStats() (stats state.Stats) {
	db.check(db.submit(&request{run: func(d *draft) error {
		stats = d.loop.dir.Store().Stats()
		return nil
	}}))
	return stats
}
