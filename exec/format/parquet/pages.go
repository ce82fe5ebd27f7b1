package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// maxPageBytes bounds what a page's header can make the library allocate.
const maxPageBytes = 512 << 20

// boundedAllocator panics past maxPageBytes, which reader.guard reports. It never
// reuses memory, so the values of a batch outlive their page.
type boundedAllocator struct{}

func (boundedAllocator) Allocate(size int) []byte {
	if size > maxPageBytes {
		panic(fmt.Sprintf("a page is larger than %d MiB", maxPageBytes>>20))
	}
	return memory.NewGoAllocator().Allocate(size)
}

func (a boundedAllocator) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	return grown
}

func (boundedAllocator) Free([]byte) {}

// lz4Raw is the codec's number in the format. This version of the library lacks it.
const lz4Raw compress.Compression = 7

func init() {
	compress.RegisterCodec(lz4Raw, lz4Codec{})
	compress.RegisterCodec(compress.Codecs.Lz4, lz4Codec{hadoop: true})
}

// lz4Codec only decodes. Under the older number, writers use either Hadoop's
// framing or none.
type lz4Codec struct {
	compress.Codec
	hadoop bool
}

func (c lz4Codec) Decode(dst, src []byte) []byte {
	if c.hadoop && decodeHadoop(dst, src) {
		return dst
	}
	size, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		panic(err) // as the library's own codecs do
	}
	return dst[:size]
}

// decodeHadoop reads blocks that each follow their sizes, unpacked and packed.
func decodeHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		unpacked, packed := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; unpacked > len(dst) || packed > len(src) {
			return false
		} else if size, err := lz4.UncompressBlock(src[:packed], dst[:unpacked]); err != nil || size != unpacked {
			return false
		}
		dst, src = dst[unpacked:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}
