package catalog

import (
	"maps"
	"slices"

	"freshet/sql"
)

// RejectedRowsID is the ID of freshet.rejected_rows, whose last column holds the
// ID of the relation that each row belongs to.
const RejectedRowsID ID = 1

// HiddenCause stands for why a connector is failing, for all but administrators.
const HiddenCause = "an administrator can see the cause"

// Check returns why a user may not use a relation in the wanted ways, or nil.
//
// A materialized view goes on reading its inputs. So only an administrator can
// read it while its owner lacks the right to, or a REVOKE would change nothing.
func (c *Catalog) Check(user UserID, wanted Privileges, r *Relation) *sql.Error {
	switch {
	case c.Access().IsAdmin(user):
		return nil
	case !c.May(user, wanted, c.RightsOf(r)):
		return denied(r)
	case wanted&Select != 0 && r.Kind == MaterializedView:
		return c.checkInputs(r, map[ID]bool{})
	}
	return nil
}

func denied(r *Relation) *sql.Error {
	return sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "permission denied for %s %s", r.Kind, r.DisplayName())
}

func (c *Catalog) checkInputs(view *Relation, seen map[ID]bool) *sql.Error {
	owner := c.RightsOf(view).Owner
	if seen[view.ID] || c.Access().IsAdmin(owner) {
		return nil
	}
	seen[view.ID] = true
	inputs := map[UserID][]ID{}
	maps.Copy(inputs, view.Audited)
	for _, ref := range view.References {
		inputs[owner] = append(slices.Clip(inputs[owner]), ref.Relation)
	}
	for reader, ids := range inputs {
		for _, id := range ids {
			input := c.Relation(id)
			if input == nil {
				continue
			}
			if !c.May(reader, Select, c.RightsOf(input)) {
				return denied(input).WithDetail("The owner of %s %s may not read it.", view.Kind, view.DisplayName())
			}
			if err := c.checkInputs(input, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// Readable returns the relations that a user may read and whose rows can be
// rejected, by ascending ID.
func (c *Catalog) Readable(user UserID) (ids []ID) {
	for _, r := range c.Relations() {
		if r.ID >= FirstUserID && r.Kind != Index && r.Kind != View && c.Check(user, Select, r) == nil {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// CheckSchema returns why a user may not use a schema in the wanted ways, or nil.
func (c *Catalog) CheckSchema(user UserID, wanted Privileges, schema string) *sql.Error {
	if c.May(user, wanted, c.SchemaRights(schema)) {
		return nil
	}
	return sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "permission denied for schema %s", schema).
		WithHint("Its owner can GRANT %s on it.", wanted.Names()[0])
}

// CheckAdmin returns why a user may not do what only administrators may, or nil.
func (c *Catalog) CheckAdmin(user UserID, action string) error {
	if c.Access().IsAdmin(user) {
		return nil
	}
	return sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "permission denied to %s", action).
		WithHint("Only an administrator, who is a user with SUPERUSER, may.")
}
