package format

import (
	"encoding/binary"
	"math/bits"
)

// A byte is plain unless it is a quote, a backslash, a control character or
// outside ASCII. A run of plain bytes is valid both in a JSON string and as text.

func isPlain(b byte) bool { return b >= ' ' && b < 0x80 && b != '"' && b != '\\' }

// unplainBytes sets the high bit of each byte of word that is not plain.
func unplainBytes(word uint64) uint64 {
	const lowBits = 0x7f * eachByte
	low := word & lowBits // so that no sum carries into the next byte
	plain := (low + (0x80-' ')*eachByte) & ((low ^ '"'*eachByte) + lowBits) & ((low ^ '\\'*eachByte) + lowBits)
	return (word | ^plain) & highBits
}

// skipPlain returns the index of the first byte from i on that is not plain, or
// else len(data).
func skipPlain(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if marks := unplainBytes(binary.LittleEndian.Uint64(data[i:])); marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	for i < len(data) && isPlain(data[i]) {
		i++
	}
	return i
}

// windowBytes is the size of a window, which fits the core's first cache.
const windowBytes = 16 << 10

// window is a stretch of input with a bit for each byte that is not plain.
// Marking it in bulk costs less than calling skipPlain for each string.
type window struct {
	text  []byte
	marks [windowBytes/64 + 1]uint64 // the end of text is marked too
}

// cover makes the start of data the window's text.
func (w *window) cover(data []byte) {
	w.text = data[:min(len(data), windowBytes)]
	blocks := len(w.text) / 64
	markBlocks(w.marks[:blocks], w.text)
	var tail [64]byte
	copy(tail[:], w.text[64*blocks:])
	markBlocks(w.marks[blocks:blocks+1], tail[:])
}

// skipPlain is the function of that name for w.text and i <= len(w.text).
func (w *window) skipPlain(i int) int {
	marks := w.marks[i>>6] >> (i & 63)
	for marks == 0 {
		i = (i | 63) + 1
		marks = w.marks[i>>6]
	}
	return i + bits.TrailingZeros64(marks)
}

// markBlocksPortably fills each of marks from 64 bytes of data.
func markBlocksPortably(marks []uint64, data []byte) {
	for i := range marks {
		block, all := data[64*i:][:64], uint64(0)
		for j := 0; j < 64; j += 8 {
			// The product gathers the eight high bits in its top byte.
			all |= unplainBytes(binary.LittleEndian.Uint64(block[j:])) * 0x0002040810204081 >> 56 << j
		}
		marks[i] = all
	}
}
