package sorted

import (
	"bytes"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// FuzzCodec checks that a row comes back exactly, and that its key and its peer
// key are those of package vec.
func FuzzCodec(f *testing.F) {
	f.Add(int64(-256), []byte("a\x00\xff"), 0.0, uint8(0), uint16(0b01_11_00_01_10))
	f.Add(int64(1)<<62, []byte{}, -1.5, uint8(0b101), uint16(0xffff))
	f.Add(int64(255), []byte("b"), 2.0, uint8(0), uint16(0b01_00_01_00_10))
	columns := []types.Type{types.Of(types.Int8), types.Of(types.Bytea), types.Of(types.Float8), types.Of(types.Int4)}
	f.Fuzz(func(t *testing.T, n int64, text []byte, x float64, nulls uint8, shape uint16) {
		in, out := vec.NewBatch(columns), vec.NewBatch(columns)
		in.Cols[0].Ints, in.Cols[2].Floats, in.Cols[3].Ints = []int64{n}, []float64{x}, []int64{n >> 32}
		in.Cols[1].AppendBytes(text)
		for i, v := range in.Cols {
			if nulls>>i&1 == 1 {
				v.Nulls.Set(0)
			}
		}
		partition := []int{int(shape & 3)}
		var by []plan.SortKey
		var peerKey []byte
		for _, bits := range []uint16{shape >> 2, shape >> 6} {
			key := plan.SortKey{Column: int(bits & 3), Order: vec.Order{Desc: bits&4 != 0, NullsFirst: bits&8 != 0}}
			by, peerKey = append(by, key), in.Cols[key.Column].AppendOrderedKey(peerKey, 0, key.Order)
		}
		c := NewCodec(columns, partition, by)
		key, name := c.AppendKey(nil, in.Cols, 0), c.FinishName(c.AppendPeerKey(nil, in.Cols, 0), in.Cols, 0)
		if !bytes.Equal(key, vec.AppendKey(nil, in.Pick(nil, partition), 0)) || !bytes.Equal(PeerKey(name), peerKey) {
			t.Errorf("key %x, name %x", key, name)
		}
		c.Decode(out.Cols, key, name)
		if got, want := vec.AppendRow(nil, out.Cols, 0), vec.AppendRow(nil, in.Cols, 0); !bytes.Equal(got, want) {
			t.Errorf("got %x, want %x", got, want)
		}
	})
}
