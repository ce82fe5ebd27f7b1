package exec

import (
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
)

var (
	crewAll  = flag.Bool("crew-all", false, "run all seeds on a crew, and the slow tests too")
	crewSeed = flag.Uint64("crew-seed", 0, "varies the parcels, placements and moves of a crew")
)

// crewTests are tests of a single server, by the number of seeds that a crew gets
// without -crew-all. The second seed has no memory, and is slow.
var crewTests = [][]func(*testing.T){
	0: {
		TestTopOfLargeBatches, TestHopSlidesOverLargePanes, TestFloodOfErrors, TestSpilledTransactionsEqualThoseInMemory,
		TestStatementsAgainstModel, TestBackfillBesideWriters, TestAdviceKeepsRevivedKeys, TestSampledKeysAreUnverified,
		TestATTLStampsKeptStateAtTheSwitch, TestAPoisonousKeyBlocksOnlyItsRows, TestABacklogPausesSourcesAndRefusesWrites,
		TestTemporalFilterRunsEpochsOnlyWhenRowsAreDue, TestLookupJoinLoadsItsRightSideFirst, TestFirstToArriveIgnoresWorkers,
		TestSessionsFollowUpdates, TestUnfinishedViewLeavesNoTrace, TestOperatorFigures, TestExplainAnalyze,
	},
	1: {
		TestEventTimeEqualsBatchSQL, TestAReplacedViewEqualsOneOfItsQueries, TestExactViewsWithATTLEqualTheirQueries,
		TestLookupsAgainstAStoredCopy, TestIntervalJoinFreesRowsByTheirOwnEnds,

		TestPanicFailsOnlyItsViewAndDependants, TestReplayMismatchPausesSinks, TestHotKeys,
		TestAReplacementRepairsAViewAndItsDependants, TestACancelledReplacementLeavesNothing, TestAReplacementLosesNoRowThatWaitsForALookup,
		TestExpiryIsSpreadAndFindsStateOnDisk, TestARevivedKeyCountsOnceOnItsWay, TestTheChangelogOutlivesForgottenRows,
		TestTemporalJoinAdmitsThatItMissedADeletedKey,
	},
	2: {TestViewsEqualTheirQueries},
}

func TestOnACrew(t *testing.T) {
	onCrews(t)
	defer func(all uint64) { *seeds = all }(*seeds)
	for share, tests := range crewTests {
		if !*crewAll {
			*seeds = uint64(share)
		}
		if *seeds == 0 || testing.Short() && !*crewAll && share == 1 {
			continue
		}
		for _, test := range tests {
			_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
			t.Run(name, test)
		}
	}
}

// spreadDB has two parcels on each of three nodes.
func spreadDB(t *testing.T) *testDB {
	onCrews(t)
	db := unopenedDB(t, nil)
	db.cluster.parcels, db.cluster.place = 6, func(parcel int) int { return parcel % 3 }
	db.open()
	return db
}

// fanOut makes each node send each other one far more than an inbox holds, at two
// exchanges at once.
const (
	fanOut  = "INSERT INTO b SELECT k, w FROM generate_series(1, 8) k, generate_series(1, 250) w"
	fanRows = 8 * 250 * 250
)

func fanDB(t *testing.T) *testDB {
	db := spreadDB(t)
	db.run("CREATE TABLE a (k int, v int)", "CREATE TABLE b (k int, w int)", "CREATE TABLE c (n int PRIMARY KEY)",
		"INSERT INTO c SELECT generate_series(0, 999)", "INSERT INTO a SELECT k, v FROM generate_series(1, 8) k, generate_series(1, 250) v",
		`CREATE MATERIALIZED VIEW fan AS SELECT count(*), sum(v) AS v, sum(w) AS w
			FROM a JOIN b USING (k) LEFT JOIN c ON c.n = v + w LEFT JOIN c d ON d.n = (c.n + v) % 1000 WHERE coalesce(d.n, -1) >= 0`)
	return db
}

func (db *testDB) expectFan(rows int) {
	db.t.Helper()
	db.expect("SELECT count, coalesce(v, 0), coalesce(w, 0) FROM fan", fmt.Sprint(rows, rows*251/2, rows*251/2))
}

func (c *testCluster) sentBytes() (all int64) {
	for _, e := range c.endpoints {
		sent, _ := e.Traffic()
		all += sent
	}
	return all
}

func TestFanOutAcrossNodes(t *testing.T) {
	db := fanDB(t)
	before := db.cluster.sentBytes()
	db.run(fanOut)
	db.expectFan(fanRows)
	if sent := db.cluster.sentBytes() - before; sent < fanRows {
		t.Fatalf("%d bytes have crossed the network, for %d rows", sent, fanRows)
	}
	db.run("DELETE FROM b WHERE k = 1") // all from one node
	db.expectFan(fanRows - fanRows/8)
}

// The others wait for it, or for room in its inboxes. That is no failure of the view.
func TestLossOfANodeWithinARun(t *testing.T) {
	db := fanDB(t)
	for node := range db.cluster.servers {
		before, done := db.cluster.sentBytes(), make(chan error, 1)
		go func() {
			_, err := db.try(t.Context(), nil, fanOut)
			done <- err
		}()
		for db.cluster.sentBytes()-before < fanRows/4 && len(done) == 0 {
			runtime.Gosched()
		}
		db.cluster.stopNode(node)
		err := <-done
		if db.crash(); err != nil {
			db.expectCode(err, sql.AdminShutdown)
		}
		if err != nil && db.run("SELECT count(*) FROM b")[0] == "0" {
			db.expectFan(0)
		} else { // the run has won the race
			db.expectFan(fanRows)
		}
		db.run("DELETE FROM b")
	}
}

// The others wait for that node at an exchange, or have finished.
func TestPanicOnOneNodeFailsOnlyItsView(t *testing.T) {
	db := spreadDB(t)
	db.run("CREATE TABLE t (k int)", "CREATE MATERIALIZED VIEW sound AS SELECT k, count(*) FROM t GROUP BY k")
	const marked = "(SELECT k, 77 * count(*) AS n FROM t GROUP BY k HAVING k = 7) g"
	queries := map[string]string{"early": "SELECT n, count(*) FROM " + marked + " GROUP BY n", "late": "SELECT * FROM " + marked}
	for name, query := range queries {
		statement, err := db.plan("CREATE MATERIALIZED VIEW " + name + " AS " + query)
		db.check(err)
		nodes := statement.(*plan.Create).Plan.Nodes
		for n, node := range nodes {
			if node.Project != nil && nodes[nodes[n].Inputs[0]].Aggregate != nil {
				node.Project.Exprs[0] = expr.Column(7, node.Columns[0].Type) // out of range
				break
			}
		}
		db.check(db.Define(t.Context(), statement, db.call(nil)))
	}
	db.run("INSERT INTO t SELECT generate_series(8, 5000)", "TABLE early", "TABLE late", "INSERT INTO t SELECT generate_series(1, 5000)")
	for _, disturb := range []func(){func() {}, db.crash, func() { db.close(); db.open() }} {
		disturb()
		for name := range queries {
			_, err := db.try(t.Context(), nil, "TABLE "+name)
			if db.expectCode(err, sql.ObjectNotInPrerequisiteState); !strings.Contains(fmt.Sprint(err, sql.AsError(err).Detail), "out of range") {
				t.Fatalf("%s does not name its cause: %v", name, err)
			}
		}
		db.run("INSERT INTO t VALUES (7)")
	}
	db.expect("SELECT count(*), sum(count) FROM sound", "5000 9996")
	db.run("CREATE OR REPLACE MATERIALIZED VIEW early AS "+queries["early"], "DROP MATERIALIZED VIEW late")
	db.expect("TABLE early", "308 1")
}

// The operators that built a replacement must end with the switch, or they would open the
// view's tables a second time wherever a parcel arrives.
func TestParcelsMoveBetweenReplacements(t *testing.T) {
	const counts, insert = "SELECT k, count(*) AS n FROM a GROUP BY k", "INSERT INTO a SELECT generate_series(1, 100)"
	db := spreadDB(t)
	db.run("CREATE TABLE a (k int)", "CREATE MATERIALIZED VIEW v AS SELECT k, 0::bigint AS n FROM a", insert, "CREATE OR REPLACE MATERIALIZED VIEW v AS "+counts)
	for round := range 4 {
		c := db.cluster
		for parcel := range c.parcels {
			db.check(db.BetweenCheckpoints(func(epoch uint64) error { return c.crew.Move(parcel, c.seats[(parcel+round+1)%3], epoch) }))
		}
		db.run(insert, fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW v AS %s HAVING count(*) > -%d", counts, round+1), insert)
		db.expect("SELECT * FROM v", db.run(counts)...)
	}
}
