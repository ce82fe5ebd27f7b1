// Package catalog names relations and describes them. A Catalog is immutable,
// so a statement binds against one version without locks.
package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// The schemas that a new server has.
const (
	PublicSchema = "public"
	SystemSchema = "freshet"
)

// FirstUserID is the least ID of a relation that a user made. As in PostgreSQL,
// smaller ones belong to the system.
const FirstUserID ID = 16384

// Catalog is one version of all relations. The zero value has none, and the
// schemas of a new server.
type Catalog struct {
	schemas []string
	byID    map[ID]*Relation
	byName  map[qualifiedName]*Relation
	indexes map[ID][]*Relation
	access  *Access
	notes   *Notes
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
	return BelongsToServer(schema) || slices.Contains(c.Schemas(), schema)
}

var firstSchemas = []string{SystemSchema, PublicSchema}

// Schemas returns the names of all schemas in order. The caller must not change them.
func (c *Catalog) Schemas() []string {
	if c.schemas == nil {
		return firstSchemas
	}
	return c.schemas
}

// WithSchemas returns a catalog that has exactly those schemas.
func (c *Catalog) WithSchemas(schemas []string) *Catalog {
	changed := *c
	changed.schemas = slices.Sorted(slices.Values(schemas))
	changed.notes = c.Notes().after(c.Schemas(), changed.Schemas())
	return &changed
}

// Indexes returns the indexes of a relation by ascending ID. The caller must not
// change them.
func (c *Catalog) Indexes(id ID) []*Relation { return c.indexes[id] }

// Relations returns all relations by ascending ID. Each follows its inputs,
// unless it is a plain view that was replaced.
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
	return c.holding(byID)
}

// Without returns a catalog that lacks the given relation.
func (c *Catalog) Without(id ID) *Catalog {
	byID := maps.Clone(c.byID)
	delete(byID, id)
	return c.holding(byID)
}

func (c *Catalog) holding(byID map[ID]*Relation) *Catalog {
	next := &Catalog{schemas: c.schemas, access: c.access, notes: c.notes, byID: byID, byName: make(map[qualifiedName]*Relation, len(byID)), indexes: map[ID][]*Relation{}}
	for _, r := range next.Relations() {
		next.byName[qualifiedName{r.Schema, r.Name}] = r
		if r.Kind == Index {
			next.indexes[r.Indexed()] = append(next.indexes[r.Indexed()], r)
		}
	}
	return next
}
