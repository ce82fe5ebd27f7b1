package audit

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// Histogram counts distances in microseconds, in bins that are at most an eighth
// as wide as their values. The zero value is empty. It is stored as JSON.
type Histogram struct {
	Count     int64      `json:",omitzero"`
	MaxMicros int64      `json:",omitzero"`
	Bins      [][2]int64 `json:",omitzero"` // each one's greatest distance and its count, in order
}

// binBits is the number of leading bits that the distances of a bin share.
const binBits = 4

// Observe counts a distance n times. One below zero counts as zero. It changes
// the bins in place, so no copy of h may be in use.
func (h *Histogram) Observe(micros, n int64) {
	micros = max(micros, 0)
	h.Count, h.MaxMicros = h.Count+n, max(h.MaxMicros, micros)
	h.add(micros|(1<<max(bits.Len64(uint64(micros))-binBits, 0)-1), n)
}

func (h *Histogram) add(top, n int64) {
	i, found := slices.BinarySearchFunc(h.Bins, top, func(bin [2]int64, top int64) int { return cmp.Compare(bin[0], top) })
	if !found {
		h.Bins = slices.Insert(h.Bins, i, [2]int64{top, 0})
	}
	h.Bins[i][1] += n
}

// Merge adds other to h. Copies of either stay as they are.
func (h *Histogram) Merge(other Histogram) {
	if other.Count == 0 {
		return
	}
	h.Count, h.MaxMicros, h.Bins = h.Count+other.Count, max(h.MaxMicros, other.MaxMicros), slices.Clone(h.Bins)
	for _, bin := range other.Bins {
		h.add(bin[0], bin[1])
	}
}

// Covering returns a distance that at least the given percentage of the counted
// ones do not exceed. For 100 it is the exact maximum.
func (h Histogram) Covering(percent int64) (micros int64) {
	spare := h.Count * (100 - percent) / 100
	for _, bin := range slices.Backward(h.Bins) {
		if spare -= bin[1]; spare < 0 {
			return min(bin[0], h.MaxMicros)
		}
	}
	return 0
}

// WithoutZeros returns h less its distances of zero.
func (h Histogram) WithoutZeros() Histogram {
	if len(h.Bins) > 0 && h.Bins[0][0] == 0 {
		h.Count, h.Bins = h.Count-h.Bins[0][1], h.Bins[1:]
	}
	return h
}

// Distance returns to less from, or the nearest int64.
func Distance(from, to int64) int64 {
	switch d := to - from; {
	case to >= from && d < 0:
		return math.MaxInt64
	case to < from && d >= 0:
		return math.MinInt64
	default:
		return d
	}
}
