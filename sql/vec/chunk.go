package vec

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"

	"freshet/sql/types"
)

// Chunk is a batch in its stored form, which the journal and the logs share. It
// is immutable. All numbers are little-endian:
//
//	chunk   version (1 byte), rows (4), columns (2), packed weights, column..., 8 zero bytes
//	column  length of the rest (4), words of the NULL bitmap (4), the words, values
//
// The values are one packed list for KindInt and KindFloat, three for the
// fields of KindDecimal and KindSpan, and for KindBytes the packed lengths
// followed by the bytes. A reader skips the columns that it does not need.
type Chunk []byte

const (
	chunkVersion     = 1
	chunkHeaderBytes = 7
	// maxChunkRows bounds what a damaged header can make a reader allocate.
	maxChunkRows = 1 << 24
)

var errBadChunk = errors.New("a stored chunk is damaged or has an unknown version")

// chunkEncoder holds a batch's values as lists of integers.
type chunkEncoder struct {
	lists   []packedList // the weights, then those of each column
	derived []int64      // backs the lists that are no slice of the batch
}

var chunkEncoders = sync.Pool{New: func() any { return new(chunkEncoder) }}

// AppendChunk appends the stored form of b. It grows dst at most once.
func AppendChunk(dst []byte, b *Batch) Chunk {
	e := chunkEncoders.Get().(*chunkEncoder)
	defer chunkEncoders.Put(e)
	dst = append(slices.Grow(dst, e.measure(b)), chunkVersion)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(b.Len()))
	dst = binary.LittleEndian.AppendUint16(dst, uint16(len(b.Cols)))
	dst = e.lists[0].append(dst)
	lists := e.lists[1:]
	for _, v := range b.Cols {
		start := len(dst)
		dst = binary.LittleEndian.AppendUint32(append(dst, 0, 0, 0, 0), uint32(len(v.Nulls)))
		for _, word := range v.Nulls {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
		for range listsOf(v.Type) {
			dst, lists = lists[0].append(dst), lists[1:]
		}
		dst = append(dst, v.Data...)
		binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	return append(dst, make([]byte, packSlack)...)
}

func listsOf(t types.Type) int {
	if kind := t.Kind(); kind == types.KindDecimal || kind == types.KindSpan {
		return 3
	}
	return 1
}

// measure turns b into lists, and returns the size of its chunk.
func (e *chunkEncoder) measure(b *Batch) int {
	e.lists, e.derived = append(e.lists[:0], pack(b.Weights)), e.derived[:0]
	size := chunkHeaderBytes + packSlack
	for _, v := range b.Cols {
		e.addLists(v, b.Len())
		size += 8 + 8*len(v.Nulls) + len(v.Data)
	}
	for _, l := range e.lists {
		size += l.size()
	}
	return size
}

func (e *chunkEncoder) addLists(v *Vector, rows int) {
	if v.Type.Kind() == types.KindInt {
		e.lists = append(e.lists, pack(v.Ints))
		return
	}
	start, lists := len(e.derived), listsOf(v.Type)
	e.derived = slices.Grow(e.derived, lists*rows)[:start+lists*rows]
	out := e.derived[start:]
	switch v.Type.Kind() {
	case types.KindFloat:
		for i, f := range v.Floats {
			out[i] = int64(math.Float64bits(f))
		}
	case types.KindDecimal:
		for i, d := range v.Decimals {
			out[i], out[rows+i], out[2*rows+i] = int64(d.Lo), d.Hi, int64(d.Scale)
		}
	case types.KindSpan:
		for i, s := range v.Spans {
			out[i], out[rows+i], out[2*rows+i] = s.Micros, int64(s.Days), int64(s.Months)
		}
	default:
		for i, end := range v.Offsets[1:] {
			out[i] = int64(end - v.Offsets[i])
		}
	}
	for i := range lists {
		e.lists = append(e.lists, pack(out[i*rows:(i+1)*rows]))
	}
}

// Rows returns the number of rows in c.
func (c Chunk) Rows() int { return int(binary.LittleEndian.Uint32(c[1:])) }

// Columns returns the number of columns in c.
func (c Chunk) Columns() int { return int(binary.LittleEndian.Uint16(c[5:])) }

// Decode replaces the contents of out with the given columns of c, or with all
// of them if columns is nil and out has any. Strings are not copied. A column
// that was added after the chunk was written is NULL.
func (c Chunk) Decode(out *Batch, columns []int) error {
	if len(c) < chunkHeaderBytes+packSlack || c[0] != chunkVersion || c.Rows() > maxChunkRows {
		return errBadChunk
	}
	rows, stored := c.Rows(), c.Columns()
	// The body's capacity keeps the slack that unpack reads into.
	weights, body, ok := cutPacked(c[chunkHeaderBytes:len(c)-packSlack], rows)
	if !ok {
		return errBadChunk
	}
	out.Weights = weights.appendTo(out.Weights[:0])
	rest, next := body, 0
	for i, v := range out.Cols {
		want := i
		if columns != nil {
			want = columns[i]
		}
		if want >= stored {
			v.Reset()
			for range rows {
				v.AppendNull()
			}
			continue
		}
		if want < next {
			rest, next = body, 0
		}
		var column []byte
		for ; next <= want; next++ {
			if column, rest, ok = cutCounted(rest, 1); !ok {
				return errBadChunk
			}
		}
		if !v.decodeColumn(column, rows) {
			return errBadChunk
		}
	}
	return nil
}

// cutCounted cuts off a count and that many items of the given size.
func cutCounted(data []byte, itemBytes int) (items, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	end := 4 + itemBytes*int(binary.LittleEndian.Uint32(data))
	if end > len(data) {
		return nil, nil, false
	}
	return data[4:end], data[end:], true
}

func (v *Vector) decodeColumn(data []byte, rows int) bool {
	v.Resize(rows)
	nulls, data, ok := cutCounted(data, 8)
	for ; len(nulls) > 0; nulls = nulls[8:] {
		v.Nulls = append(v.Nulls, binary.LittleEndian.Uint64(nulls))
	}
	v.Nulls.Truncate(rows)
	var lists [3]packedBytes
	for i := 0; ok && i < listsOf(v.Type); i++ {
		lists[i], data, ok = cutPacked(data, rows)
	}
	if !ok {
		return false
	}
	switch v.Type.Kind() {
	case types.KindInt:
		v.Ints = lists[0].appendTo(v.Ints[:0])
	case types.KindFloat:
		for i := range v.Floats {
			v.Floats[i] = math.Float64frombits(uint64(lists[0].at(i)))
		}
	case types.KindDecimal:
		for i := range v.Decimals {
			v.Decimals[i] = types.Decimal{Lo: uint64(lists[0].at(i)), Hi: lists[1].at(i), Scale: int32(lists[2].at(i))}
		}
	case types.KindSpan:
		for i := range v.Spans {
			v.Spans[i] = types.Span{Micros: lists[0].at(i), Days: int32(lists[1].at(i)), Months: int32(lists[2].at(i))}
		}
	default:
		return v.borrow(lists[0], data)
	}
	return len(data) == 0
}

// borrow makes v the values of the given lengths that lie in data.
func (v *Vector) borrow(lengths packedBytes, data []byte) bool {
	v.Offsets = slices.Grow(v.Offsets, lengths.count)[:lengths.count+1]
	end := uint64(0)
	for i := range lengths.count {
		end += uint64(uint32(lengths.at(i)))
		v.Offsets[i+1] = uint32(end)
	}
	v.Data, v.borrowed = slices.Clip(data), true
	return end == uint64(len(data))
}
