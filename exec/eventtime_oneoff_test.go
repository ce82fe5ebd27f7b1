//go:build !integration

package exec

import "testing"

// viewShares is how many seeds it takes to try every view. The default tries a sample.
const viewShares = 17

// newOracle returns a second engine, whose one-off queries use no operator that
// reads a watermark. The build tag integration puts PostgreSQL in its place.
func newOracle(t *testing.T) oracle {
	db := newDB(t, func(c *Config) { c.Workers = 1 })
	return func(text string) ([]string, error) { return db.try(t.Context(), nil, text) }
}
