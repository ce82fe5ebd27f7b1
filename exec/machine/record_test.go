package machine

import (
	"bytes"
	"reflect"
	"testing"

	"freshet/exec/intake"
	"freshet/sql/catalog"
	"freshet/sql/vec"
)

func sampleRecord() *Record {
	return &Record{
		Epoch: 7, ClockMicros: 1 << 60, Dropped: []catalog.ID{3},
		Inputs: []Input{
			{Relation: 4, Slice: intake.Slice{Chunks: []vec.Chunk{{1, 2}, {3}}, Progress: intake.NewProgress()}},
			{Relation: 5, Scan: 1, Slice: intake.Slice{Chunks: []vec.Chunk{{4}}, Counts: map[intake.Reason]int64{intake.Late: 2}}},
		},
		Outcomes: map[catalog.ID]*Outcome{5: {Digest: 1<<64 - 1, Cursors: map[int]*Cursor{0: {Key: []byte{0xff, 0}}}}},
	}
}

func encode(t testing.TB, r *Record) []byte {
	parts, err := r.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Join(parts, nil)
}

func TestRecordSurvivesOnlyWhole(t *testing.T) {
	want := sampleRecord()
	data := encode(t, want)
	if got, err := DecodeRecord(7, data); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v (%v), want %+v", got, err, want)
	}
	damaged := [][]byte{append(bytes.Clone(data), 0), append([]byte{recordVersion + 1}, data[1:]...)}
	for size := range data {
		damaged = append(damaged, data[:size])
	}
	for _, data := range damaged {
		if _, err := DecodeRecord(7, data); err == nil {
			t.Fatalf("%q was accepted", data)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(encode(f, sampleRecord()))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := DecodeRecord(1, data)
		if err != nil {
			return
		}
		if _, err := DecodeRecord(1, encode(t, r)); err != nil {
			t.Fatalf("what was decoded does not survive a second trip: %v", err)
		}
	})
}
