package exec

import (
	"fmt"
	"testing"
	"time"
)

func TestAFormerLeaderFreesItsHead(t *testing.T) {
	db := spreadDB(t)
	db.run("CREATE TABLE t (k int)", "INSERT INTO t VALUES (1)")
	heads := func() (nodes []int) {
		for n := range db.cluster.endpoints {
			if _, err := db.disk.Stat(fmt.Sprint(db.config.DataDir, "/node", n, "/head")); err == nil {
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	for first := heads()[0]; heads()[0] == first; { // each start draws a leader
		db.close()
		db.open()
		for deadline := time.Now().Add(20 * time.Second); len(heads()) != 1; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("nodes %v have a head", heads())
			}
		}
	}
	db.expect("TABLE t", "1")
}
