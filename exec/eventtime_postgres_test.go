//go:build integration

package exec

import (
	"bytes"
	"slices"
	"testing"

	"freshet/sql/pgtest"
)

// viewShares is how many seeds it takes to try every view.
const viewShares = 5

// newOracle returns a real PostgreSQL.
func newOracle(t *testing.T) oracle {
	conn := pgtest.Start(t).Connect(t)
	return func(text string) (rows []string, err error) {
		result := conn.ExecParams(t.Context(), text, nil, nil, nil, nil)
		for result.NextRow() {
			values := slices.Clone(result.Values())
			for i, value := range values {
				if value == nil {
					values[i] = []byte("NULL")
				}
			}
			rows = append(rows, string(bytes.Join(values, []byte(" "))))
		}
		_, err = result.Close()
		return slices.Sorted(slices.Values(rows)), err
	}
}
