// Package timed stores encoded rows by their time: in Chains to be found by key
// and time, and in an Agenda to be taken out when a time comes.
//
// Both keep rows in blocks, in no order. A row is
//
//	flags (1 byte), time (8 bytes), weight (varint, unless it is 1),
//	length of the payload (uvarint), payload
package timed

import "encoding/binary"

// Row is a number of copies of a payload at a time, or a change in that number.
type Row struct {
	Time, Weight int64
	Payload      []byte

	// Settled is a mark of the caller's, which only Chains keep.
	Settled bool
}

const (
	flagSettled = 1 << iota
	flagWeighted
)

// blockBytes ends a block. It bounds what is read in vain for a row that is wanted.
const blockBytes = 4 << 10

const timeBytes = 8

func (r *Row) appendTo(block []byte) []byte {
	at := len(block)
	block = binary.LittleEndian.AppendUint64(append(block, 0), uint64(r.Time))
	if r.Settled {
		block[at] = flagSettled
	}
	if r.Weight != 1 {
		block[at] |= flagWeighted
		block = binary.AppendVarint(block, r.Weight)
	}
	return append(binary.AppendUvarint(block, uint64(len(r.Payload))), r.Payload...)
}

// cut reads the first row of a block, and returns the others.
func (r *Row) cut(block []byte) (rest []byte) {
	flags := block[0]
	r.Time, r.Weight, r.Settled = int64(binary.LittleEndian.Uint64(block[1:])), 1, flags&flagSettled != 0
	block = block[1+timeBytes:]
	if flags&flagWeighted != 0 {
		weight, n := binary.Varint(block)
		r.Weight, block = weight, block[n:]
	}
	size, n := binary.Uvarint(block)
	end := n + int(size)
	r.Payload = block[n:end]
	return block[end:]
}

// AppendTime appends a form of a time that sorts bytewise.
func AppendTime(dst []byte, time int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(time)^1<<63)
}

// TimeOf returns the time with which a name starts.
func TimeOf(name []byte) int64 { return int64(binary.BigEndian.Uint64(name) ^ 1<<63) }
