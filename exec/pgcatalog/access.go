package pgcatalog

import (
	"slices"
	"strings"

	"freshet/exec/system"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

func (o *objects) ownerName(c *class) string { return o.userName(o.rights(c).Owner) }

// acl returns rights as aclitems, or nil if they are the default.
func (o *objects) acl(rights catalog.Rights) []string {
	if rights.Grants == nil {
		return nil
	}
	items := []string{}
	for _, g := range rights.Grants {
		items = append(items, aclName(o.userName(g.To))+"="+g.Privileges.Letters()+"/"+aclName(o.userName(rights.Owner)))
	}
	return items
}

func aclName(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == "" {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// fillRoles never shows a verifier, not even in pg_authid.
func fillRoles(r *Reader, out *system.Rows) {
	for _, u := range r.catalog.Access().Users {
		out.Add().OID("oid", uint32(u.ID)).Text("rolname", u.Name).Bool("rolsuper", u.Admin).Bool("rolinherit", true).
			Bool("rolcreaterole", u.Admin).Bool("rolcreatedb", false).Bool("rolcanlogin", u.Login).Bool("rolreplication", false).
			Bool("rolbypassrls", false).Int("rolconnlimit", -1).Text("rolpassword", "********")
	}
}

func fillUsers(r *Reader, out *system.Rows) {
	for _, u := range r.catalog.Access().Users {
		if u.Login {
			out.Add().Text("usename", u.Name).OID("usesysid", uint32(u.ID)).Bool("usecreatedb", false).Bool("usesuper", u.Admin).
				Bool("userepl", false).Bool("usebypassrls", false).Text("passwd", "********")
		}
	}
}

// privilegeTest is a function such as has_table_privilege.
type privilegeTest struct {
	noun     string
	kind     types.ID // of the object, unless it is found by name alone
	keywords string

	// holds is false in exists for an oid that nothing has.
	holds func(r *Reader, user catalog.UserID, object uint32, keyword string) (holds, exists bool)
	find  func(r *Reader, name string) (uint32, error)
}

var privilegeTests = map[string]privilegeTest{
	"has_table_privilege":      {"relation", types.RegClass, "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER", holdsOnClass, nil},
	"has_any_column_privilege": {"relation", types.RegClass, columnKeywords, holdsOnClass, nil},
	"has_schema_privilege":     {"schema", 0, "USAGE CREATE", holdsOnSchema, (*Reader).findSchema},
	"has_database_privilege":   {"database", 0, "CONNECT CREATE TEMPORARY TEMP", holdsOnDatabase, (*Reader).findDatabase},
	"has_function_privilege":   {"function", types.RegProcedure, "EXECUTE", holdsOnBuiltin(types.RegProc), nil},
	"has_type_privilege":       {"type", types.RegType, "USAGE", holdsOnBuiltin(types.RegType), nil},
	"has_sequence_privilege":   {"sequence, of which there is none", types.RegClass, "USAGE SELECT UPDATE", holdsOnBuiltin(types.Unknown), nil},
	"pg_has_role":              {"role", 0, "USAGE MEMBER", holdsRole, (*Reader).findUser},
}

const columnKeywords = "SELECT INSERT UPDATE REFERENCES"

func (r *Reader) holds(user catalog.UserID, keyword string, rights catalog.Rights) bool {
	if privilege := catalog.PrivilegeNamed(keyword); privilege != 0 {
		return r.catalog.May(user, privilege, rights)
	}
	return r.catalog.Owns(user, rights) // a grant option, or what cannot be granted
}

func holdsOnClass(r *Reader, user catalog.UserID, oid uint32, keyword string) (holds, exists bool) {
	c := r.classByOID[oid]
	return c != nil && r.holds(user, keyword, r.rights(c)), c != nil
}

func holdsOnSchema(r *Reader, user catalog.UserID, oid uint32, keyword string) (holds, exists bool) {
	name, exists := r.schemaByOID[oid]
	return r.holds(user, keyword, r.catalog.SchemaRights(name)), exists
}

func holdsOnDatabase(r *Reader, user catalog.UserID, oid uint32, keyword string) (holds, exists bool) {
	return keyword == "CONNECT" || r.catalog.Access().IsAdmin(user), oid == databaseOID
}

func holdsOnBuiltin(kind types.ID) func(*Reader, catalog.UserID, uint32, string) (bool, bool) {
	return func(r *Reader, _ catalog.UserID, oid uint32, _ string) (holds, exists bool) {
		return true, r.NameOf(kind, oid) != ""
	}
}

func holdsRole(r *Reader, user catalog.UserID, oid uint32, _ string) (holds, exists bool) {
	return user == catalog.UserID(oid) || r.catalog.Access().IsAdmin(user), true
}

func (r *Reader) findDatabase(name string) (uint32, error) {
	if name != r.database() {
		return 0, errorf(sql.InvalidCatalogName, "database %q does not exist", name)
	}
	return databaseOID, nil
}

func init() {
	for name, test := range privilegeTests {
		doc := "Tells whether a user, by default the current one, holds any of some privileges on a " + test.noun + "."
		for _, user := range []string{"", "name ", "oid "} {
			for _, object := range []string{"text ", "oid "} {
				define(name, user+object+"text bool", doc, func(r *Reader, a arguments) error { return test.run(r, a, false) })
				if name != "has_any_column_privilege" {
					continue
				}
				for _, column := range []string{"text ", "int2 "} {
					define("has_column_privilege", user+object+column+"text bool", "Is has_any_column_privilege for one column.",
						func(r *Reader, a arguments) error { return test.run(r, a, true) })
				}
			}
		}
	}
}

// run takes an optional user, the object, a column if it has one, and the privileges.
func (t privilegeTest) run(r *Reader, a arguments, hasColumn bool) (err error) {
	last, user := len(a.Args)-1, uint32(r.user())
	place := last - 1
	if hasColumn {
		place--
	}
	if place > 0 {
		if user, err = a.object(0, r.findGrantee); err != nil {
			return err
		}
	}
	object, err := a.object(place, func(name string) (uint32, error) {
		if t.find != nil {
			return t.find(r, name)
		}
		return r.Find(t.kind, name)
	})
	if err != nil {
		return err
	}
	if c := r.classByOID[object]; hasColumn && c != nil {
		if exists, err := hasColumnNamed(c, a, last-1); !exists {
			return err
		}
	}
	held := false
	for keyword := range strings.SplitSeq(a.text(last), ",") {
		keyword = strings.ToUpper(strings.TrimSpace(keyword))
		if !slices.Contains(strings.Fields(t.keywords), strings.TrimSuffix(strings.TrimSuffix(keyword, " WITH GRANT OPTION"), " WITH ADMIN OPTION")) {
			return errorf(sql.InvalidParameterValue, "unrecognized privilege type: %.100q", keyword)
		}
		holds, exists := t.holds(r, catalog.UserID(user), object, keyword)
		if held = held || holds; !exists {
			return nil
		}
	}
	return a.returnBool(held)
}

func (r *Reader) findGrantee(name string) (uint32, error) {
	if name == "public" {
		return uint32(catalog.Public), nil
	}
	return r.findUser(name)
}

func hasColumnNamed(c *class, a arguments, i int) (bool, error) {
	if a.Args[i].Type.Is(types.Int2) {
		return a.int(i) > 0 && a.int(i) <= int64(len(c.Columns)), nil
	}
	if !slices.Contains(c.ColumnNames(), a.text(i)) {
		return false, errorf(sql.UndefinedColumn, "column %q of relation %q does not exist", a.text(i), c.Name)
	}
	return true, nil
}
