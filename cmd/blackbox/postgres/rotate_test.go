//go:build integration

package postgres

import (
	"strings"
	"testing"
)

func TestASecretMovesRunningConnectors(t *testing.T) {
	r := newRig(t)
	as := func(user string) string {
		return "'" + strings.Replace(r.pg.URL, "postgres@", user+":hunter2@", 1) + "'"
	}
	r.remote(`CREATE USER before SUPERUSER; CREATE USER after SUPERUSER;
		CREATE TABLE a (n int PRIMARY KEY); CREATE TABLE b (n int PRIMARY KEY); INSERT INTO a VALUES (1)`)
	r.local(`CREATE SECRET u AS ` + as("before") + `;
		CREATE TABLE a (n int PRIMARY KEY) WITH (connector = 'postgres-cdc', url = SECRET u, table = 'a');
		CREATE TABLE b (n int PRIMARY KEY) WITH (connector = 'postgres-cdc', url = SECRET u, table = 'b');
		CREATE SINK k FROM a WITH (connector = 'postgres', url = SECRET u, table = 'b'); FLUSH`)
	r.fails("ALTER SECRET u AS "+as("nobody"), "28000", "keeps its old options")
	r.fails("ALTER SECRET u AS 'postgres://after:hunter2@127.0.0.1/other'", "0A000", "url")
	r.remote("INSERT INTO a SELECT generate_series(2, 2000); ALTER USER before NOLOGIN")
	r.local("ALTER SECRET u AS " + as("after"))
	r.remote("INSERT INTO a VALUES (0)")
	r.local("FLUSH")
	r.same("SELECT n FROM a ORDER BY n", "SELECT n FROM b ORDER BY n")
	r.expect(r.local("SELECT count(*) FROM b"), "2001")
	r.eventually("the old connections end", func() bool {
		return r.remote("SELECT count(*) FROM pg_stat_activity WHERE usename = 'before'")[0] == "0"
	})
}
