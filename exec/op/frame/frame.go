// Package frame evaluates window functions over a stretch: some consecutive rows
// of one partition, in order. It keeps nothing from one stretch to the next.
//
// A row's results depend on the rows that lie within Evaluator.Back before it and
// within Evaluator.Ahead after it, and they are right if the stretch holds those.
// Functions that look back to the start of the partition need not see it: a carry
// sums up all that precedes a row, and a later stretch can start there.
//
// A pass over a stretch merges a constant number of states per row, whatever the
// size of the frames.
package frame

import (
	"bytes"
	"encoding/binary"
	"slices"

	"freshet/planner/plan"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// function is one window call.
type function interface {
	// begin starts a stretch. It takes its part from the start of carry, which is
	// empty at the start of a partition.
	begin(carry []byte) (rest []byte)
	// results appends the results of the rows [from, to) to out, which is empty.
	results(out *vec.Vector, from, to int, failed *[]fn.RowError)
	// appendCarry appends what it must know of the rows before row i.
	appendCarry(dst []byte, i int) []byte
}

// memoryless is the part of a function that needs no carry.
type memoryless struct{}

func (memoryless) begin(carry []byte) []byte            { return carry }
func (memoryless) appendCarry(dst []byte, _ int) []byte { return dst }

// stretch is the rows at hand, one for each copy.
type stretch struct {
	cols     []*vec.Vector
	groupOf  []int    // by row: its group of peers
	starts   []int    // by group: its first row; then the number of rows
	peerKeys [][]byte // by group

	// What precedes the first row in its partition: rows, those of them that are
	// not its peers, and the groups of those.
	rowsBefore, rankedBefore, groupsBefore int64
}

func (s *stretch) len() int { return len(s.groupOf) }

// ranked returns the number of rows in the partition that sort before row i's peers.
func (s *stretch) ranked(i int) int64 {
	if g := s.groupOf[i]; g > 0 {
		return s.rowsBefore + int64(s.starts[g])
	}
	return s.rankedBefore
}

// Evaluator computes the calls of an Over. It belongs to one goroutine.
type Evaluator struct {
	// Back and Ahead are how far a row's results look, apart from the carry.
	Back, Ahead Reach
	// Running is set if they also depend on all earlier rows.
	Running bool
	// ChunkRows is how many rows to ask Results for at most, to bound its memory.
	ChunkRows int

	stretch
	functions []function
}

// New returns an evaluator for rows of the given types. It evaluates the calls'
// offsets, and fails as PostgreSQL does if one is out of range.
func New(spec *plan.Over, columns []types.Type, env *fn.Env) (*Evaluator, error) {
	e := &Evaluator{ChunkRows: vec.BatchRows / 8}
	b := builder{e, spec, columns, env}
	for _, call := range spec.Calls {
		f, err := b.function(call)
		if err != nil {
			return nil, err
		}
		e.functions = append(e.functions, f)
	}
	return e, nil
}

// Carries reports whether a stretch may have to start from a carry. If not, every
// stretch that holds enough rows can start without one.
func (e *Evaluator) Carries() bool { return e.Running && !e.Ahead.all }

// Reset starts to lay out a new stretch.
func (e *Evaluator) Reset() {
	clear(e.peerKeys)
	e.groupOf, e.starts, e.peerKeys = e.groupOf[:0], e.starts[:0], e.peerKeys[:0]
}

// Add appends some rows to the stretch. It keeps their sorted.PeerKey.
func (e *Evaluator) Add(peerKey []byte, rows int) {
	if g := len(e.peerKeys); g == 0 || !bytes.Equal(peerKey, e.peerKeys[g-1]) {
		e.starts, e.peerKeys = append(e.starts, e.len()), append(e.peerKeys, peerKey)
	}
	for range rows {
		e.groupOf = append(e.groupOf, len(e.peerKeys)-1)
	}
}

// Begin ends the layout. Cols holds the rows that were added, and carry is that
// of the first, or empty. Both must stay as they are until the next Reset.
func (e *Evaluator) Begin(cols []*vec.Vector, carry []byte) {
	e.cols, e.starts = cols, append(e.starts, e.len())
	for _, count := range []*int64{&e.rowsBefore, &e.rankedBefore, &e.groupsBefore} {
		n, size := binary.Uvarint(carry)
		*count, carry = int64(n), carry[size:]
	}
	for _, f := range e.functions {
		carry = f.begin(carry)
	}
}

// Results fills cols, which are empty, with each call's results for the rows
// [from, to). It appends to failed the first error of each row, counted from
// from, in row order. It is fastest if the rows ascend from call to call.
func (e *Evaluator) Results(cols []*vec.Vector, from, to int, failed []fn.RowError) []fn.RowError {
	for i, f := range e.functions {
		f.results(cols[i], from, to, &failed)
	}
	slices.SortStableFunc(failed, func(a, b fn.RowError) int { return a.Row - b.Row })
	return slices.CompactFunc(failed, func(a, b fn.RowError) bool { return a.Row == b.Row })
}

// AppendCarry appends the carry of row i, which depends only on that row and
// those before it. It is fastest if i ascends from call to call.
func (e *Evaluator) AppendCarry(dst []byte, i int) []byte {
	for _, count := range []int64{e.rowsBefore + int64(i), e.ranked(i), e.groupsBefore + int64(e.groupOf[i])} {
		dst = binary.AppendUvarint(dst, uint64(count))
	}
	for _, f := range e.functions {
		dst = f.appendCarry(dst, i)
	}
	return dst
}
