package agg

import (
	"encoding/binary"

	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// answers is the total state of a call whose keeper reads the result off its
// values: that result, or the error in its place, and a memo for the keeper.
// Merging a state replaces the one before it.
type answers struct {
	at   cells[extent]
	data []byte
}

type extent struct{ start, end int }

// A state is empty for a NULL without a memo. Otherwise it is the memo, then a
// tag and what that announces.
const (
	tagResult = iota // its exact form
	tagError         // its code, message and detail
)

func (a *answers) Grow(n int)        { a.at.Grow(n) }
func (a *answers) Clear(slot uint32) { a.at.Clear(slot) }
func (a *answers) Size() int         { return 16*len(a.at.of) + len(a.data) }

func (a *answers) Reset() {
	a.at.Reset()
	a.data = a.data[:0]
}

func (a *answers) Add([]uint32, []*vec.Vector, []int64) {
	panic("agg: a call that keeps values takes rows only through an Applier")
}

func (a *answers) state(slot uint32) []byte { return a.data[a.at.of[slot].start:a.at.of[slot].end] }

func (a *answers) AppendState(dst []byte, slot uint32) []byte { return appendBytes(dst, a.state(slot)) }

func (a *answers) Merge(slot uint32, src []byte) []byte {
	state, rest := takeBytes(src)
	a.data = append(a.data, state...)
	a.at.of[slot] = extent{len(a.data) - len(state), len(a.data)}
	return rest
}

// set answers with the only value of result, or with err if there is one.
func (a *answers) set(slot uint32, result *vec.Vector, err error, memo []byte) {
	start := len(a.data)
	a.data = append(binary.AppendUvarint(a.data, uint64(len(memo))), memo...)
	if err == nil {
		a.data = result.AppendValue(append(a.data, tagResult), 0)
	} else {
		cause := sql.AsError(err)
		a.data = append(a.data, tagError)
		for _, field := range []string{string(cause.Code), cause.Message, cause.Detail} {
			a.data = appendBytes(a.data, []byte(field))
		}
	}
	a.at.of[slot] = extent{start, len(a.data)}
}

// setRank answers with the value of a rank, or NULL if that is empty.
func (a *answers) setRank(slot uint32, ranks ranker, rank []byte, scratch *vec.Vector) {
	if a.Clear(slot); len(rank) > 0 {
		scratch.Reset()
		ranks.decode(rank, scratch)
		a.set(slot, scratch, nil, nil)
	}
}

func (a *answers) memo(slot uint32) (memo []byte) {
	if state := a.state(slot); len(state) > 0 {
		memo, _ = takeBytes(state)
	}
	return memo
}

func (a *answers) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	for _, slot := range slots {
		state := a.state(slot)
		if len(state) == 0 {
			out.AppendNull()
			continue
		}
		if _, state = takeBytes(state); state[0] == tagResult {
			out.DecodeValue(state[1:])
			continue
		}
		code, state := takeBytes(state[1:])
		message, state := takeBytes(state)
		detail, _ := takeBytes(state)
		fail(out, failed, sql.Errorf(sql.Code(code), sql.NoPos, "%s", message).WithDetail("%s", detail))
	}
}
