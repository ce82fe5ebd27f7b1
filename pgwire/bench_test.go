package pgwire

import (
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// BenchmarkConcurrentInserts is for profiles; package pgbench compares with PostgreSQL.
func BenchmarkConcurrentInserts(b *testing.B) {
	address := start(b)
	connect(b, address, "CREATE TABLE t (k int, n int)", "CREATE MATERIALIZED VIEW v AS SELECT k, sum(n) FROM t GROUP BY k")
	const clients = 16
	done := make(chan error)
	b.ReportAllocs()
	for range clients {
		go func(conn *pgconn.PgConn) {
			_, err := conn.Prepare(b.Context(), "s", "INSERT INTO t VALUES ($1, 1)", nil)
			for i := 0; i < b.N/clients && err == nil; i++ {
				_, err = conn.ExecPrepared(b.Context(), "s", [][]byte{strconv.AppendInt(nil, int64(i), 10)}, nil, nil).Close()
			}
			done <- err
		}(connect(b, address).PgConn())
	}
	for range clients {
		if err := <-done; err != nil {
			b.Error(err)
		}
	}
}
