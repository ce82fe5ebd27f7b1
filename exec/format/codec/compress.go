package codec

import (
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"freshet/exec/format"
	"freshet/sql/vec"
)

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compressedOutput makes each file of an Output one compressed stream.
type compressedOutput struct {
	format.Output
	suffix string
	stream compressor
	text   []byte
	packed appender
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

func compressed(out format.Output, name string) format.Output {
	switch name {
	case "gzip":
		return &compressedOutput{Output: out, suffix: ".gz", stream: gzip.NewWriter(nil)}
	case "zstd":
		stream, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)) // these options are valid
		return &compressedOutput{Output: out, suffix: ".zst", stream: stream}
	}
	return out
}

func (o *compressedOutput) Extension() string { return o.Output.Extension() + o.suffix }

// pack appends what the stream gives out for text.
func (o *compressedOutput) pack(dst, text []byte, err error, last bool) ([]byte, error) {
	if o.text, o.packed = text[:0], dst; cap(text) > 4*vec.BatchBytes {
		o.text = nil
	}
	if err == nil && len(text) > 0 {
		_, err = o.stream.Write(text)
	}
	if last {
		err = errors.Join(err, o.stream.Close())
	}
	dst, o.packed = o.packed, nil
	return dst, err
}

func (o *compressedOutput) AppendHeader(dst []byte) []byte {
	o.stream.Reset(&o.packed)
	dst, _ = o.pack(dst, o.Output.AppendHeader(o.text), nil, false) // a stream keeps its error for Close
	return dst
}

func (o *compressedOutput) AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error) {
	text, err := o.Output.AppendChanges(o.text, epoch, changes)
	return o.pack(dst, text, err, false)
}

func (o *compressedOutput) EndEpoch(dst []byte, epoch uint64) ([]byte, error) {
	text, err := o.Output.EndEpoch(o.text, epoch)
	return o.pack(dst, text, err, false)
}

func (o *compressedOutput) AppendFooter(dst []byte) ([]byte, error) {
	text, err := o.Output.AppendFooter(o.text)
	return o.pack(dst, text, err, true)
}
