package agg

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// fractionsOf returns the fractions of a call, or nil if its result is NULL.
func fractionsOf(call plan.AggregateCall) (*vec.Vector, error) {
	if call.Fraction.Op != expr.OpConstant {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "the fraction of %s must be a constant here", call.Func).
			WithHint("Write the number in the query.")
	}
	if value := call.Fraction.Vector(); !value.IsNull(0) {
		return plan.Fractions(value)
	}
	return nil, nil
}

// discreteRow returns the position, from 0, of percentile_disc among some rows.
func discreteRow(fraction float64, rows int64) int64 {
	return min(max(int64(math.Ceil(fraction*float64(rows))), 1), rows) - 1
}

// percentileKeeper remembers where each percentile was, and walks from there. A
// changed row moves a percentile by one value at most, so the cost of an epoch
// is its changes times the fractions, whatever the size of the group.
//
// Its memo is the number of rows, then each cursor.
type percentileKeeper struct {
	ranks      ranker
	continuous bool
	fractions  *vec.Vector
	refusal    error // of the fractions

	rows    int64
	cursors []cursor
	next    cursor
	memo    []byte

	pair, picked, array *vec.Vector
}

// cursor is a place among the values. Its rank need not be one of them.
type cursor struct {
	rank  []byte
	below int64 // the number of rows with a lesser rank
}

func (c *cursor) set(to cursor) { c.rank, c.below = append(c.rank[:0], to.rank...), to.below }

func (c *cursor) distance(row int64) int64 { return max(row-c.below, c.below-row) }

// seek moves c to the value of a row, counted from 0.
func (c *cursor) seek(v *values, row int64) error {
	if row < c.below {
		return v.descend(c.rank, func(rank []byte, n int64) bool {
			if c.below -= n; c.below <= row {
				c.rank = append(c.rank[:0], rank...)
			}
			return c.below > row
		})
	}
	return v.ascend(c.rank, func(rank []byte, n int64) bool {
		if row < c.below+n {
			c.rank = append(c.rank[:0], rank...)
			return false
		}
		c.below += n
		return true
	})
}

func newPercentileKeeper(call plan.AggregateCall) *percentileKeeper {
	k := &percentileKeeper{
		ranks: newRanker(call), continuous: call.Func == "percentile_cont",
		pair: vec.New(call.ArgTypes[0]), picked: vec.New(call.ArgTypes[0]),
	}
	if k.fractions, k.refusal = fractionsOf(call); k.fractions != nil {
		k.cursors = make([]cursor, k.fractions.Len())
	}
	if call.Fraction.Type.Array {
		k.array = vec.New(call.Result)
	}
	return k
}

func (k *percentileKeeper) apply(v *values, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error {
	if k.fractions == nil {
		return k.refusal
	}
	answers := total.(*answers)
	k.recall(answers.memo(slot))
	for rank, n := range changes {
		if _, err := v.add(rank, n); err != nil {
			return err
		}
		k.rows += n
		for i := range k.cursors {
			if bytes.Compare(rank, k.cursors[i].rank) < 0 {
				k.cursors[i].below += n
			}
		}
	}
	if answers.Clear(slot); k.rows == 0 {
		return nil
	}
	failure, err := k.pickAll(v)
	answers.set(slot, k.result(), failure, k.remember())
	return err
}

func (k *percentileKeeper) recall(memo []byte) {
	known := len(memo) > 0
	if k.rows = 0; known {
		k.rows, memo = takeVarint(memo)
	}
	for i := range k.cursors {
		var c cursor
		if known {
			c.rank, memo = takeBytes(memo)
			c.below, memo = takeVarint(memo)
		}
		k.cursors[i].set(c)
	}
}

func (k *percentileKeeper) remember() []byte {
	k.memo = binary.AppendVarint(k.memo[:0], k.rows)
	for _, c := range k.cursors {
		k.memo = binary.AppendVarint(appendBytes(k.memo, c.rank), c.below)
	}
	return k.memo
}

// pickAll fills k.picked with a value for each fraction. A failure is the
// result's, and an error the table's.
func (k *percentileKeeper) pickAll(v *values) (failure, err error) {
	k.picked.Reset()
	for i, fraction := range k.fractions.Floats {
		if k.fractions.IsNull(i) {
			k.picked.AppendNull()
			continue
		}
		row, beyond := discreteRow(fraction, k.rows), 0.0
		if k.continuous {
			whole, part := math.Modf(fraction * float64(k.rows-1))
			row, beyond = int64(whole), part
		}
		c := &k.cursors[i]
		if i > 0 && k.cursors[i-1].distance(row) < c.distance(row) {
			c.set(k.cursors[i-1])
		}
		if err := c.seek(v, row); err != nil {
			return nil, err
		}
		if beyond == 0 {
			k.ranks.decode(c.rank, k.picked)
			continue
		}
		k.next.set(*c)
		if err := k.next.seek(v, row+1); err != nil {
			return nil, err
		}
		if err := k.interpolate(c.rank, k.next.rank, beyond); err != nil {
			failure = err
		}
	}
	return failure, nil
}

// interpolate picks the value that lies some part of the way from one to another.
func (k *percentileKeeper) interpolate(from, to []byte, part float64) error {
	k.pair.Reset()
	k.ranks.decode(from, k.pair)
	k.ranks.decode(to, k.pair)
	if k.pair.Type.Kind() == types.KindFloat {
		low, high := k.pair.Floats[0], k.pair.Floats[1]
		k.picked.Floats = append(k.picked.Floats, low+float64(part*(high-low))) // rounded twice on every machine
		return nil
	}
	low := k.pair.Spans[0]
	value, err := k.pair.Spans[1].Sub(low)
	if err == nil {
		value, err = value.Mul(part)
	}
	if err == nil {
		value, err = low.Add(value)
	}
	k.picked.Spans = append(k.picked.Spans, value)
	return err
}

func (k *percentileKeeper) result() *vec.Vector {
	if k.array == nil {
		return k.picked
	}
	k.array.Reset()
	for i := range k.picked.Len() {
		k.array.Data = k.picked.AppendValue(k.array.Data, i)
	}
	k.array.EndValue()
	return k.array
}
