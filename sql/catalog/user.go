package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// UserID is a user's oid. It is never reused.
type UserID uint32

const (
	// Public stands for every user, as the grantee of a Grant.
	Public UserID = 0
	// Administrator is the user that every server has. The oid is PostgreSQL's.
	Administrator UserID = 10
	// AdministratorName is the name of Administrator, which never changes.
	AdministratorName = "postgres"
)

// User is someone who can own relations and hold privileges.
type User struct {
	ID       UserID
	Name     string
	Admin    bool   `json:",omitzero"` // passes every check, as a superuser does
	Login    bool   `json:",omitzero"`
	Verifier string `json:",omitzero"` // of the password, for SCRAM; never to be shown
}

// Access is all that a catalog knows of users, apart from the Rights of its
// relations. It is immutable once it is in a catalog, and is stored as JSON.
type Access struct {
	Users    []User // by ascending ID
	NextUser UserID

	// Schemas may hold names that are no longer those of a schema.
	Schemas map[string]Rights `json:",omitzero"`
	Secrets map[string]string `json:",omitzero"` // values by name; never to be shown

	// Seed is the verifier of the last password that a server was started with.
	Seed string `json:",omitzero"`
	// Decoy is the key from which unknown users get their salts.
	Decoy string `json:",omitzero"`
}

var firstAccess = &Access{
	Users:    []User{{ID: Administrator, Name: AdministratorName, Admin: true, Login: true}},
	NextUser: UserID(FirstUserID),
}

// Access returns the users, the rights of schemas and the secrets. The caller
// must not change them.
func (c *Catalog) Access() *Access { return cmp.Or(c.access, firstAccess) }

// WithAccess returns a catalog that has a in place of its own. Nil stands for
// that of a new server.
func (c *Catalog) WithAccess(a *Access) *Catalog {
	changed := *c
	changed.access = a
	return &changed
}

// Clone returns a copy that can be changed, and whose maps are not nil.
func (a *Access) Clone() *Access {
	clone := *a
	clone.Users, clone.Schemas, clone.Secrets = slices.Clone(a.Users), cloneMap(a.Schemas), cloneMap(a.Secrets)
	return &clone
}

// User returns the user with that ID, or nil.
func (a *Access) User(id UserID) *User {
	i, found := slices.BinarySearchFunc(a.Users, id, func(u User, id UserID) int { return cmp.Compare(u.ID, id) })
	if !found {
		return nil
	}
	return &a.Users[i]
}

// UserNamed returns the user with that name, or nil.
func (a *Access) UserNamed(name string) *User {
	i := slices.IndexFunc(a.Users, func(u User) bool { return u.Name == name })
	if i < 0 {
		return nil
	}
	return &a.Users[i]
}

// IsAdmin reports whether a user exists and is an administrator.
func (a *Access) IsAdmin(id UserID) bool {
	u := a.User(id)
	return u != nil && u.Admin
}

// Open reports whether Administrator has no password. A name that no user has
// then logs in as Administrator.
func (a *Access) Open() bool { return a.User(Administrator).Verifier == "" }

func cloneMap[V string | Rights](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// NeedsMoreThan reports whether a lacks the owner of r, or a secret that it uses.
func (r *Relation) NeedsMoreThan(a *Access) bool {
	if r.Connector != nil {
		for _, secret := range r.Connector.Secrets {
			if _, ok := a.Secrets[secret]; !ok {
				return true
			}
		}
	}
	return a.User(cmp.Or(r.Rights.Owner, Administrator)) == nil
}
