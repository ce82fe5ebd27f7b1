package format

import (
	"strings"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// Output is a way of writing a changelog as a stream of bytes, with its options
// checked. It belongs to one goroutine.
type Output interface {
	// Extension returns the ending of file names, such as ".jsonl".
	Extension() string

	// AppendHeader appends what starts each file.
	AppendHeader(dst []byte) []byte

	// AppendChanges appends records for the next batch of an epoch's net changes,
	// of which all retractions come first. A row of weight n is n records.
	AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error)

	// EndEpoch appends what had to wait for the end of the epoch.
	EndEpoch(dst []byte, epoch uint64) ([]byte, error)

	// AppendFooter appends what ends each file. For lines of text that is nothing.
	AppendFooter(dst []byte) ([]byte, error)

	// Reset forgets an epoch that has begun and will not end.
	Reset()
}

// FileWriter is an encoding's part of an Output. It may hold changes back until
// the footer; the next header makes it forget them.
type FileWriter interface {
	Extension() string
	AppendHeader(dst []byte) []byte
	AppendChange(dst []byte, c *Change) ([]byte, error)
	AppendFooter(dst []byte) ([]byte, error)
}

// textWriter is an encoding as text, which serves both transports.
type textWriter interface {
	FileWriter
	MessageWriter
}

// NewOutput checks the format of a sink that writes lines of JSON or CSV, and
// reads their options. Package codec knows the other encodings.
func NewOutput(sink *catalog.Relation, options *option.Reader, zone *time.Location) (Output, error) {
	l, w, err := newTextWriter(sink, options, zone, Files)
	if err != nil {
		return nil, err
	}
	return NewFileOutput(l, w), nil
}

// NewTextMessageOutput is NewOutput for messages.
func NewTextMessageOutput(sink *catalog.Relation, options *option.Reader, zone *time.Location) (*MessageOutput, error) {
	l, w, err := newTextWriter(sink, options, zone, Messages)
	if err != nil {
		return nil, err
	}
	return NewMessageOutput(l, w), nil
}

func newTextWriter(sink *catalog.Relation, options *option.Reader, zone *time.Location, t Transport) (l *Layout, w textWriter, err error) {
	if l, err = NewLayout(sink, options, zone, t); err != nil {
		return nil, nil, err
	}
	switch sink.Connector.Encode {
	case "", "json":
		return l, newJSONWriter(l), nil
	case "csv":
		w, err = newCSVWriter(l, options, t)
		return l, w, err
	}
	return nil, nil, unknownEncoding(sink.Connector.Encode)
}

func unknownEncoding(name string) error {
	return unsupported("ENCODE %s is not supported here", strings.ToUpper(name)).
		WithHint("Use ENCODE JSON or CSV; files and Kafka also take AVRO, and files PARQUET.")
}

type fileOutput struct {
	FileWriter
	pairs pairing
	dst   []byte
}

// NewFileOutput completes a writer.
func NewFileOutput(l *Layout, w FileWriter) Output {
	o := &fileOutput{FileWriter: w}
	o.pairs = pairing{Layout: l, write: func(c *Change) (err error) {
		o.dst, err = w.AppendChange(o.dst, c)
		return err
	}}
	return o
}

func (o *fileOutput) AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error) {
	o.dst = dst
	err := o.pairs.add(epoch, changes)
	dst, o.dst = o.dst, nil
	return dst, err
}

func (o *fileOutput) EndEpoch(dst []byte, epoch uint64) ([]byte, error) {
	o.dst = dst
	err := o.pairs.end(epoch)
	dst, o.dst = o.dst, nil
	return dst, err
}

func (o *fileOutput) Reset() { o.pairs.reset() }
