package scram

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"testing"

	"freshet/sql"
)

// attempt plays a client that believes its channel to be the given one.
func attempt(t *testing.T, e Exchange, mechanism, flag, channel, password string) error {
	challenge, err := e.Challenge(mechanism, flag+",,n=,r=abc")
	if err != nil {
		return err
	}
	fields := strings.Split(challenge, ",")
	salt, _ := encoding.DecodeString(fields[1][2:])
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		t.Fatal(err)
	}
	final := "c=" + encoding.EncodeToString([]byte(flag+",,"+channel)) + "," + fields[0]
	key := sign(salted, "Client Key")
	stored := sha256.Sum256(key)
	subtle.XORBytes(key, key, sign(stored[:], "n=,r=abc,"+challenge+","+final))
	_, err = e.Verify(final + ",p=" + encoding.EncodeToString(key))
	return err
}

func TestExchange(t *testing.T) {
	const binds = "p=tls-server-end-point"
	plain, bound := Exchange{Verifier: New("I\u00adX")}, Exchange{Verifier: New("\u2168"), Binding: []byte("ours")}
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"plain":           {attempt(t, plain, Mechanism, "n", "", "IX"), ""},
		"could bind":      {attempt(t, plain, Mechanism, "y", "", "IX"), ""},
		"bound":           {attempt(t, bound, BoundMechanism, binds, "ours", "IX"), ""},
		"wrong":           {attempt(t, plain, Mechanism, "n", "", "XI"), "wrong"},
		"decoy":           {attempt(t, Exchange{Verifier: Decoy("", "")}, Mechanism, "n", "", ""), "wrong"},
		"other channel":   {attempt(t, bound, BoundMechanism, binds, "theirs", "IX"), "28000"},
		"downgraded":      {attempt(t, bound, Mechanism, "y", "", "IX"), "28000"},
		"not offered":     {attempt(t, plain, BoundMechanism, binds, "", "IX"), "08P01"},
		"bound in name":   {attempt(t, bound, BoundMechanism, "n", "", "IX"), "08P01"},
		"unprintable key": {attempt(t, Exchange{Verifier: New("\a\u2168")}, Mechanism, "n", "", "\a\u2168"), ""},
	} {
		got := ""
		if errors.Is(c.err, ErrWrongProof) {
			got = "wrong"
		} else if c.err != nil {
			got = string(sql.AsError(c.err).Code)
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %q", name, c.err, c.want)
		}
	}
}

func TestADecoyLooksLikeAUser(t *testing.T) {
	decoy, user := Decoy("key", "ann"), New("x")
	if decoy.iterations != user.iterations || len(decoy.salt) != len(user.salt) || decoy.Accepts("") ||
		decoy.String() != Decoy("key", "ann").String() || decoy.String() == Decoy("key", "bob").String() {
		t.Errorf("%v can be told from %v", decoy, user)
	}
}

func FuzzMessages(f *testing.F) {
	verifier := New("password")
	f.Add(true, "p=tls-server-end-point,,n=,r=a", "c=biws,r=NONCE,p="+encoding.EncodeToString(make([]byte, 32)), verifier.String())
	f.Add(false, "n,,n=a,r=b,x=1", "c=biws,r=NONCE,x=1,p="+encoding.EncodeToString(make([]byte, 32)), Prefix+"1:$:")
	f.Fuzz(func(t *testing.T, bound bool, first, last, stored string) {
		if v, ok := Parse(stored); ok {
			if again, ok := Parse(v.String()); !ok || again.String() != v.String() {
				t.Fatalf("%q does not read back", stored)
			}
		}
		e := Exchange{Verifier: verifier}
		if bound {
			e.Binding = []byte("channel")
		}
		if _, err := e.Challenge(e.Mechanisms()[0], first); err != nil {
			return
		}
		if _, err := e.Verify(strings.ReplaceAll(last, "NONCE", e.nonce)); err == nil {
			t.Fatal("logged in without the password")
		}
	})
}
