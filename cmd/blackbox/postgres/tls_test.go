//go:build integration

package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// selfSigned returns a certificate for the user app and for the loopback address, and its key.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "app"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(signErr, keyErr); err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestPasswordAndCertificates(t *testing.T) {
	r := newRig(t)
	certificate, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	for name, text := range map[string]string{
		"server.crt": certificate, "server.key": key,
		"pg_hba.conf": "host all postgres 127.0.0.1/32 trust\nhostssl all app 127.0.0.1/32 scram-sha-256 clientcert=verify-full",
	} {
		path := filepath.Join(r.pg.Data, name) // the server writes it, so as to own it
		r.remote(fmt.Sprintf(`COPY (SELECT string_to_table('%s', E'\n')) TO '%s'`, text, path))
		if err := os.Chmod(path, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r.remote("ALTER SYSTEM SET ssl = on")
	r.remote("ALTER SYSTEM SET ssl_ca_file = 'server.crt'")
	r.remote(`CREATE ROLE app LOGIN REPLICATION PASSWORD 'hunter2'; GRANT CREATE ON DATABASE postgres TO app; GRANT CREATE ON SCHEMA public TO app;
		CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO app; INSERT INTO t VALUES (1)`)
	r.restart(r.pg.Stop, func() {})

	options := func(password, root string) string {
		return fmt.Sprintf(", user = 'app', password = %s, sslmode = 'verify-full', ssl.root.cert = '%s', ssl.cert = '%s', ssl.key = '%s')", password, root, certificate, key)
	}
	const create = "CREATE TABLE t (id int PRIMARY KEY) @cdc('t'"
	r.fails(create+options("'hunter22'", certificate), "28P01", "password authentication failed")
	r.fails(create+options("'hunter2'", stranger), "08001", "certificate")
	r.local("CREATE SECRET app AS 'hunter2'")
	r.local(create + options("SECRET app", certificate))
	r.local("CREATE SINK k FROM t @sink('copy'" + options("SECRET app", certificate))
	r.remote("ALTER ROLE app PASSWORD 'other'; INSERT INTO t VALUES (2)")
	r.local("ALTER SECRET app AS 'other'; FLUSH")
	r.expect(r.remote("SELECT * FROM copy"), "1", "2")
	r.local("DROP TABLE t CASCADE")
	r.expect(r.remote(slotsAndPublications), "0 0 0")
}
