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
	},
	1: {
		TestEventTimeEqualsBatchSQL, TestAReplacedViewEqualsOneOfItsQueries, TestExactViewsWithATTLEqualTheirQueries,
		TestLookupsAgainstAStoredCopy, TestIntervalJoinFreesRowsByTheirOwnEnds, TestSessionsFollowUpdates,

		TestPanicFailsOnlyItsViewAndDependants, TestReplayMismatchPausesSinks, TestUnfinishedViewLeavesNoTrace, TestHotKeys,
		TestAReplacementRepairsAViewAndItsDependants, TestACancelledReplacementLeavesNothing, TestAReplacementLosesNoRowThatWaitsForALookup,
		TestExpiryIsSpreadAndFindsStateOnDisk, TestARevivedKeyCountsOnceOnItsWay, TestTheChangelogOutlivesForgottenRows,
		TestTemporalJoinAdmitsThatItMissedADeletedKey, TestOperatorFigures, TestExplainAnalyze,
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

// Each node sends each other one far more than an inbox holds, at two exchanges at once.
func TestFanOutAcrossNodes(t *testing.T) {
	const side = 250
	db := spreadDB(t)
	db.run("CREATE TABLE a (k int, v int)", "CREATE TABLE b (k int, w int)", "CREATE TABLE c (n int PRIMARY KEY)", "CREATE TABLE d (n int PRIMARY KEY)",
		"INSERT INTO c SELECT generate_series(0, 999)", "INSERT INTO d TABLE c",
		`CREATE MATERIALIZED VIEW fan AS SELECT count(*), sum(v) AS v, sum(w) AS w
			FROM a JOIN b USING (k) LEFT JOIN c ON c.n = v + w LEFT JOIN d ON d.n = (c.n + v) % 1000 WHERE coalesce(d.n, -1) >= 0`,
		fmt.Sprintf("INSERT INTO a SELECT k, v FROM generate_series(1, 8) k, generate_series(1, %d) v", side))
	traffic := func() (all int64) {
		for _, e := range db.cluster.endpoints {
			sent, _ := e.Traffic()
			all += sent
		}
		return all
	}
	before := traffic()
	db.run(fmt.Sprintf("INSERT INTO b SELECT k, w FROM generate_series(1, 8) k, generate_series(1, %d) w", side))
	const rows, sum = 8 * side * side, 8 * side * side * (side + 1) / 2
	db.expect("TABLE fan", fmt.Sprint(rows, sum, sum))
	if sent := traffic() - before; sent < rows {
		t.Fatalf("%d bytes have crossed the network, for %d rows", sent, rows)
	}
	db.crash()
	db.run("DELETE FROM b WHERE k > 1") // all from one node
	db.expect("TABLE fan", fmt.Sprint(rows/8, sum/8, sum/8))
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
