package pgwire

import "testing"

// A session keeps the operators of a prepared statement, which must keep nothing of a run.
func TestPreparedStatementForgetsEarlierRuns(t *testing.T) {
	conn := connect(t, start(t), "CREATE TABLE t (id int PRIMARY KEY, s text)", "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
	const read = "SELECT concat(s ~ $2, s = ANY ($3), 6 / $4, current_setting('application_name')) FROM t WHERE id = $1"
	wantValue(t, conn, "tf6", read, 1, "a", []string{"b"}, 1)
	wantValue(t, conn, "ft3", read, 2, "a", []string{"b"}, 2)
	_, err := conn.Exec(t.Context(), read, 1, "a", []string{"b"}, 0)
	wantCode(t, err, "22012")
	wantValue(t, conn, "2", read, 2, nil, nil, 3)
	if _, err := conn.Exec(t.Context(), "SET application_name = x; UPDATE t SET s = 'c'"); err != nil {
		t.Fatal(err)
	}
	wantValue(t, conn, "tt1x", read, 1, "c", []string{"c"}, 6)
}
