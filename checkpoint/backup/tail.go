package backup

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"sync"
)

// longJournalParts in a manifest ask for a checkpoint, since a restore fetches each.
const longJournalParts = 100

// tail is the newest durable records. When it is full it forgets the oldest, and the
// backup waits for a checkpoint of those.
type tail struct {
	mu      sync.Mutex
	first   uint64
	records [][]byte
	bytes   int64
}

func (t *tail) dropFirst() {
	t.bytes -= int64(cap(t.records[0]))
	t.records[0], t.records, t.first = nil, t.records[1:], t.first+1
}

// Add copies the record of the next epoch, which is durable. It never waits.
func (w *Writer) Add(epoch uint64, parts ...[]byte) {
	var size int64
	for _, part := range parts {
		size += int64(len(part))
	}
	var record []byte
	if size < w.TailBytes {
		record = make([]byte, 0, size) // not nil, even if it is empty
		for _, part := range parts {
			record = append(record, part...)
		}
	}
	t := &w.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.records) == 0 {
		t.first = epoch
	}
	t.records, t.bytes = append(t.records, record), t.bytes+int64(cap(record))
	for len(t.records) > 0 && (t.bytes > w.TailBytes || record == nil) {
		t.dropFirst()
	}
	if t.bytes > w.TailBytes/4 {
		signal(w.journalDue)
	}
}

// waiting returns the records that continue m.
func (w *Writer) waiting(m *Manifest) (first uint64, records [][]byte) {
	healthy := w.Status().Err == nil
	t := &w.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.records) > 0 && t.first <= m.Epoch() {
		t.dropFirst()
	}
	switch {
	case m.Head == nil:
		return 0, nil
	case t.first > m.Epoch()+1:
		if healthy && w.wanted.Load() <= m.Head.Epoch {
			w.wanted.Store(t.first - 1)
		}
		return 0, nil
	case len(m.Journal) >= longJournalParts:
		w.wanted.Store(m.Journal[longJournalParts-1].Last)
	}
	return t.first, slices.Clone(t.records)
}

func (w *Writer) uploadRecords(ctx context.Context, first uint64, records [][]byte) error {
	pieces := make([][][]byte, len(records))
	for i, record := range records {
		pieces[i] = [][]byte{record}
	}
	part, err := UploadPart(ctx, w.Store, w.generation, first, pieces)
	if err != nil {
		return err
	}
	_, err = w.commit(ctx, func(m *Manifest) error {
		m.Extend(part)
		return nil
	})
	return err
}

// UploadPart writes the records of consecutive epochs, each given in pieces.
func UploadPart(ctx context.Context, s Store, generation, first uint64, records [][][]byte) (Part, error) {
	part := Part{First: first, Last: first + uint64(len(records)) - 1}
	var contents net.Buffers
	for _, pieces := range records {
		size := 0
		for _, piece := range pieces {
			size += len(piece)
		}
		length := binary.AppendUvarint(nil, uint64(size))
		contents, part.Size = append(append(contents, length), pieces...), part.Size+int64(len(length)+size)
	}
	part.Object = NewObject(journalDir, generation, strconv.FormatUint(part.Last, 10), part.Size)
	return part, part.Upload(ctx, s, &contents)
}

// Records splits the contents of a part, in which each follows its length as a uvarint,
// unless they are not those of its epochs.
func (p Part) Records(data []byte) (records [][]byte, ok bool) {
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return nil, false
		}
		records, data = append(records, data[n:][:size:size]), data[n:][size:]
	}
	return records, uint64(len(records)) == p.Last-p.First+1
}
