package avro

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	maxDepth = 200 // of values that contain their own type

	// spareItems bounds the values of a record that take no bytes, such as the
	// elements of an array of nulls.
	spareItems = 1 << 16
)

var errCorrupt = errors.New("the data does not fit its Avro schema")

// input is binary Avro being read. Once it has failed it yields zeros.
type input struct {
	data   []byte
	items  int // how many more nested values it may hold
	failed bool
}

func newInput(data []byte) input { return input{data: data, items: 4*len(data) + spareItems} }

func (in *input) fail() { in.data, in.failed = nil, true }

func (in *input) long() int64 {
	n, size := binary.Varint(in.data)
	if size <= 0 {
		in.fail()
		return 0
	}
	in.data = in.data[size:]
	return n
}

func (in *input) take(size int64) []byte {
	if uint64(size) > uint64(len(in.data)) {
		in.fail()
		return nil
	}
	taken := in.data[:size]
	in.data = in.data[size:]
	return taken
}

func (in *input) bytes() []byte { return in.take(in.long()) }

// index reads a number below count. It returns -1 if the input has failed.
func (in *input) index(count int) int {
	if n := in.long(); uint64(n) < uint64(count) && !in.failed {
		return int(n)
	}
	in.fail()
	return -1
}

var nothing schema

// branch returns the type of the next value, having read which one a union has.
func (in *input) branch(s *schema) *schema {
	for s.kind == unionKind {
		i := in.index(len(s.branches))
		if i < 0 {
			return &nothing
		}
		s = s.branches[i]
	}
	return s
}

func (in *input) float(k kind) float64 {
	if k == floatKind {
		if b := in.take(4); b != nil {
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	} else if b := in.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// more reports whether an array or map has another item. Left starts at zero.
func (in *input) more(left *int64) bool {
	if *left == 0 {
		if *left = in.long(); *left < 0 {
			*left = -*left
			in.long() // the bytes of the block
		}
	}
	*left--
	return *left >= 0 && in.enter(0)
}

// enter accounts for a nested value, and reports whether it can be read.
func (in *input) enter(depth int) bool {
	if in.items--; in.items < 0 || depth > maxDepth {
		in.fail()
	}
	return !in.failed
}

func (in *input) skip(s *schema, depth int) {
	switch s = in.branch(s); s.kind {
	case booleanKind:
		in.take(1)
	case longKind, enumKind:
		in.long()
	case floatKind, doubleKind:
		in.float(s.kind)
	case bytesKind:
		in.bytes()
	case fixedKind:
		in.take(int64(s.size))
	case recordKind:
		for i := 0; i < len(s.fields) && in.enter(depth); i++ {
			in.skip(s.fields[i].schema, depth+1)
		}
	case arrayKind, mapKind:
		for left := int64(0); in.more(&left); {
			if s.kind == mapKind {
				in.bytes()
			}
			in.skip(s.items, depth+1)
		}
	}
}

func appendBytes[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}
