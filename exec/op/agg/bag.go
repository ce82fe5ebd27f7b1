package agg

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"freshet/sql/vec"
	"freshet/state/keyset"
)

// bag counts the rows of each slot, as some bytes that stand for them.
type bag struct {
	encode func(dst []byte, args []*vec.Vector, i int) []byte

	heads cells[uint32] // a position in items, from 1
	names keyset.Set    // the slot in four bytes, then the row
	items []bagItem     // by the number of the name
	bytes int
	name  []byte
	order []uint32
}

type bagItem struct {
	count int64
	next  uint32
}

func (b *bag) Grow(n int) { b.heads.Grow(n) }

func (b *bag) Reset() {
	b.heads.Reset()
	b.names.Reset()
	b.items, b.bytes = b.items[:0], 0
}

func (b *bag) Clear(slot uint32) {
	for at := b.heads.of[slot]; at != 0; at = b.items[at-1].next {
		b.items[at-1].count = 0
	}
}

func (b *bag) Size() int { return 4*len(b.heads.of) + 40*len(b.items) + b.bytes }

func (b *bag) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	for i, slot := range slots {
		if weights[i] != 0 {
			b.name = b.encode(binary.LittleEndian.AppendUint32(b.name[:0], slot), args, i)
			b.count(slot, weights[i])
		}
	}
}

// count adds n copies of the row in b.name.
func (b *bag) count(slot uint32, n int64) {
	id, added := b.names.Add(b.name)
	if added {
		b.items = append(b.items, bagItem{next: b.heads.of[slot]})
		b.heads.of[slot] = id + 1
		b.bytes += len(b.name)
	}
	b.items[id].count += n
}

// rows yields the rows of a slot whose count is not zero.
func (b *bag) rows(slot uint32) iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		for at := b.heads.of[slot]; at != 0; at = b.items[at-1].next {
			if n := b.items[at-1].count; n != 0 && !yield(b.names.Key(at - 1)[4:], n) {
				return
			}
		}
	}
}

func (b *bag) empty(slot uint32) bool {
	for range b.rows(slot) {
		return false
	}
	return true
}

// ascend visits the rows of a slot in the order of their bytes.
func (b *bag) ascend(slot uint32, visit visitor) {
	b.order = b.order[:0]
	for at := b.heads.of[slot]; at != 0; at = b.items[at-1].next {
		if b.items[at-1].count != 0 {
			b.order = append(b.order, at-1)
		}
	}
	slices.SortFunc(b.order, func(i, j uint32) int { return bytes.Compare(b.names.Key(i), b.names.Key(j)) })
	for _, id := range b.order {
		if !visit(b.names.Key(id)[4:], b.items[id].count) {
			return
		}
	}
}

// least returns the first of a slot's rows in the order of their bytes.
func (b *bag) least(slot uint32) (least []byte) {
	for row := range b.rows(slot) {
		if least == nil || bytes.Compare(row, least) < 0 {
			least = row
		}
	}
	return least
}

// AppendState writes each row after its count, and ends with a count of 0.
func (b *bag) AppendState(dst []byte, slot uint32) []byte {
	for row, n := range b.rows(slot) {
		dst = appendBytes(binary.AppendVarint(dst, n), row)
	}
	return append(dst, 0)
}

func (b *bag) Merge(slot uint32, src []byte) []byte {
	for src[0] != 0 {
		n, rest := takeVarint(src)
		row, rest := takeBytes(rest)
		b.name = append(binary.LittleEndian.AppendUint32(b.name[:0], slot), row...)
		b.count(slot, n)
		src = rest
	}
	return src[1:]
}
