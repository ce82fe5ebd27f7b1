package op

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// The inputs of a join. The other side of s is 1-s.
const (
	leftSide  = 0
	rightSide = 1
)

func newJoin(c Config) (Operator, error) {
	if c.Ended != nil {
		return newHashJoin(c)
	}
	return newViewJoin(c)
}

// joinInput says what a join reads from one input.
//
// A Band gives each row a rank: the key of its band column, which descends on
// the side that has to be the lesser, and then a byte that settles equality. Two
// rows satisfy the Band if the rank of either is greater than the inverted rank
// of the other. So on both sides a greater rank matches more, and the matches of
// a row are all rows from its inverted rank on. Without a Band ranks are empty,
// and the same holds.
type joinInput struct {
	types    []types.Type
	key      []int
	required []int // a NULL in one of these rules out any match
	read     []int // by Output and the Condition

	band     int // -1 without a Band
	order    vec.Order
	equality byte
	tieBreak bool // the whole row extends the rank

	// What the join emits for a row of this side on its own.
	emitsMatched, emitsUnmatched bool
}

func newJoinInput(c *Config, spec *plan.Join, side int) joinInput {
	in := joinInput{types: c.Inputs[side].Types(), key: [][]int{spec.LeftKey, spec.RightKey}[side], band: -1}
	for i, column := range in.key {
		if !slices.Contains(spec.NullSafe, i) {
			in.required = append(in.required, column)
		}
	}
	if b := spec.Band; b != nil {
		in.band = []int{b.Left, b.Right}[side]
		in.required = append(in.required, in.band)
		in.order.Desc = (b.Op == "<" || b.Op == "<=") == (side == leftSide)
		if b.Op == "<=" || b.Op == ">=" {
			in.equality = 0xff
		}
		in.tieBreak = spec.Nearest && side == rightSide
	}

	read, first := expr.Columns(spec.Condition), side*len(c.Inputs[leftSide].Columns)
	if side == leftSide || spec.Kind != plan.MarkJoin {
		read = append(read, spec.Output...)
	}
	for column := range in.types {
		if slices.Contains(read, first+column) {
			in.read = append(in.read, column)
		}
	}

	if side == leftSide {
		in.emitsMatched = spec.Kind == plan.SemiJoin || spec.Kind == plan.MarkJoin
		in.emitsUnmatched = spec.Kind != plan.SemiJoin && spec.Kind != plan.InnerJoin
	} else {
		in.emitsUnmatched = spec.Kind == plan.FullJoin
	}
	return in
}

// emits reports whether a row is emitted on its own, given whether it has a match.
func (in *joinInput) emits(matched bool) bool {
	return matched && in.emitsMatched || !matched && in.emitsUnmatched
}

// watched reports whether it matters if a row has a match.
func (in *joinInput) watched() bool { return in.emitsMatched || in.emitsUnmatched }

// unmatchable returns the rows of b that no row can match, in dst's memory.
func (in *joinInput) unmatchable(dst vec.Bitmap, b *vec.Batch) vec.Bitmap {
	dst = dst[:0]
	for _, column := range in.required {
		dst.Or(b.Cols[column].Nulls)
	}
	return dst
}

func (in *joinInput) appendRank(dst []byte, b *vec.Batch, i int) []byte {
	if in.band < 0 {
		return dst
	}
	dst = append(b.Cols[in.band].AppendOrderedKey(dst, i, in.order), in.equality)
	if in.tieBreak {
		dst = vec.AppendKey(dst, b.Cols, i)
	}
	return dst
}

// newVectors returns a vector for each column that is read, and nil for the others.
func (in *joinInput) newVectors() []*vec.Vector {
	cols := make([]*vec.Vector, len(in.types))
	for _, column := range in.read {
		cols[column] = vec.New(in.types[column])
	}
	return cols
}

// firstMatch returns, in dst's memory, where the matches of a rank begin on the
// other side.
func firstMatch(dst, rank []byte) []byte {
	dst = dst[:0]
	for _, b := range rank {
		dst = append(dst, ^b)
	}
	return dst
}

// ranksMatch reports whether ranks from opposite sides satisfy the Band.
func ranksMatch(a, b []byte) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != ^b[i] {
			return a[i] > ^b[i]
		}
	}
	return true
}

func (in *joinInput) keyTypes() (key []types.Type) {
	for _, column := range in.key {
		key = append(key, in.types[column])
	}
	return key
}
