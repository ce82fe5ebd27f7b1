package scram

import (
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/sql"
)

// The names of the mechanisms, without and with channel binding.
const (
	Mechanism      = "SCRAM-SHA-256"
	BoundMechanism = Mechanism + "-PLUS"
)

// ErrWrongProof says that the client does not know the password.
var ErrWrongProof = errors.New("wrong proof")

// Exchange is one attempt to log in: Challenge, and then Verify.
type Exchange struct {
	Verifier Verifier
	Binding  []byte // the EndPoint of the connection's certificate, if it has one

	channel    string // what the client must repeat: its header, and Binding if it binds
	nonce      string
	transcript string
}

// EndPoint returns the tls-server-end-point of a certificate (RFC 5929), or nil
// if its signature defines none.
func EndPoint(certificate *x509.Certificate) []byte {
	var hash crypto.Hash
	switch certificate.SignatureAlgorithm {
	case x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.SHA256WithRSA, x509.SHA256WithRSAPSS, x509.ECDSAWithSHA256:
		hash = crypto.SHA256
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		hash = crypto.SHA384
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		hash = crypto.SHA512
	default:
		return nil
	}
	digest := hash.New()
	digest.Write(certificate.Raw)
	return digest.Sum(nil)
}

// Mechanisms returns those to offer, the best first.
func (e *Exchange) Mechanisms() []string {
	if e.Binding == nil {
		return []string{Mechanism}
	}
	return []string{BoundMechanism, Mechanism}
}

func malformed(detail string) error {
	return sql.Errorf(sql.ProtocolViolation, sql.NoPos, "malformed SCRAM message").WithDetail("%s", detail)
}

// Challenge answers the client's first message. The name in it is ignored, since
// the startup packet has given one.
func (e *Exchange) Challenge(mechanism, message string) (string, error) {
	if !slices.Contains(e.Mechanisms(), mechanism) {
		return "", sql.Errorf(sql.ProtocolViolation, sql.NoPos, "client selected an invalid SASL authentication mechanism")
	}
	fields := strings.Split(message, ",")
	if len(fields) < 4 || !strings.HasPrefix(fields[2], "n=") || !strings.HasPrefix(fields[3], "r=") {
		return "", malformed("Expected a header, a name and a nonce.")
	}
	flag, nonce := fields[0], fields[3][2:]
	e.channel = flag + ",,"
	switch {
	case fields[1] != "":
		return "", sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "client uses authorization identity, but it is not supported")
	case nonce == "" || strings.ContainsFunc(nonce, func(r rune) bool { return r < '!' || r > '~' }):
		return "", malformed("The nonce is not printable.")
	case mechanism == BoundMechanism && flag == "p=tls-server-end-point":
		e.channel += string(e.Binding)
	case mechanism == BoundMechanism || flag != "n" && flag != "y":
		return "", malformed("The channel binding does not fit the mechanism.")
	case flag == "y" && e.Binding != nil:
		return "", sql.Errorf(sql.InvalidAuthorization, sql.NoPos, "SCRAM channel binding negotiation error").
			WithDetail("The client supports channel binding and thinks that the server does not, but the server offered it.")
	}
	e.nonce = nonce + rand.Text()
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, encoding.EncodeToString(e.Verifier.salt), e.Verifier.iterations)
	e.transcript = strings.Join(fields[2:], ",") + "," + challenge
	return challenge, nil
}

// Verify checks the client's last message, and returns the server's own proof.
func (e *Exchange) Verify(message string) (string, error) {
	fields := strings.Split(message, ",")
	last := fields[len(fields)-1]
	encoded, ok := strings.CutPrefix(last, "p=")
	proof, err := encoding.DecodeString(encoded)
	switch {
	case len(fields) < 3 || !ok || err != nil || len(proof) != sha256.Size:
		return "", malformed("Expected a channel binding, a nonce and a proof.")
	case fields[0] != "c="+encoding.EncodeToString([]byte(e.channel)):
		return "", sql.Errorf(sql.InvalidAuthorization, sql.NoPos, "SCRAM channel binding check failed")
	case fields[1] != "r="+e.nonce:
		return "", malformed("The nonce does not match.")
	}
	transcript := e.transcript + "," + strings.TrimSuffix(message, ","+last)
	subtle.XORBytes(proof, proof, sign(e.Verifier.storedKey, transcript)) // which leaves the client's key
	if storedKey := sha256.Sum256(proof); !hmac.Equal(storedKey[:], e.Verifier.storedKey) {
		return "", ErrWrongProof
	}
	return "v=" + encoding.EncodeToString(sign(e.Verifier.serverKey, transcript)), nil
}
