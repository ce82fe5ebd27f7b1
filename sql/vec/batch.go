package vec

import "freshet/sql/types"

const (
	// BatchRows is the size at which a producer hands a batch on: large enough
	// to hide the cost of a call, small enough to stay in the core's cache.
	BatchRows = 1024
	// BatchBytes ends a batch of wide rows early.
	BatchBytes = 1 << 20
	// MaxValueBytes bounds one value, and MaxVectorBytes all values of one
	// vector. Together they keep offsets within 32 bits.
	MaxValueBytes  = 64 << 20
	MaxVectorBytes = 1 << 30
)

// Batch is a set of changes: typed columns plus a weight per row. A positive
// weight inserts that many copies of the row, and a negative one retracts them.
// A batch may have rows and no columns.
type Batch struct {
	Cols    []*Vector
	Weights []int64
}

// NewBatch returns an empty batch with columns of the given types.
func NewBatch(columns []types.Type) *Batch {
	b := &Batch{Cols: make([]*Vector, len(columns))}
	for i, t := range columns {
		b.Cols[i] = New(t)
	}
	return b
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Weights) }

// Types returns the types of the columns.
func (b *Batch) Types() []types.Type {
	columns := make([]types.Type, len(b.Cols))
	for i, c := range b.Cols {
		columns[i] = c.Type
	}
	return columns
}

// Size returns the bytes that b's rows take.
func (b *Batch) Size() int {
	size := 8 * len(b.Weights)
	for _, c := range b.Cols {
		size += c.Size()
	}
	return size
}

// Full reports whether a producer should hand b on.
func (b *Batch) Full() bool {
	size := 0
	for _, c := range b.Cols {
		size += len(c.Data)
	}
	return len(b.Weights) >= BatchRows || size >= BatchBytes
}

// Reset empties b and keeps its memory.
func (b *Batch) Reset() {
	b.Weights = b.Weights[:0]
	for _, c := range b.Cols {
		c.Reset()
	}
}

// Truncate drops the rows from n on, also from a row that is half appended.
func (b *Batch) Truncate(n int) {
	b.Weights = b.Weights[:n]
	for _, c := range b.Cols {
		c.Truncate(n)
	}
}

// AppendFrom appends row i of src with the given weight.
func (b *Batch) AppendFrom(src *Batch, i int, weight int64) {
	b.Weights = append(b.Weights, weight)
	for j, c := range b.Cols {
		c.AppendFrom(src.Cols[j], i)
	}
}

// Gather appends the given rows of src.
func (b *Batch) Gather(src *Batch, rows []uint32) {
	b.Weights = gather(b.Weights, src.Weights, rows)
	for j, c := range b.Cols {
		c.Gather(src.Cols[j], rows)
	}
}

// AppendRange appends the rows [from, to) of src.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	b.Weights = append(b.Weights, src.Weights[from:to]...)
	for j, c := range b.Cols {
		c.AppendRange(src.Cols[j], from, to)
	}
}

// Clone returns a copy that shares no memory with b.
func (b *Batch) Clone() *Batch {
	c := NewBatch(b.Types())
	c.AppendRange(b, 0, b.Len())
	return c
}

// Pick appends the given columns of b to dst, without copying their values.
func (b *Batch) Pick(dst []*Vector, columns []int) []*Vector {
	for _, c := range columns {
		dst = append(dst, b.Cols[c])
	}
	return dst
}
