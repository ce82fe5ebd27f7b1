// Package catalog names relations and describes them. A Catalog is immutable,
// so a statement binds against one version without locks.
package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// The schemas that always exist.
const (
	PublicSchema = "public"
	SystemSchema = "freshet"
)

// FirstUserID is the least ID of a relation that a user made. As in PostgreSQL,
// smaller ones belong to the system.
const FirstUserID ID = 16384

// Catalog is one version of all relations. The zero value is empty.
type Catalog struct {
	byID   map[ID]*Relation
	byName map[qualifiedName]*Relation
}

type qualifiedName struct{ schema, name string }

// Relation returns the relation with that ID, or nil.
func (c *Catalog) Relation(id ID) *Relation { return c.byID[id] }

// Lookup returns the relation with that name, or nil.
func (c *Catalog) Lookup(schema, name string) *Relation {
	return c.byName[qualifiedName{schema, name}]
}

// HasSchema reports whether a schema exists.
func (c *Catalog) HasSchema(schema string) bool {
	return schema == PublicSchema || schema == SystemSchema
}

// Relations returns all relations by ascending ID, so each follows its inputs.
func (c *Catalog) Relations() []*Relation {
	return slices.SortedFunc(maps.Values(c.byID), func(a, b *Relation) int { return cmp.Compare(a.ID, b.ID) })
}

// With returns a catalog that also holds relations, in place of any with the
// same IDs.
func (c *Catalog) With(relations ...*Relation) *Catalog {
	byID := make(map[ID]*Relation, len(c.byID)+len(relations))
	maps.Copy(byID, c.byID)
	for _, r := range relations {
		byID[r.ID] = r
	}
	return index(byID)
}

// Without returns a catalog that lacks the given relation.
func (c *Catalog) Without(id ID) *Catalog {
	byID := maps.Clone(c.byID)
	delete(byID, id)
	return index(byID)
}

func index(byID map[ID]*Relation) *Catalog {
	c := &Catalog{byID: byID, byName: make(map[qualifiedName]*Relation, len(byID))}
	for _, r := range byID {
		c.byName[qualifiedName{r.Schema, r.Name}] = r
	}
	return c
}
