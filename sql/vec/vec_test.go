package vec

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"freshet/sql/types"
)

var everyKind = []types.Type{
	types.Of(types.Int8), types.Of(types.Float8), types.Of(types.Numeric), types.Of(types.Interval), types.Of(types.Bytea),
}

// randomBatch leaves garbage in the slots of its NULLs, as kernels may.
func randomBatch(r *rand.Rand, rows int) *Batch {
	b, shift, nullOdds := NewBatch(everyKind), r.IntN(65), 1+r.IntN(2)*r.IntN(2000)
	number := func() int64 { return int64(r.Uint64()) >> shift }
	for i := range rows {
		b.Weights = append(b.Weights, r.Int64N(5)-2)
		b.Cols[0].Ints = append(b.Cols[0].Ints, number())
		b.Cols[1].Floats = append(b.Cols[1].Floats, []float64{r.NormFloat64(), 0, math.Inf(-1), math.NaN()}[r.IntN(4)])
		b.Cols[2].Decimals = append(b.Cols[2].Decimals, types.DecimalOf(number(), r.Int32N(4)))
		b.Cols[3].Spans = append(b.Cols[3].Spans, types.Span{Micros: number(), Days: r.Int32N(9) - 4, Months: r.Int32N(3)})
		b.Cols[4].AppendBytes([]byte{0, 0, 1, 0xff, 'a', 0}[r.IntN(3):][:r.IntN(4)])
		for _, v := range b.Cols {
			if r.IntN(4*nullOdds) == 0 {
				v.Nulls.Set(i)
			}
		}
	}
	return b
}

func rowsOf(b *Batch) (rows []string) {
	for i, weight := range b.Weights {
		rows = append(rows, string(AppendRow([]byte{byte(weight)}, b.Cols, i)))
	}
	return rows
}

func TestChunkKeepsAnyChoiceOfColumns(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		b := randomBatch(r, r.IntN(200))
		chunk := AppendChunk(nil, b)
		if size := new(chunkEncoder).measure(b); len(chunk) != size || chunk.Rows() != b.Len() {
			t.Fatalf("seed %d: %d bytes and %d rows, want %d and %d", seed, len(chunk), chunk.Rows(), size, b.Len())
		}
		columns := r.Perm(len(everyKind))[:r.IntN(len(everyKind)+1)]
		want := &Batch{Cols: b.Pick(nil, columns), Weights: b.Weights}
		got := NewBatch(want.Types())
		if err := chunk.Decode(got, columns); err != nil || !slices.Equal(rowsOf(got), rowsOf(want)) {
			t.Fatalf("seed %d: columns %v differ (%v)", seed, columns, err)
		}
	}
}

func TestWritingToADecodedVectorLeavesTheChunkAlone(t *testing.T) {
	b := randomBatch(rand.New(rand.NewPCG(1, 0)), 50)
	chunk := AppendChunk(nil, b)
	before := bytes.Clone(chunk)
	for _, empty := range []func(){b.Reset, func() { b.Truncate(1) }, func() {}} {
		if err := chunk.Decode(b, nil); err != nil {
			t.Fatal(err)
		}
		empty()
		b.Cols[4].AppendString("xxxx")
		if !bytes.Equal(chunk, before) {
			t.Fatal("the chunk changed")
		}
	}
}

func FuzzChunk(f *testing.F) {
	f.Add([]byte(AppendChunk(nil, randomBatch(rand.New(rand.NewPCG(1, 0)), 5))))
	f.Fuzz(func(t *testing.T, data []byte) {
		b := NewBatch(everyKind)
		if len(data) < chunkHeaderBytes || Chunk(data).Rows() > BatchRows || Chunk(data).Decode(b, nil) != nil {
			return
		}
		again := NewBatch(everyKind)
		if err := AppendChunk(nil, b).Decode(again, nil); err != nil || !slices.Equal(rowsOf(again), rowsOf(b)) {
			t.Fatalf("what was decoded does not survive a second trip (%v)", err)
		}
	})
}

func TestDigestDependsOnNetChangesAlone(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		b := randomBatch(r, 1+r.IntN(100))
		var whole, pieces Digest
		whole.Add(b)
		one := NewBatch(everyKind)
		for _, i := range r.Perm(b.Len()) {
			one.Reset()
			one.AppendFrom(b, i, b.Weights[i]+1)
			one.AppendFrom(b, i, -1)
			pieces.Add(one)
		}
		if whole.Sum != pieces.Sum {
			t.Fatalf("seed %d: the digests differ", seed)
		}
		one.Truncate(1)
		one.Weights[0] = 1
		if pieces.Add(one); whole.Sum == pieces.Sum {
			t.Fatalf("seed %d: one more row left the digest alone", seed)
		}
	}
}

func TestKeysSortAsValuesDo(t *testing.T) {
	compare := []func(v *Vector, i, j int) int{
		func(v *Vector, i, j int) int { return cmp.Compare(v.Ints[i], v.Ints[j]) },
		func(v *Vector, i, j int) int { return -cmp.Compare(-v.Floats[i], -v.Floats[j]) }, // NaN last
		func(v *Vector, i, j int) int { return v.Decimals[i].Compare(v.Decimals[j]) },
		func(v *Vector, i, j int) int { return v.Spans[i].Compare(v.Spans[j]) },
		func(v *Vector, i, j int) int { return bytes.Compare(v.Bytes(i), v.Bytes(j)) },
	}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		order := Order{Desc: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
		for c, v := range randomBatch(r, 2).Cols {
			want, flip := compare[c](v, 0, 1), order.Desc
			if v.Nulls.Any() {
				want, flip = cmp.Compare(v.Nulls[0]&1, v.Nulls[0]>>1), order.NullsFirst
			}
			if flip {
				want = -want
			}
			if got := bytes.Compare(v.AppendOrderedKey(nil, 0, order), v.AppendOrderedKey(nil, 1, order)); got != want {
				t.Fatalf("seed %d, %s, %+v: keys compare %d, want %d", seed, v.Type, order, got, want)
			}
			if back := New(v.Type); v.Type.Canonical() {
				if rest := back.DecodeKey(v.AppendKey(nil, 0)); len(rest) > 0 || !bytes.Equal(back.AppendValue(nil, 0), v.AppendValue(nil, 0)) {
					t.Fatalf("seed %d, %s: the key does not decode to its value", seed, v.Type)
				}
			}
		}
	}
}

func TestCopiesAgree(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		b := randomBatch(r, 1+r.IntN(200))
		from := r.IntN(b.Len())
		ranged, gathered, decoded := b.Clone(), b.Clone(), b.Clone()
		ranged.AppendRange(b, from, b.Len())
		for i := from; i < b.Len(); i++ {
			gathered.Gather(b, []uint32{uint32(i)})
			DecodeRow(decoded.Cols, AppendRow(nil, b.Cols, i))
			decoded.Weights = append(decoded.Weights, b.Weights[i])
		}
		want := append(rowsOf(b), rowsOf(b)[from:]...)
		for _, got := range []*Batch{ranged, gathered, decoded} {
			if !slices.Equal(rowsOf(got), want) {
				t.Fatalf("seed %d: a copy differs", seed)
			}
		}
	}
}

func BenchmarkChunk(b *testing.B) {
	batch := randomBatch(rand.New(rand.NewPCG(1, 0)), BatchRows)
	chunk := AppendChunk(nil, batch)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			chunk = AppendChunk(chunk[:0], batch)
		}
	})
	b.Run("decode", func(b *testing.B) {
		out := NewBatch(everyKind)
		for b.Loop() {
			if err := chunk.Decode(out, nil); err != nil {
				b.Fatal(err)
			}
		}
	})
}
