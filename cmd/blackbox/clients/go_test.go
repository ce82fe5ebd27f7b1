//go:build integration

package clients

import (
	"database/sql"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPgx(t *testing.T) {
	bothWays(t, func(t *testing.T, s target) {
		ctx := t.Context()
		conn, err := pgx.Connect(ctx, s.URLOf("postgres", s.Password))
		check(t, err)
		defer conn.Close(ctx)

		for name, value := range map[string]any{
			"int8": int64(1 << 60), "text": "é'", "bytea": []byte{0, 255}, "timestamptz": time.Unix(1e9, 1000).Local(),
			"int4[]": []any{int32(1), nil}, "oid": uint32(1 << 31), "name": "n", `"char"`: rune('r'), "oid[]": []any{uint32(7)}, "regclass": "orders",
		} {
			var got any
			if check(t, conn.QueryRow(ctx, "SELECT $1::"+name, value).Scan(&got)); !reflect.DeepEqual(got, value) {
				t.Errorf("%s: sent %#v, got %#v", name, value, got)
			}
		}

		_, err = conn.CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"id", "region", "amount"}, pgx.CopyFromRows([][]any{{2, "west", 1.5}, {3, "west", 2}}))
		check(t, err)
		batch := &pgx.Batch{}
		batch.Queue("INSERT INTO orders VALUES ($1, 'west', 100)", 4)
		batch.Queue("INSERT INTO orders VALUES ($1, 'west', 100)", 1)
		if failure, ok := errors.AsType[*pgconn.PgError](conn.SendBatch(ctx, batch).Close()); !ok || failure.Code != "23505" {
			t.Errorf("a duplicate key gave %v", failure)
		}
		s.expectRows("SELECT total FROM totals WHERE region = 'west'", "3.50")

		described, err := conn.Prepare(ctx, "origins", "SELECT amount AS a, id + 1 FROM (SELECT * FROM orders) o ORDER BY id LIMIT 1")
		check(t, err)
		var origin string
		field := described.Fields[0]
		check(t, conn.QueryRow(ctx, "SELECT attrelid::regclass || '.' || attname || ' ' || format_type(atttypid, $3) FROM pg_attribute WHERE attrelid = $1 AND attnum = $2",
			field.TableOID, field.TableAttributeNumber, field.TypeModifier).Scan(&origin))
		if origin != "orders.amount numeric(12,2)" || described.Fields[1].TableOID != 0 {
			t.Errorf("the columns come from %q and %d", origin, described.Fields[1].TableOID)
		}

		var ended bool
		victim := s.Connect()
		check(t, conn.QueryRow(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1", victim.PID()).Scan(&ended))
		if _, err := victim.Run("SELECT 1", ""); !ended || err == nil {
			t.Errorf("pg_terminate_backend returned %v, and the session then gave %v", ended, err)
		}
	})
}

func TestDatabaseSQL(t *testing.T) {
	bothWays(t, func(t *testing.T, s target) {
		db, err := sql.Open("pgx", s.URLOf("postgres", s.Password))
		check(t, err)
		defer db.Close()

		follower, err := db.Conn(t.Context())
		check(t, err)
		defer follower.Close()
		_, err = follower.ExecContext(t.Context(), "DECLARE c CURSOR FOR SUBSCRIBE totals WITH (snapshot = false)")
		check(t, err)

		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
			tx, err := db.Begin()
			check(t, err)
			_, err = tx.Exec("INSERT INTO orders VALUES ($1, $2, $3)", 2, "west", "4.25")
			check(t, errors.Join(err, end(tx)))
		}
		var epoch, diff int
		var region, total string
		check(t, follower.QueryRowContext(t.Context(), "FETCH 1 c").Scan(&epoch, &diff, &region, &total))
		if diff != 1 || region != "west" || total != "4.25" {
			t.Errorf("the change is %d %s %s", diff, region, total)
		}
	})
}
