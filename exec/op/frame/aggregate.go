package frame

import (
	"encoding/binary"

	"freshet/exec/op/agg"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// aggregate is an aggregate function over frames. It makes a state of each row,
// and from then on only merges states, so it needs nothing of a function that a
// two-phase aggregation does not. A list is ordered by the rows' positions.
type aggregate struct {
	*window
	call   plan.AggregateCall
	strict int // how many leading arguments must not be NULL

	singles       states // by row
	before, after slider // the two sides of what a frame excludes
	prefix        slider // all rows before one, for its carry

	batch   agg.Accumulator // a slot for each of some rows
	args    []*vec.Vector   // then, for a list, the positions
	slots   []uint32
	weights []int64
}

// states is a list of accumulator states.
type states struct {
	data []byte
	ends []int // starts with 0
}

func (s *states) reset() { s.data, s.ends = s.data[:0], append(s.ends[:0], 0) }

func (s *states) add(a agg.Accumulator, slot uint32) {
	s.data = a.AppendState(s.data, slot)
	s.ends = append(s.ends, len(s.data))
}

func (s *states) at(i int) []byte { return s.data[s.ends[i]:s.ends[i+1]] }

func newAggregate(w *window, call plan.AggregateCall) (_ function, err error) {
	if call.Distinct || len(call.OrderBy) > 0 {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "aggregate DISTINCT and ORDER BY are not implemented for window functions").
			WithHint("Remove duplicates in a subquery, and order the rows in the OVER clause.")
	}
	a := &aggregate{window: w, call: call}
	for _, t := range call.ArgTypes {
		a.args = append(a.args, vec.New(t))
	}
	if call.Ordered() {
		a.before.listing, a.after.listing = true, true
		call.OrderBy, a.args = []plan.SortKey{{}}, append(a.args, vec.New(types.Of(types.Int8)))
	}
	for _, into := range []*agg.Accumulator{&a.batch, &a.before.fold, &a.after.fold, &a.prefix.fold} {
		if *into, a.strict, err = agg.New(call); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *aggregate) begin(carry []byte) []byte {
	var carried []byte
	if a.start.unbounded && len(carry) > 0 {
		size := binary.LittleEndian.Uint32(carry)
		carried, carry = carry[4:][:size], carry[4:][size:]
	}
	a.singles.reset()
	for from := 0; from < a.len(); from += vec.BatchRows {
		a.addSingles(from, min(from+vec.BatchRows, a.len()))
	}
	a.before.begin(&a.singles, carried)
	a.prefix.begin(&a.singles, carried)
	a.after.begin(&a.singles, nil)
	return carry
}

func (a *aggregate) addSingles(from, to int) {
	a.slots, a.weights = a.slots[:0], a.weights[:0]
	for i := from; i < to; i++ {
		a.slots, a.weights = append(a.slots, uint32(i-from)), append(a.weights, 1)
	}
	if a.call.Filter != nil {
		filter := a.cols[*a.call.Filter]
		for i := from; i < to; i++ {
			if filter.Ints[i] == 0 || filter.IsNull(i) {
				a.weights[i-from] = 0
			}
		}
	}
	for j, column := range a.call.Args {
		a.args[j].Reset()
		a.args[j].AppendRange(a.cols[column], from, to)
	}
	for _, arg := range a.args[:a.strict] {
		for i := range arg.Nulls.All() {
			a.weights[i] = 0
		}
	}
	for _, positions := range a.args[len(a.call.Args):] {
		positions.Resize(to - from)
		for i := range positions.Ints {
			positions.Ints[i] = a.rowsBefore + int64(from+i)
		}
	}
	a.batch.Reset()
	a.batch.Grow(to - from)
	a.batch.Add(a.slots, a.args, a.weights)
	for _, slot := range a.slots {
		a.singles.add(a.batch, slot)
	}
}

func (a *aggregate) appendCarry(dst []byte, i int) []byte {
	if !a.start.unbounded {
		return dst
	}
	a.prefix.moveTo(span{0, i})
	start := len(dst)
	dst = a.prefix.fold.AppendState(append(dst, 0, 0, 0, 0), 0)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func (a *aggregate) results(out *vec.Vector, from, to int, failed *[]fn.RowError) {
	a.batch.Reset()
	a.batch.Grow(to - from)
	a.slots = a.slots[:0]
	var last extent
	var slot uint32
	for i := from; i < to; i++ {
		if e := a.extent(i); i == from || e != last {
			last, slot = e, uint32(i-from)
			a.before.mergeInto(a.batch, slot, e[0])
			if e[1].len() > 0 {
				a.batch.Merge(slot, a.singles.at(e[1].from))
			}
			if e[2].len() > 0 {
				a.after.mergeInto(a.batch, slot, e[2])
			}
		}
		a.slots = append(a.slots, slot)
	}
	a.batch.Results(out, a.slots, failed)
}

// slider folds a span of rows that moves forwards, without ever taking a row out
// of a state. The rows from middle on are folded into one state. For each earlier
// one it keeps the state of the rows from there to middle, and when those run out
// it moves middle to the end of the span.
type slider struct {
	span
	middle   int
	fold     agg.Accumulator // one slot
	suffixes states          // counted backwards from middle

	// listing is set if a state lists its rows. Suffixes would then take quadratic
	// memory and save no time, so each span is folded anew.
	listing bool

	singles *states
	carried []byte // the state of the rows before the stretch, if every span holds them
	state   []byte
}

func (s *slider) begin(singles *states, carried []byte) {
	s.singles, s.carried = singles, carried
	s.restart(0)
}

func (s *slider) restart(at int) {
	s.span, s.middle = span{at, at}, at
	if s.clear(); len(s.carried) > 0 {
		s.fold.Merge(0, s.carried)
	}
}

func (s *slider) clear() {
	s.fold.Reset()
	s.fold.Grow(1)
}

func (s *slider) moveTo(next span) {
	switch {
	case next.from < s.from || next.to < s.to || next.from > s.to || s.listing && next.from > s.from:
		s.restart(next.from)
	case next.from > s.middle:
		s.suffixes.reset()
		for i := range s.to - next.from {
			s.clear()
			if s.fold.Merge(0, s.singles.at(s.to-1-i)); i > 0 {
				s.fold.Merge(0, s.suffixes.at(i-1))
			}
			s.suffixes.add(s.fold, 0)
		}
		s.clear()
		s.middle = s.to
	}
	for i := s.to; i < next.to; i++ {
		s.fold.Merge(0, s.singles.at(i))
	}
	s.span = next
}

// mergeInto folds the rows of a span into a slot.
func (s *slider) mergeInto(a agg.Accumulator, slot uint32, rows span) {
	if s.moveTo(rows); s.from < s.middle {
		a.Merge(slot, s.suffixes.at(s.middle-1-s.from))
	}
	s.state = s.fold.AppendState(s.state[:0], 0)
	a.Merge(slot, s.state)
}
