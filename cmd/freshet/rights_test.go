package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
)

const adminPassword = "first password"

// cast is a server with a password, and one connection for each user, whose
// password is its name.
type cast struct {
	*blackbox.Server
	t     *testing.T
	conns map[string]*blackbox.Conn
}

func newCast(t *testing.T, flags ...string) *cast {
	t.Parallel()
	c := &cast{blackbox.StartWithPassword(t, adminPassword, flags...), t, map[string]*blackbox.Conn{}}
	c.play(`admin: CREATE USER ann PASSWORD 'ann'; CREATE ROLE bob WITH LOGIN ENCRYPTED PASSWORD 'bob'`)
	return c
}

func (c *cast) as(user string) *blackbox.Conn {
	if c.conns[user] == nil && user == "admin" {
		c.conns[user] = c.Connect()
	} else if c.conns[user] == nil {
		c.conns[user] = c.ConnectAs(user, user)
	}
	return c.conns[user]
}

func (c *cast) restart(end func()) {
	end()
	c.Start()
	clear(c.conns)
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return fmt.Sprint(err)
}

// play runs lines of the form "user: SQL", which may end in " ! SQLSTATE", or in
// " => rows" with | between the rows.
func (c *cast) play(script string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		user, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		text, code, fails := strings.Cut(text, " ! ")
		text, rows, returns := strings.Cut(text, " =>")
		result, err := c.as(user).Run(text, "")
		if got := strings.Join(result.Rows, "|"); fails && sqlState(err) != code || !fails && err != nil || returns && got != strings.TrimSpace(rows) {
			c.t.Errorf("%s\ngot rows %q and error %v", strings.TrimSpace(line), got, err)
		}
	}
}

func TestEachPrivilegeIsNeededAndEnough(t *testing.T) {
	c := newCast(t)
	c.play(`admin: CREATE TABLE t (k int PRIMARY KEY, v int); CREATE TABLE open (k int); GRANT ALL ON open TO PUBLIC`)
	for statement, needs := range map[string]string{
		"SELECT count(*) FROM t":                                     "SELECT",
		"SELECT 1 WHERE false AND EXISTS (TABLE t)":                  "SELECT",
		"WITH w AS (TABLE t) INSERT INTO open SELECT k FROM w":       "SELECT",
		"UPDATE open SET k = 1 FROM t":                               "SELECT",
		"SELECT * FROM changes(t)":                                   "SELECT",
		"COPY t TO STDOUT":                                           "SELECT",
		"EXPLAIN TABLE t":                                            "SELECT",
		"BEGIN; DECLARE c CURSOR FOR SUBSCRIBE t; ROLLBACK":          "SELECT",
		"COPY t FROM STDIN":                                          "INSERT",
		"INSERT INTO t VALUES (1) RETURNING 1":                       "INSERT",
		"INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING":            "INSERT",
		"INSERT INTO t VALUES (2) RETURNING *":                       "INSERT SELECT",
		"INSERT INTO t VALUES (1) ON CONFLICT (k) DO NOTHING":        "INSERT SELECT",
		"INSERT INTO t VALUES (1) ON CONFLICT (k) DO UPDATE SET v=1": "INSERT SELECT UPDATE",
		"UPDATE t SET v = 1":                                         "UPDATE",
		"UPDATE t SET v = o.k FROM open o WHERE o.k > 0":             "UPDATE",
		"EXPLAIN UPDATE t SET v = 1":                                 "UPDATE",
		"UPDATE t SET v = v + 1":                                     "UPDATE SELECT",
		"UPDATE t SET v = 1 WHERE k = 1":                             "UPDATE SELECT",
		"UPDATE t SET v = (SELECT max(v) FROM t)":                    "UPDATE SELECT",
		"UPDATE t SET v = 1 RETURNING k":                             "UPDATE SELECT",
		"DELETE FROM t":                                              "DELETE",
		"DELETE FROM t WHERE EXISTS (SELECT FROM open WHERE k = v)":  "DELETE SELECT",
		"DELETE FROM t RETURNING t.*":                                "DELETE SELECT",
		"TRUNCATE open, t":                                           "TRUNCATE",
	} {
		c.play("admin: TRUNCATE t")
		for missing := range strings.FieldsSeq(needs) {
			c.play(fmt.Sprintf("admin: GRANT ALL ON t TO ann; REVOKE %s ON t FROM ann\nann: %s ! 42501\nann: ROLLBACK", missing, statement))
		}
		c.play(fmt.Sprintf("admin: REVOKE ALL ON t FROM ann; GRANT %s ON TABLE t TO ann\nann: %s", strings.ReplaceAll(needs, " ", ", "), statement))
	}
}

func TestOwnersAndSchemas(t *testing.T) {
	c := newCast(t)
	c.play(`
		ann: CREATE TABLE a (n int) ! 42501
		admin: GRANT CREATE ON SCHEMA public TO ann, bob; CREATE SCHEMA s; CREATE TABLE s.t (n int); CREATE VIEW s.v AS SELECT 1 AS n
		ann: CREATE TABLE a (n int); INSERT INTO a VALUES (1); CREATE INDEX i ON a (n); CREATE VIEW av AS TABLE a
		bob: TABLE a ! 42501
		bob: CREATE TABLE b AS TABLE a ! 42501
		bob: CREATE MATERIALIZED VIEW b AS TABLE a ! 42501
		bob: CREATE INDEX ON a (n) ! 42501
		bob: DROP INDEX i ! 42501
		bob: COMMENT ON COLUMN a.n IS $$x$$ ! 42501
		ann: COMMENT ON COLUMN a.n IS $$x$$
		bob: DROP TABLE a CASCADE ! 42501
		bob: ALTER TABLE a ADD m int ! 42501
		bob: ALTER TABLE a RENAME TO b ! 42501
		bob: ALTER TABLE a OWNER TO bob ! 42501
		bob: CREATE OR REPLACE VIEW av AS SELECT 2 AS n ! 42501
		bob: GRANT SELECT ON a TO bob ! 42501
		ann: GRANT SELECT ON a, av TO bob; CREATE OR REPLACE VIEW av AS SELECT n + 1 AS n FROM a
		bob: TABLE av => 2
		bob: GRANT INSERT ON a TO bob
		bob: INSERT INTO a VALUES (2) ! 42501
		ann: ALTER TABLE a OWNER TO bob ! 42501
		ann: REVOKE INSERT ON a FROM ann
		ann: INSERT INTO a VALUES (2) ! 42501
		admin: ALTER TABLE a OWNER TO bob
		ann: TABLE a ! 42501
		bob: DROP INDEX i; DELETE FROM a
		admin: GRANT SELECT ON ALL TABLES IN SCHEMA s TO ann
		ann: TABLE s.t ! 42501
		ann: SET search_path = s, public; TABLE v ! 42P01
		admin: GRANT USAGE ON SCHEMA s TO ann; ALTER SCHEMA s RENAME TO r
		ann: TABLE r.v => 1
		ann: CREATE TABLE r.u (n int) ! 42501
		ann: DROP SCHEMA r CASCADE ! 42501
		admin: ALTER SCHEMA r OWNER TO ann; CREATE SCHEMA AUTHORIZATION bob
		ann: DROP TABLE r.t; DROP SCHEMA r CASCADE
		bob: CREATE TABLE own (n int); TABLE bob.own
		admin: DROP USER bob ! 2BP01`)
	for _, end := range []func(){c.Crash, c.Stop} {
		c.restart(end)
		c.play(`
			ann: TABLE a ! 42501
			ann: TABLE bob.own ! 42501
			bob: TABLE a; TABLE own`)
	}
}

func TestOnlyAdministratorsReachOutside(t *testing.T) {
	newCast(t).play(`
		admin: GRANT CREATE ON SCHEMA public TO ann
		ann: CREATE TABLE a (n int)
		ann: CREATE SOURCE s (n int) WITH (connector = 'generator') ! 42501
		ann: CREATE TABLE s (n int) WITH (connector = 'generator') ! 42501
		ann: CREATE SINK k FROM a WITH (connector = 'blackhole') ! 42501
		ann: CREATE SECRET s AS 'x' ! 42501
		ann: CREATE SCHEMA s ! 42501
		ann: CHECKPOINT ! 42501
		ann: CREATE USER eve ! 42501
		ann: DROP USER bob ! 42501
		ann: ALTER USER ann SUPERUSER ! 42501
		ann: ALTER USER bob PASSWORD 'x' ! 42501
		ann: SHOW is_superuser => off
		admin: CREATE SINK k FROM a WITH (connector = 'blackhole')
		ann: DROP TABLE a CASCADE ! 42501
		admin: ALTER USER ann SUPERUSER
		ann: CHECKPOINT; DROP TABLE a CASCADE
		ann: DROP USER ann ! 55006
		ann: DROP USER postgres ! 2BP01
		ann: ALTER USER postgres NOSUPERUSER ! 0A000
		ann: ALTER USER postgres PASSWORD NULL ! 0A000
		admin: CREATE USER ann ! 42710
		admin: CREATE USER public ! 42939
		admin: DROP USER eve ! 42704
		admin: DROP USER IF EXISTS eve
		admin: GRANT ann TO bob ! 0A000
		admin: GRANT SELECT (n) ON a TO bob ! 0A000
		admin: GRANT USAGE ON SCHEMA public TO bob WITH GRANT OPTION ! 0A000
		admin: GRANT CONNECT ON DATABASE freshet TO bob ! 0A000
		admin: GRANT SELECT ON SCHEMA public TO bob ! 0LP01
		admin: REVOKE SELECT ON freshet.rejected_rows FROM PUBLIC ! 0A000
		admin: CREATE USER eve VALID UNTIL '2030-01-01' ! 0A000
		admin: SET ROLE bob ! 0A000`)
}

func TestViewsReadWithTheRightsOfTheirOwner(t *testing.T) {
	newCast(t).play(`
		admin: CREATE TABLE t (n int CHECK (n < 9), secret text); INSERT INTO t VALUES (1, 'x'); GRANT CREATE ON SCHEMA public TO PUBLIC
		ann: CREATE VIEW v AS SELECT n FROM t; GRANT SELECT ON v TO bob
		ann: TABLE v ! 42501
		admin: GRANT SELECT ON t TO ann
		ann: CREATE MATERIALIZED VIEW m AS TABLE v
		bob: TABLE v => 1
		bob: TABLE m ! 42501
		bob: REFRESH MATERIALIZED VIEW m ! 42501
		ann: GRANT SELECT ON m TO bob
		bob: TABLE m => 1
		admin: REVOKE SELECT ON t FROM ann
		bob: TABLE v ! 42501
		bob: TABLE m ! 42501
		ann: SELECT * FROM changes(m) ! 42501
		admin: TABLE m => 1`)
}

func TestErrorsQuoteNoRowThatTheUserMayNotRead(t *testing.T) {
	c := newCast(t)
	c.play(`admin: CREATE TABLE t (n int CHECK (n < 9), secret text); INSERT INTO t VALUES (1, 'hush'); GRANT UPDATE ON t TO ann`)
	for user, want := range map[string]bool{"admin": true, "ann": false} {
		_, err := c.as(user).Run("UPDATE t SET n = 9", "")
		if failure, _ := errors.AsType[*pgconn.PgError](err); sqlState(err) != "23514" || strings.Contains(failure.Detail, "hush") != want {
			t.Errorf("%s got %#v", user, err)
		}
	}
}

func TestOpenSessionsLoseTheirRights(t *testing.T) {
	newCast(t).play(`
		admin: CREATE TABLE t (n int); INSERT INTO t VALUES (1); GRANT SELECT ON t TO PUBLIC
		ann: PREPARE p AS TABLE t; EXECUTE p => 1
		bob: BEGIN; DECLARE c CURSOR FOR SUBSCRIBE t; FETCH 1 c
		admin: REVOKE SELECT ON t FROM PUBLIC; INSERT INTO t VALUES (2)
		ann: EXECUTE p ! 42501
		bob: FETCH 1 c ! 42501
		admin: GRANT SELECT ON t TO PUBLIC
		ann: EXECUTE p
		bob: ROLLBACK; BEGIN; DECLARE c CURSOR FOR SUBSCRIBE t; FETCH 2 c
		admin: DROP USER ann, bob; CREATE USER ann SUPERUSER
		ann: EXECUTE p ! 42501
		bob: FETCH 1 c ! 42501`)
}

func TestRejectedRowsObeyRights(t *testing.T) {
	c := newCast(t)
	const table = ` (n int, ts timestamp, WATERMARK FOR ts AS ts) APPEND ONLY`
	c.play(`
		admin: CREATE TABLE seen` + table + `; CREATE TABLE hidden` + table + `
		admin: GRANT SELECT ON seen, freshet.rejected_rows TO ann; GRANT CREATE ON SCHEMA public TO ann
		ann: CREATE VIEW v AS TABLE freshet.rejected_rows; CREATE MATERIALIZED VIEW m AS TABLE v
		admin: INSERT INTO hidden VALUES (1, NULL)
		admin: INSERT INTO seen VALUES (2, NULL)
		admin: SELECT count(*) FROM freshet.rejected_rows => 2
		bob: SELECT count(*) FROM freshet.rejected_rows => 0
		ann: SELECT relation FROM freshet.rejected_rows => seen
		ann: SELECT relation FROM changes(freshet.rejected_rows) => seen
		ann: SELECT relation FROM v WHERE 1 / (length(relation) - 6) = 0 => seen
		ann: SELECT relation FROM m => seen`)
	rows := c.as("ann").Must("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE freshet.rejected_rows; FETCH 9 c WITH (timeout = '50ms')").Rows
	if len(rows) != 1 || !strings.Contains(rows[0], "seen") {
		t.Errorf("the subscription showed %q", rows)
	}
	c.play(`
		ann: ROLLBACK
		admin: DROP TABLE hidden; REVOKE SELECT ON seen FROM ann
		ann: CREATE TABLE hidden (n int); TABLE v =>
		ann: TABLE m ! 42501`)
}

func TestOnlyAdministratorsSeeCauses(t *testing.T) {
	c := newCast(t)
	c.play(`
		admin: CREATE TABLE t (n int) WITH (connector = 'file', path = '*.json')
		ann: SELECT error FROM freshet.sources => NULL`)
	if err := os.WriteFile(c.Files+"/hush.json", []byte("PK\x03\x04 is an archive\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for user, want := range map[string]bool{"admin": true, "ann": false} {
		_, err := c.as(user).Run("FLUSH", "")
		shown := c.as(user).Must("SELECT error FROM freshet.sources WHERE error IS NOT NULL").Rows
		if err == nil || len(shown) != 1 || strings.Contains(err.Error(), "hush") != want || strings.Contains(shown[0], "hush") != want {
			t.Errorf("%s got %v and %q", user, err, shown)
		}
	}
}
