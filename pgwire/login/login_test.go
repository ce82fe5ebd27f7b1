package login

import (
	"net"
	"testing"

	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/scram"
)

func TestOtherMachinesNeedAPasswordAndTLS(t *testing.T) {
	open, closed := new(catalog.Catalog).Access(), new(catalog.Catalog).Access().Clone()
	closed.User(catalog.Administrator).Verifier = scram.New("right").String()
	near, far := &net.TCPAddr{IP: net.IPv6loopback}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
	for i, c := range []struct {
		access  *catalog.Access
		name    string
		peer    net.Addr
		exposed bool
		want    sql.Code
	}{
		{open, "anyone", near, true, ""},
		{open, "anyone", far, false, sql.InvalidPassword},
		{open, "postgres", far, false, sql.InvalidPassword},
		{closed, "postgres", near, true, ""},
		{closed, "postgres", far, false, ""},
		{closed, "postgres", far, true, sql.InvalidAuthorization},
	} {
		user, err := Admit(c.access, Attempt{Name: c.name, Peer: c.peer, Exposed: c.exposed, Prove: func(v scram.Verifier) error {
			if v.Accepts("right") {
				return nil
			}
			return scram.ErrWrongProof
		}})
		if err == nil && (c.want != "" || user != catalog.Administrator) || err != nil && sql.AsError(err).Code != c.want {
			t.Errorf("case %d: got user %d and %v, want %q", i, user, err, c.want)
		}
	}
}
