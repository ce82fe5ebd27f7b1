package backup

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
)

// An object is cut into blocks, each followed by a checksum that also covers the
// key and the block's number. So any block can be fetched and trusted by itself.
const (
	blockBytes    = 256 << 10
	checksumBytes = 4
	runBlocks     = 16 // are fetched in one request at most
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// NewObject returns one with a key that was never used.
func NewObject(dir string, generation uint64, name string, size int64) Object {
	return Object{fmt.Sprintf("%s%d-%s-%s", dir, generation, rand.Text()[:12], name), size}
}

func (o Object) blocks() int64 { return (o.Size + blockBytes - 1) / blockBytes }

func (o Object) storedBytes() int64 { return o.Size + o.blocks()*checksumBytes }

func (o Object) in(listing map[string]int64) bool { return listing[o.Key] == o.storedBytes() }

func (o Object) checksum(block int64, data []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(o.Key), castagnoli)^uint32(block), castagnoli, data)
}

// Upload writes the object.
func (o Object) Upload(ctx context.Context, s Store, from io.Reader) error {
	return s.Put(ctx, o.Key, func(w io.Writer) error {
		buffer := make([]byte, min(o.Size, blockBytes)+checksumBytes)
		for block := range o.blocks() {
			data := buffer[:min(blockBytes, o.Size-block*blockBytes)]
			if _, err := io.ReadFull(from, data); err != nil {
				return err
			}
			if _, err := w.Write(binary.LittleEndian.AppendUint32(data, o.checksum(block, data))); err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
}

// read returns the checked contents of the blocks from first up to end.
func (o Object) read(ctx context.Context, s Store, first, end int64) ([]byte, error) {
	const stride = blockBytes + checksumBytes
	stored := make([]byte, min(end*stride, o.storedBytes())-first*stride)
	if err := s.ReadAt(ctx, o.Key, stored, first*stride); err != nil {
		return nil, err
	}
	contents := stored[:0]
	for block := first; len(stored) > 0; block++ {
		size := min(stride, len(stored)) - checksumBytes
		if o.checksum(block, stored[:size]) != binary.LittleEndian.Uint32(stored[size:]) {
			return nil, fmt.Errorf("%s: %w at offset %d", s.URL(o.Key), ErrDamaged, block*stride)
		}
		contents, stored = append(contents, stored[:size]...), stored[size+checksumBytes:]
	}
	return contents, nil
}

// Download writes the checked contents of an object.
func (o Object) Download(ctx context.Context, s Store, to io.Writer) error {
	for first := int64(0); first < o.blocks(); first += runBlocks {
		data, err := o.read(ctx, s, first, first+runBlocks)
		if err == nil {
			_, err = to.Write(data)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
