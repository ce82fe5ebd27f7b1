// Package codec finds the format and encoding that a relation names, and reads
// their options. Connectors get their decoders and encoders here.
package codec

import (
	"time"

	"freshet/exec/format"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// NewMessageInput returns the way in which a source or table reads the messages
// of a topic. It does not touch the outside.
func NewMessageInput(r *catalog.Relation, _ string, options *option.Reader, zone *time.Location) (format.MessageInput, error) {
	return format.NewTextMessageInput(r, options, zone)
}

// NewMessageOutput returns the way in which a sink writes messages. The topic
// names its subjects in a schema registry. It does not touch the outside.
func NewMessageOutput(sink *catalog.Relation, _ string, options *option.Reader, zone *time.Location) (*format.MessageOutput, error) {
	return format.NewTextMessageOutput(sink, options, zone)
}
