package exec

import (
	"testing"
	"time"

	"freshet/exec/machine"
)

func TestReceiptsLastADay(t *testing.T) {
	db := newDB(t, nil)
	db.run("CREATE TABLE t (n int)")
	send := func(key string, want bool) {
		t.Helper()
		txn := db.Begin()
		db.in(txn, "INSERT INTO t VALUES (1)")
		if _, repeated, err := txn.CommitOnce(t.Context(), Receipt{Key: []byte(key)}, nil, db.notice); err != nil || repeated != want {
			t.Fatalf("%s: repeated = %v, %v", key, repeated, err)
		}
	}
	advance := func(d time.Duration) { db.micros.Add(d.Microseconds()) }
	send("renewed", false)
	send("freed", false)
	db.check(db.Checkpoint(t.Context()))
	advance(machine.ReceiptLife)
	send("young", false)
	db.crash()
	send("renewed", true)
	advance(time.Second)
	send("renewed", false)
	db.crash()
	send("another", false)
	send("renewed", true)
	send("young", true)
	advance(-time.Hour) // it would count again, if it were still stored
	send("freed", false)
	db.expect("SELECT count(*) FROM t", "6")
}
