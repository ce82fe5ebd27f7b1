package op

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state/keyset"
)

// A grouper numbers groups densely, in the order in which they first appear.
type grouper interface {
	// assign sets slots[i] to the number of the group of row i, and appends to
	// first each row that starts a group. A group is the values of cols and,
	// unless panes is nil, a pane.
	assign(cols []*vec.Vector, panes []int64, slots, first []uint32) []uint32

	// reset forgets all groups.
	reset()
}

func newGrouper(key []types.Type, windowed bool) grouper {
	switch {
	case len(key) == 0 && !windowed:
		return &oneGroup{}
	case len(key) == 0 || len(key) == 1 && key[0].Kind() == types.KindInt:
		return &intGrouper{seed: rand.Uint64()}
	case len(key) == 1 && !windowed && key[0].Canonical() && key[0].ID != types.Bytea:
		return &textGrouper{}
	}
	return &keyGrouper{}
}

// keyGrouper groups by keys of any types. The others are its fast paths.
type keyGrouper struct {
	keys keyset.Set
	key  []byte
}

func (g *keyGrouper) assign(cols []*vec.Vector, panes []int64, slots, first []uint32) []uint32 {
	key := g.key
	for i := range slots {
		key = vec.AppendKey(key[:0], cols, i)
		if panes != nil {
			key = binary.LittleEndian.AppendUint64(key, uint64(panes[i]))
		}
		var added bool
		if slots[i], added = g.keys.Add(key); added {
			first = append(first, uint32(i))
		}
	}
	g.key = key
	return first
}

func (g *keyGrouper) reset() { g.keys.Reset() }

// oneGroup puts all rows together.
type oneGroup struct{ started bool }

func (g *oneGroup) assign(_ []*vec.Vector, _ []int64, slots, first []uint32) []uint32 {
	clear(slots)
	if g.started || len(slots) == 0 {
		return first
	}
	g.started = true
	return append(first, 0)
}

func (g *oneGroup) reset() { g.started = false }

// textGrouper hashes the values of one column where they lie.
type textGrouper struct{ values keyset.Set }

// nullText stands for NULL. No text holds a zero byte, and no UUID is so short.
var nullText = []byte{0}

func (g *textGrouper) assign(cols []*vec.Vector, _ []int64, slots, first []uint32) []uint32 {
	v := cols[0]
	for i := range slots {
		value := v.Bytes(i)
		if v.IsNull(i) {
			value = nullText
		}
		var added bool
		if slots[i], added = g.values.Add(value); added {
			first = append(first, uint32(i))
		}
	}
	return first
}

func (g *textGrouper) reset() { g.values.Reset() }

// intGrouper groups by an integer column, a pane, or both.
type intGrouper struct {
	table  []intGroup // open addressing, at most half full
	groups uint32
	seed   uint64  // so that no input is slow by design
	zeros  []int64 // stands in for the part that is missing
}

type intGroup struct {
	value, pane int64
	number      uint32 // from 1
	null        bool
}

func (g *intGrouper) assign(cols []*vec.Vector, panes []int64, slots, first []uint32) []uint32 {
	if len(g.zeros) < len(slots) {
		g.zeros = make([]int64, len(slots))
	}
	values, nulls := g.zeros, vec.Bitmap(nil)
	if len(cols) > 0 {
		values, nulls = cols[0].Ints, cols[0].Nulls
	}
	if panes == nil {
		panes = g.zeros
	}
	g.reserve(int(g.groups) + len(slots))
	values, panes = values[:len(slots)], panes[:len(slots)]
	for i, value := range values {
		null := nulls.Has(i)
		if null {
			value = 0
		}
		group := g.probe(value, panes[i], null)
		if group.number == 0 {
			g.groups++
			*group = intGroup{value, panes[i], g.groups, null}
			first = append(first, uint32(i))
		}
		slots[i] = group.number - 1
	}
	return first
}

// probe returns the place of a group, or the empty one where it belongs.
func (g *intGrouper) probe(value, pane int64, null bool) *intGroup {
	hi, lo := bits.Mul64(uint64(value+pane*0x2545f4914f6cdd1d)^g.seed, 0x9e3779b97f4a7c15)
	for i := hi ^ lo; ; i++ {
		group := &g.table[i&uint64(len(g.table)-1)]
		if group.number == 0 || group.value == value && group.pane == pane && group.null == null {
			return group
		}
	}
}

func (g *intGrouper) reserve(groups int) {
	if 2*groups <= len(g.table) {
		return
	}
	old := g.table
	g.table = make([]intGroup, 1<<bits.Len(uint(2*groups-1)))
	for _, group := range old {
		if group.number != 0 {
			*g.probe(group.value, group.pane, group.null) = group
		}
	}
}

// reset drops a large table that was nearly empty, which costs less than
// clearing it in every small epoch.
func (g *intGrouper) reset() {
	if len(g.table) > 4*vec.BatchRows && 32*int(g.groups) < len(g.table) {
		g.table = nil
	}
	clear(g.table)
	g.groups = 0
}
