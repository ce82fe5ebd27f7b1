package agg

import (
	"encoding/binary"
	"slices"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// ranker turns the operands of a call into ranks: bytes that sort in the call's
// order, then by its arguments, then by their spellings, such as 1.0 and 1.00.
//
// A rank is the keys of the ORDER BY columns and of the arguments, then the exact
// form of the arguments unless they are canonical. It ends with the length of the
// part that gives the arguments back, unless that part is all of it.
type ranker struct {
	order     []plan.SortKey
	canonical bool
}

func newRanker(call plan.AggregateCall) ranker {
	return ranker{call.OrderBy, !slices.ContainsFunc(call.ArgTypes, func(t types.Type) bool { return !t.Canonical() })}
}

func (r ranker) onlyKeys() bool { return r.canonical && len(r.order) == 0 }

// append appends the rank of row i. The operands are the arguments, then the
// ORDER BY columns.
func (r ranker) append(dst []byte, operands []*vec.Vector, i int) []byte {
	args := operands[:len(operands)-len(r.order)]
	for j, key := range r.order {
		dst = operands[len(args)+j].AppendOrderedKey(dst, i, key.Order)
	}
	start := len(dst)
	if dst = vec.AppendKey(dst, args, i); r.onlyKeys() {
		return dst
	}
	if !r.canonical {
		start = len(dst)
		dst = vec.AppendRow(dst, args, i)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
}

func (r ranker) argsStart(rank []byte) int {
	if r.onlyKeys() {
		return 0
	}
	end := len(rank) - 4
	return end - int(binary.BigEndian.Uint32(rank[end:]))
}

// key returns the start of a rank, which all spellings of its values share.
func (r ranker) key(rank []byte) []byte {
	if r.canonical {
		return rank
	}
	return rank[:r.argsStart(rank)]
}

// decode appends the first arguments of a rank, one to each of args.
func (r ranker) decode(rank []byte, args ...*vec.Vector) {
	rank = rank[r.argsStart(rank):]
	if !r.canonical {
		vec.DecodeRow(args, rank)
		return
	}
	for _, v := range args {
		rank = v.DecodeKey(rank)
	}
}
