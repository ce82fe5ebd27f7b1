package op

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"freshet/sql"
	"freshet/sql/vec"
	"freshet/state/keyset"
)

var errJoinTooLarge = sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos,
	"the inner side of a join exceeds %d rows or %d bytes in one column", math.MaxInt32, vec.MaxVectorBytes)

// hashJoin is the join of a one-off query. It keeps the right rows in columns,
// and holds left rows back only until the right input has ended.
type hashJoin struct {
	Config
	inputs  [2]joinInput
	output  *joinOutput
	waiting []*vec.Batch

	keys    keyset.Set
	rows    []hashedRow
	ranks   []byte
	byKey   []uint32 // numbers of rows, by key and then by rank
	starts  []uint32 // of each key in byKey; nil until the right input has ended
	memory  reservation
	matched [2]vec.Bitmap // of the left batch at hand, and of all right rows

	cols        []*vec.Vector
	picked      []uint32
	scratch     []byte
	unmatchable vec.Bitmap
}

type hashedRow struct {
	weight     int64
	rankEnd    int
	key, bytes uint32
}

const (
	hashedRowBytes = 24 + 4 + 4 // with its shares of byKey and starts
	noKey          = math.MaxUint32
)

func newHashJoin(c Config) (*hashJoin, error) {
	j := &hashJoin{Config: c, inputs: [2]joinInput{newJoinInput(&c, c.Node.Join, leftSide), newJoinInput(&c, c.Node.Join, rightSide)}}
	var err error
	if j.output, err = newJoinOutput(&j.Config, c.Node.Join); err != nil {
		return nil, err
	}
	j.output.sources[rightSide] = j.inputs[rightSide].newVectors()
	if j.inputs[leftSide].watched() {
		j.output.matched = j.markPairs
	}
	return j, nil
}

func (j *hashJoin) Push(input int, in *vec.Batch, out Emitter) error {
	if input == rightSide {
		return j.build(in)
	}
	if !j.Ended(rightSide) {
		j.waiting = append(j.waiting, in.Clone())
		return j.Reserve(in.Size())
	}
	if err := j.start(out); err != nil {
		return err
	}
	return j.probe(in)
}

func (j *hashJoin) EndEpoch(out Emitter) error {
	if err := j.start(out); err != nil || !j.inputs[rightSide].watched() {
		return err
	}
	for i, r := range j.rows {
		if j.matched[rightSide].Has(i) {
			continue
		}
		if err := j.output.single(rightSide, uint32(i), false, r.weight, int(r.bytes)); err != nil {
			return err
		}
	}
	return j.output.flush()
}

func (j *hashJoin) build(in *vec.Batch) error {
	right := &j.inputs[rightSide]
	keyIsAll := !j.output.needsPairs() && right.band < 0
	j.unmatchable = right.unmatchable(j.unmatchable, in)
	j.cols, j.picked = in.Pick(j.cols[:0], right.key), j.picked[:0]
	for i, weight := range in.Weights {
		key := uint32(noKey)
		if !j.unmatchable.Has(i) {
			j.scratch = vec.AppendKey(j.scratch[:0], j.cols, i)
			var added bool
			if key, added = j.keys.Add(j.scratch); keyIsAll && !added {
				continue
			}
			j.ranks = right.appendRank(j.ranks, in, i)
		} else if !right.watched() {
			continue
		}
		j.rows = append(j.rows, hashedRow{weight, len(j.ranks), key, uint32(right.rowBytes(in, i))})
		j.picked = append(j.picked, uint32(i))
	}
	size := j.keys.Size() + hashedRowBytes*cap(j.rows) + cap(j.ranks)
	for _, column := range right.read {
		v := j.output.sources[rightSide][column]
		if v.Gather(in.Cols[column], j.picked); len(v.Data) > vec.MaxVectorBytes {
			return errJoinTooLarge
		}
		size += v.Size()
	}
	if len(j.rows) > math.MaxInt32 {
		return errJoinTooLarge
	}
	return j.memory.cover(&j.Config, size)
}

// rowBytes returns the size of the values of varying size that are read.
func (in *joinInput) rowBytes(b *vec.Batch, i int) (bytes int) {
	for _, column := range in.read {
		if v := b.Cols[column]; len(v.Data) > 0 {
			bytes += len(v.Bytes(i))
		}
	}
	return bytes
}

func (j *hashJoin) rank(row uint32) []byte {
	if row == 0 {
		return j.ranks[:j.rows[0].rankEnd]
	}
	return j.ranks[j.rows[row-1].rankEnd:j.rows[row].rankEnd]
}

// start indexes the right rows, once, and lets the waiting left rows through.
func (j *hashJoin) start(out Emitter) error {
	j.output.out = out
	if j.starts == nil {
		j.index()
	}
	waiting := j.waiting
	j.waiting = nil
	for _, in := range waiting {
		if err := j.probe(in); err != nil {
			return err
		}
	}
	return nil
}

func (j *hashJoin) index() {
	keys := j.keys.Len()
	j.starts = make([]uint32, keys+1)
	for _, r := range j.rows {
		if r.key != noKey {
			j.starts[r.key]++
		}
	}
	for key := range keys {
		j.starts[key+1] += j.starts[key]
	}
	j.byKey = make([]uint32, j.starts[keys])
	for i, r := range slices.Backward(j.rows) {
		if r.key != noKey {
			j.starts[r.key]--
			j.byKey[j.starts[r.key]] = uint32(i)
		}
	}
	if j.Node.Join.Band != nil {
		for key := range keys {
			slices.SortFunc(j.byKey[j.starts[key]:j.starts[key+1]], j.compareRows)
		}
	}
}

// compareRows orders right rows as a view's join does, so that both take the
// same nearest row.
func (j *hashJoin) compareRows(a, b uint32) int {
	order, right := bytes.Compare(j.rank(a), j.rank(b)), &j.inputs[rightSide]
	for i := 0; order == 0 && right.tieBreak && i < len(right.read); i++ {
		v := j.output.sources[rightSide][right.read[i]]
		j.scratch = v.AppendValue(j.scratch[:0], int(a))
		split := len(j.scratch)
		j.scratch = v.AppendValue(j.scratch, int(b))
		order = bytes.Compare(j.scratch[:split], j.scratch[split:])
	}
	return order
}

// candidates returns the right rows that agree with row i on the key and the Band.
func (j *hashJoin) candidates(in *vec.Batch, i int) []uint32 {
	if j.unmatchable.Has(i) {
		return nil
	}
	j.scratch = vec.AppendKey(j.scratch[:0], j.cols, i)
	key, ok := j.keys.Find(j.scratch)
	if !ok {
		return nil
	}
	rows := j.byKey[j.starts[key]:j.starts[key+1]]
	if j.Node.Join.Band != nil {
		j.scratch = j.inputs[leftSide].appendRank(j.scratch[:0], in, i)
		rows = rows[sort.Search(len(rows), func(k int) bool { return ranksMatch(j.rank(rows[k]), j.scratch) }):]
	}
	return rows
}

func (j *hashJoin) probe(in *vec.Batch) error {
	left := &j.inputs[leftSide]
	j.output.sources[leftSide], j.matched[leftSide] = in.Cols, j.matched[leftSide][:0]
	j.unmatchable = left.unmatchable(j.unmatchable, in)
	j.cols = in.Pick(j.cols[:0], left.key)
	for i := range in.Len() {
		if rows := j.candidates(in, i); len(rows) > 0 {
			if err := j.pairRow(in, i, rows); err != nil {
				return err
			}
		}
	}
	if err := j.output.flushPairs(); err != nil {
		return err
	}
	for i := 0; i < in.Len() && left.watched(); i++ {
		if matched := j.matched[leftSide].Has(i); left.emits(matched) {
			if err := j.output.single(leftSide, uint32(i), matched, in.Weights[i], 0); err != nil {
				return err
			}
		}
	}
	return j.output.flush()
}

func (j *hashJoin) pairRow(in *vec.Batch, i int, rows []uint32) error {
	if !j.output.needsPairs() {
		j.matched[leftSide].Set(i)
		return nil
	}
	bytes := j.inputs[leftSide].rowBytes(in, i)
	if j.Node.Join.Nearest {
		j.matched[leftSide].Set(i) // the output pads it if the Condition does not hold
		return j.output.pair(leftSide, uint32(i), rows[0], in.Weights[i], 1, bytes+int(j.rows[rows[0]].bytes))
	}
	for _, row := range rows {
		r := &j.rows[row]
		if err := j.output.pair(leftSide, uint32(i), row, in.Weights[i], r.weight, bytes+int(r.bytes)); err != nil {
			return err
		}
		if !j.output.emitsPairs && j.matched[leftSide].Has(i) {
			break
		}
	}
	return nil
}

func (j *hashJoin) markPairs(pairs *joinRows) {
	for side := range j.inputs {
		if j.inputs[side].watched() {
			for _, row := range pairs.rows[side] {
				j.matched[side].Set(int(row))
			}
		}
	}
}
