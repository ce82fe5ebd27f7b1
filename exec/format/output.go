package format

import (
	"time"

	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// Output is a way of writing a changelog, with its options checked. It belongs
// to one goroutine.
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
}

// NewOutput checks the format and encoding of a sink against its columns, key
// and append-only property, and reads their options.
func NewOutput(sink *catalog.Relation, options *option.Reader, zone *time.Location) (Output, error) {
	panic("pending")
}
