package fn

// tryRowsWithNulls is tryRows for a function that sees NULL arguments.
func tryRowsWithNulls[R fixed](c *Call, f func(row int) (R, error)) {
	out := slots[R](c.Out)
	for i := range out {
		var err error
		if out[i], err = f(i); err != nil {
			c.reject(i, err)
		}
	}
}

// buildRowsWithNulls is buildRows for a function that sees NULL arguments.
func buildRowsWithNulls(c *Call, f func(dst []byte, row int) ([]byte, error)) {
	for i := range c.Rows {
		data, err := f(c.Out.Data, i)
		c.endValue(i, data, err)
	}
}
