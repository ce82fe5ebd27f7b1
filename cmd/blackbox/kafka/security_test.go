//go:build integration

package kafka

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func TestTLSAndSASL(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which is valid on loopback
	issuer.Close()
	ca := "tls_ca = '" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})) + "'"
	r := newRig(t, kfake.SeedTopics(1, "t"), kfake.TLS(&tls.Config{Certificates: issuer.TLS.Certificates}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", "right-word"), kfake.Superuser("PLAIN", "bob", "other-word"))

	ann := []string{"sasl_mechanism = 'SCRAM-SHA-512'", "username = 'ann'", "password = 'right-word'"}
	r.refused("CREATE TABLE t (n int)"+r.with("t", append(ann, "security_protocol = 'sasl_ssl'")...), "08006", "certificate")
	r.refused("CREATE TABLE t (n int)"+r.with("t", ca, ann[0], ann[1], "password = 'wrong-word'"), "08006", "password") // kfake only hangs up
	r.Must("CREATE TABLE t (n int)" + r.with("t", append(ann, ca)...))
	r.Must("CREATE SINK k AS SELECT 7 AS n" + r.with("t", ca, "properties.sasl.username = 'bob'", "properties.sasl.password = 'other-word'") + "FORMAT PLAIN")
	r.expect("FLUSH; FLUSH; SELECT n FROM t", "7")
	if shown := strings.Join(r.Must("SHOW CREATE TABLE t").Rows, "") + r.server.Log(); strings.Contains(shown, "-word") {
		t.Errorf("a password is shown: %s", shown)
	}
}
