package pgcatalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// The values of relkind.
const (
	tableKind   = 'r'
	indexKind   = 'i'
	viewKind    = 'v'
	matviewKind = 'm'
	foreignKind = 'f'
)

// objects is one catalog as PostgreSQL would divide it. It is safe for concurrent use.
type objects struct {
	catalog     *catalog.Catalog
	classes     []*class
	constraints []*constraint
	connectors  []string // those in use; the place of each gives its oid

	classByOID      map[uint32]*class
	constraintByOID map[uint32]*constraint
	keyIndexes      map[[2]string]*class // by schema and name
	schemaByOID     map[uint32]string
}

// class is a row of pg_class. The index of a primary key has a made-up Relation.
type class struct {
	*catalog.Relation
	oid  uint32
	kind byte

	table   *class // of an index
	primary bool
	indexes []*class

	written func() *written
}

// constraint is a row of pg_constraint.
type constraint struct {
	oid           uint32
	kind          byte // p, u or c
	name, comment string
	table         *class
	index         *class // of a key
	check         int    // the place of a check
	columns       []int
}

// Parts of a relation have no IDs, so their oids are derived from its own.
const (
	keyIndexOIDs   = 1 << 30
	rowTypeOIDs    = 1 << 28
	checkOIDs      = 1 << 29
	checksPerTable = 64 // further ones take the next free oid
	connectorOIDs  = 16100
	wrapperOID     = 16001
)

func newObjects(c *catalog.Catalog) *objects {
	o := &objects{
		catalog: c, classByOID: map[uint32]*class{}, constraintByOID: map[uint32]*constraint{},
		keyIndexes: map[[2]string]*class{}, schemaByOID: map[uint32]string{},
	}
	for name, note := range c.Notes().Schemas {
		o.schemaByOID[note.OID] = name
	}
	connectors := map[string]bool{}
	for _, r := range c.Relations() {
		if r.Kind != catalog.Index {
			o.addRelation(r)
		}
		if r.Connector != nil {
			connectors[r.Connector.Name] = true
		}
	}
	o.connectors = slices.Sorted(maps.Keys(connectors))
	return o
}

func kindOf(r *catalog.Relation) byte {
	switch {
	case r.Kind == catalog.Table:
		return tableKind
	case r.Kind == catalog.MaterializedView:
		return matviewKind
	case r.Kind == catalog.Index:
		return indexKind
	case r.Connector != nil:
		return foreignKind
	case r.Kind == catalog.System && r.Schema != catalog.SystemSchema:
		return ownRelations[r.Name].kind
	}
	return viewKind
}

func (o *objects) addClass(r *catalog.Relation) *class {
	c := &class{Relation: r, oid: uint32(r.ID), kind: kindOf(r)}
	c.written = sync.OnceValue(func() *written { return asWritten(o.catalog, r) })
	o.classes, o.classByOID[c.oid] = append(o.classes, c), c
	return c
}

func (o *objects) addRelation(r *catalog.Relation) {
	table := o.addClass(r)
	if r.KeyName != "" {
		key := o.addIndex(table, &catalog.Relation{
			ID: r.ID | keyIndexOIDs, Schema: r.Schema, Name: r.KeyName, Kind: catalog.Index, Inputs: []catalog.ID{r.ID},
			Index: &catalog.IndexSpec{Columns: r.Key, Unique: true, Constraint: true}, Comment: r.KeyIndexComment, KeyComment: r.KeyComment,
		}, 'p')
		key.primary, o.keyIndexes[[2]string{r.Schema, r.KeyName}] = true, key
	}
	for _, index := range o.catalog.Indexes(r.ID) {
		o.addIndex(table, index, 'u')
	}
	for i, check := range r.Checks {
		oid := checkOIDs + (table.oid*checksPerTable+uint32(i))%checkOIDs
		for o.constraintByOID[oid] != nil {
			oid++
		}
		o.addConstraint(&constraint{oid: oid, kind: 'c', name: check.Name, comment: check.Comment, table: table, check: i, columns: expr.Columns(check.Condition)})
	}
}

func (o *objects) addIndex(table *class, r *catalog.Relation, constraintKind byte) *class {
	index := o.addClass(r)
	index.table, table.indexes = table, append(table.indexes, index)
	if r.Index.Constraint {
		o.addConstraint(&constraint{oid: index.oid, kind: constraintKind, name: r.Name, comment: r.KeyComment, table: table, index: index, columns: r.Index.Columns})
	}
	return index
}

func (o *objects) addConstraint(c *constraint) {
	o.constraints, o.constraintByOID[c.oid] = append(o.constraints, c), c
}

func (o *objects) schemaOID(name string) uint32 { return o.catalog.Notes().Schemas[name].OID }

func (o *objects) schemas() []string {
	return append([]string{catalog.BuiltinSchema, catalog.InformationSchema}, o.catalog.Schemas()...)
}

// lookup finds a class, the indexes of primary keys included.
func (o *objects) lookup(schema, name string) *class {
	if r := o.catalog.Lookup(schema, name); r != nil {
		return o.classByOID[uint32(r.ID)]
	}
	return o.keyIndexes[[2]string{schema, name}]
}

func (o *objects) rights(c *class) catalog.Rights {
	rights := o.catalog.RightsOf(cmp.Or(c.table, c).Relation)
	if c.table != nil {
		rights.Grants = nil
	}
	return rights
}

func (o *objects) userName(id catalog.UserID) string {
	if u := o.catalog.Access().User(id); u != nil {
		return u.Name
	}
	return ""
}

func (o *objects) connectorOID(name string) uint32 {
	return connectorOIDs + uint32(slices.Index(o.connectors, name))
}

// columns returns those of an index too.
func (c *class) columns() []catalog.Column {
	if c.table == nil {
		return c.Columns
	}
	columns := make([]catalog.Column, len(c.Index.Columns))
	for i, place := range c.Index.Columns {
		columns[i] = catalog.Column{Name: c.table.Columns[place].Name, Type: c.table.Columns[place].Type}
	}
	return columns
}

// rowTypeOID is zero for an index. No value has a row type, but tools join on it.
func (c *class) rowTypeOID() uint32 {
	if c.kind == indexKind {
		return 0
	}
	return rowTypeOIDs + c.oid
}

// rowType returns the class whose row type has an oid, or nil.
func (o *objects) rowType(oid uint32) *class {
	if c := o.classByOID[oid-rowTypeOIDs]; c != nil && c.kind != indexKind {
		return c
	}
	return nil
}

func (c *class) hasQuery() bool { return c.Kind == catalog.View || c.Kind == catalog.MaterializedView }

func (c *class) storesRows() bool {
	return c.Kind == catalog.Table || c.Kind == catalog.MaterializedView
}

func (c *class) writable() bool { return c.Kind == catalog.Table && c.Connector == nil }

// numbers turns places into the numbers of columns, which count from 1.
func numbers(places []int) []int64 {
	result := make([]int64, len(places))
	for i, place := range places {
		result[i] = int64(place + 1)
	}
	return result
}
