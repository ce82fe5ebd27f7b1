package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// Privileges is a set of things that a user may do to a relation or a schema.
type Privileges uint8

// The privileges, in the order of PostgreSQL's aclitem.
const (
	Insert Privileges = 1 << iota
	Select
	Update
	Delete
	Truncate
	Usage
	Create

	RelationPrivileges = Insert | Select | Update | Delete | Truncate
	SchemaPrivileges   = Usage | Create
)

var privilegeNames = []string{"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "USAGE", "CREATE"}

// PrivilegeNamed returns the privilege that a keyword names, in any case, or none.
func PrivilegeNamed(keyword string) Privileges {
	if i := slices.Index(privilegeNames, strings.ToUpper(keyword)); i >= 0 {
		return 1 << i
	}
	return 0
}

// Names returns the keywords of p.
func (p Privileges) Names() (names []string) {
	for i, name := range privilegeNames {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Letters returns p as an aclitem has it, such as "arw".
func (p Privileges) Letters() (letters string) {
	for i, letter := range "arwdDUC" {
		if p&(1<<i) != 0 {
			letters += string(letter)
		}
	}
	return letters
}

// Grant is what one user, or Public, may do. The grantor is always the owner.
type Grant struct {
	To         UserID
	Privileges Privileges
}

// Rights say who owns a relation or schema, and who may use it. They are never
// changed in place.
type Rights struct {
	Owner UserID `json:",omitzero"`

	// Grants is nil until the first GRANT or REVOKE, and the owner then holds all
	// privileges. Afterwards it lists the owner's too, as PostgreSQL's relacl does.
	Grants []Grant `json:",omitzero"`
}

// RightsOf returns the rights of a relation. An index has its table's owner, and
// everyone may read the relations of the system.
func (c *Catalog) RightsOf(r *Relation) Rights {
	switch {
	case r.Kind == System || r.ID != 0 && r.ID < FirstUserID:
		return Rights{Administrator, []Grant{{Administrator, RelationPrivileges}, {Public, Select}}}
	case r.Kind == Index && c.Relation(r.Indexed()) != nil:
		return Rights{Owner: c.RightsOf(c.Relation(r.Indexed())).Owner}
	}
	return Rights{cmp.Or(r.Rights.Owner, Administrator), r.Rights.Grants}
}

// SchemaRights returns the rights of a schema. Everyone may use the schemas that
// a new server has, and as in PostgreSQL 15 only their owner may create in them.
func (c *Catalog) SchemaRights(schema string) Rights {
	if rights, ok := c.Access().Schemas[schema]; ok {
		return rights
	}
	return firstSchemaRights
}

var firstSchemaRights = Rights{Administrator, []Grant{{Administrator, SchemaPrivileges}, {Public, Usage}}}

// May reports whether a user holds all the wanted privileges under some rights.
// A user who has been dropped holds none.
func (c *Catalog) May(user UserID, wanted Privileges, rights Rights) bool {
	if u := c.Access().User(user); u == nil && user != Public {
		return false
	} else if u != nil && u.Admin || rights.Grants == nil && user == rights.Owner {
		return true
	}
	for _, g := range rights.Grants {
		if g.To == user || g.To == Public {
			wanted &^= g.Privileges
		}
	}
	return wanted == 0
}

// Owns reports whether a user may act as the owner.
func (c *Catalog) Owns(user UserID, rights Rights) bool {
	return user == rights.Owner || c.Access().IsAdmin(user)
}

// With returns r after a user has gained and lost some privileges. All are those
// that this kind of object has.
func (r Rights) With(to UserID, gained, lost, all Privileges) Rights {
	grants := slices.Clone(r.Grants)
	if grants == nil {
		grants = []Grant{{r.Owner, all}}
	}
	i := slices.IndexFunc(grants, func(g Grant) bool { return g.To == to })
	if i < 0 {
		i, grants = len(grants), append(grants, Grant{To: to})
	}
	grants[i].Privileges = (grants[i].Privileges | gained) &^ lost
	return Rights{r.Owner, slices.DeleteFunc(grants, func(g Grant) bool { return g.Privileges == 0 })}
}

// OwnedBy returns r with another owner, who takes over the privileges of the old one.
func (r Rights) OwnedBy(owner UserID) Rights {
	if i := slices.IndexFunc(r.Grants, func(g Grant) bool { return g.To == r.Owner }); i >= 0 {
		held := r.Grants[i].Privileges
		r = r.With(r.Owner, 0, held, 0).With(owner, held, 0, 0)
	}
	return Rights{owner, r.Grants}
}
