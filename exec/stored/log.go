package stored

import (
	"encoding/binary"
	"slices"

	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// marksTag starts a log record that is no chunk. The record holds, as varints,
// the watermark of each column after the epoch, so that a new view can replay an
// append-only relation as it arrived.
const marksTag = 0x80

// LogRecords returns what the log of r holds for an epoch's changes.
func LogRecords(r *catalog.Relation, changes []vec.Chunk, marks []types.EventTime) [][]byte {
	records := make([][]byte, 0, len(changes)+1)
	for _, chunk := range changes {
		records = append(records, chunk)
	}
	if !r.IsLog() || !slices.ContainsFunc(r.Columns, func(c catalog.Column) bool { return c.Watermarked }) {
		return records
	}
	record := []byte{marksTag}
	for _, mark := range marks {
		record = binary.AppendVarint(record, int64(mark))
	}
	return append(records, record)
}

// ReadMarks fills marks from a log record, and reports false if it is a chunk.
func ReadMarks(record []byte, marks []types.EventTime) bool {
	if record[0] != marksTag {
		return false
	}
	record = record[1:]
	for i := 0; i < len(marks) && len(record) > 0; i++ {
		mark, size := binary.Varint(record)
		marks[i], record = types.EventTime(mark), record[size:]
	}
	return true
}

// ScanLog calls visit for each chunk of r's changes after an epoch, and stops at
// its first error. A chunk is valid during the call.
func ScanLog(s *state.Snapshot, r *catalog.Relation, after uint64, visit func(epoch uint64, chunk vec.Chunk) error) error {
	var stopped error
	err := s.ScanLog(LogID(r), after, func(epoch uint64, record []byte) bool {
		if ReadMarks(record, nil) {
			return true
		}
		if record, stopped = Widen(r, record); stopped == nil {
			stopped = visit(epoch, record)
		}
		return stopped == nil
	})
	if err != nil {
		return err
	}
	return stopped
}

// Span is the keys in [From, To). A nil To means no end.
type Span struct{ From, To []byte }

// Under returns the keys that start with prefix.
func Under(prefix []byte) Span { return Span{prefix, PrefixEnd(prefix)} }

// ScanEntries calls visit for each entry in a span, and stops at its first error.
func ScanEntries(entries *state.RowReader, span Span, visit func(key, row []byte, copies int64) error) error {
	var stopped error
	err := entries.Scan(span.From, span.To, func(key, value []byte) bool {
		copies, row := SplitValue(value)
		stopped = visit(key, row, copies)
		return stopped == nil
	})
	if err != nil {
		return err
	}
	return stopped
}

// ScanChanges is ScanLog with whole rows, each of weight 1 or -1.
func ScanChanges(s *state.Snapshot, r *catalog.Relation, after uint64, visit func(epoch uint64, changes *vec.Batch) error) error {
	decoded := vec.NewBatch(r.Types())
	units := NewBatcher(r.Types(), func(b *vec.Batch) error { return visit(after, b) })
	return ScanLog(s, r, after, func(epoch uint64, chunk vec.Chunk) error {
		after = epoch
		if err := chunk.Decode(decoded, nil); err != nil {
			return err
		}
		if err := units.AddUnits(decoded); err != nil {
			return err
		}
		return units.Flush()
	})
}

// ScanContents emits the whole rows of r, each with weight 1.
func ScanContents(s *state.Snapshot, r *catalog.Relation, emit func(*vec.Batch) error) error {
	if r.IsLog() {
		after, err := Forgotten(s, r)
		if err != nil {
			return err
		}
		return ScanChanges(s, r, after, func(_ uint64, b *vec.Batch) error { return emit(b) })
	}
	entries, out := s.Rows(RowsID(r)), NewRowBatcher(r, emit)
	defer entries.Close()
	if err := ScanEntries(entries, Span{}, func(_, row []byte, copies int64) error { return out.AddCopies(row, copies) }); err != nil {
		return err
	}
	return out.Flush()
}
