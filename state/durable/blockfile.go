package durable

import (
	"errors"
	"syscall"
	"unsafe"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// BlockBytes is the alignment that direct I/O needs of memory, offsets and sizes.
const BlockBytes = 4096

// NewBuffer returns an empty slice, aligned to a block, with room for size bytes.
//
// A goroutine that waits for the disk loses its processor, and on a busy server
// waits milliseconds to get one back. So buffers should be large.
func NewBuffer(size int) []byte {
	memory := make([]byte, size+BlockBytes)
	skip := -uintptr(unsafe.Pointer(&memory[0])) % BlockBytes
	return memory[skip:][:0:size]
}

// BlockFile is a file whose writes bypass the page cache where the system allows
// that, which takes less than half the processor time. They still need a sync.
type BlockFile struct {
	vfs.File
	direct bool
}

// NewBlockFile takes over a file that will not be read any more.
func NewBlockFile(file vfs.File) *BlockFile { return &BlockFile{file, setDirect(file, true)} }

// Direct reports whether writes bypass the page cache.
func (f *BlockFile) Direct() bool { return f.direct }

// WriteAt writes from the start of a NewBuffer. From the first write that is not
// of whole blocks, or of the larger ones that a device wants, the cache is used.
func (f *BlockFile) WriteAt(b []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(b, offset)
	if f.direct && errors.Is(err, syscall.EINVAL) {
		f.direct = setDirect(f.File, false)
		return f.File.WriteAt(b, offset)
	}
	return n, err
}
