package types

import "math"

// EventTime is a value of a timestamp or timestamptz column that orders a
// stream, or a watermark on such a column.
type EventTime int64

const (
	// NoWatermark promises nothing. It equals the timestamp -infinity.
	NoWatermark EventTime = math.MinInt64
	// EndOfTime is the watermark of an input that has ended. It equals the
	// timestamp infinity.
	EndOfTime EventTime = math.MaxInt64
)

// Shift returns t plus micros. It saturates, and leaves both infinities alone.
func (t EventTime) Shift(micros int64) EventTime {
	sum := t + EventTime(micros)
	switch {
	case t == NoWatermark || t == EndOfTime:
		return t
	case micros > 0 && sum < t:
		return EndOfTime
	case micros < 0 && sum > t:
		return NoWatermark
	}
	return sum
}
