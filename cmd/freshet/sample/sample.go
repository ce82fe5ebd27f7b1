// Package sample is what the demos run: generated orders, their sales by the second, and a sink of those.
package sample

// Statements create it, in this order.
var Statements = []string{
	`CREATE SOURCE orders (
  product text, price numeric(6,2), ts timestamptz,
  WATERMARK FOR ts AS ts - INTERVAL '200 milliseconds'
) WITH (
  connector = 'generator', rows_per_second = 10000, max_disorder = '200 milliseconds',
  fields.product.values = 'coffee, tea, cocoa', fields.product.kind = 'skewed',
  fields.price.min = 2, fields.price.max = 6
)`,
	`CREATE MATERIALIZED VIEW sales AS
SELECT window_start, product, count(*) AS orders, sum(price) AS revenue
FROM TUMBLE(orders, ts, INTERVAL '1 second')
GROUP BY window_start, product
EMIT ON WINDOW CLOSE`,
	`CREATE SINK sales_log FROM sales WITH (connector = 'file', path = 'sales/')`,
}
