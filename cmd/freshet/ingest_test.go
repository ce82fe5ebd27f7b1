package main

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"freshet/cmd/blackbox"
)

// post sends JSON as ann, unless headers of the form "Name: value" say otherwise.
// It returns the status and the body of the answer, or else the error.
func post(client *http.Client, url, body string, headers ...string) string {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.SetBasicAuth("ann", "ann")
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			request.Host = value
		case "Login":
			user, password, _ := strings.Cut(value, "/")
			request.SetBasicAuth(user, password)
		default:
			request.Header.Set(name, value)
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // a short one fails the comparison
	return fmt.Sprintf("%d %s", response.StatusCode, bytes.TrimSpace(answer))
}

// ingest requires an answer that has each word of want.
func (c *cast) ingest(want, path, body string, headers ...string) {
	c.t.Helper()
	got := post(http.DefaultClient, "http://"+c.HTTP+"/ingest/"+path, body, headers...)
	for word := range strings.FieldsSeq(want) {
		if !strings.Contains(got, word) {
			c.t.Errorf("%s %.60q %q: got %s, want %s", path, body, headers, got, want)
			return
		}
	}
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // memory does not fail
	_ = w.Close()
	return out.String()
}

const csvType = "Content-Type: text/csv"

func TestIngest(t *testing.T) {
	c := newCast(t)
	c.play(`
		admin: CREATE TABLE t (k int PRIMARY KEY, v text DEFAULT 'd', twice int AS k * 2, id serial); GRANT INSERT ON t TO ann
		admin: CREATE TABLE e (ts timestamp, WATERMARK FOR ts AS ts) APPEND ONLY; GRANT INSERT ON e TO ann`)
	c.ingest(`200 "rows":3`, "t", `{"k":1,"v":"a"}`+"\n"+`{"k":2}`+"\n"+`{"k":3,"v":null}`, "Content-Type: application/x-ndjson")
	c.ingest(`200 "rows":2`, "public.t", `[{"K":4,"id":9}, {"k":5}]`)
	c.ingest(`200 "rows":1`, "t?delimiter=%3B", gzipped("v;k\nb;6\n"), csvType, "Content-Encoding: gzip")
	c.ingest(`200 "rows":0`, "t", "")
	c.ingest(`200 "rows":1 "rejected":1 no_time`, "e?timestamp_unit=seconds", `[{"ts":1},{"ts":null}]`)

	c.ingest(`400 22P02 "line":2 many`, "t", `{"k":7}`+"\n"+`{"k":"many"}`)
	c.ingest(`400 22P04 "line":2`, "t", `{"k":7}`+"\n"+`{"k":`)
	c.ingest(`400 22P04 closed`, "t", `[{"k":7},`)
	c.ingest(`400 23502 "line":3`, "t", "k,v\n7,a\n,b\n8,c\n", csvType)
	c.ingest(`409 23505 "line":3`, "t", "k\n7\n1\n8\n", csvType)
	c.ingest(`409 23505 "line":4`, "t", "k\n7\n8\n7\n", csvType)
	c.ingest(`400 22023 delimiter`, "t?delimeter=x", "k\n7\n", csvType)
	c.ingest(`400 22P04`, "t", gzipped(`{"k":7}`)[:25], "Content-Encoding: gzip")
	c.ingest(`413 54000`, "t", gzipped(strings.Repeat("\n", 32<<20+1)), "Content-Encoding: gzip")
	c.ingest(`404 42P01`, "missing", `{"k":7}`)
	c.ingest(`401 28P01`, "t", `{"k":7}`, "Login: ann/wrong")
	c.ingest(`401 28P01`, "t", `{"k":7}`, "Authorization: ")
	c.ingest(`403 42501`, "t", `{"k":7}`, "Login: bob/bob")
	c.ingest(`403 28000`, "t", `{"k":7}`, "Origin: https://example.com")
	c.ingest(`415 0A000`, "t", `{"k":7}`, "Content-Type: text/plain")
	c.ingest(`415 0A000`, "t", `{"k":7}`, "Content-Encoding: br")
	c.play(`admin: ALTER USER ann PASSWORD 'new'`)
	c.ingest(`401`, "t", `{"k":7}`)

	c.restart(c.Crash)
	c.play(`admin: SELECT * FROM t ORDER BY k => 1 a 2 1|2 d 4 2|3 NULL 6 3|4 d 8 9|5 d 10 4|6 b 12 5`)
}

func TestIngestWithoutAPasswordChecksTheHost(t *testing.T) {
	t.Parallel()
	c := &cast{blackbox.Start(t), t, map[string]*blackbox.Conn{}}
	c.play(`admin: CREATE TABLE t (k int)`)
	c.ingest(`200`, "t", `{"k":1}`, "Authorization: ", "Host: localhost:1")
	c.ingest(`403`, "t", `{"k":2}`, "Authorization: ", "Host: example.com", "Origin: http://example.com")
	c.play(`admin: TABLE t => 1`)
}

func TestIngestOverTLS(t *testing.T) {
	flags, certificate := selfSigned(t)
	c, roots := newCast(t, flags...), x509.NewCertPool()
	if pem, err := os.ReadFile(certificate); err != nil || !roots.AppendCertsFromPEM(pem) {
		t.Fatal("cannot read the certificate:", err)
	}
	c.play(`admin: CREATE TABLE t (k int); GRANT INSERT ON t TO ann`)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for range 2 { // on one connection
		if got := post(client, "https://"+c.HTTP+"/ingest/t", `{"k":1}`); !strings.HasPrefix(got, "200") {
			t.Error(got)
		}
	}
	c.ingest(`200`, "t", `{"k":1}`)
}

func TestIdempotencyKeys(t *testing.T) {
	c := newCast(t)
	c.play(`admin: CREATE TABLE t (k int PRIMARY KEY); GRANT INSERT ON t TO PUBLIC`)
	const key = "Idempotency-Key: one"
	c.ingest(`400`, "t", `{"k":null}`, key)
	c.ingest(`200 "rejected":0}`, "t", `{"k":1}`, key)
	c.ingest(`200 "rejected":0}`, "t", `{"k":2}`, key, "Login: bob/bob")
	for _, end := range []func(){c.Crash, c.Stop} {
		c.restart(end)
		c.ingest(`200 "rows":1 "repeated":true`, "t", `{"k":1}`, key)
		c.ingest(`422`, "t", `{"k":3}`, key)
	}
	c.ingest(`409`, "t", `{"k":1}`, "Idempotency-Key: two")
	c.ingest(`409`, "t", `{"k":1}`, "Idempotency-Key: "+strings.Repeat("k", 255))
	c.ingest(`400`, "t", `{"k":1}`, "Idempotency-Key: "+strings.Repeat("k", 256))
	c.play(`admin: SELECT count(*) FROM t => 2`)
}

// Several clients send the same requests, and start again whenever the server is killed.
func TestRetriesAddNothing(t *testing.T) {
	const requests = 120
	c := newCast(t, "--checkpoint-interval", "20ms")
	c.play(`admin: CREATE TABLE t (k int); GRANT INSERT ON t TO ann`)
	for _, killAt := range []int{30, 60, 90, requests} {
		var clients sync.WaitGroup
		var acknowledged atomic.Int64
		url, reached := "http://"+c.HTTP+"/ingest/t", make(chan bool, 8)
		for range 4 {
			clients.Go(func() {
				for i := range requests {
					if !strings.HasPrefix(post(http.DefaultClient, url, fmt.Sprintf(`[{"k":%d},{"k":%[1]d}]`, i), fmt.Sprint("Idempotency-Key: ", i)), "200") {
						break
					}
					if acknowledged.Store(int64(i)); i == killAt {
						reached <- true
					}
				}
				reached <- true
			})
		}
		<-reached
		c.Crash()
		clients.Wait()
		c.restart(func() {})
		c.play(fmt.Sprintf(`admin: SELECT count(*) FROM t WHERE k = %d => 2`, acknowledged.Load()))
	}
	c.play(fmt.Sprintf(`admin: SELECT count(*), count(DISTINCT k) FROM t => %d %d`, 2*requests, requests))
}

// BenchmarkIngest sends 10,000 rows a request, with a password and a key.
func BenchmarkIngest(b *testing.B) {
	server := blackbox.StartWithPassword(b, adminPassword)
	server.Connect().Must("CREATE TABLE t (n bigint, url text) APPEND ONLY")
	var body strings.Builder
	for n := range 10_000 {
		fmt.Fprintf(&body, `{"n":%d,"url":"/page/%d"}`+"\n", n, n%97)
	}
	b.SetBytes(int64(body.Len()))
	for i := 0; b.Loop(); i++ {
		got := post(http.DefaultClient, "http://"+server.HTTP+"/ingest/t", body.String(), "Login: postgres/"+adminPassword, fmt.Sprint("Idempotency-Key: ", i))
		if !strings.HasPrefix(got, `200 {"rows":10000`) {
			b.Fatal(got)
		}
	}
}
