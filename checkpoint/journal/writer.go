package journal

import (
	"fmt"
	"hash/crc32"

	"freshet/state/durable"
)

const (
	// The buffer grows with the batches, so that most take one write, and shrinks
	// again with each new segment.
	minBufferBytes = 1 << 20
	maxBufferBytes = 32 << 20

	// pieceBytes stay in the processor's cache between their copy and their checksum.
	pieceBytes = 128 << 10

	// zeroAheadBytes of zeros follow a small batch that extends the file. The next
	// batches then overwrite blocks that exist, and their syncs need no metadata.
	zeroAheadBytes  = 256 << 10
	smallBatchBytes = zeroAheadBytes / 8
)

var zeros [blockBytes]byte

// writer writes batches through a buffer that is aligned for direct I/O.
type writer struct {
	config   Config
	segment  *segment
	next     uint64 // epoch
	unproven bool   // no batch follows the last records to prove that they were synced

	buffer []byte
	offset int64 // of the buffer in the file
	sum    uint32
	err    error
}

func newWriter(c Config) *writer {
	return &writer{config: c, buffer: durable.NewBuffer(minBufferBytes)}
}

// start turns a draft into a segment, and then ends the one before it.
func (w *writer) start(s *segment) error {
	fs := w.config.FS
	err := s.writeAt(append(appendSegmentHeader(w.buffer[:0], s.salt, s.first), zeros[segmentHeaderBytes:]...), 0)
	if err == nil {
		err = s.file.Sync()
	}
	if err == nil {
		err = fs.Rename(s.path+draftSuffix, s.path)
	}
	if err == nil {
		err = durable.SyncDir(fs, w.config.Path)
	}
	if err != nil {
		return fmt.Errorf("start journal segment %s: %w", s.path, err)
	}
	s.offset = blockBytes
	if cap(w.buffer) > minBufferBytes {
		w.buffer = durable.NewBuffer(minBufferBytes)
	}
	if w.segment == nil {
		return nil
	}
	return w.commit(kindContinued, nil)
}

// commit writes the records of jobs as one batch, and syncs it.
func (w *writer) commit(kind uint32, jobs []job) error {
	s := w.segment
	h := batchHeader{first: w.next, records: uint32(len(jobs)), kind: kind}
	for _, job := range jobs {
		h.bodyBytes += uint64(bodyBytesFor(job.size))
	}
	size := batchBytesFor(int64(h.bodyBytes))
	if int64(cap(w.buffer)) < min(size, maxBufferBytes) {
		w.buffer = durable.NewBuffer(int(min(2*size, maxBufferBytes)))
	}
	w.buffer, w.offset = w.buffer[:batchHeaderBytes], s.offset
	w.sum = h.put(w.buffer, s.salt, s.offset)
	var number [sizeBytes]byte
	for _, job := range jobs {
		w.write(order.AppendUint64(number[:0], uint64(job.size)))
		for _, part := range job.parts {
			w.write(part)
		}
		w.write(zeros[:-job.size&(sizeBytes-1)])
	}
	w.write(order.AppendUint32(number[:0], w.sum))

	padded := int(s.offset + size - w.offset)
	if s.file.Direct() && len(jobs) > 0 && size <= smallBatchBytes && s.offset+size > s.filled {
		padded += zeroAheadBytes
	}
	clear(w.buffer[len(w.buffer):padded])
	w.buffer = w.buffer[:padded]
	if w.flush(); w.err == nil {
		w.err = s.file.SyncData()
	}
	if w.err != nil {
		return fmt.Errorf("write journal segment %s: %w", s.path, w.err)
	}
	s.offset += size
	w.next, w.unproven = w.next+uint64(len(jobs)), len(jobs) > 0
	return nil
}

func (w *writer) write(b []byte) {
	for len(b) > 0 {
		if len(w.buffer) == cap(w.buffer) {
			w.flush()
		}
		start := len(w.buffer)
		n := min(len(b), cap(w.buffer)-start, pieceBytes)
		w.buffer, b = append(w.buffer, b[:n]...), b[n:]
		w.sum = crc32.Update(w.sum, castagnoli, w.buffer[start:])
	}
}

func (w *writer) flush() {
	if w.err == nil {
		w.err = w.segment.writeAt(w.buffer, w.offset)
	}
	w.offset += int64(len(w.buffer))
	w.buffer = w.buffer[:0]
}
