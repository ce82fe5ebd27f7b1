package vec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A packed list of integers is a width (1 byte), the least value (8 bytes), and
// each value's distance from it in that many bytes. Weights and scales take no
// room at all, and times and counters little, so a chunk is about half the size
// of its vectors and costs that much less to journal.
const (
	packHeaderBytes = 9
	// packSlack is the room that must follow a list, because every value is
	// moved as a whole word.
	packSlack = 8
)

// packedList is a list that is ready to be written.
type packedList struct {
	values []int64
	least  int64
	width  int
}

func pack(values []int64) packedList {
	if len(values) == 0 {
		return packedList{}
	}
	least, most := values[0], values[0]
	for _, n := range values {
		least, most = min(least, n), max(most, n)
	}
	return packedList{values, least, (bits.Len64(uint64(most-least)) + 7) / 8}
}

func (l packedList) size() int { return packHeaderBytes + l.width*len(l.values) }

// append needs dst to have room for the list and the slack.
func (l packedList) append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(l.width)), uint64(l.least))
	if l.width == 0 {
		return dst
	}
	at, room := len(dst), dst[:cap(dst)]
	for _, n := range l.values {
		binary.LittleEndian.PutUint64(room[at:], uint64(n-l.least))
		at += l.width
	}
	return room[:at]
}

// packedBytes is a list that is being read.
type packedBytes struct {
	data         []byte // with the slack
	least        int64
	mask         uint64
	width, count int
}

// cutPacked cuts a list off data, whose capacity must include the slack.
func cutPacked(data []byte, count int) (list packedBytes, rest []byte, ok bool) {
	if len(data) < packHeaderBytes {
		return list, nil, false
	}
	width := int(data[0])
	end := packHeaderBytes + width*count
	if width > 8 || end > len(data) {
		return list, nil, false
	}
	least := int64(binary.LittleEndian.Uint64(data[1:]))
	return packedBytes{data[packHeaderBytes : end+packSlack], least, 1<<(8*width) - 1, width, count}, data[end:], true
}

func (p *packedBytes) at(i int) int64 {
	return p.least + int64(binary.LittleEndian.Uint64(p.data[i*p.width:])&p.mask)
}

func (p packedBytes) appendTo(dst []int64) []int64 {
	start := len(dst)
	dst = slices.Grow(dst, p.count)[:start+p.count]
	out := dst[start:]
	if p.width == 0 {
		for i := range out {
			out[i] = p.least
		}
		return dst
	}
	data, least, mask, width := p.data, p.least, p.mask, p.width
	for i := range out {
		out[i] = least + int64(binary.LittleEndian.Uint64(data[i*width:])&mask)
	}
	return dst
}
