//go:build integration

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/rig"
)

// clusterFlags returns those of a new cluster, with an etcd of its own.
func clusterFlags(t *testing.T, more ...string) []string {
	etcd, err := rig.StartEtcd()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(etcd.Close)
	return append([]string{"--cluster", "http://" + etcd.Address, "--backup", "file://" + t.TempDir(), "--peer-listen", "127.0.0.1:0", "--parcels", "2"}, more...)
}

func TestThroughAFollower(t *testing.T) {
	t.Parallel()
	secure, certificate := selfSigned(t)
	script := writeFile(t, "init.sql", `
		CREATE TABLE t (k int); CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k; INSERT INTO t VALUES (1);
		CREATE USER ann PASSWORD 'ann'; GRANT ALL ON t TO ann; GRANT SELECT ON v TO ann`)
	flags := clusterFlags(t, append(secure, "--init", script)...)
	leader := blackbox.StartWithPassword(t, adminPassword, flags...)
	c := &cast{blackbox.StartWithPassword(t, adminPassword, flags...), t, map[string]*blackbox.Conn{}}
	if log := leader.Log(); !strings.Contains(log[:strings.Index(log, `"ready"`)], `"initialized"`) {
		t.Error("the leader was ready before --init had run")
	}

	bound := blackbox.Dial(t, strings.Replace(c.URL(), "disable", "verify-full&channel_binding=require&sslrootcert="+certificate, 1))
	if result, err := bound.Run("COPY t FROM STDIN", strings.Repeat("2\n", 100_000)); err != nil || result.Tag != "COPY 100000" {
		t.Errorf("COPY: %v, %v", result.Tag, err)
	}
	if rows := bound.Must("COPY t TO STDOUT").Rows; len(rows) != 100_001 {
		t.Errorf("COPY returns %d rows", len(rows))
	}
	sleeping, woken := context.WithCancel(t.Context())
	go func() {
		for ; sleeping.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_ = bound.CancelRequest(sleeping) // the statement tells
		}
	}()
	if _, err := bound.Run("SELECT pg_sleep(600)", ""); sqlState(err) != "57014" {
		t.Errorf("a cancelled statement: %v", err)
	}
	woken()
	logins(t, c.Server, map[string]string{"ann/ann": "", "ann/wrong": "28P01"})

	roots := x509.NewCertPool()
	if pem, err := os.ReadFile(certificate); err != nil || !roots.AppendCertsFromPEM(pem) {
		t.Fatal("cannot read the certificate:", err)
	}
	https := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: blackbox.Patience}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+c.HTTP+"/console/sql", strings.NewReader(`{"sql":"SUBSCRIBE v"}`))
	request.SetBasicAuth("ann", "ann")
	request.Header.Set("Content-Type", "application/json")
	response, err := https.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	console, terminal := screen{t: t, lines: bufio.NewScanner(response.Body)}, subscribe(t, c.URL(), "v")
	console.await("100000")
	terminal.await("100000")
	c.ingest(`200 "rows":1`, "t", `{"k":424242}`, "Expect: 100-continue")
	console.await("424242")
	terminal.await("424242")

	c.ingest("400 options", "t?header=false&delimiter=;", "3", csvType)
	c.ingest("401 28P01", "t", strings.Repeat(" ", 8<<20), "Login: ann/wrong")
	c.ingest("403", "t", `{"k":3}`, "Origin: http://other.example")
	if got := c.get("", "/healthz") + c.get("", "/readyz"); got != "200\nok\n200\nready\n" {
		t.Errorf("the probes say %q", got)
	}

	// The follower comes to lead, and does not run the script again.
	leader.Stop()
	if got := c.get("", "/healthz") + c.get("", "/readyz"); got != "200\nok\n503\nnot ready\n" {
		t.Errorf("without the leader's shards, the probes say %q", got)
	}
	waited := make(chan string, 1)
	go func() { waited <- post(https, "https://"+c.HTTP+"/ingest/t", `{"k":3}`) }()
	leader.Start()
	if got := <-waited; !strings.HasPrefix(got, "200") {
		t.Errorf("a request that waited: %s", got)
	}
	c.play(`ann: SELECT * FROM v ORDER BY k => 1 1|2 100000|3 1|424242 1`)

	stray := slices.Concat(flags, []string{"--data", t.TempDir(), "--backup", "file://" + t.TempDir()})
	if got := refusal(t, "", stray...); !strings.Contains(got, "does not hold the cluster") {
		t.Errorf("a node with another backup: %s", got)
	}
}

func TestAClusterWhoseInitFails(t *testing.T) {
	t.Parallel()
	node := blackbox.New(t, clusterFlags(t, "--init", writeFile(t, "init.sql", "CREATE TABLE t (k int);\nTABLE missing"))...)
	for _, want := range []string{"init.sql:2: ", "--init did not finish"} {
		if node.TryStart() || !strings.Contains(node.Log(), want) {
			t.Fatalf("it does not stop with %q", want)
		}
	}
	node.Flags = append(node.Flags, "--init", "")
	node.Start()
	node.Connect().Must("TABLE t; DROP CHECKPOINT '" + unfinishedInit + "'")
}
