package types

import (
	"math"
	"time"
)

// Clock converts between instants and the wall clock of a zone. It remembers
// the stretch between two changes of offset, so a run of nearby times costs two
// comparisons each. It belongs to one goroutine.
type Clock struct {
	zone     *time.Location
	from, to int64 // offset holds in [from, to), in seconds since 1970
	offset   int64
}

// ClockIn returns the clock of zone. A nil zone is UTC.
func ClockIn(zone *time.Location) Clock {
	if zone == nil || zone == time.UTC {
		return Clock{zone: time.UTC, from: math.MinInt64, to: math.MaxInt64}
	}
	return Clock{zone: zone}
}

// Offset returns how many microseconds the wall clock is ahead of UTC at a
// finite instant.
func (c *Clock) Offset(instant int64) int64 {
	second, _ := FloorDiv(instant, MicrosPerSecond)
	if second < c.from || second >= c.to {
		c.seek(second)
	}
	return c.offset
}

func (c *Clock) seek(second int64) {
	t := time.Unix(second, 0).In(c.zone)
	_, offset := t.Zone()
	c.from, c.to, c.offset = math.MinInt64, math.MaxInt64, int64(offset)*MicrosPerSecond
	from, to := t.ZoneBounds()
	if !from.IsZero() {
		c.from = from.Unix()
	}
	if !to.IsZero() {
		c.to = to.Unix()
	}
}

// Abbreviation returns the name, such as CEST, of the offset at a finite instant.
func (c *Clock) Abbreviation(instant int64) string {
	name, _ := time.UnixMicro(instant).In(c.zone).Zone()
	return name
}

// Wall returns what the clock shows at an instant. Infinities stay as they are.
func (c *Clock) Wall(instant int64) int64 {
	if !IsFinite(instant) {
		return instant
	}
	return instant + c.Offset(instant)
}

// Instant returns when the clock shows wall. As in PostgreSQL, a time that the
// clock skips has the offset from before the change, and one that it repeats
// has the offset from after it. Infinities stay as they are.
func (c *Clock) Instant(wall int64) int64 {
	if !IsFinite(wall) {
		return wall
	}
	before, after := c.Offset(wall-MicrosPerDay), c.Offset(wall+MicrosPerDay)
	if before != after && c.Offset(wall-after) != after {
		return wall - before
	}
	return wall - after
}
