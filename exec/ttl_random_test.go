package exec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// TestExactViewsWithATTLEqualTheirQueries checks the promise of the ledger. While a
// view is exact it equals the batch answer over the keys that it should still hold,
// and it stays exact if no key outlives the TTL. Exact or not, it is the same for any
// workers, memory and crashes, and in the end all of its state is freed.
func TestExactViewsWithATTLEqualTheirQueries(t *testing.T) {
	squeeze := newSqueeze(t)
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 5))
			run := &ttlRun{
				ttlWorld: newTTLWorld(r, seed%3 == 2), onClock: seed%5 == 1, half: int(seed % 2),
				db: squeeze.newDB(t, seed, func(c *Config) {
					c.Workers, c.MemoryBytes = 1+r.IntN(5), []int64{256 << 20, 1 << 20}[seed/2%2]
				}),
				plain: unopenedDB(t, func(c *Config) { c.Workers = 1 }),
			}
			run.plain.cluster = nil
			run.plain.open()
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(run.script, ";\n"))
				}
			}()
			run.create()
			for range 25 {
				run.step()
			}
			run.finish()
		})
	}
}

type ttlRun struct {
	*ttlWorld
	db, plain *testDB // only the first is disturbed
	onClock   bool
	half      int // of the views
	oracles   []*ttlOracle
	script    []string
}

func (r *ttlRun) both(statements ...string) {
	r.script = append(r.script, statements...)
	r.db.run(statements...)
	r.plain.run(statements...)
}

// setClock also runs an epoch, so that no tick can change what the next one finds.
func (r *ttlRun) setClock() {
	if r.onClock {
		r.db.micros.Store(int64(r.now) * 1e6)
		r.plain.micros.Store(int64(r.now) * 1e6)
		r.both(fmt.Sprintf("INSERT INTO other VALUES (%d)", r.now))
	}
}

func (r *ttlRun) create() {
	r.both(ttlTables...)
	r.setClock()
	clause := fmt.Sprintf(" TTL INTERVAL '%d seconds'", ttlSeconds)
	if r.onClock {
		clause += " ON PROCESSING TIME"
	}
	for i, v := range ttlViews {
		if i%2 != r.half {
			continue
		}
		r.both("CREATE MATERIALIZED VIEW "+v.name+" AS "+v.query+clause, "CREATE INDEX ON "+v.name+" (k)")
		r.oracles = append(r.oracles, &ttlOracle{ttlView: v, changed: map[string]int{}})
	}
	r.script = nil
}

func (r *ttlRun) step() {
	r.passTime()
	r.setClock()
	statements := r.transact()
	r.script = append(append(append(r.script, "BEGIN"), statements...), "COMMIT")
	for _, db := range []*testDB{r.db, r.plain} {
		txn := db.Begin()
		db.in(txn, statements...)
		db.check(db.commit(txn))
	}
	r.script = append(r.script, "-- "+r.db.disturb(r.Rand))

	const ledger = "SELECT relation, status, revived_keys, replay_mismatches FROM freshet.accuracy"
	books := r.plain.run(ledger)
	r.db.expect(ledger, books...)
	reached := r.now - ttlDelay
	if r.onClock {
		reached = r.now
	}
	for _, o := range r.oracles {
		rows, exact := r.plain.run("SELECT * FROM "+o.name), slices.Contains(books, o.name+" exact 0 0")
		r.db.expect("SELECT * FROM "+o.name, rows...)
		if !o.onlyLive && exact {
			o.follow(r.plain.run(o.query), r.now)
		}
		delayed := r.onClock && strings.HasSuffix(o.query, "CLOSE") // its rows touch when the watermark lets them
		if r.calm && !exact && !o.mixesKeys && !delayed {
			r.db.t.Fatalf("%s is not exact, though no key has outlived the TTL", o.name)
		}
		if fault := o.judge(r.ttlWorld, rows, exact, reached, r.now-ttlDelay); fault != "" {
			r.db.t.Fatalf("%s at %d: %s\n%q", o.name, r.now, fault, rows)
		}
	}
}

func (r *ttlRun) finish() {
	for _, o := range r.oracles {
		r.db.expect("SELECT * FROM "+o.name+" WHERE k >= 0", r.db.run("SELECT * FROM "+o.name)...) // through the index
		applyChanges(r.db.t, r.db.run("SELECT * FROM changes("+o.name+")"))
	}
	if revived := r.db.run("SELECT sum(revived_keys) > 0 FROM freshet.accuracy"); !r.calm && revived[0] != "t" {
		r.db.t.Error("no key has come back")
	}
	for range 3 { // what waits for the watermark is stamped when it comes
		r.now += 1000
		r.setClock()
		for _, table := range []string{"e_all", "f_all", "u_all"} {
			r.both(fmt.Sprintf("ALTER TABLE %s ADVANCE WATERMARK TO '%s'", table, r.db.run(fmt.Sprintf("SELECT to_timestamp(%d)", r.now))[0]))
		}
	}
	r.db.expect("SELECT relation, name, entries FROM freshet.state_tables WHERE entries > 0 OR retention NOT IN ('ttl', 'watermark', 'interval')")
	for _, o := range r.oracles {
		r.db.expect("SELECT * FROM " + o.name)
		r.db.expect("SELECT * FROM " + o.name + " WHERE k >= 0")
	}
}
