package state

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"
)

const (
	leafClasses  = 8 // a leaf has room for 1, 2, 4 ... 128 items
	maxLeafItems = 1 << (leafClasses - 1)
	itemBytes    = int(unsafe.Sizeof(item{}))
)

// item is a name and a value, which lie side by side in itemLists.data.
type item struct {
	abbrev              uint64 // of the name
	offset              address
	nameSize, valueSize uint32
	written             generation
	stored              bool // as flagStored
}

// leaf is a sorted stretch of itemLists.items.
type leaf struct {
	start      uint32
	size, room uint8
	dirty      bool // it may hold a dirty item
}

// itemList is a sorted list of items. A short one is a single leaf, and costs no
// pointer. A long one has a directory of leaves, none of which is empty.
type itemList struct {
	only      [1]leaf
	directory uint32 // its number plus one
}

// position is the place of an item in a list, or the end of a leaf.
type position struct{ leaf, index int }

// itemLists holds the memory of many lists.
type itemLists struct {
	items       []item
	data        arena
	directories [][]leaf
	free        [leafClasses][]uint32 // starts of unused leaves
	count       int
	liveBytes   int // of data, the part that is not garbage
}

func (m *itemLists) memoryBytes() int {
	const directoryShare = 8 // bounds a directory's bytes per item of a long list
	return itemBytes*cap(m.items) + len(m.items)/directoryShare + m.data.totalBytes
}

func (m *itemLists) garbageBytes() int {
	return m.data.usedBytes - m.liveBytes + itemBytes*max(len(m.items)-2*m.count, 0)
}

func (m *itemLists) name(it *item) []byte { return m.data.at(it.offset, it.nameSize) }

func (m *itemLists) value(it *item) []byte { return m.data.at(it.valueOffset(), it.valueSize) }

func (it *item) valueOffset() address { return it.offset + address(it.nameSize) }

func (m *itemLists) leaves(l *itemList) []leaf {
	if l.directory == 0 {
		return l.only[:]
	}
	return m.directories[l.directory-1]
}

func (m *itemLists) of(f leaf) []item { return m.items[f.start:][:f.size] }

func (l *itemList) empty() bool { return l.directory == 0 && l.only[0].size == 0 }

func (m *itemLists) compare(it *item, abbrev uint64, name []byte) int {
	switch {
	case it.abbrev < abbrev:
		return -1
	case it.abbrev > abbrev:
		return 1
	}
	return bytes.Compare(m.name(it), name)
}

// search returns where name is or belongs, and its item if it is there.
func (m *itemLists) search(l *itemList, name []byte) (position, *item) {
	abbrev, leaves := abbreviate(name), m.leaves(l)
	lo, hi := 1, len(leaves)
	for lo < hi {
		if mid := (lo + hi) / 2; m.compare(&m.items[leaves[mid].start], abbrev, name) <= 0 {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	at := lo - 1
	items := m.of(leaves[at])
	for lo, hi = 0, len(items); lo < hi; {
		mid := (lo + hi) / 2
		switch c := m.compare(&items[mid], abbrev, name); {
		case c < 0:
			lo = mid + 1
		case c > 0:
			hi = mid
		default:
			return position{at, mid}, &items[mid]
		}
	}
	return position{at, lo}, nil
}

func (m *itemLists) end(l *itemList) position {
	leaves := m.leaves(l)
	return position{len(leaves) - 1, int(leaves[len(leaves)-1].size)}
}

// step returns the item at *p and moves past it, or going backwards the one
// before *p. It returns nil at the end.
func (m *itemLists) step(leaves []leaf, p *position, backwards bool) *item {
	if backwards {
		if p.index == 0 {
			if p.leaf == 0 {
				return nil
			}
			*p = position{p.leaf - 1, int(leaves[p.leaf-1].size)}
		}
		p.index--
		return &m.items[int(leaves[p.leaf].start)+p.index]
	}
	if p.index == int(leaves[p.leaf].size) {
		if p.leaf == len(leaves)-1 {
			return nil
		}
		*p = position{p.leaf + 1, 0}
	}
	p.index++
	return &m.items[int(leaves[p.leaf].start)+p.index-1]
}

// insert adds an item at p, and returns it with its leaf.
func (m *itemLists) insert(l *itemList, p position, name, value []byte) (*item, *leaf) {
	f := &m.leaves(l)[p.leaf]
	switch f.size {
	case maxLeafItems:
		p = m.split(l, p)
		f = &m.leaves(l)[p.leaf]
	case f.room:
		m.move(f, max(1, 2*f.room))
	}
	f.size++
	items := m.of(*f)
	copy(items[p.index+1:], items[p.index:])
	it := &items[p.index]
	*it = item{abbrev: abbreviate(name)}
	m.place(it, name, value)
	m.count++
	return it, f
}

func (m *itemLists) place(it *item, name, value []byte) {
	m.liveBytes += len(name) + len(value) - int(it.nameSize) - int(it.valueSize)
	offset, space := m.data.allocate(len(name) + len(value))
	it.offset, it.nameSize, it.valueSize = offset, uint32(copy(space, name)), uint32(copy(space[len(name):], value))
}

// setValue leaves the old value intact if a checkpoint is reading it.
func (m *itemLists) setValue(it *item, value []byte, inFlight bool) {
	if inFlight || len(value) > int(it.valueSize) {
		m.place(it, m.name(it), value)
		return
	}
	m.liveBytes -= int(it.valueSize) - len(value)
	it.valueSize = uint32(copy(m.value(it), value))
}

// split divides the full leaf of p, and returns what p has become. Names that
// arrive in order leave full leaves behind.
func (m *itemLists) split(l *itemList, p position) position {
	if l.directory == 0 {
		m.directories = append(m.directories, []leaf{l.only[0]})
		*l = itemList{directory: uint32(len(m.directories))}
	}
	keep := maxLeafItems / 2
	if p == m.end(l) {
		keep = maxLeafItems
	}
	leaves := &m.directories[l.directory-1]
	left := &(*leaves)[p.leaf]
	right := leaf{m.allocate(maxLeafItems), uint8(maxLeafItems - keep), maxLeafItems, left.dirty}
	copy(m.of(right), m.of(*left)[keep:])
	left.size = uint8(keep)
	*leaves = slices.Insert(*leaves, p.leaf+1, right)
	if p.index >= keep {
		return position{p.leaf + 1, p.index - keep}
	}
	return p
}

func (m *itemLists) remove(l *itemList, p position) {
	leaves := m.leaves(l)
	f := &leaves[p.leaf]
	items := m.of(*f)
	m.liveBytes -= int(items[p.index].nameSize + items[p.index].valueSize)
	m.count--
	copy(items[p.index:], items[p.index+1:])
	if f.size--; f.size > 0 {
		return
	}
	m.release(*f)
	if l.directory == 0 {
		*f = leaf{}
		return
	}
	if p.leaf == 0 {
		leaves = leaves[1:]
	} else {
		leaves = slices.Delete(leaves, p.leaf, p.leaf+1)
	}
	if len(leaves) == 0 {
		m.directories[l.directory-1], *l = nil, itemList{}
		return
	}
	m.directories[l.directory-1] = leaves
}

func (m *itemLists) move(f *leaf, room uint8) {
	old := *f
	f.start, f.room = m.allocate(room), room
	copy(m.of(*f), m.of(old))
	m.release(old)
}

func (m *itemLists) allocate(room uint8) (start uint32) {
	free := &m.free[bits.TrailingZeros8(room)]
	if n := len(*free); n > 0 {
		start, *free = (*free)[n-1], (*free)[:n-1]
		return start
	}
	n := len(m.items)
	m.items = reserve(m.items, int(room))[:n+int(room)]
	return uint32(n)
}

func (m *itemLists) release(f leaf) {
	if f.room > 0 {
		free := &m.free[bits.TrailingZeros8(f.room)]
		*free = append(*free, f.start)
	}
}
