//go:build integration

package main

import (
	"strings"
	"testing"
)

func TestAllAnswersAreRightOnThreeNodes(t *testing.T) {
	if out, err := run(t, t.TempDir(), "--cluster", "--parts", "answers"); err != nil || !strings.Contains(out, "All 48 answers") {
		t.Fatal(out, err)
	}
}

func TestEveryFigureOfAClusterIsPrinted(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for leases to lapse")
	}
	out, err := run(t, t.TempDir(), "--cluster", "--parts", "latency,queries,failover,rebalance", "--sizes", "0.002", "--lease-timeout", "2s", "q4")
	if err != nil {
		t.Fatal(err)
	}
	expectRows(t, out, `A single server( \| N){2}`, `.*through a follower( \| N){2}`, `q4( \| N){6}( \| [1-9]N){2}`,
		`The leader, started again at once( \| N){3}`, `A follower, for good( \| N){2} \| 8[0-8]`, `The leader, for good( \| N){2} \| 8[0-8]`,
		`N \| 2 to 3 \| 8[0-8]( \| N){5}`, `N \| 3 to 2 \| 8[0-8]( \| N){5}`)
}
