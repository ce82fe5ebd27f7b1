// Package sorted turns rows into byte strings that sort as an ORDER BY does, and
// nets an epoch's changes to them, partition by partition.
//
// A row is a key, which is vec.AppendKey of its partition columns, and a name:
//
//	the keys of the By columns, in their directions: the peer key
//	the keys of the other columns, which break ties
//	the exact forms of the columns that are not canonical, and their length (4), if any
//	the length of the peer key (4)
//
// Key and name hold each value of a canonical type once, and give the row back
// exactly. No name is a prefix of another. Names are stored under a plan's
// version and lie under checksums, so the decoder trusts them.
package sorted

import (
	"encoding/binary"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const (
	lengthBytes    = 4
	maxIntKeyBytes = 9

	// A key starts with one of these for NULL, in either direction.
	nullFirst, nullLast = 0x00, 0xff
)

// Codec encodes and decodes the rows of one ordering. It belongs to one goroutine.
type Codec struct {
	partition, by, rest []field
	exact               []int
	scratch             []byte
}

type field struct {
	plan.SortKey
	known   bool // an exact form or an earlier field gives the value
	integer bool
	flip    int64 // all ones if it descends: the key of ^n is that of n, inverted
}

func appendFields(dst []byte, fields []field, cols []*vec.Vector, i int) []byte {
	for j := range fields {
		f := &fields[j]
		if v := cols[f.Column]; f.integer && !v.IsNull(i) {
			dst = vec.AppendIntKey(dst, v.Ints[i]^f.flip)
		} else {
			dst = v.AppendOrderedKey(dst, i, f.Order)
		}
	}
	return dst
}

// NewCodec returns the codec for rows of the given types.
func NewCodec(columns []types.Type, partition []int, by []plan.SortKey) *Codec {
	c, listed := &Codec{}, make([]bool, len(columns))
	list := func(fields *[]field, key plan.SortKey) {
		t := columns[key.Column]
		f := field{SortKey: key, known: listed[key.Column] || !t.Canonical(), integer: t.Kind() == types.KindInt}
		if key.Desc {
			f.flip = -1
		}
		*fields, listed[key.Column] = append(*fields, f), true
	}
	for _, column := range partition {
		list(&c.partition, plan.SortKey{Column: column})
	}
	for _, key := range by {
		list(&c.by, key)
	}
	for column, t := range columns {
		if !listed[column] {
			list(&c.rest, plan.SortKey{Column: column})
		}
		if !t.Canonical() {
			c.exact = append(c.exact, column)
		}
	}
	return c
}

// AppendKey appends the key of row i.
func (c *Codec) AppendKey(dst []byte, cols []*vec.Vector, i int) []byte {
	return appendFields(dst, c.partition, cols, i)
}

// AppendPeerKey appends the start of the name of row i. If that is above another
// name or peer key, so is the whole name.
func (c *Codec) AppendPeerKey(dst []byte, cols []*vec.Vector, i int) []byte {
	return appendFields(dst, c.by, cols, i)
}

// FinishName appends the rest of the name of row i to dst, which is its peer key.
func (c *Codec) FinishName(dst []byte, cols []*vec.Vector, i int) []byte {
	peerKeyBytes := len(dst)
	dst = appendFields(dst, c.rest, cols, i)
	if len(c.exact) > 0 {
		keysEnd := len(dst)
		for _, column := range c.exact {
			dst = cols[column].AppendValue(dst, i)
		}
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-keysEnd))
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(peerKeyBytes))
}

// PeerKey returns the part of a name that rows share if they agree on By.
func PeerKey(name []byte) []byte {
	return name[:binary.LittleEndian.Uint32(name[len(name)-lengthBytes:])]
}

// Decode appends a row to cols. It leaves further columns alone.
func (c *Codec) Decode(cols []*vec.Vector, key, name []byte) {
	if len(c.exact) > 0 {
		end := len(name) - 2*lengthBytes
		values := name[end-int(binary.LittleEndian.Uint32(name[end:])):]
		for _, column := range c.exact {
			values = cols[column].DecodeValue(values)
		}
	}
	peerKey := PeerKey(name)
	c.decode(cols, c.partition, key)
	c.decode(cols, c.by, peerKey)
	c.decode(cols, c.rest, name[len(peerKey):])
}

func (c *Codec) decode(cols []*vec.Vector, fields []field, keys []byte) {
	for j := range fields {
		f := &fields[j]
		switch v := cols[f.Column]; {
		case f.known:
			c.scratch = v.AppendKey(c.scratch[:0], v.Len()-1)
			keys = keys[len(c.scratch):]
		case keys[0] == nullFirst || keys[0] == nullLast:
			v.AppendNull()
			keys = keys[1:]
		case f.Desc:
			size := len(keys)
			if f.integer {
				size = min(size, maxIntKeyBytes)
			}
			ascending := append(c.scratch[:0], keys[:size]...)
			for i, b := range ascending {
				ascending[i] = ^b
			}
			c.scratch, keys = ascending, keys[size-len(v.DecodeKey(ascending)):]
		default:
			keys = v.DecodeKey(keys)
		}
	}
}

// After returns, in the memory of dst, the least bytes above everything that
// starts with prefix, or nil if there are none.
func After(dst, prefix []byte) []byte {
	for end := len(prefix); end > 0; end-- {
		if prefix[end-1] != 0xff {
			return append(append(dst[:0], prefix[:end-1]...), prefix[end-1]+1)
		}
	}
	return nil
}
