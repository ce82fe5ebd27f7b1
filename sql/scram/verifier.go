// Package scram is the server's side of SCRAM-SHA-256 (RFC 5802 and 7677) as
// PostgreSQL speaks it. A server stores only a Verifier, from which neither the
// password nor a proof of it can be made.
package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/xdg-go/stringprep"
)

const (
	iterations = 4096 // as in PostgreSQL
	saltBytes  = 16

	// MaxIterations bounds what checking a password may cost the server.
	MaxIterations = 1 << 18
	// Prefix starts the text of a Verifier.
	Prefix = Mechanism + "$"
)

var encoding = base64.StdEncoding

// Verifier is what checks a password.
type Verifier struct {
	iterations                 int
	salt, storedKey, serverKey []byte
}

// New returns a verifier of a password, with a new salt.
func New(password string) Verifier {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // documented never to fail
	return derive(password, salt, iterations)
}

// Decoy returns a verifier that no password satisfies. Its salt is the same for
// the same key and name, so a client cannot tell it from a real one.
func Decoy(key, name string) Verifier {
	return Verifier{iterations: iterations, salt: sign([]byte(key), name)[:saltBytes]}
}

func derive(password string, salt []byte, iterations int) Verifier {
	// As in PostgreSQL, a password that SASLprep refuses is taken as it is.
	if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != "" {
		password = prepared
	}
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil { // only in FIPS mode, for a short salt
		return Verifier{iterations: iterations, salt: salt}
	}
	storedKey := sha256.Sum256(sign(salted, "Client Key"))
	return Verifier{iterations, salt, storedKey[:], sign(salted, "Server Key")}
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Accepts reports whether v was made from a password.
func (v Verifier) Accepts(password string) bool {
	return hmac.Equal(derive(password, v.salt, v.iterations).storedKey, v.storedKey) && v.storedKey != nil
}

// String returns the form that PostgreSQL stores, and that psql's \password sends.
func (v Verifier) String() string {
	return fmt.Sprintf("%s%d:%s$%s:%s", Prefix, v.iterations,
		encoding.EncodeToString(v.salt), encoding.EncodeToString(v.storedKey), encoding.EncodeToString(v.serverKey))
}

// Parse reads what String returns.
func Parse(text string) (v Verifier, ok bool) {
	text, ok = strings.CutPrefix(text, Prefix)
	count, text, _ := strings.Cut(text, ":")
	salt, text, _ := strings.Cut(text, "$")
	storedKey, serverKey, _ := strings.Cut(text, ":")
	decode := func(text string) []byte {
		data, err := encoding.DecodeString(text)
		ok = ok && err == nil
		return data
	}
	v.iterations, _ = strconv.Atoi(count) // a failure leaves it out of range
	v.salt, v.storedKey, v.serverKey = decode(salt), decode(storedKey), decode(serverKey)
	return v, ok && v.iterations > 0 && v.iterations <= MaxIterations && len(v.salt) > 0 && len(v.storedKey) == sha256.Size && len(v.serverKey) == sha256.Size
}
