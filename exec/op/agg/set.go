package agg

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Set holds the states of all calls of an aggregation, for many groups. A
// group's state is its number of rows, the state of each call, and, if equal
// keys can print differently, a count of each spelling of its key.
//
// A partial Set holds changes, which can be merged in any order. A total Set
// holds all rows of its groups, and has results. They differ only for a call
// that keeps values: a partial state lists them, while those of a total lie in
// a table. Without such a call, a state of one kind is also one of the other.
type Set struct {
	spec      *plan.Combine
	rows      *count
	calls     []folder
	results   []Accumulator // of a total Set: the same as calls
	spellings *bag          // nil if the key is canonical
	parts     []folder      // all of the above, in the order of a state

	strict []int // the strictArgs of each call

	renew func() (*Set, error)
	peak  int // the largest Size at a Reset

	args    []*vec.Vector
	weights []int64
	state   []byte
}

// NewPartial returns an empty partial Set for groups with the given key types.
func NewPartial(spec *plan.Combine, key []types.Type) (*Set, error) {
	return newSet(spec, key, true)
}

// NewTotal returns an empty total Set for groups with the given key types.
func NewTotal(spec *plan.Combine, key []types.Type) (*Set, error) {
	return newSet(spec, key, false)
}

func newSet(spec *plan.Combine, key []types.Type, partial bool) (*Set, error) {
	s := &Set{spec: spec, rows: &count{}, renew: func() (*Set, error) { return newSet(spec, key, partial) }}
	for _, call := range spec.Calls {
		s.strict = append(s.strict, strictArgs(call))
		if partial && spec.KeepsValues(call) {
			s.calls = append(s.calls, &bag{encode: newRanker(call).append})
			continue
		}
		a, err := totalOf(spec, call)
		if err != nil {
			return nil, err
		}
		s.calls, s.results = append(s.calls, a), append(s.results, a)
	}
	s.parts = append([]folder{s.rows}, s.calls...)
	if slices.ContainsFunc(key, func(t types.Type) bool { return !t.Canonical() }) {
		s.spellings = &bag{encode: vec.AppendRow}
		s.parts = append(s.parts, s.spellings)
	}
	return s, nil
}

// totalOf returns what holds the state of a call for all rows of its groups.
func totalOf(spec *plan.Combine, call plan.AggregateCall) (Accumulator, error) {
	if spec.KeepsValues(call) && (call.Extreme() || call.Ordered()) {
		return &answers{}, nil
	}
	return newAccumulator(call)
}

// Grow adds empty slots until there are at least n. It adds a few more, so that
// growing by one slot at a time stays cheap.
func (s *Set) Grow(n int) {
	const spare = 32
	if n > len(s.rows.of) {
		for _, p := range s.parts {
			p.Grow(n + spare)
		}
	}
}

// Reset removes all slots. It keeps the memory unless little of it was in use.
func (s *Set) Reset() {
	const alwaysKeptBytes = 4 << 20
	size := s.Size()
	if s.peak = max(s.peak, size); s.peak > alwaysKeptBytes && size < s.peak/16 {
		fresh, _ := s.renew() // it made s, so it does not fail
		*s = *fresh
	}
	for _, p := range s.parts {
		p.Reset()
	}
}

// Clear empties one slot.
func (s *Set) Clear(slot uint32) {
	for _, p := range s.parts {
		p.Clear(slot)
	}
}

// Size returns about how many bytes the slots hold.
func (s *Set) Size() (bytes int) {
	for _, p := range s.parts {
		bytes += p.Size()
	}
	return bytes
}

// Rows returns the sum of the weights of a slot's rows.
func (s *Set) Rows(slot uint32) int64 { return s.rows.of[slot] }

// Add folds row i of the Combine's input into slots[i] of a partial Set.
func (s *Set) Add(slots []uint32, in *vec.Batch) {
	s.rows.Add(slots, nil, in.Weights)
	for i, call := range s.spec.Calls {
		s.args = in.Pick(s.args[:0], call.Args)
		weights := s.counted(in, call.Filter, s.args[:s.strict[i]])
		for _, key := range call.OrderBy {
			s.args = append(s.args, in.Cols[key.Column])
		}
		s.calls[i].Add(slots, s.args, weights)
	}
	if s.spellings != nil {
		s.args = in.Pick(s.args[:0], s.spec.Group)
		s.spellings.Add(slots, s.args, in.Weights)
	}
}

// counted returns the weights of in, with 0 for the rows that a call skips.
func (s *Set) counted(in *vec.Batch, filterColumn *int, strict []*vec.Vector) []int64 {
	if filterColumn == nil && !slices.ContainsFunc(strict, func(v *vec.Vector) bool { return v.Nulls.Any() }) {
		return in.Weights
	}
	weights := append(s.weights[:0], in.Weights...)
	s.weights = weights
	skipNulls := func(v *vec.Vector) {
		for i := range v.Nulls.All() {
			weights[i] = 0
		}
	}
	if filterColumn != nil {
		filter := in.Cols[*filterColumn]
		for i, keep := range filter.Ints[:len(weights)] {
			weights[i] &= -keep
		}
		skipNulls(filter)
	}
	for _, arg := range strict {
		skipNulls(arg)
	}
	return weights
}

// AppendState appends the state of a slot.
func (s *Set) AppendState(dst []byte, slot uint32) []byte {
	for _, p := range s.parts {
		dst = p.AppendState(dst, slot)
	}
	return dst
}

// Merge folds a state into a slot.
func (s *Set) Merge(slot uint32, state []byte) {
	for _, p := range s.parts {
		state = p.Merge(slot, state)
	}
}

// MergeCalls folds in a partial state that has only the given calls. Unless it
// is of the main input, its number of rows and its spellings do not count.
func (s *Set) MergeCalls(slot uint32, state []byte, calls []int, main bool) {
	rows, state := takeVarint(state)
	for _, call := range calls {
		state = s.calls[call].Merge(slot, state)
	}
	if !main {
		return
	}
	if s.rows.of[slot] += rows; s.spellings != nil {
		s.spellings.Merge(slot, state)
	}
}

// Counts fills counts from a partial state whose calls are all count.
func Counts(counts []int64, state []byte) {
	_, state = takeVarint(state)
	for i := range counts {
		counts[i], state = takeVarint(state)
	}
}

// DecodeKey appends the key of the group in a slot to cols. Of several live
// spellings it takes the one whose exact form is least.
func (s *Set) DecodeKey(cols []*vec.Vector, slot uint32, key []byte) {
	if s.spellings != nil {
		vec.DecodeRow(cols, s.spellings.least(slot))
		return
	}
	for _, c := range cols {
		key = c.DecodeKey(key)
	}
}

// Results fills cols, which are empty, with the result of each call for slots of
// a total Set. It appends to failed the first error of each row, in row order.
func (s *Set) Results(cols []*vec.Vector, slots []uint32, failed []fn.RowError) []fn.RowError {
	for i, a := range s.results {
		a.Results(cols[i], slots, &failed)
	}
	slices.SortStableFunc(failed, func(a, b fn.RowError) int { return a.Row - b.Row })
	return slices.CompactFunc(failed, func(a, b fn.RowError) bool { return a.Row == b.Row })
}
