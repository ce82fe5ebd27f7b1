package bag

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"freshet/sql/types"
	"freshet/sql/vec"
)

// Codec is vec.AppendRow and vec.DecodeRow for fixed columns, with fast paths for
// integers and short strings. It moves a varint as one word, so no branch depends
// on its length.
type Codec struct {
	cols []column
}

type column struct {
	*vec.Vector
	kind types.Kind
}

const (
	wordBytes = 8
	highBits  = 0x8080808080808080
)

// Bind sets the columns.
func (c *Codec) Bind(cols []*vec.Vector) {
	c.cols = c.cols[:0]
	for _, v := range cols {
		c.cols = append(c.cols, column{v, v.Type.Kind()})
	}
}

// Append appends the exact form of row i.
func (c *Codec) Append(dst []byte, i int) []byte {
	for _, v := range c.cols {
		if v.kind == types.KindInt && !v.IsNull(i) {
			if n := uint64(v.Ints[i]<<1 ^ v.Ints[i]>>63); n < 1<<(7*wordBytes) {
				size, at := (bits.Len64(n|1)+6)/7, len(dst)
				dst = slices.Grow(dst, 1+wordBytes)[:at+1+wordBytes]
				dst[at] = 1
				binary.LittleEndian.PutUint64(dst[at+1:], spread(n)|highBits&(1<<(8*(size-1)&63)-1))
				dst = dst[:at+1+size]
				continue
			}
		}
		dst = v.AppendValue(dst, i)
	}
	return dst
}

// Decode appends one value to each column. It may read, and then ignores, what
// lies in row's spare capacity.
func (c *Codec) Decode(row []byte) {
	for _, v := range c.cols {
		switch head := int(row[0]); {
		case head == 0:
		case v.kind == types.KindInt && cap(row) > wordBytes:
			word := binary.LittleEndian.Uint64(row[1 : 1+wordBytes])
			if ends := ^word & highBits; ends != 0 {
				n := squeeze(word & (ends ^ (ends - 1)))
				v.Ints = append(v.Ints, int64(n>>1)^-int64(n&1))
				row = row[2+bits.TrailingZeros64(ends)/8:]
				continue
			}
		case v.kind == types.KindBytes && head < 0x80:
			v.AppendBytes(row[1:head])
			row = row[head:]
			continue
		}
		row = v.DecodeValue(row)
	}
}

// spread gives each 7 bits of n a byte.
func spread(n uint64) uint64 {
	n = n&0x000000000fffffff | n&0x00fffffff0000000<<4
	n = n&0x00003fff00003fff | n&0x0fffc0000fffc000<<2
	return n&0x007f007f007f007f | n&0x3f803f803f803f80<<1
}

// squeeze undoes spread, ignoring the high bit of each byte.
func squeeze(n uint64) uint64 {
	n = n&0x007f007f007f007f | n&0x7f007f007f007f00>>1
	n = n&0x00003fff00003fff | n&0x3fff00003fff0000>>2
	return n&0x000000000fffffff | n&0x0fffffff00000000>>4
}
