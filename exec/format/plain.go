package format

import (
	"encoding/binary"
	"math/bits"
)

// skipPlainWords is the portable skipPlain.
func skipPlainWords(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// A borrow can only mark bytes after the first one that is rightly marked.
		marks := word | (word - ' '*eachByte) | ((word ^ '"'*eachByte) - eachByte) | ((word ^ '\\'*eachByte) - eachByte)
		if marks &= highBits; marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < 0x80 && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}
