package vec

// Chunk is a batch in its stored form. It is immutable.
type Chunk []byte

// AppendChunk appends the stored form of b.
func AppendChunk(dst []byte, b *Batch) Chunk { panic("pending") }

// Rows returns the number of rows in c.
func (c Chunk) Rows() int { panic("pending") }

// Decode replaces the contents of out with the given columns of c, or with all
// of them if columns is nil and out has any. Strings are not copied.
func (c Chunk) Decode(out *Batch, columns []int) error { panic("pending") }
