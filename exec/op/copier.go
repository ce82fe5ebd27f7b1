package op

import "freshet/sql/vec"

// copier emits copies of input rows followed by more columns, in bounded
// batches however many copies a row has.
type copier struct {
	config Config
	batch  *vec.Batch
	copied vec.Batch     // the leading columns of batch
	added  []*vec.Vector // the others, which the caller appends to

	in    *vec.Batch
	out   Emitter
	wide  []*vec.Vector // the input's columns of varying size
	rows  []uint32
	bytes int
}

func newCopier(c Config, added int) *copier {
	batch := vec.NewBatch(c.Node.Types())
	split := len(batch.Cols) - added
	return &copier{config: c, batch: batch, copied: vec.Batch{Cols: batch.Cols[:split]}, added: batch.Cols[split:]}
}

// begin starts on a batch of input.
func (c *copier) begin(in *vec.Batch, out Emitter) {
	c.in, c.out, c.wide = in, out, c.wide[:0]
	for _, v := range in.Cols {
		if len(v.Data) > 0 {
			c.wide = append(c.wide, v)
		}
	}
}

// add copies a row of the input, to go with the values just appended to added.
func (c *copier) add(row int) error {
	c.rows = append(c.rows, uint32(row))
	for _, v := range c.wide {
		c.bytes += len(v.Bytes(row))
	}
	if len(c.rows) < vec.BatchRows && c.bytes+len(c.added[0].Data) < vec.BatchBytes {
		return nil
	}
	return c.flush()
}

// flush emits the copies that are waiting.
func (c *copier) flush() error {
	if err := c.config.interrupted(); err != nil {
		return err
	}
	c.copied.Weights = c.copied.Weights[:0]
	c.copied.Gather(c.in, c.rows)
	c.batch.Weights = c.copied.Weights
	c.rows, c.bytes = c.rows[:0], 0
	return flush(c.batch, c.out)
}
