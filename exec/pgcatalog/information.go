package pgcatalog

import (
	"slices"
	"strconv"

	"freshet/exec/system"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// As in PostgreSQL, information_schema shows only what the user has some right to,
// and no materialized view.

func yesNo(set bool) string {
	if set {
		return "YES"
	}
	return "NO"
}

// qualified fills the three columns that name an object.
func (r *Reader) qualified(out *system.Rows, prefix, schema, name string) *system.Rows {
	return out.Text(prefix+"_catalog", r.database()).Text(prefix+"_schema", schema).Text(prefix+"_name", name)
}

func (r *Reader) mayKnow(rights catalog.Rights) bool {
	return r.catalog.Owns(r.user(), rights) ||
		slices.ContainsFunc(rights.Grants, func(g catalog.Grant) bool { return g.To == r.user() || g.To == catalog.Public })
}

func (r *Reader) knownTables() []*class {
	return slices.DeleteFunc(slices.Clone(r.classes), func(c *class) bool { return tableTypes[c.kind] == "" || !r.mayKnow(r.rights(c)) })
}

func (r *Reader) knownConstraints() []*constraint {
	return slices.DeleteFunc(slices.Clone(r.constraints), func(c *constraint) bool { return !r.mayKnow(r.rights(c.table)) })
}

func fillCatalogName(r *Reader, out *system.Rows) { out.Add().Text("catalog_name", r.database()) }

func fillSchemata(r *Reader, out *system.Rows) {
	for _, name := range r.schemas() {
		if rights := r.catalog.SchemaRights(name); r.mayKnow(rights) {
			out.Add().Text("catalog_name", r.database()).Text("schema_name", name).Text("schema_owner", r.userName(rights.Owner))
		}
	}
}

var tableTypes = map[byte]string{tableKind: "BASE TABLE", viewKind: "VIEW", foreignKind: "FOREIGN"}

func fillTables(r *Reader, out *system.Rows) {
	for _, c := range r.knownTables() {
		r.qualified(out.Add(), "table", c.Schema, c.Name).Text("table_type", tableTypes[c.kind]).
			Text("is_insertable_into", yesNo(c.writable())).Text("is_typed", "NO")
	}
}

func fillColumns(r *Reader, out *system.Rows) {
	for _, c := range r.knownTables() {
		for i, column := range c.Columns {
			r.qualified(out.Add(), "table", c.Schema, c.Name).Text("column_name", column.Name).Int("ordinal_position", int64(i+1)).
				Text("is_nullable", yesNo(!column.NotNull)).Text("dtd_identifier", strconv.Itoa(i+1)).Text("is_self_referencing", "NO").
				Text("is_identity", "NO").Text("identity_cycle", "NO").Text("is_updatable", yesNo(c.writable()))
			r.describeType(out, "udt", typeOf(column.Type))
			describeModifier(column.Type, func(name string, n int64) { out.Int(name, n) })
			generated, holder := "NEVER", "column_default"
			if column.Generated != nil {
				generated, holder = "ALWAYS", "generation_expression"
			}
			if out.Text("is_generated", generated); hasValue(column) && out.Wants(holder) {
				out.Text(holder, c.written().values[i])
			}
		}
	}
}

func (r *Reader) describeType(out *system.Rows, prefix string, t *pgType) {
	if r.qualified(out, prefix, catalog.BuiltinSchema, t.name); t.category == fn.Arrays {
		out.Text("data_type", "ARRAY")
	} else {
		out.Text("data_type", formatType(t.oid, -1, false))
	}
}

// binaryDigits has the precision of the numbers whose radix is 2.
var binaryDigits = map[types.ID]int64{types.Int2: 16, types.Int4: 32, types.Int8: 64, types.Float4: 24, types.Float8: 53}

// describeModifier gives values to those columns of information_schema.columns that apply to t.
func describeModifier(t types.Type, set func(column string, n int64)) {
	const maxCharBytes, maxTextBytes, fullFraction = 4, 1 << 30, 6
	precision := int64(t.Precision)
	switch category := fn.CategoryOf(t); {
	case category == fn.Strings && t.Sized:
		set("character_maximum_length", precision)
		set("character_octet_length", precision*maxCharBytes)
	case category == fn.Strings && t.ID != types.Name:
		set("character_octet_length", maxTextBytes)
	case t.Is(types.Numeric):
		if set("numeric_precision_radix", 10); t.Sized {
			set("numeric_precision", precision)
			set("numeric_scale", int64(t.Scale))
		}
	case category == fn.Numbers && binaryDigits[t.ID] > 0:
		set("numeric_precision", binaryDigits[t.ID])
		if set("numeric_precision_radix", 2); t.Kind() == types.KindInt {
			set("numeric_scale", 0)
		}
	case category == fn.Datetimes || category == fn.Timespans:
		if !t.Sized && t.ID != types.Date {
			precision = fullFraction
		}
		set("datetime_precision", precision)
	}
}

func fillViews(r *Reader, out *system.Rows) {
	for _, c := range r.knownTables() {
		if c.kind != viewKind {
			continue
		}
		r.qualified(out.Add(), "table", c.Schema, c.Name).Text("check_option", "NONE")
		for _, column := range []string{"is_updatable", "is_insertable_into", "is_trigger_updatable", "is_trigger_deletable", "is_trigger_insertable_into"} {
			out.Text(column, "NO")
		}
		if out.Wants("view_definition") && r.catalog.Owns(r.user(), r.rights(c)) {
			out.Text("view_definition", c.viewDefinition())
		}
	}
}

func fillViewUsage(r *Reader, out *system.Rows) {
	for _, c := range r.knownTables() {
		for _, input := range r.named(c) {
			if c.hasQuery() {
				r.qualified(r.qualified(out.Add(), "view", c.Schema, c.Name), "table", input.Schema, input.Name)
			}
		}
	}
}

func (r *Reader) addConstraintRow(out *system.Rows, table *class, name string) *system.Rows {
	return r.qualified(r.qualified(out.Add(), "constraint", table.Schema, name), "table", table.Schema, table.Name)
}

// eachNotNull yields the columns that the standard counts as having a check, with its name.
func (r *Reader) eachNotNull(yield func(table *class, column, name string)) {
	for _, c := range r.knownTables() {
		for i, column := range c.Columns {
			if column.NotNull && c.Kind == catalog.Table {
				yield(c, column.Name, strconv.Itoa(int(r.schemaOID(c.Schema)))+"_"+strconv.Itoa(int(c.oid))+"_"+strconv.Itoa(i+1)+"_not_null")
			}
		}
	}
}

func fillTableConstraints(r *Reader, out *system.Rows) {
	add := func(table *class, name, kind string) {
		r.addConstraintRow(out, table, name).Text("constraint_type", kind).Text("is_deferrable", "NO").Text("initially_deferred", "NO").Text("enforced", "YES")
	}
	for _, c := range r.knownConstraints() {
		if add(c.table, c.name, c.typeName()); c.kind == 'u' {
			out.Text("nulls_distinct", "YES")
		}
	}
	r.eachNotNull(func(table *class, _, name string) { add(table, name, "CHECK") })
}

func fillChecks(r *Reader, out *system.Rows) {
	for _, c := range r.knownConstraints() {
		if c.kind == 'c' {
			r.qualified(out.Add(), "constraint", c.table.Schema, c.name).Text("check_clause", "("+c.condition()+")")
		}
	}
	r.eachNotNull(func(table *class, column, name string) {
		r.qualified(out.Add(), "constraint", table.Schema, name).Text("check_clause", column+" IS NOT NULL")
	})
}

func fillKeyColumns(r *Reader, out *system.Rows) {
	for _, c := range r.knownConstraints() {
		for i, column := range c.columns {
			if c.index != nil {
				r.addConstraintRow(out, c.table, c.name).Text("column_name", c.table.Columns[column].Name).Int("ordinal_position", int64(i+1))
			}
		}
	}
}

func fillConstraintColumns(r *Reader, out *system.Rows) {
	for _, c := range r.knownConstraints() {
		for _, column := range c.columns {
			r.addConstraintRow(out, c.table, c.name).Text("column_name", c.table.Columns[column].Name)
		}
	}
}

func fillConstraintTables(r *Reader, out *system.Rows) {
	for _, c := range r.knownConstraints() {
		if c.index != nil {
			r.addConstraintRow(out, c.table, c.name)
		}
	}
}

// fillPrivileges serves the relations of grants on tables, and on columns.
func fillPrivileges(r *Reader, out *system.Rows) {
	ofColumns := slices.Contains(out.ColumnNames(), "column_name")
	for _, c := range r.knownTables() {
		rights := r.rights(c)
		if rights.Grants == nil {
			rights.Grants = []catalog.Grant{{To: rights.Owner, Privileges: catalog.RelationPrivileges}}
		}
		for _, g := range rights.Grants {
			grantee := r.userName(g.To)
			if g.To == catalog.Public {
				grantee = "PUBLIC"
			} else if g.To != r.user() && !r.catalog.Owns(r.user(), rights) {
				continue
			}
			add := func(privilege string) *system.Rows {
				return r.qualified(out.Add(), "table", c.Schema, c.Name).Text("grantor", r.userName(rights.Owner)).Text("grantee", grantee).
					Text("privilege_type", privilege).Text("is_grantable", yesNo(g.To == rights.Owner))
			}
			for _, privilege := range g.Privileges.Names() {
				if !ofColumns {
					add(privilege).Text("with_hierarchy", yesNo(privilege == "SELECT"))
				} else if privilege != "DELETE" && privilege != "TRUNCATE" {
					for _, column := range c.Columns {
						add(privilege).Text("column_name", column.Name)
					}
				}
			}
		}
	}
}

func fillEnabledRoles(r *Reader, out *system.Rows) {
	for _, u := range r.catalog.Access().Users {
		if enabled, _ := holdsRole(r, r.user(), uint32(u.ID), ""); enabled {
			out.Add().Text("role_name", u.Name)
		}
	}
}

func fillCharacterSets(r *Reader, out *system.Rows) {
	out.Add().Text("character_set_name", "UTF8").Text("character_repertoire", "UCS").Text("form_of_use", "UTF8")
	r.qualified(out, "default_collate", catalog.BuiltinSchema, "C")
}

func fillCollations(r *Reader, out *system.Rows) {
	for _, c := range collations {
		r.qualified(out.Add(), "collation", catalog.BuiltinSchema, c.name).Text("pad_attribute", "NO PAD")
	}
}

func (r *Reader) addSpecific(out *system.Rows, p *routine) *system.Rows {
	return r.qualified(out.Add(), "specific", catalog.BuiltinSchema, p.name+"_"+strconv.Itoa(int(p.oid)))
}

func fillRoutines(r *Reader, out *system.Rows) {
	for _, p := range routines().all {
		if p.kind == 'o' {
			continue
		}
		r.qualified(r.addSpecific(out, p), "routine", catalog.BuiltinSchema, p.name).Text("routine_body", "EXTERNAL").
			Text("external_language", "INTERNAL").Text("is_deterministic", yesNo(p.volatility == fn.Immutable)).Text("security_type", "INVOKER")
		if r.describeType(out, "type_udt", p.result); p.kind == 'f' {
			out.Text("routine_type", "FUNCTION")
		}
	}
}

func fillParameters(r *Reader, out *system.Rows) {
	for _, p := range routines().all {
		for i, t := range p.args {
			if p.kind != 'o' {
				r.describeType(r.addSpecific(out, p).Int("ordinal_position", int64(i+1)).Text("parameter_mode", "IN").Text("is_result", "NO"), "udt", t)
			}
		}
	}
}

func fillForeignTables(r *Reader, out *system.Rows) {
	for _, c := range r.knownTables() {
		if c.kind == foreignKind {
			r.qualified(out.Add(), "foreign_table", c.Schema, c.Name).Text("foreign_server_catalog", r.database()).Text("foreign_server_name", c.Connector.Name)
		}
	}
}

func fillForeignServers(r *Reader, out *system.Rows) {
	for _, name := range r.connectors {
		fillForeignWrappers(r, out)
		out.Text("foreign_server_catalog", r.database()).Text("foreign_server_name", name)
	}
}

func fillForeignWrappers(r *Reader, out *system.Rows) {
	out.Add().Text("foreign_data_wrapper_catalog", r.database()).Text("foreign_data_wrapper_name", wrapperName).
		Text("authorization_identifier", catalog.AdministratorName)
}
