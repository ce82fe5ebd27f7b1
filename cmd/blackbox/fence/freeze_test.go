//go:build integration

package fence

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
	"freshet/cmd/blackbox/rig/rigtest"
	"freshet/sql/pgtest"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// These share a store, which is slow to start.
func TestWithAStore(t *testing.T) {
	t.Parallel()
	services := rigtest.Services(t)
	t.Run("frozen at each request", func(t *testing.T) {
		t.Parallel()
		raceInStore(t, services.Store)
	})
	t.Run("frozen processes", func(t *testing.T) {
		t.Parallel()
		freezeLeaders(t, services)
	})
}

func eventually(t *testing.T, what string, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatalf("%s: %v", what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Rows flow from a captured table to three sinks, while one leader after another is
// frozen with the slot in use. The first also has the sink's row in PostgreSQL locked,
// and the second leaves the slot's sender stuck on a full socket.
func freezeLeaders(t *testing.T, services *rig.Services) {
	pg := pgtest.Start(t, "wal_level=logical", "wal_sender_timeout=0")
	cluster := rigtest.Start(t, services, 3, rig.Config{Flags: []string{"--lease-timeout", "2s", "--parcels", "3"}})
	there, locker, writer := pg.Connect(t), pg.Connect(t), pg.Connect(t)
	column(t, there, `CREATE ROLE app LOGIN REPLICATION; GRANT CREATE ON DATABASE postgres TO app; GRANT ALL ON SCHEMA public TO app;
		CREATE TABLE events (id serial PRIMARY KEY, padding text); ALTER TABLE events OWNER TO app`)

	leader := func() *rig.Node {
		node, err := cluster.Leader()
		check(t, err)
		return node
	}
	// flush waits for all three sinks, and for the capture.
	flush := func() {
		t.Helper()
		eventually(t, "FLUSH", func() error {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			conn, err := pgconn.Connect(ctx, leader().URL())
			if err != nil {
				return err
			}
			defer conn.Close(ctx)
			return conn.Exec(ctx, "FLUSH").Close()
		})
	}
	here := blackbox.Dial(t, leader().URL())
	for _, statement := range []string{
		"CREATE TABLE events (id int PRIMARY KEY) WITH (connector = 'postgres-cdc', url = '" + pg.URL + "', user = 'app', table = 'events')",
		// Without a key, the table would show a repeat.
		"CREATE SINK to_table AS SELECT id + 0 AS id FROM events WITH (connector = 'postgres', url = '" + pg.URL + "', user = 'app', table = 'copies')",
		"CREATE SINK to_store FROM events WITH (connector = 's3', path = 's3://" + rig.Bucket + "/out', roll_interval = '100 milliseconds') FORMAT CHANGELOG ENCODE CSV",
		"CREATE SINK to_folder FROM events WITH (connector = 'file', path = 'out', roll_interval = '20 milliseconds') FORMAT CHANGELOG ENCODE CSV",
	} {
		here.Must(statement)
	}

	loading, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for ; loading.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if err := writer.Exec(t.Context(), "INSERT INTO events SELECT FROM generate_series(1, 5)").Close(); err != nil {
				t.Error(err)
				return
			}
		}
	})

	for round := range 2 {
		flush()
		former := leader()
		if round == 0 {
			column(t, locker, "BEGIN; SELECT 1 FROM freshet_sinks FOR UPDATE")
			eventually(t, "waiting for the sink to commit", func() error {
				if column(t, there, "SELECT 1 FROM pg_locks WHERE NOT granted") == nil {
					return errors.New("it does not")
				}
				return nil
			})
		} else {
			time.Sleep(rand.N(200 * time.Millisecond))
		}
		check(t, former.Freeze())
		frozenAt := time.Now()
		column(t, locker, "ROLLBACK")
		if round == 1 {
			column(t, there, "INSERT INTO events (padding) SELECT repeat('x', 1000000) FROM generate_series(1, 40)")
		}
		flush()
		t.Logf("%s was frozen, and the sinks had caught up after %v", former.Name, time.Since(frozenAt))
		check(t, former.Thaw())
		eventually(t, "the return of "+former.Name, func() error {
			if rows := blackbox.Dial(t, leader().URL()).Must("SELECT name FROM freshet.nodes WHERE state = 'active'").Rows; len(rows) < 3 {
				return fmt.Errorf("only %q are active", rows)
			}
			return nil
		})
	}
	stop()
	load.Wait()
	flush()

	want := column(t, there, "SELECT id::text FROM events")
	slices.Sort(want)
	for name, rows := range map[string][]string{
		"table":  column(t, there, "SELECT id FROM copies"),
		"store":  objectRows(t, services.Store, "out"),
		"folder": folderRows(t, vfs.Default, filepath.Join(cluster.Files, "out")),
	} {
		for i, row := range rows {
			rows[i] = row[strings.LastIndexByte(row, ',')+1:]
		}
		if slices.Sort(rows); !slices.Equal(rows, want) {
			t.Errorf("the %s has %d rows, of which %d differ from each other, and PostgreSQL has %d: %.20q", name, len(rows), len(slices.Compact(rows)), len(want), rows[:min(len(rows), 5)])
		}
	}
	if failing := blackbox.Dial(t, leader().URL()).Must("SELECT name, error FROM freshet.sinks WHERE state = 'failing'").Rows; failing != nil {
		t.Errorf("failing: %q", failing)
	}
}
