package agg

import (
	"bytes"
	"encoding/binary"
	"math"

	"freshet/planner/plan"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func takesLeast(call plan.AggregateCall) bool {
	return call.Func == "min" || call.Func == "first_value"
}

// newExtreme returns min, max, first_value or last_value over rows that are never
// retracted. Where they can be, an extremeKeeper keeps all values.
func newExtreme(call plan.AggregateCall) Accumulator {
	least := takesLeast(call)
	if kind := call.Result.Kind(); call.Ordered() || kind != types.KindInt && kind != types.KindFloat {
		return &rankExtreme{ranks: newRanker(call), least: least}
	}
	if least {
		return &wordExtreme{flip: -1}
	}
	return &wordExtreme{}
}

// wordExtreme is min or max over values that map to an int64 in order. It keeps
// the greatest, and turns the order around by flipping all bits.
type wordExtreme struct {
	cells[bestWord]
	flip  int64
	words []int64
}

type bestWord struct {
	word int64
	seen bool
}

func (b *bestWord) offer(word int64) {
	if word > b.word || !b.seen {
		*b = bestWord{word, true}
	}
}

// orderFloat maps the bits of a float to an int64 in order, and back.
func orderFloat(word int64) int64 { return word ^ word>>63&math.MaxInt64 }

func (e *wordExtreme) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	words := args[0].Ints
	if args[0].Type.Kind() == types.KindFloat {
		words = e.words[:0]
		for _, f := range args[0].Floats {
			if math.IsNaN(f) {
				f = math.NaN() // which is positive, and so sorts last
			}
			words = append(words, orderFloat(int64(math.Float64bits(f))))
		}
		e.words = words
	}
	best, flip, words, weights := e.of, e.flip, words[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		if weights[i] != 0 {
			best[slot].offer(words[i] ^ flip)
		}
	}
}

func (e *wordExtreme) AppendState(dst []byte, slot uint32) []byte {
	if !e.of[slot].seen {
		return append(dst, 0)
	}
	return binary.AppendVarint(append(dst, 1), e.of[slot].word)
}

func (e *wordExtreme) Merge(slot uint32, src []byte) []byte {
	if src[0] == 0 {
		return src[1:]
	}
	word, rest := takeVarint(src[1:])
	e.of[slot].offer(word)
	return rest
}

func (e *wordExtreme) Size() int { return 16 * len(e.of) }

func (e *wordExtreme) Results(out *vec.Vector, slots []uint32, _ *[]fn.RowError) {
	out.Resize(len(slots))
	float := out.Type.Kind() == types.KindFloat
	for i, slot := range slots {
		best := e.of[slot]
		if !best.seen {
			out.Nulls.Set(i)
		}
		if float {
			out.Floats[i] = math.Float64frombits(uint64(orderFloat(best.word ^ e.flip)))
		} else {
			out.Ints[i] = best.word ^ e.flip
		}
	}
}

// rankExtreme is an extreme of any type, in any order. It keeps the best rank,
// which is empty before the first.
type rankExtreme struct {
	best  [][]byte // slots beyond the length keep their memory for reuse
	bytes int
	ranks ranker
	least bool
	rank  []byte
}

func (e *rankExtreme) Grow(n int) {
	for slot := len(e.best); slot < n; slot++ {
		if slot == cap(e.best) {
			e.best = append(e.best, nil)
		}
		e.best = e.best[:slot+1]
		e.best[slot] = e.best[slot][:0]
	}
}

func (e *rankExtreme) Reset() {
	if e.bytes > vec.BatchBytes {
		clear(e.best)
	}
	e.best, e.bytes = e.best[:0], 0
}

func (e *rankExtreme) Clear(slot uint32) {
	e.bytes -= len(e.best[slot])
	e.best[slot] = e.best[slot][:0]
}

func (e *rankExtreme) offer(slot uint32, rank []byte) {
	if best := e.best[slot]; len(best) == 0 || bytes.Compare(rank, best) < 0 == e.least {
		e.bytes += len(rank) - len(best)
		e.best[slot] = append(best[:0], rank...)
	}
}

func (e *rankExtreme) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	for i, slot := range slots {
		if weights[i] != 0 {
			e.rank = e.ranks.append(e.rank[:0], args, i)
			e.offer(slot, e.rank)
		}
	}
}

func (e *rankExtreme) AppendState(dst []byte, slot uint32) []byte {
	return appendBytes(dst, e.best[slot])
}

func (e *rankExtreme) Merge(slot uint32, src []byte) []byte {
	rank, rest := takeBytes(src)
	if len(rank) > 0 {
		e.offer(slot, rank)
	}
	return rest
}

func (e *rankExtreme) Size() int { return 24*len(e.best) + e.bytes }

func (e *rankExtreme) Results(out *vec.Vector, slots []uint32, _ *[]fn.RowError) {
	for _, slot := range slots {
		if rank := e.best[slot]; len(rank) > 0 {
			e.ranks.decode(rank, out)
		} else {
			out.AppendNull()
		}
	}
}
