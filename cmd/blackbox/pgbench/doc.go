// Package pgbench holds the benchmarks that run pgbench against Freshet and
// PostgreSQL, both syncing to disk. They need Linux, and the build tag integration:
//
//	go test -tags integration ./cmd/blackbox/pgbench -bench . -benchtime 1x -seconds 20
package pgbench
