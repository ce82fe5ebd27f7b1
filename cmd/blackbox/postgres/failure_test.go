//go:build integration

package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func (r *rig) number(query string) int {
	r.t.Helper()
	n, err := strconv.Atoi(r.local(query)[0])
	if err != nil {
		r.t.Fatal(err)
	}
	return n
}

// awaitEpochs lets a load run on.
func (r *rig) awaitEpochs(n int) {
	r.t.Helper()
	goal := r.number("SELECT current_epoch()") + n
	r.eventually("epochs pass", func() bool { return r.number("SELECT current_epoch()") >= goal })
}

// churn inserts, updates, moves and deletes rows, some with values that an
// update leaves out.
func churn(seed uint64, rows int) func() string {
	dice := rand.New(rand.NewPCG(seed, 0))
	return func() string {
		a, b := dice.IntN(rows)/50*50, dice.IntN(rows)
		return fmt.Sprintf([]string{
			"UPDATE items SET n = n + 1 WHERE id IN (%d, %d)",
			"UPDATE items SET n = n + 1 WHERE id = %d; DELETE FROM items WHERE id = %d",
			"UPDATE items SET id = %[2]d - 1000000 WHERE id = %[1]d AND NOT EXISTS (SELECT FROM items WHERE id = %[2]d - 1000000)",
			"INSERT INTO items VALUES (%d, 0, repeat('%d', 3000)) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
		}[dice.IntN(4)], a, b)
	}
}

const (
	itemRows    = 150_000
	itemColumns = "id int PRIMARY KEY, n int, body text"
	itemDigest  = "SELECT id / 1000, count(*), sum(id), sum(n), sum(length(body)), min(md5(body)) FROM items GROUP BY 1"
)

func (r *rig) createItems(rows int) {
	r.remote(fmt.Sprintf(`CREATE TABLE items (%s); ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
		INSERT INTO items SELECT i, 0, repeat(md5(i::text), CASE WHEN i %% 50 = 0 THEN 100 ELSE 5 END) FROM generate_series(0, %d) i`, itemColumns, rows))
}

func TestCaptureSurvivesKills(t *testing.T) {
	r := newRig(t)
	r.createItems(itemRows)
	stop := r.hammer(r.pg.URL, churn(1, itemRows))
	r.freshet.Connect().Exec(t.Context(), r.expand("CREATE TABLE items ("+itemColumns+") @cdc('items')"))
	r.eventually("the table exists", func() bool { return r.local("SELECT 1 FROM freshet.sources") != nil })

	// A load that started over would never get through, since each life ends after one more part of it.
	const most = itemRows * 9 / 10
	kills := 0
	for had := 0; had < most; kills++ {
		r.eventually("the load goes on", func() bool { return r.number("SELECT count(*) FROM items") > min(had+itemRows/8, most) })
		r.crash()
		had = r.number("SELECT count(*) FROM items")
	}
	if kills < 2 {
		t.Errorf("only %d kills fell into the load", kills)
	}
	for range 4 {
		r.awaitEpochs(40)
		r.crash()
	}
	stop()
	r.same(itemDigest)
	r.expect(r.local("SELECT status FROM freshet.accuracy WHERE relation = 'items'"), "exact")
}

// A commit that waits for a standby is in the stream, but in no snapshot.
func TestLoadDoesNotUndoACommitThatIsNotYetVisible(t *testing.T) {
	r := newRig(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	r.createItems(5000)
	writer := r.pg.Connect(t)
	r.remote("CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON items TO reader; CREATE PUBLICATION p FOR TABLE items")
	r.local("CREATE TABLE first (id int PRIMARY KEY) @cdc('items', user = 'reader', publication.name = 'p')")

	// The load gets past its wait for earlier writers, and is then kept from its first slice.
	r.on(writer, "BEGIN; LOCK items")
	created := r.freshet.Connect().Exec(t.Context(), r.expand("CREATE TABLE items ("+itemColumns+") @cdc('items', user = 'reader')"))
	r.eventually("it has tried", func() bool {
		return r.remote("SELECT 1 FROM pg_stat_activity WHERE usename = 'reader' AND query = 'ROLLBACK'") != nil
	})
	committed := writer.Exec(t.Context(), "ROLLBACK; SET synchronous_commit = on; INSERT INTO items VALUES (-1, 0, ''); UPDATE items SET n = 1 WHERE id = 4999")
	r.eventually("it is streamed", func() bool { return r.local("SELECT 1 FROM first WHERE id = -1") != nil })
	time.Sleep(1500 * time.Millisecond) // in which a load that did not wait would end
	r.expect(r.local("SELECT relation FROM freshet.sources WHERE loading"), "items")

	r.remote(fmt.Sprintf("SELECT pg_cancel_backend(%d)", writer.PID()))
	if err := errors.Join(committed.Close(), created.Close()); err != nil {
		t.Fatal(err)
	}
	r.same(itemDigest)
}

func TestPausedCaptureLetsPostgresStop(t *testing.T) {
	r := newRig(t)
	r.mirror("t", "id int PRIMARY KEY", "")
	r.local("CREATE SINK k FROM t @sink('copy'); FLUSH; ALTER TABLE t PAUSE")
	r.remote("INSERT INTO t VALUES (1)")
	r.restart(r.pg.Stop, func() {})
	r.local("ALTER TABLE t RESUME; FLUSH") // nor does the sink mind having lost its idle connection
	r.expect(r.remote("SELECT * FROM copy"), "1")
}

func TestCaptureSurvivesRestartsOfPostgres(t *testing.T) {
	r := newRig(t)
	r.createItems(2000)
	r.local("CREATE TABLE items (" + itemColumns + ") @cdc('items'); CREATE TABLE other (n int)")
	stop := r.hammer(r.pg.URL, churn(2, 2000))
	for _, end := range []func(testing.TB){r.pg.Crash, r.pg.Stop, r.pg.Crash} {
		r.awaitEpochs(40)
		r.restart(end, func() {
			r.fails("FLUSH", "08001", "could not connect")
			r.expect(r.local("INSERT INTO other VALUES (1); SELECT state FROM freshet.sources"), "failing")
		})
	}
	r.awaitEpochs(40) // with no FLUSH to urge it
	stop()
	r.same(itemDigest)
	r.expect(r.local("SELECT state, error FROM freshet.sources"), "running NULL")
}

func TestTotalsOfPgbenchAgreeAtEveryEpoch(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	pgbench := filepath.Join(r.pg.Bin, "pgbench")
	if out, err := exec.CommandContext(ctx, pgbench, "-i", "-q", r.pg.URL).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	load := exec.CommandContext(ctx, pgbench, "-n", "-c", "4", "-R", "500", "-T", "600", r.pg.URL)
	if err := load.Start(); err != nil {
		t.Fatal(err)
	}
	stop := func() {
		cancel()
		_ = load.Wait() // it was killed
	}
	defer stop()
	r.local("CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int) @cdc('pgbench_branches')")
	r.local("CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84)) @cdc('pgbench_accounts')")
	r.local("CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int) @cdc('pgbench_tellers')")
	const totals = `SELECT (SELECT sum(abalance) FROM pgbench_accounts) AS accounts,
		(SELECT sum(tbalance) FROM pgbench_tellers) AS tellers, (SELECT sum(bbalance) FROM pgbench_branches) AS branches`
	r.local("CREATE MATERIALIZED VIEW totals AS " + totals)
	for _, disturb := range []func(){
		r.crash,
		func() { r.local("CREATE TABLE again (tid int PRIMARY KEY) @cdc('pgbench_tellers')") },
		func() { r.local("DROP TABLE again") },
		r.crash,
	} {
		r.awaitEpochs(100)
		disturb()
	}
	r.awaitEpochs(100)
	stop()
	r.eventually("pgbench has left", func() bool {
		return r.remote("SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'") == nil
	})
	r.same(totals)
	r.expect(r.local("SELECT * FROM totals"), r.remote(totals)...)
	r.expect(r.local("SELECT count(*) > 300 FROM changes(totals) WHERE diff > 0"), "t")
	r.expect(r.local("SELECT * FROM changes(totals) WHERE accounts <> tellers OR tellers <> branches"))
}

// sinkViews are one of each kind: keyed with NULLs in the key, keyless and updating, and append-only.
var sinkViews = []string{"sums", "bag", "events"}

func (r *rig) createSinks() {
	r.local(`CREATE TABLE facts (id int PRIMARY KEY, g int, n int); CREATE TABLE events (id int, note text) APPEND ONLY;
		CREATE MATERIALIZED VIEW sums AS SELECT nullif(g, 0) AS g, count(*), sum(n) FROM facts GROUP BY 1;
		CREATE MATERIALIZED VIEW bag AS SELECT nullif(g % 5, 0) AS g, n % 3 AS n FROM facts`)
	for _, view := range sinkViews {
		r.local(fmt.Sprintf("CREATE SINK %s_out FROM %[1]s @sink('%[1]s')", view))
	}
}

func writeFacts(seed uint64) func() string {
	dice := rand.New(rand.NewPCG(seed, 0))
	return func() string {
		return fmt.Sprintf(`INSERT INTO facts SELECT i, i * %d %% 200, 1 FROM generate_series(%d, %[2]d + 9) i ON CONFLICT (id) DO UPDATE SET g = excluded.g, n = facts.n + 1;
			DELETE FROM facts WHERE g = %d; INSERT INTO events VALUES (%[2]d, 'x')`, dice.IntN(99), dice.IntN(500), dice.IntN(200))
	}
}

func (r *rig) sameAsSinks() {
	r.t.Helper()
	for _, view := range sinkViews {
		r.same("SELECT * FROM " + view)
	}
}

func TestSinkSurvivesKills(t *testing.T) {
	r := newRig(t)
	r.createSinks()
	next := writeFacts(1)
	for round := range 10 {
		stop := r.hammer(r.freshet.URL(), next)
		r.awaitEpochs(30)
		time.Sleep(time.Duration(round) * 5 * time.Millisecond) // across the sink's cycle of commits
		r.crash()
		stop()
	}
	r.sameAsSinks()
}

func TestSinkSurvivesRestartsOfPostgres(t *testing.T) {
	r := newRig(t)
	r.createSinks()
	stop := r.hammer(r.freshet.URL(), writeFacts(2))
	for _, end := range []func(testing.TB){r.pg.Crash, r.pg.Stop, r.pg.Crash} {
		r.awaitEpochs(50)
		r.restart(end, func() {
			r.awaitEpochs(20)
			r.eventually("all are failing", func() bool { return r.local("SELECT 1 FROM freshet.sinks WHERE state <> 'failing'") == nil })
			r.local("CHECKPOINT")
		})
		r.eventually("all are running", func() bool { return r.local("SELECT 1 FROM freshet.sinks WHERE state <> 'running'") == nil })
	}
	stop()
	r.sameAsSinks()
}
