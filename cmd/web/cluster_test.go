package web

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"freshet/exec/cluster/clustertest"
)

// leader returns a function that asks the port of a cluster's leader for the metrics,
// or else runs statements there. A user's password is its name.
func leader(t *testing.T) func(user, statements string) string {
	engine := clustertest.Lead(t, "x\"\n")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := Serve(listener, nil, zerolog.Nop())
	t.Cleanup(s.Close)
	t.Cleanup(s.Attach(t.Context(), engine))
	return func(user, statements string) string {
		t.Helper()
		method, path, body := http.MethodGet, "/metrics", []byte(nil)
		if statements != "" {
			method, path = http.MethodPost, "/console/sql"
			body, _ = json.Marshal(map[string]string{"sql": statements}) // strings always can be
		}
		request, err := http.NewRequest(method, "http://"+listener.Addr().String()+path, strings.NewReader(string(body)))
		if err != nil {
			t.Fatal(err)
		}
		if request.Header.Set("Content-Type", "application/json"); user != "" {
			request.SetBasicAuth(user, user)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body) // a short one fails the comparison
		return string(answer)
	}
}

func TestMetricsOfACluster(t *testing.T) {
	metrics := leader(t)("", "")
	for _, want := range []string{
		`node_leader{node="a"} 1`, `node_leader{node="b"} 0`, `node_active{node="b"} 1`, `node_missing{node="x\"\n"} 1`, `node_shards{node="b"} 96`,
		`node_memory_bytes{node="a"} 1024`, `node_disk_bytes{node="a"} 2048`, `node_unfetched_bytes{node="a"} 3072`,
		`node_sent_bytes_total{node="a"} 4096`, `node_received_bytes_total{node="a"} 5120`, `node_lease_timeout_seconds{node="b"} 10`,
		`node_heartbeat_gap_p50_seconds{node="a"} 1`, `node_heartbeat_gap_p99_seconds{node="a"} 1.5`,
		`node_heartbeat_gap_p999_seconds{node="a"} 2.5`, `node_heartbeat_gap_max_seconds{node="a"} 6`,
		"failover_moved_shards 85", "failover_moved_bytes 7.340032e+06", "rebalance_moved_shards 96", "rebalance_pause_seconds 0.04",
		"recovery_replayed_epochs 0", // of the failover, although a rebalance came after it
	} {
		if !strings.Contains(metrics, "\nfreshet_"+want+"\n") {
			t.Errorf("no line is freshet_%s", want)
		}
	}
	if line := regexp.MustCompile(`.*(_bytes\{node="x|_gap_.*node="b").*`).FindString(metrics); line != "" {
		t.Errorf("nothing is known of %s", line)
	}
	if t.Failed() {
		t.Log(metrics)
	}
}

func TestStatementsOfACluster(t *testing.T) {
	run := leader(t)
	const state = "SELECT role, state FROM freshet.nodes WHERE name = 'b'"
	for _, step := range []struct{ user, statements, want string }{
		{"", "SELECT kind, cause, shards, pause_ms, replayed_epochs FROM freshet.recoveries WHERE shards = 96", `[["rebalance","node b has joined","96","40",null]]`},
		{"", "SELECT shards, pause_ms = duration_ms, duration_ms >= 3000 FROM freshet.recoveries WHERE kind = 'failover'", `[["85","t","t"]]`},
		{"", "CREATE USER ann PASSWORD 'ann'", "CREATE"},
		{"ann", "ALTER SYSTEM DRAIN NODE 'b'", "42501"},
		{"ann", "ALTER SYSTEM RESUME NODE 'b'", "42501"},
		{"", "BEGIN READ ONLY; ALTER SYSTEM DRAIN NODE 'b'", "25006"},
		{"ann", state, `[["follower","active"]]`},
		{"", "SET statement_timeout = 200; ALTER SYSTEM DRAIN NODE 'b'", "57014"},
		{"", state, `[["follower","draining"]]`},
		{"", "", `freshet_node_drained{node="b"} 1`},
		{"", "ALTER SYSTEM RESUME NODE 'b'", `"ALTER SYSTEM"`},
		{"", state, `[["follower","active"]]`},
	} {
		if got := run(step.user, step.statements); !strings.Contains(got, step.want) {
			t.Errorf("%+v: got %s", step, got)
		}
	}
}
