package pgcatalog

import (
	"cmp"
	"slices"

	"freshet/exec/system"
	"freshet/sql/catalog"
)

func fillClass(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		rights, identity := r.rights(c), byte('n')
		if c.storesRows() {
			identity = 'd'
		}
		out.Add().OID("oid", c.oid).Text("relname", c.Name).OID("relnamespace", r.schemaOID(c.Schema)).OID("relowner", uint32(rights.Owner)).
			OID("reltype", c.rowTypeOID()).Letter("relkind", c.kind).Letter("relpersistence", 'p').Letter("relreplident", identity).Bool("relispopulated", true).
			Int("relnatts", int64(len(c.columns()))).Int("relchecks", int64(len(c.Checks))).Int("reltuples", r.rowCount(c)).
			Bool("relhasindex", len(c.indexes) > 0).Bool("relhasrules", c.hasQuery())
		switch c.kind {
		case tableKind, matviewKind:
			out.OID("relam", heapOID).OID("relfilenode", c.oid)
		case indexKind:
			out.OID("relam", btreeOID).OID("relfilenode", c.oid)
		}
		if out.Wants("relacl") {
			out.Texts("relacl", r.acl(rights))
		}
		if out.Wants("reloptions") && c.kind != foreignKind {
			out.Texts("reloptions", streamOptions(c))
		}
	}
}

// rowCount is -1 where it is unknown.
func (r *Reader) rowCount(c *class) int64 {
	if c = cmp.Or(c.table, c); !c.storesRows() {
		return -1
	}
	if stored := r.version.Relation(c.ID); stored != nil {
		return stored.Rows
	}
	return -1
}

// streamOptions says what PostgreSQL has no columns for.
func streamOptions(c *class) (options []string) {
	add := func(name, value string) {
		if value != "" {
			options = append(options, name+"="+value)
		}
	}
	if c.kind == foreignKind {
		add("kind", string(c.Kind))
	}
	if c.Connector != nil {
		add("connector", c.Connector.Name)
		add("format", c.Connector.Format)
		add("encode", c.Connector.Encode)
	}
	if c.AppendOnly && c.Kind != catalog.System {
		add("append_only", "true")
	}
	if c.Watermark != nil {
		add("watermark", c.Columns[c.Watermark.Column].Name)
		add("watermark_delay", c.Watermark.Delay.String())
	}
	return options
}

func fillAttribute(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		for i, column := range c.columns() {
			t := typeOf(column.Type)
			out.Add().OID("attrelid", c.oid).Text("attname", column.Name).Int("attnum", int64(i+1)).
				OID("atttypid", t.oid).Int("atttypmod", int64(column.Type.WireModifier())).Int("attlen", int64(t.size)).
				Bool("attndims", column.Type.Array).Bool("attbyval", t.byValue()).Letter("attalign", t.align()).Letter("attstorage", t.storage()).
				OID("attcollation", t.collation).Bool("attnotnull", column.NotNull).Bool("atthasdef", hasValue(column)).
				Int("attstattarget", -1).Int("attcacheoff", -1).Bool("attislocal", true)
			if column.Generated != nil {
				out.Letter("attgenerated", 's')
			}
		}
	}
}

// defaultOID is distinct for all the columns of two million relations.
func defaultOID(c *class, column int) uint32 { return c.oid<<11 + uint32(column) }

func fillAttrdef(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		for i, column := range c.Columns {
			if !hasValue(column) {
				continue
			}
			if out.Add().OID("oid", defaultOID(c, i)).OID("adrelid", c.oid).Int("adnum", int64(i+1)); out.Wants("adbin") {
				out.Text("adbin", c.written().values[i])
			}
		}
	}
}

func fillIndex(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind != indexKind {
			continue
		}
		var collations, classes []int64
		for _, column := range c.columns() {
			t := typeOf(column.Type)
			collations, classes = append(collations, int64(t.collation)), append(classes, int64(t.opclass()))
		}
		n := len(classes)
		out.Add().OID("indexrelid", c.oid).OID("indrelid", c.table.oid).Int("indnatts", int64(n)).Int("indnkeyatts", int64(n)).
			Bool("indisunique", c.Index.Unique).Bool("indisprimary", c.primary).
			Bool("indimmediate", true).Bool("indisvalid", true).Bool("indisready", true).Bool("indislive", true).
			Ints("indkey", numbers(c.Index.Columns)).Ints("indcollation", collations).Ints("indclass", classes).Ints("indoption", make([]int64, n))
	}
}

func fillConstraint(r *Reader, out *system.Rows) {
	for _, c := range r.constraints {
		out.Add().OID("oid", c.oid).Text("conname", c.name).OID("connamespace", r.schemaOID(c.table.Schema)).Letter("contype", c.kind).
			OID("conrelid", c.table.oid).Bool("convalidated", true).Bool("conislocal", true).Bool("connoinherit", c.index != nil).
			Letter("confupdtype", ' ').Letter("confdeltype", ' ').Letter("confmatchtype", ' ')
		if len(c.columns) > 0 {
			out.Ints("conkey", numbers(c.columns))
		}
		if c.index != nil {
			out.OID("conindid", c.index.oid)
		} else if out.Wants("conbin") {
			out.Text("conbin", c.condition())
		}
	}
}

// fillRewrite gives each view the rule that defines it, under the view's own oid.
func fillRewrite(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if !c.hasQuery() {
			continue
		}
		out.Add().OID("oid", c.oid).Text("rulename", "_RETURN").OID("ev_class", c.oid).
			Letter("ev_type", '1').Letter("ev_enabled", 'O').Bool("is_instead", true).Text("ev_qual", "<>")
		if out.Wants("ev_action") {
			out.Text("ev_action", c.written().query)
		}
	}
}

// named returns the relations that the definition of c names itself.
func (o *objects) named(c *class) (inputs []*class) {
	for _, ref := range c.References {
		if input := o.classByOID[uint32(ref.Relation)]; input != nil && !slices.Contains(inputs, input) {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

func fillDepend(r *Reader, out *system.Rows) {
	add := func(class, object, refClass, refObject uint32, refColumn int, kind byte) {
		out.Add().OID("classid", class).OID("objid", object).OID("refclassid", refClass).OID("refobjid", refObject).
			Int("refobjsubid", int64(refColumn)).Letter("deptype", kind)
	}
	for _, c := range r.classes {
		switch {
		case c.Kind == catalog.System:
			continue
		case c.table == nil:
			add(classOID, c.oid, namespaceOID, r.schemaOID(c.Schema), 0, 'n')
		case c.Index.Constraint:
			add(classOID, c.oid, constraintOID, c.oid, 0, 'i')
		default:
			for _, column := range c.Index.Columns {
				add(classOID, c.oid, classOID, c.table.oid, column+1, 'a')
			}
		}
		dependant := uint32(classOID)
		if c.hasQuery() {
			dependant = rewriteOID
			add(rewriteOID, c.oid, classOID, c.oid, 0, 'i')
		}
		for _, input := range r.named(c) {
			add(dependant, c.oid, classOID, input.oid, 0, 'n')
		}
		for i, column := range c.Columns {
			if hasValue(column) {
				add(attrdefOID, defaultOID(c, i), classOID, c.oid, i+1, 'a')
			}
		}
	}
	for _, c := range r.constraints {
		for _, column := range c.columns {
			add(constraintOID, c.oid, classOID, c.table.oid, column+1, 'a')
		}
	}
}

func fillNamespace(r *Reader, out *system.Rows) {
	for _, name := range r.schemas() {
		rights := r.catalog.SchemaRights(name)
		out.Add().OID("oid", r.schemaOID(name)).Text("nspname", name).OID("nspowner", uint32(rights.Owner)).Texts("nspacl", r.acl(rights))
	}
}

func fillForeignTable(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind == foreignKind {
			out.Add().OID("ftrelid", c.oid).OID("ftserver", r.connectorOID(c.Connector.Name)).Texts("ftoptions", streamOptions(c))
		}
	}
}

const wrapperName = "connector"

func fillForeignServer(r *Reader, out *system.Rows) {
	for _, name := range r.connectors {
		out.Add().OID("oid", r.connectorOID(name)).Text("srvname", name).OID("srvowner", administratorOID).OID("srvfdw", wrapperOID)
	}
}

func fillWrapper(_ *Reader, out *system.Rows) {
	out.Add().OID("oid", wrapperOID).Text("fdwname", wrapperName).OID("fdwowner", administratorOID)
}

func fillPGTables(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind == tableKind {
			out.Add().Text("schemaname", c.Schema).Text("tablename", c.Name).Text("tableowner", r.ownerName(c)).
				Bool("hasindexes", len(c.indexes) > 0).Bool("hasrules", false).Bool("hastriggers", false).Bool("rowsecurity", false)
		}
	}
}

func fillPGViews(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind != viewKind {
			continue
		}
		if out.Add().Text("schemaname", c.Schema).Text("viewname", c.Name).Text("viewowner", r.ownerName(c)); out.Wants("definition") {
			out.Text("definition", c.viewDefinition())
		}
	}
}

func fillMatviews(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind != matviewKind {
			continue
		}
		out.Add().Text("schemaname", c.Schema).Text("matviewname", c.Name).Text("matviewowner", r.ownerName(c)).
			Bool("hasindexes", len(c.indexes) > 0).Bool("ispopulated", true)
		if out.Wants("definition") {
			out.Text("definition", c.viewDefinition())
		}
	}
}

func fillIndexes(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind == indexKind {
			out.Add().Text("schemaname", c.Schema).Text("tablename", c.table.Name).Text("indexname", c.Name).Text("indexdef", r.indexDefinition(c, false))
		}
	}
}

// fillTableStats leaves NULL what Freshet does not count.
func fillTableStats(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if !c.storesRows() {
			continue
		}
		if out.Add().OID("relid", c.oid).Text("schemaname", c.Schema).Text("relname", c.Name); out.Name != "pg_statio_user_tables" {
			out.Int("n_live_tup", r.rowCount(c)).Int("n_dead_tup", 0)
		}
	}
}

func fillIndexStats(r *Reader, out *system.Rows) {
	for _, c := range r.classes {
		if c.kind == indexKind {
			out.Add().OID("relid", c.table.oid).OID("indexrelid", c.oid).Text("schemaname", c.Schema).Text("relname", c.table.Name).Text("indexrelname", c.Name)
		}
	}
}
