//go:build integration

package spread

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
	"freshet/cmd/blackbox/rig/rigtest"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

func TestObjectsAreShared(t *testing.T) {
	const objects, rows = 6, 40_000
	services := rigtest.Services(t)
	cluster := rigtest.Start(t, services, 3, rig.Config{})
	leader, err := cluster.Leader()
	if err != nil {
		t.Fatal(err)
	}
	conn := blackbox.Dial(t, leader.URL())
	eventually := func(query string, want ...string) {
		t.Helper()
		for began := time.Now(); !slices.Equal(conn.Must(query).Rows, want); time.Sleep(20 * time.Millisecond) {
			if time.Since(began) > blackbox.Patience {
				t.Fatalf("%s: got %q, want %q", query, conn.Must(query).Rows, want)
			}
		}
	}
	eventually("SELECT count(*) FROM freshet.nodes WHERE state = 'active'", "3")
	for i := range objects {
		var text []byte
		for n := i * rows; n < (i+1)*rows; n++ {
			text = fmt.Appendf(text, `{"n":%d,"ts":%d,"unused":"so that it takes several pieces"}`+"\n", n, n%rows)
		}
		if err := services.Store.Put(t.Context(), fmt.Sprint("in/", i), text); err != nil {
			t.Fatal(err)
		}
	}
	create := func(name, path string) (notices string) {
		conn.Must(fmt.Sprintf(`CREATE SOURCE %s (n int8, ts timestamp, WATERMARK FOR ts AS ts)
			WITH (connector = 's3', path = 's3://%s/%s', timestamp_unit = 'seconds')`, name, rig.Bucket, path))
		return strings.Join(conn.Must(fmt.Sprintf("CREATE MATERIALIZED VIEW %s_sum AS SELECT count(*), sum(n) FROM %[1]s WHERE n %% 2 = 0", name)).Notices, "\n")
	}
	if notices := create("six", "in/"); notices != "" {
		t.Errorf("got %q", notices)
	}
	const warning = `source "one" has fewer partitions (1) than there are nodes to read it (3) Each file is a partition: split the input into at least 3 files.`
	if notices := create("one", "in/0"); notices != warning {
		t.Errorf("got %q", notices)
	}
	conn.Must("FLUSH")
	eventually("SELECT * FROM six_sum", "120000 14399880000")
	eventually("SELECT * FROM one_sum", "20000 399980000")
	const shares = "SELECT count(*) FROM freshet.watermarks WHERE relation = 'six' GROUP BY node"
	eventually(shares, "2", "2", "2")
	follower := slices.IndexFunc(cluster.Nodes(), func(n *rig.Node) bool { return n != leader })
	conn.Must(fmt.Sprintf("ALTER SYSTEM DRAIN NODE '%s'", cluster.Nodes()[follower].Name))
	eventually(shares, "3", "3")
	if log := leader.Log(); strings.Contains(log, "cannot read a source") || strings.Count(log, "fewer partitions") != 1 {
		t.Error("the leader should warn once, of the partitions")
	}
}
