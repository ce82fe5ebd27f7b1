package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// The schemas of PostgreSQL's own catalog. Every catalog has them, and Schemas
// leaves them out.
const (
	BuiltinSchema     = "pg_catalog"
	InformationSchema = "information_schema"
)

// BelongsToServer reports whether a schema holds only the server's relations.
func BelongsToServer(schema string) bool {
	return schema == SystemSchema || schema == BuiltinSchema || schema == InformationSchema
}

// Find returns the relation that an unqualified name means, or nil. BuiltinSchema
// comes first unless the path gives it a place.
func (c *Catalog) Find(path []string, name string) *Relation {
	if r := c.Lookup(BuiltinSchema, name); r != nil && !slices.Contains(path, BuiltinSchema) {
		return r
	}
	for _, schema := range path {
		if r := c.Lookup(schema, name); r != nil {
			return r
		}
	}
	return nil
}

// Notes are what the catalog tells of objects other than relations. They are
// immutable once they are in a catalog, and are stored as JSON.
type Notes struct {
	Schemas    map[string]SchemaNote // of all that HasSchema knows
	NextSchema uint32
	Database   string            `json:",omitzero"` // its comment
	Users      map[UserID]string `json:",omitzero"` // their comments
}

// SchemaNote stays with a schema that is renamed.
type SchemaNote struct {
	OID     uint32
	Comment string `json:",omitzero"`
}

var firstNotes = &Notes{NextSchema: uint32(FirstUserID), Schemas: map[string]SchemaNote{
	BuiltinSchema:     {11, "system catalog schema"},
	PublicSchema:      {2200, "standard public schema"},
	InformationSchema: {13207, ""},
	SystemSchema:      {16000, "the state and accuracy of views, sources and sinks"},
}}

// Notes returns the notes. The caller must not change them.
func (c *Catalog) Notes() *Notes { return cmp.Or(c.notes, firstNotes) }

// WithNotes returns a catalog that has n in place of its own, unless n is nil.
func (c *Catalog) WithNotes(n *Notes) *Catalog {
	changed := *c
	changed.notes = cmp.Or(n, c.notes)
	return &changed
}

// Clone returns a copy that can be changed, and whose maps are not nil.
func (n *Notes) Clone() *Notes {
	clone := *n
	clone.Schemas, clone.Users = maps.Clone(n.Schemas), map[UserID]string{}
	maps.Copy(clone.Users, n.Users)
	return &clone
}

// after returns the notes after a change of schemas. One that comes as another
// goes is that one under a new name.
func (n *Notes) after(was, now []string) *Notes {
	next := n.Clone()
	var gone []SchemaNote
	for _, name := range was {
		if !slices.Contains(now, name) {
			gone = append(gone, n.Schemas[name])
			delete(next.Schemas, name)
		}
	}
	for _, name := range now {
		switch _, known := next.Schemas[name]; {
		case known:
		case len(gone) == 1:
			next.Schemas[name], gone = gone[0], nil
		default:
			next.Schemas[name] = SchemaNote{OID: next.NextSchema}
			next.NextSchema++
		}
	}
	return next
}
