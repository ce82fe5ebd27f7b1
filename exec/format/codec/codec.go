// Package codec finds the format and encoding that a relation names, and reads
// their options. Connectors get their decoders and encoders here. No constructor
// touches the outside.
package codec

import (
	"time"

	"freshet/exec/format"
	"freshet/exec/format/avro"
	"freshet/exec/format/parquet"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// NewMessageInput returns the way in which a source or table reads the messages
// of a topic.
func NewMessageInput(r *catalog.Relation, topic string, options *option.Reader, zone *time.Location) (format.MessageInput, error) {
	if r.Connector.Encode == "avro" {
		return avro.NewMessageInput(r, topic, options, zone)
	}
	return format.NewTextMessageInput(r, options, zone)
}

// NewMessageOutput returns the way in which a sink writes messages. The topic
// names its subjects in a schema registry.
func NewMessageOutput(sink *catalog.Relation, topic string, options *option.Reader, zone *time.Location) (*format.MessageOutput, error) {
	if sink.Connector.Encode == "avro" {
		return avro.NewMessageOutput(sink, topic, options, zone)
	}
	return format.NewTextMessageOutput(sink, options, zone)
}

// NewFileInput returns the way in which a source or table reads files.
func NewFileInput(r *catalog.Relation, options *option.Reader, zone *time.Location) (format.FileInput, error) {
	switch r.Connector.Encode {
	case "avro":
		return avro.NewFileInput(r, options, zone)
	case "parquet":
		return parquet.NewFileInput(r, options, zone)
	}
	return newTextInput(r, options, zone)
}

// NewFileOutput returns the way in which a sink writes files.
func NewFileOutput(sink *catalog.Relation, options *option.Reader, zone *time.Location) (format.Output, error) {
	switch sink.Connector.Encode {
	case "avro":
		return avro.NewFileOutput(sink, options, zone)
	case "parquet":
		return parquet.NewFileOutput(sink, options, zone)
	}
	out, err := format.NewOutput(sink, options, zone)
	if err != nil {
		return nil, err
	}
	return compressed(out, readCompression(options, "none", "gzip", "zstd")), nil
}

// readCompression also takes RisingWave's name for the option. The first choice
// is the default.
func readCompression(options *option.Reader, choices ...string) string {
	return options.Choice("compression", options.Choice("compression_format", choices[0], choices...), choices...)
}
