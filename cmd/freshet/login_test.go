package main

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
	"freshet/sql/scram"
)

// selfSigned returns the flags that serve TLS for 127.0.0.1, and the certificate's file.
func selfSigned(t *testing.T) (flags []string, certificate string) {
	certificate, key := blackbox.SelfSigned(t)
	return []string{"--tls-cert", certificate, "--tls-key", key}, certificate
}

// logins checks attempts of the form "user/password", with the SQLSTATE of each.
func logins(t *testing.T, server *blackbox.Server, attempts map[string]string) {
	t.Helper()
	for attempt, want := range attempts {
		user, password, _ := strings.Cut(attempt, "/")
		if err := server.Login(user, password); (err != nil || want != "") && sqlState(err) != want {
			t.Errorf("%s: got %v, want %q", attempt, err, want)
		}
	}
}

func TestPasswords(t *testing.T) {
	c := newCast(t)
	c.play(`
		admin: CREATE USER blank; CREATE ROLE locked PASSWORD 'x'; CREATE USER hashed PASSWORD '` + scram.New("x").String() + `'
		admin: CREATE USER old PASSWORD 'md5` + strings.Repeat("0", 32) + `' ! 0A000
		admin: ALTER USER bob RENAME TO rob
		ann: ALTER USER CURRENT_USER PASSWORD 'new'`)
	c.restart(c.Crash)
	logins(t, c.Server, map[string]string{
		"ann/new": "", "rob/bob": "", "hashed/x": "", "locked/x": "28000",
		"ann/ann": "28P01", "bob/bob": "28P01", "blank/": "28P01", "locked/y": "28P01", "postgres/": "28P01", "nobody/" + adminPassword: "28P01",
	})
}

func TestThePasswordVariableCountsWhenItChanges(t *testing.T) {
	c := newCast(t)
	c.play(`admin: ALTER USER postgres PASSWORD 'second'`)
	for _, env := range [][]string{c.Env, nil} {
		c.Env = env
		c.restart(c.Stop)
		logins(t, c.Server, map[string]string{"postgres/second": "", "postgres/" + adminPassword: "28P01", "nobody/": "28P01"})
	}
	if err := os.Chmod(c.Data, 0o755); err != nil {
		t.Fatal(err)
	}
	c.Env = []string{"FRESHET_PASSWORD=third"}
	c.restart(c.Crash)
	logins(t, c.Server, map[string]string{"postgres/third": "", "postgres/second": "28P01", "ann/ann": ""})
	if info, err := os.Stat(c.Data); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory is not private: %v, %v", info, err)
	}
}

func TestAServerWithoutAPassword(t *testing.T) {
	t.Parallel()
	c := &cast{blackbox.Start(t), t, map[string]*blackbox.Conn{}}
	c.play(`
		anyone: CREATE TABLE t (n int); CREATE USER ann; CREATE USER bob PASSWORD 'bob'
		ann: TABLE t ! 42501
		bob: TABLE t ! 42501`)
	logins(t, c.Server, map[string]string{"bob/wrong": "28P01", "postgres/": ""})
	c.play(`anyone: ALTER USER postgres PASSWORD 'x'`)
	logins(t, c.Server, map[string]string{"anyone/": "28P01", "ann/": "28P01", "postgres/x": ""})
}

func TestTLSWithChannelBinding(t *testing.T) {
	flags, certificate := selfSigned(t)
	c := newCast(t, flags...)
	url := strings.Replace(c.URL(), "disable", "verify-full&channel_binding=require&sslrootcert="+certificate, 1)
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	// A slow statement has the socket watched, and that read interrupted.
	if _, err := conn.Exec(t.Context(), "SELECT pg_sleep(0.3)").ReadAll(); err != nil || conn.Ping(t.Context()) != nil {
		t.Fatal("the connection did not survive a slow statement:", err)
	}
}

func TestSecretsStayOutOfSight(t *testing.T) {
	c := newCast(t)
	if err := os.WriteFile(c.Files+"/hush.json", []byte("{\"n\":1}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.play(`
		admin: CREATE SECRET p WITH (backend = 'meta') AS 'hush.json'; CREATE SECRET IF NOT EXISTS p AS 'other'
		admin: CREATE SECRET p AS 'other' ! 42710
		admin: CREATE SECRET q WITH (backend = 'hashicorp_vault') AS 'x' ! 0A000
		admin: CREATE TABLE t (n int) WITH (connector = 'file', path = SECRET q) ! 42704
		admin: CREATE TABLE t (n int) WITH (changelog_retention = SECRET p) ! 22023
		admin: CREATE TABLE t (n int) WITH (connector = 'file', path = SECRET p); FLUSH
		admin: TABLE freshet.secrets => p t
		admin: DROP SECRET p ! 2BP01
		admin: ALTER SECRET p AS 'other.json' ! 0A000
		admin: ALTER TABLE t SET (path = 'other.json') ! 0A000
		admin: ALTER TABLE t SET (password = 'hush') ! 22023`)
	c.restart(c.Crash)
	c.play(`
		admin: FLUSH; TABLE t => 1
		admin: SHOW CREATE TABLE t => t CREATE TABLE t (n int) WITH (connector = 'file', path = SECRET p)`)
	_, err := c.as("admin").Run("CREATE SOURCE s (n int) WITH (connector = 'file', path = 'x', follow = SECRET p)", "")
	if sqlState(err) != "22023" || strings.Contains(err.Error()+c.Log(), "hush") {
		t.Errorf("got %v, and the log\n%s", err, c.Log())
	}
	c.play(`admin: DROP TABLE t; DROP SECRET p; DROP SECRET IF EXISTS p`)
}
