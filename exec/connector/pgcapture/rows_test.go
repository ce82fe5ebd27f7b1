package pgcapture

import (
	"bytes"
	"math"
	"testing"

	"github.com/jackc/pglogrepl"
)

func FuzzParseTuple(f *testing.F) {
	f.Add([]byte("\x00\x03t\x00\x00\x00\x02abnu"))
	f.Add([]byte("\x00\x01t\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var scratch []value
		_ = new(rowChange).parse(data, []int{1, 0}, &scratch) // it must only not panic
		got, rest, ok := parseTuple(nil, data)
		if !ok {
			return
		}
		var want pglogrepl.TupleData
		if used, err := want.Decode(data); err != nil || used != len(data)-len(rest) || len(got) != len(want.Columns) {
			t.Fatalf("got %d values and %d bytes left; pglogrepl has %d and used %d: %v", len(got), len(rest), len(want.Columns), used, err)
		}
		for i, c := range want.Columns {
			if got[i].kind != c.DataType || !bytes.Equal(got[i].text, c.Data) {
				t.Errorf("value %d is %q, want %q", i, got[i], c.Data)
			}
		}
	})
}

func TestSnapshotSeesAcrossWraparound(t *testing.T) {
	s := snapshot{Next: 1<<32 + 10, Running: []uint64{math.MaxUint32 - 1, 1<<32 + 5}}
	for xid, want := range map[uint32]bool{math.MaxUint32 - 2: true, math.MaxUint32 - 1: false, 4: true, 5: false, 9: true, 10: false, 11: false} {
		if s.sees(xid) != want {
			t.Errorf("sees(%d) is %v", xid, !want)
		}
	}
}
