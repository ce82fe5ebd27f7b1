// Package login decides who may connect, and as which user. The SQL port and the
// HTTP port share it, and differ only in how a client proves its password.
package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"

	"freshet/exec"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/scram"
)

// Attempt is a client that says who it is.
type Attempt struct {
	Name string
	Peer net.Addr
	// Exposed says that the server offers TLS, and the client does not use it.
	Exposed bool
	// Prove has the client show that it knows a password. It returns
	// scram.ErrWrongProof if it does not.
	Prove func(scram.Verifier) error
}

// Admit returns the user that a client acts as. An unknown user, and one without
// a password, go through the same steps as one who gives the wrong password.
func Admit(access *catalog.Access, a Attempt) (catalog.UserID, error) {
	user, local := access.UserNamed(a.Name), IsLoopback(a.Peer)
	switch {
	case a.Exposed && !local:
		return 0, sql.Errorf(sql.InvalidAuthorization, sql.NoPos, "connections from other machines must use TLS").
			WithHint("Connect with sslmode=verify-full, or with https.")
	case local && access.Open() && user == nil:
		return catalog.Administrator, nil
	case local && access.Open() && user.Verifier == "":
	default:
		verifier := scram.Decoy(access.Decoy, a.Name)
		if own, ok := scram.Parse(cmp.Or(user, &catalog.User{}).Verifier); ok {
			verifier = own
		}
		if err := a.Prove(verifier); errors.Is(err, scram.ErrWrongProof) {
			return 0, sql.Errorf(sql.InvalidPassword, sql.NoPos, "password authentication failed for user %q", a.Name)
		} else if err != nil {
			return 0, err
		}
	}
	if !user.Login {
		return 0, sql.Errorf(sql.InvalidAuthorization, sql.NoPos, "role %q is not permitted to log in", a.Name).
			WithHint("An administrator can ALTER USER ... LOGIN.")
	}
	return user.ID, nil
}

// IsLoopback reports whether only this machine can be at an address.
func IsLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// Seed makes the password that a server is started with the administrator's, and
// reports whether it did. It does not if it is the one given last time, so that a
// restart undoes no ALTER USER. No session may be running.
func Seed(ctx context.Context, engine *exec.Engine, password string) (changed bool, err error) {
	c := engine.Catalog()
	if last, ok := scram.Parse(c.Access().Seed); password == "" || ok && last.Accepts(password) {
		return false, nil
	}
	access := c.Access().Clone()
	access.Seed, access.Decoy = scram.New(password).String(), cmp.Or(access.Decoy, rand.Text())
	access.User(catalog.Administrator).Verifier = access.Seed
	return true, engine.Define(ctx, &plan.Alter{Catalog: c, Access: access}, exec.Call{})
}
