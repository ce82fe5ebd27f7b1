package timed

// Forget frees all rows of a key, and reports whether it had any.
func (c *Chains) Forget(key []byte) (held bool, err error) {
	for _, b := range c.list {
		for number, blocks := 0, 0; number <= blocks; number++ {
			entry, err := b.table.Find(c.blockKey(key, number))
			if err != nil {
				return false, err
			}
			if h, ok := b.table.Value(entry); ok && number == 0 {
				blocks = head(h).blocks()
				held = held || blocks > 0 || len(h) > head(h).rowsAt()
			}
			b.table.Delete(entry)
		}
	}
	return held, c.err
}
