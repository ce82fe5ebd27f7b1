package op

import (
	"math/bits"
	"slices"

	"freshet/sql/types"
	"freshet/sql/vec"
)

// wordGrouper groups by fewer than 64 canonical columns, and perhaps a pane. It
// lays each row out as a fixed number of words, a column at a time. The first
// word has a bit for each column that is NULL.
type wordGrouper struct {
	texts []textWords // by column
	width int

	table  []uint64 // open addressing, at most half full: a hash, then a number from 1
	count  int
	groups []int64 // the words of each group

	rows   []int64 // those of each row of the batch
	hashes []uint64

	guesses []uint32
	warmed  int64 // what warm read, kept so that the compiler keeps the reads
}

func (g *wordGrouper) assign(cols []*vec.Vector, panes []int64, slots, first []uint32) []uint32 {
	g.layOut(cols, panes, len(slots))
	g.reserve(g.count + len(slots))
	if g.count > cachedGroups {
		g.warm()
	}
	table, width, mask := g.table, g.width, uint32(len(g.table)-1)
	for i, hash := range g.hashes {
		row, tag := g.rows[i*width:][:width], uint32(hash>>32)
		for at := tag & mask; ; at = (at + 1) & mask {
			entry := table[at]
			if entry == 0 {
				slots[i], first = uint32(g.count), append(first, uint32(i))
				g.count++
				table[at], g.groups = uint64(tag)<<32|uint64(g.count), append(g.groups, row...)
				break
			}
			if slot := uint32(entry) - 1; uint32(entry>>32) == tag && slices.Equal(row, g.groups[int(slot)*width:][:width]) {
				slots[i] = slot
				break
			}
		}
	}
	return first
}

// cachedGroups is how many groups stay in the core's own cache.
const cachedGroups = 1 << 11

// warm reads what assign is about to. Its loops do not branch on what they read,
// so their cache misses overlap.
func (g *wordGrouper) warm() {
	g.guesses = slices.Grow(g.guesses[:0], len(g.hashes))[:len(g.hashes)]
	for i, hash := range g.hashes {
		g.guesses[i] = uint32(g.table[uint32(hash>>32)&uint32(len(g.table)-1)])
	}
	var sum int64
	for _, number := range g.guesses {
		end := max(int(number), 1) * g.width
		sum += g.groups[end-g.width] + g.groups[end-1]
	}
	g.warmed = sum
}

// layOut fills rows and hashes.
func (g *wordGrouper) layOut(cols []*vec.Vector, panes []int64, n int) {
	g.width = 1 + len(cols) + min(len(panes), 1)
	for _, v := range cols {
		if v.Type.Kind() == types.KindBytes {
			g.width++
		}
	}
	g.rows, g.hashes = slices.Grow(g.rows[:0], n*g.width)[:n*g.width], slices.Grow(g.hashes[:0], n)[:n]
	clear(g.rows)
	clear(g.hashes)
	word := 1
	for c, v := range cols {
		for i := range v.Nulls.All() {
			g.rows[i*g.width] |= 1 << c
		}
		if v.Type.Kind() == types.KindInt {
			g.place(word, v.Ints, v.Nulls)
			word++
			continue
		}
		text := &g.texts[c]
		text.split(v)
		g.place(word, text.low, nil)
		g.place(word+1, text.high, nil)
		word += 2
	}
	g.place(word, panes, nil)
}

// place sets one word of each row that is not NULL, and mixes it into the row's hash.
func (g *wordGrouper) place(word int, values []int64, nulls vec.Bitmap) {
	rows, hashes, width, seed := g.rows, g.hashes[:len(values)], g.width, pairSeeds[0]
	for i, value := range values {
		if nulls.Has(i) {
			value = 0
		}
		rows[i*width+word] = value
		hi, lo := bits.Mul64(hashes[i]^uint64(value)^seed, 0x9e3779b97f4a7c15)
		hashes[i] = hi ^ lo
	}
}

func (g *wordGrouper) reserve(count int) {
	if 2*count <= len(g.table) {
		return
	}
	old := g.table
	g.table = make([]uint64, 1<<bits.Len(uint(2*count-1)))
	mask := uint32(len(g.table) - 1)
	for _, entry := range old {
		if entry == 0 {
			continue
		}
		at := uint32(entry>>32) & mask
		for g.table[at] != 0 {
			at = (at + 1) & mask
		}
		g.table[at] = entry
	}
}

func (g *wordGrouper) reset() {
	g.table, g.count, g.groups = clearTable(g.table, g.count), 0, g.groups[:0]
	for i := range g.texts {
		g.texts[i].long.Reset()
	}
}
