package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
)

func TestDamageFoundWhileServingStopsTheProcess(t *testing.T) {
	t.Parallel()
	server := blackbox.Start(t)
	server.Connect().Must("CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 20000) i")
	server.Stop()
	tables, err := filepath.Glob(filepath.Join(server.Data, "state", "*.sst"))
	if err != nil || len(tables) != 1 {
		t.Fatalf("found %q, %v", tables, err)
	}
	data, err := os.ReadFile(tables[0])
	if err != nil {
		t.Fatal(err)
	}
	copy(data[len(data)/4:], bytes.Repeat([]byte{0x55}, 16)) // among the rows, which a start does not read
	if err := os.WriteFile(tables[0], data, 0o600); err != nil {
		t.Fatal(err)
	}

	server.Start()
	if err := server.Connect().Exec(t.Context(), "SELECT count(*) FROM t").Close(); err == nil {
		t.Error("the damaged table was read")
	}
	if status := server.Wait(); status != 1 || !strings.Contains(server.Log(), tables[0]+" is damaged") {
		t.Errorf("exit status %d, want 1 and the name of %s", status, tables[0])
	}
}

func TestCopyToRefusesOptionsOfCopyFrom(t *testing.T) {
	t.Parallel()
	conn := blackbox.Start(t).Connect()
	for _, option := range []string{"FORCE_NULL (n)", "FORCE_NOT_NULL (n)", "HEADER match"} {
		err := conn.Exec(t.Context(), "COPY (SELECT 1 AS n) TO STDOUT (FORMAT csv, "+option+")").Close()
		if err == nil || !strings.Contains(err.Error(), "0A000") {
			t.Errorf("%s: got %v, want 0A000", option, err)
		}
	}
}
