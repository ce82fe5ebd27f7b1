package avro

import (
	"bytes"
	"compress/bzip2"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"freshet/exec/format"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// codec compresses blocks. Both functions append to dst.
type codec struct {
	pack   func(dst, block []byte) []byte
	unpack func(dst, block []byte) ([]byte, error)
}

// Neither constructor fails on these options, and both results can be shared.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		return e
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes))
		return d
	})
)

var codecs = map[string]codec{
	"null": {
		func(dst, block []byte) []byte { return append(dst, block...) },
		func(dst, block []byte) ([]byte, error) { return append(dst, block...), nil },
	},
	"deflate": {packDeflate, func(dst, block []byte) ([]byte, error) { return readAll(dst, flate.NewReader(bytes.NewReader(block))) }},
	"bzip2":   {nil, func(dst, block []byte) ([]byte, error) { return readAll(dst, bzip2.NewReader(bytes.NewReader(block))) }},
	"snappy": {func(dst, block []byte) []byte {
		return binary.BigEndian.AppendUint32(append(dst, snappy.Encode(nil, block)...), crc32.ChecksumIEEE(block))
	}, unpackSnappy},
	"zstandard": {
		func(dst, block []byte) []byte { return zstdEncoder().EncodeAll(block, dst) },
		func(dst, block []byte) ([]byte, error) { return zstdDecoder().DecodeAll(block, dst) },
	},
}

func packDeflate(dst, block []byte) []byte {
	out := bytes.NewBuffer(dst)
	w, _ := flate.NewWriter(out, flate.DefaultCompression) // nothing fails in memory
	_, _ = w.Write(block)
	_ = w.Close()
	return out.Bytes()
}

func readAll(dst []byte, r io.Reader) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	size, err := out.ReadFrom(io.LimitReader(r, maxBlockBytes+1))
	if size > maxBlockBytes {
		err = errCorrupt
	}
	return out.Bytes(), err
}

func unpackSnappy(dst, block []byte) ([]byte, error) {
	end := len(block) - crc32.Size
	if size, err := snappy.DecodedLen(block); err != nil || size > maxBlockBytes || end < 0 {
		return nil, errCorrupt
	}
	dst, err := snappy.Decode(dst[:cap(dst)], block[:end])
	if err == nil && crc32.ChecksumIEEE(dst) != binary.BigEndian.Uint32(block[end:]) {
		err = errCorrupt
	}
	return dst, err
}

const blockBytes = 256 << 10

type fileWriter struct {
	*writer
	codec         string
	sync          [syncBytes]byte
	block, packed []byte
	count         int64
}

// NewFileOutput reads the options of a sink of container files.
func NewFileOutput(sink *catalog.Relation, options *option.Reader, zone *time.Location) (format.Output, error) {
	w, err := newWriter(sink, options, zone, format.Files)
	if err != nil {
		return nil, err
	}
	codec := map[string]string{"none": "null", "gzip": "deflate", "deflate": "deflate", "snappy": "snappy", "zstd": "zstandard"}
	chosen := options.Choice("compression", "snappy", "none", "gzip", "deflate", "snappy", "zstd")
	return format.NewFileOutput(w.Layout, &fileWriter{writer: w, codec: codec[chosen]}), nil
}

func (*fileWriter) Extension() string { return ".avro" }

func (w *fileWriter) AppendHeader(dst []byte) []byte {
	w.block, w.count = w.block[:0], 0
	rand.Read(w.sync[:])
	text, _ := json.Marshal(w.valueSchema("Value")) // a definition always has a JSON form
	dst = binary.AppendVarint(append(dst, magic...), 2)
	dst = appendBytes(appendBytes(dst, "avro.schema"), text)
	dst = appendBytes(appendBytes(dst, "avro.codec"), w.codec)
	return append(append(dst, 0), w.sync[:]...)
}

func (w *fileWriter) AppendChange(dst []byte, c *format.Change) (_ []byte, err error) {
	w.block, err = w.appendChange(w.block, c)
	if w.count++; err != nil || len(w.block) < blockBytes {
		return dst, err
	}
	return w.AppendFooter(dst)
}

// AppendFooter ends the block.
func (w *fileWriter) AppendFooter(dst []byte) ([]byte, error) {
	if w.count > 0 {
		w.packed = codecs[w.codec].pack(w.packed[:0], w.block)
		dst = append(appendBytes(binary.AppendVarint(dst, w.count), w.packed), w.sync[:]...)
		w.block, w.count = w.block[:0], 0
	}
	return dst, nil
}
