//go:build integration

package kafka

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

// startRegistry serves the part of a schema registry that a round trip needs.
func startRegistry(t *testing.T) (url string) {
	var mu sync.Mutex
	var schemas []string
	latest := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		id, _ := strconv.Atoi(path.Base(r.URL.Path))
		if parts := strings.Split(r.URL.Path, "/"); parts[1] == "subjects" {
			var posted struct{ Schema string }
			if json.NewDecoder(r.Body).Decode(&posted) == nil {
				schemas = append(schemas, posted.Schema)
				latest[parts[2]] = len(schemas)
			}
			id = latest[parts[2]]
		}
		if id == 0 {
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, `{"error_code":40401}`)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"id": id, "schema": schemas[id-1]})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEveryFormatReadsBack(t *testing.T) {
	const columns = "s text, d numeric(12, 2), f float8, at timestamptz, b bytea"
	r, registry := newRig(t), startRegistry(t)
	r.Must("CREATE TABLE log (id int, " + columns + ") APPEND ONLY; CREATE TABLE state (id int PRIMARY KEY, " + columns + ")")
	copies := map[string]string{}
	for _, format := range []string{"plain", "changelog", "upsert", "debezium"} {
		for _, encode := range []string{"json", "csv", "avro"} {
			name, from, key, clause := format+"_"+encode, "state", "PRIMARY KEY", "FORMAT "+format+" ENCODE "+encode
			switch {
			case name == "debezium_csv":
				continue
			case format == "plain":
				from, key = "log", ""
			case format == "changelog":
				key = ""
			}
			if encode == "avro" {
				clause += " (schema.registry = '" + registry + "')"
			}
			r.check(r.cluster.CreateTopic(name, 3, nil))
			r.Must("CREATE SINK to_" + name + " FROM " + from + r.with(name) + clause)
			r.Must("CREATE TABLE " + name + " (id int " + key + ", " + columns + ")" + r.with(name) + clause)
			copies[name] = from
		}
	}
	r.Must(`INSERT INTO state VALUES (1, E'a,"b"\r\nç', 12.30, 'NaN', '1969-12-31 23:59:59.999999+00', '\x00ff'), (2, '', -0.01, 1e300, now(), ''),
		(3, NULL, NULL, NULL, NULL, NULL), (4, 'gone', 1, 1, now(), 'x'), (5, ' moved ', 1000, 1, now(), 'x')`)
	r.Must("INSERT INTO log SELECT * FROM state; INSERT INTO log VALUES (NULL)")
	r.Must("DELETE FROM state WHERE id = 4; UPDATE state SET id = 6 WHERE id = 5; UPDATE state SET d = 7 WHERE id = 1")
	r.Must("FLUSH; FLUSH")
	r.expect("SELECT relation, detail FROM freshet.rejected_rows")
	for name, from := range copies {
		r.expect("SELECT * FROM "+name+" ORDER BY id", r.Must("SELECT * FROM "+from+" ORDER BY id").Rows...)
	}
}

// The records are larger than a partition's share of a fetch, and the epoch than what a sink buffers.
func TestLargeRecordsInManyPartitions(t *testing.T) {
	const rows, size = 200, 128_000
	r := newRig(t, kfake.SeedTopics(300, "wide"))
	r.Must(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t SELECT n, repeat(md5(n::text), %d) FROM generate_series(1, %d) n", size/32, rows))
	r.Must("CREATE SINK k FROM t" + r.with("wide", "compression = 'none'") + "FORMAT UPSERT; FLUSH")
	r.Must("CREATE TABLE back (id int PRIMARY KEY, s text)" + r.with("wide") + "FORMAT UPSERT; FLUSH")
	r.expect("SELECT count(*), sum(length(s)) FROM back", fmt.Sprint(rows, rows*size))
}
