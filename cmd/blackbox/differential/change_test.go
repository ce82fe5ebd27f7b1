//go:build integration

package differential

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"freshet/cmd/blackbox"
)

// changeViews read facts, in which a hundredth of the rows share each value of
// shelf, and ten rows share each value of item.
var changeViews = []struct{ name, query string }{
	{"projection", "SELECT id, price FROM facts"}, // the cost of the commit itself
	{"join", "SELECT facts.id, price, name FROM facts JOIN items ON items.id = item"},
	{"aggregate", "SELECT shelf, count(*), sum(price), max(price) FROM facts GROUP BY shelf"},
	{"top", "SELECT id, price FROM facts ORDER BY price DESC, id LIMIT 10"},
	{"frame", "SELECT id, sum(price) OVER (PARTITION BY shelf ORDER BY id ROWS BETWEEN 5 PRECEDING AND CURRENT ROW) FROM facts"},
}

// BenchmarkOneChange times the commit of one updated row, which returns when the
// view shows it. The time should not depend on the rows that are there already.
// Each new price is the highest, so that every change reaches every view.
func BenchmarkOneChange(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			conn := blackbox.Start(b).Connect()
			conn.Must("CREATE TABLE facts (id int PRIMARY KEY, item int, shelf int, price bigint)")
			conn.Must("CREATE TABLE items (id int PRIMARY KEY, name text)")
			conn.Must(fmt.Sprintf("INSERT INTO facts SELECT i, i / 10, i %% 100, i * 7919::bigint %% %d FROM generate_series(0, %[1]d - 1) AS i", rows))
			conn.Must(fmt.Sprintf("INSERT INTO items SELECT i, 'item ' || i FROM generate_series(0, %d / 10) AS i", rows))
			random, price := rand.New(rand.NewPCG(1, 1)), rows
			for _, view := range changeViews {
				b.Run(view.name, func(b *testing.B) {
					conn.Must("CREATE MATERIALIZED VIEW v AS " + view.query)
					defer conn.Must("DROP MATERIALIZED VIEW v")
					conn.Must("CHECKPOINT") // so that the load is not written out while timing
					for b.Loop() {
						price++
						if tag := conn.Must(fmt.Sprintf("UPDATE facts SET price = %d WHERE id = %d", price, random.IntN(rows))).Tag; tag != "UPDATE 1" {
							b.Fatal(tag)
						}
					}
				})
			}
		})
	}
}
