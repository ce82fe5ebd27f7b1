package op

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"freshet/exec/op/bag"
	"freshet/exec/op/timed"
	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// timeJoin is what the joins in time share. They hold an epoch's rows until it
// ends, and then probe with a batch at a time: its rows are paired, key by key,
// with stored rows of the other side, each of which is decoded once.
type timeJoin struct {
	Config
	sides  [2]*timeSide
	output *joinOutput

	// The batch at hand, its side, and which of its rows have a match.
	batch    *vec.Batch
	probing  int
	matched  []bool
	rowBytes int // on average
}

// timeSide is one input of a timeJoin.
type timeSide struct {
	*joinSide
	held   *heldRows
	groups keyGroups
	picked []*vec.Vector
}

func (j *timeJoin) init(c Config, spec *plan.Join) (err error) {
	j.Config = c
	for side := range j.sides {
		in := newJoinInput(&c, spec, side)
		j.sides[side] = &timeSide{joinSide: newJoinSide(in), held: newHeldRows(in.types), groups: keyGroups{grouper: newGrouper(in.keyTypes(), false)}}
	}
	if j.output, err = newJoinOutput(&j.Config, spec); err == nil && j.sides[leftSide].watched() {
		j.output.matched = j.noteMatches
	}
	return err
}

func (j *timeJoin) Push(input int, in *vec.Batch, _ Emitter) error {
	j.sides[input].held.add(in)
	return nil
}

// begin makes b the batch at hand.
func (j *timeJoin) begin(side int, b *vec.Batch) {
	j.batch, j.probing, j.rowBytes = b, side, b.Size()/b.Len()
	j.matched = slices.Grow(j.matched[:0], b.Len())[:b.Len()]
	clear(j.matched)
	j.output.sources[side], j.output.sources[1-side] = b.Cols, j.sides[1-side].decoded
}

func (j *timeJoin) noteMatches(pairs *joinRows) {
	for _, row := range pairs.rows[j.probing] {
		j.matched[row] = true
	}
}

// decode makes a stored row of the other side ready to be paired.
func (j *timeJoin) decode(key, payload []byte) (row uint32) {
	s := j.sides[1-j.probing]
	s.decode(key, &bag.Row{Name: payload})
	return uint32(s.decodedRows - 1)
}

// release emits all that refers to decoded rows, and forgets them.
func (j *timeJoin) release() error {
	err := j.output.flush()
	j.sides[1-j.probing].forgetDecoded()
	return err
}

// meet pairs some rows of the batch at hand with one stored row.
func (j *timeJoin) meet(rows []uint32, key, payload []byte, weight int64) error {
	stored := j.decode(key, payload)
	for _, row := range rows {
		if err := j.output.pair(j.probing, row, stored, j.batch.Weights[row], weight, j.rowBytes+len(payload)); err != nil {
			return err
		}
	}
	if j.sides[1-j.probing].decodedFull() {
		return j.release()
	}
	return nil
}

// finish ends the batch at hand, and emits those of its rows that stand alone.
// It passes over the rows whose fate is still open.
func (j *timeJoin) finish(open vec.Bitmap) error {
	s := j.sides[j.probing]
	if err := j.release(); err != nil || !s.watched() {
		return err
	}
	for row, matched := range j.matched {
		if !s.emits(matched) || open.Has(row) {
			continue
		}
		if err := j.output.single(j.probing, uint32(row), matched, j.batch.Weights[row], j.rowBytes); err != nil {
			return err
		}
	}
	return j.output.flush()
}

// bindPayload prepares the encoder for the rows of b.
func (s *timeSide) bindPayload(b *vec.Batch) {
	s.picked = b.Pick(s.picked[:0], s.payload)
	s.encoder.Bind(s.picked)
}

// passed reports whether a watermark rules out any later row at a time.
func passed(watermark types.EventTime, time int64) bool {
	return time < int64(watermark) || watermark == types.EndOfTime
}

// takePassed takes from an agenda the rows whose times a watermark has passed.
func takePassed(a *timed.Agenda, watermark types.EventTime, visit func(*timed.Row) error) error {
	if watermark == types.NoWatermark {
		return a.Flush()
	}
	_, err := a.Take(int64(watermark.Shift(-1)), visit)
	return err
}

// heldRows is the rows of one input in one epoch, in batches of at most
// vec.BatchRows. The collector takes back what an idle view no longer uses.
type heldRows struct {
	batches []*vec.Batch
	rows    int
	spare   sync.Pool
}

func newHeldRows(columns []types.Type) *heldRows {
	return &heldRows{spare: sync.Pool{New: func() any { return vec.NewBatch(columns) }}}
}

func (h *heldRows) add(in *vec.Batch) {
	h.rows += in.Len()
	for from := 0; from < in.Len(); {
		if len(h.batches) == 0 || h.batches[len(h.batches)-1].Full() {
			b, _ := h.spare.Get().(*vec.Batch)
			h.batches = append(h.batches, b)
		}
		last := h.batches[len(h.batches)-1]
		to := min(in.Len(), from+vec.BatchRows-last.Len())
		last.AppendRange(in, from, to)
		from = to
	}
}

// each visits the batches, and stops at the first error.
func (h *heldRows) each(visit func(*vec.Batch) error) error {
	for _, b := range h.batches {
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldRows) reset() {
	for _, b := range h.batches {
		b.Reset()
		h.spare.Put(b)
	}
	clear(h.batches)
	h.batches, h.rows = h.batches[:0], 0
}

// keyGroups is the rows of a batch that could have a match, by key.
type keyGroups struct {
	keys    [][]byte
	members [][]uint32 // the rows of each key

	grouper grouper
	cols    []*vec.Vector
	skipped vec.Bitmap

	slots, first []uint32
	ends, rows   []uint32
	packed       []uint64
	keyBytes     []byte
}

// group divides a batch, leaving out the rows whose weights have another sign,
// unless sign is 0. If there are times, they order each group.
func (g *keyGroups) group(in *joinInput, b *vec.Batch, times *vec.Vector, sign int64) {
	g.cols, g.skipped = b.Pick(g.cols[:0], in.key), in.unmatchable(g.skipped, b)
	if times != nil {
		g.skipped.Or(times.Nulls)
	}
	for i := 0; i < b.Len() && sign != 0; i++ {
		if b.Weights[i]*sign <= 0 {
			g.skipped.Set(i)
		}
	}
	g.grouper.reset()
	g.slots = slices.Grow(g.slots[:0], b.Len())[:b.Len()]
	g.first = g.grouper.assign(g.cols, nil, g.slots, g.first[:0])

	g.ends = slices.Grow(g.ends[:0], len(g.first)+1)[:len(g.first)+1]
	g.rows = slices.Grow(g.rows[:0], b.Len())[:b.Len()]
	clear(g.ends)
	for i, slot := range g.slots {
		if !g.skipped.Has(i) {
			g.ends[slot+1]++
		}
	}
	for slot := range g.first {
		g.ends[slot+1] += g.ends[slot]
	}
	for i, slot := range g.slots {
		if !g.skipped.Has(i) {
			g.rows[g.ends[slot]] = uint32(i)
			g.ends[slot]++
		}
	}
	g.list(times)
}

// list lists the groups that have rows.
func (g *keyGroups) list(times *vec.Vector) {
	g.keys, g.members, g.keyBytes = g.keys[:0], g.members[:0], g.keyBytes[:0]
	from := uint32(0)
	for _, end := range g.ends[:len(g.first)] {
		rows, start := g.rows[from:end], len(g.keyBytes)
		if from = end; len(rows) == 0 {
			continue
		}
		if times != nil && len(rows) > 1 {
			g.sort(rows, times.Ints)
		}
		g.keyBytes = vec.AppendKey(g.keyBytes, g.cols, int(rows[0]))
		g.keys, g.members = append(g.keys, g.keyBytes[start:]), append(g.members, rows)
	}
}

// sort packs a row's number below its time, where both fit one word.
func (g *keyGroups) sort(rows []uint32, times []int64) {
	const rowBits = 16
	least, greatest, sorted := int64(math.MaxInt64), int64(math.MinInt64), true
	for _, row := range rows {
		sorted = sorted && times[row] >= greatest
		least, greatest = min(least, times[row]), max(greatest, times[row])
	}
	if sorted {
		return
	}
	if uint64(greatest-least)>>(64-rowBits) != 0 || len(times) > 1<<rowBits {
		slices.SortFunc(rows, func(a, b uint32) int { return cmp.Compare(times[a], times[b]) })
		return
	}
	g.packed = g.packed[:0]
	for _, row := range rows {
		g.packed = append(g.packed, uint64(times[row]-least)<<rowBits|uint64(row))
	}
	slices.Sort(g.packed)
	for i, word := range g.packed {
		rows[i] = uint32(word & (1<<rowBits - 1))
	}
}

// each visits the groups, and stops at the first error.
func (g *keyGroups) each(visit func(key []byte, rows []uint32) error) error {
	for i, key := range g.keys {
		if err := visit(key, g.members[i]); err != nil {
			return err
		}
	}
	return nil
}
