// Package differential tests the real server against a real PostgreSQL: random
// expressions, random queries kept as views under random writes and crashes, and
// the TPC-H queries. It also measures what one changed row costs.
//
//	go test -tags integration ./cmd/blackbox/differential
//	go test -tags integration ./cmd/blackbox/differential -timeout 0 -run Queries -seed 7 -duration 10m -features joins,windows
//	go test -tags integration ./cmd/blackbox/differential -run '^$' -bench OneChange
//
// A random test plays one trial for each seed from -seed on, for -trials or for
// -duration. A failure prints its seed and a shrunken script for psql; the same
// seed and features with -trials 1 repeat it.
package differential
