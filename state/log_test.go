package state

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

type logRecord struct {
	epoch  uint64
	record string
}

type logSubject struct {
	heldSnapshots
	log  *Log
	want []logRecord
}

func (l *logSubject) open(s *Store, _ int, model []logRecord) {
	l.log, l.want = s.Log(testID), slices.Clone(model)
}

func recordsAfter(records []logRecord, epoch uint64) []logRecord {
	return slices.DeleteFunc(slices.Clone(records), func(r logRecord) bool { return r.epoch <= epoch })
}

func recordBytes(records []logRecord) (size int64) {
	for _, r := range records {
		size += int64(len(r.record))
	}
	return size
}

func (l *logSubject) epoch(w *world, epoch uint64) {
	var records [][]byte
	for i := range w.IntN(4) {
		records = append(records, w.bytes())
		l.want = append(l.want, logRecord{epoch, string(records[i])})
	}
	l.log.Append(epoch, records)
	if w.IntN(5) == 0 {
		through := epoch + 1 - min(epoch, w.Uint64N(40))
		l.log.Trim(through)
		l.want = recordsAfter(l.want, through)
	}
	if w.IntN(2) == 0 {
		l.checkSizes(w)
	}
	want := l.model()
	l.hold(w, func(s *Snapshot) {
		checkLog(w, want, w.Uint64N(epoch+1)*w.Uint64N(2), func(after uint64, visit func(uint64, []byte) bool) error {
			return s.ScanLog(testID, after, visit)
		})
	})
}

func (l *logSubject) checkSizes(w *world) {
	size := recordBytes(l.want)
	if got := l.log.Bytes(); got != size {
		w.Fatalf("Bytes = %d, want %d", got, size)
	}
}

func checkLog(w *world, model []logRecord, after uint64, scan func(uint64, func(uint64, []byte) bool) error) {
	var got []logRecord
	want, limit := recordsAfter(model, after), 1+w.IntN(100)
	check(w, scan(after, func(epoch uint64, record []byte) bool {
		got = append(got, logRecord{epoch, string(record)})
		return len(got) < limit
	}))
	if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
		w.Fatalf("after %d:\n got %+v\nwant %+v", after, got, want)
	}
}

func (l *logSubject) verify(w *world)    { checkLog(w, l.want, 0, l.log.Scan) }
func (l *logSubject) model() []logRecord { return slices.Clone(l.want) }

func TestLogMatchesModel(t *testing.T) {
	runModel(t, func() subject[[]logRecord] { return &logSubject{} })
}

// appendChunks appends one epoch of 64 KiB records that compress about as well as columns do.
func appendChunks(log *Log, epoch uint64, chunks int) {
	chunk := make([]byte, 64<<10)
	for i := 0; i < len(chunk); i += 2 {
		chunk[i] = byte(rand.Uint32())
	}
	log.Append(epoch, slices.Repeat([][]byte{chunk}, chunks))
}

func TestLargeLogGoesStraightToTheBottomLevel(t *testing.T) {
	const size = bulkBufferBytes + 1<<20
	const chunks = size / (64 << 10)
	t.Chdir(t.TempDir())
	s := openStore(t, vfs.Default, 1<<30)
	before, log, after := s.Keyed(TableID{1, 0}, whole), s.Log(TableID{1, 1}), s.Keyed(TableID{1, 2}, whole)
	for epoch := range uint64(3) {
		fill(before, 0, 10)
		fill(after, 0, 10)
		appendChunks(log, epoch+1, chunks)
		log.Trim(epoch / 2)
		takeCheckpoint(t, s)
	}
	if got := s.disk.db.Metrics().Levels[6].TableBytesIngested; got < 3*size {
		t.Errorf("%d bytes were ingested into the bottom level, want at least %d", got, 3*size)
	}
	records := 0
	check(t, log.Scan(0, func(uint64, []byte) bool { records++; return true }))
	if records != 2*chunks || log.Bytes() != 2*size {
		t.Errorf("%d records of %d bytes remain", records, log.Bytes())
	}
	check(t, s.Close())
}

func BenchmarkLogCheckpoint(b *testing.B) {
	const chunks = 1024
	b.Chdir(b.TempDir())
	s := openStore(b, vfs.Default, 1<<30)
	log := s.Log(testID)
	b.SetBytes(chunks * 64 << 10)
	for epoch := uint64(1); b.Loop(); epoch++ {
		appendChunks(log, epoch, chunks)
		takeCheckpoint(b, s)
	}
	check(b, s.Close())
}
