package codec

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const (
	signBytes      = 4 // enough to tell a compression or an encoding
	maxWindowBytes = 128 << 20
)

// decompressor returns what undoes the compression that a file's first bytes
// show, or nil. Each reads streams that were joined as one.
func decompressor(head []byte) func(io.Reader) (io.Reader, error) {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")), len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18":
		// Without concurrency it starts no goroutine, and needs no closing.
		return func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		}
	case len(head) >= 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		return func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	}
	return nil
}

// sniff returns the encoding that text's first bytes show, or else declared. Nil
// is UTF-8. Without a mark, UTF-16 shows in the zeros of its first two letters.
func sniff(head []byte, declared encoding.Encoding) encoding.Encoding {
	has := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	zerosAt := func(i int) bool { return len(head) >= 4 && head[i]|head[i+2] == 0 && head[1-i] != 0 && head[3-i] != 0 }
	switch {
	case has("\xef\xbb\xbf"):
		return nil
	case has("\xff\xfe\x00\x00"), has("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case has("\xff\xfe"), has("\xfe\xff"), zerosAt(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case zerosAt(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return declared
}

// transcode returns text as UTF-8.
func transcode(text io.Reader, declared encoding.Encoding) (io.Reader, error) {
	buffered := bufio.NewReader(text)
	head, err := buffered.Peek(signBytes)
	if err != nil && err != io.EOF {
		return nil, err
	} else if e := sniff(head, declared); e != nil {
		return transform.NewReader(buffered, e.NewDecoder()), nil
	}
	return buffered, nil
}
