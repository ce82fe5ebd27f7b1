//go:build integration

package files

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"freshet/cmd/blackbox"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// writeLog appends 1, 2, ... to a log that it rotates, with lines cut between two
// writes. It returns the last once stop is closed.
func writeLog(path string, stop <-chan struct{}) (last int, err error) {
	for turn := 0; ; turn++ {
		var lines []byte
		for range 500 {
			last++
			lines = fmt.Appendf(lines, `{"n":%d}`+"\n", last)
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return 0, err
		}
		for part := range slices.Chunk(lines, 301) {
			_, failure := file.Write(part)
			err = errors.Join(err, failure)
			time.Sleep(3 * time.Millisecond)
		}
		if err = errors.Join(err, file.Close(), os.Rename(path, fmt.Sprint(path, ".", turn))); err != nil {
			return 0, err
		}
		select {
		case <-stop:
			return last, nil
		default:
		}
	}
}

// The table that reads the sink back has no key, so that it shows what is repeated.
func TestExactlyOnceAcrossKills(t *testing.T) {
	server := blackbox.Start(t, "--checkpoint-interval", "300ms")
	dir := server.Files
	if err := os.Mkdir(filepath.Join(dir, "in"), 0o700); err != nil {
		t.Fatal(err)
	}
	server.Connect().Must(`CREATE TABLE t (n int) WITH (connector = 'file', path = 'in');
		CREATE MATERIALIZED VIEW v AS SELECT n % 50 AS k, count(*) AS c FROM t GROUP BY 1;
		CREATE SINK k FROM v WITH (connector = 'file', path = 'out', roll_interval = '50 milliseconds'); FLUSH;
		CREATE TABLE back (k int, c bigint) WITH (connector = 'file', path = 'out') FORMAT CHANGELOG`)
	stop, written := make(chan struct{}), make(chan int, 1)
	go func() {
		last, err := writeLog(filepath.Join(dir, "in", "app.log"), stop)
		if err != nil {
			t.Error(err)
		}
		written <- last
	}()
	for range 10 {
		time.Sleep(rand.N(400 * time.Millisecond))
		server.Crash()
		server.Start()
	}
	close(stop)
	last, conn := <-written, server.Connect()
	got := conn.Must("FLUSH; FLUSH; SELECT count(*), count(DISTINCT n), max(n) FROM t").Rows[0]
	if got != fmt.Sprint(last, last, last) {
		t.Errorf("%d lines were written, and the count, the distinct count and the last are %s", last, got)
	}
	if got, want := conn.Must("SELECT * FROM back ORDER BY 1").Rows, conn.Must("SELECT * FROM v ORDER BY 1").Rows; !slices.Equal(got, want) {
		t.Errorf("the sink's files hold %q, and the view %q", got, want)
	}
	if inexact := conn.Must("SELECT relation, status, lost_ranges FROM freshet.accuracy WHERE status <> 'exact'").Rows; len(inexact) > 0 {
		t.Errorf("not exact: %q", inexact)
	}
}
