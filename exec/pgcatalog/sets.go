package pgcatalog

import (
	"strconv"
	"strings"
	"time"

	"freshet/exec/system"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/parse"
	"freshet/sql/vec"
)

// null stands for NULL in the rows of a set, since no text can hold it.
const null = "\x00"

// defineSet adds a set-returning function with columns such as "word text, n int4".
// Its rows are in the text form.
func defineSet(name, args, columns, doc string, rows func(*Reader, arguments) [][]string) {
	var lists []fn.Function
	for i, column := range strings.Split(columns, ", ") {
		name, elem, _ := strings.Cut(column, " ")
		list := function(name, args+" "+elem+"[]", doc, reading(func(r *Reader, a arguments) error {
			values := vec.New(a.Out.Type.Elem())
			for _, row := range rows(r, a) {
				if row[i] == null {
					values.AppendNull()
				} else if err := form.ParseText(values, []byte(row[i]), time.UTC); err != nil {
					return err
				}
			}
			a.Out.AppendBytes(system.Array(values))
			return nil
		}))
		list.Volatility = fn.Stable
		lists = append(lists, list)
	}
	fn.RegisterSet(name, lists...)
}

func init() {
	defineSet("pg_get_keywords", "", "word text, catcode char, barelabel bool, catdesc text, baredesc text",
		"Lists the words that cannot be just any name.", keywords)
	defineSet("pg_options_to_table", "text[]", "option_name text, option_value text", "Takes options apart.", options)
	defineSet("aclexplode", "aclitem[]", "grantor oid, grantee oid, privilege_type text, is_grantable bool", "Lists the privileges in an ACL.", explodeACL)
	none := func(*Reader, arguments) [][]string { return nil }
	defineSet("pg_partition_ancestors", "regclass", "relid regclass", "Is empty: there are no partitions.", none)
	defineSet("pg_partition_tree", "regclass", "relid regclass, parentrelid regclass, isleaf bool, level int4", "Is empty: there are no partitions.", none)
	define("acldefault", "char oid aclitem[]", "Returns the ACL that NULL stands for, of a relation ('r') or schema ('n') with some owner.", defaultACL)
}

func keywords(*Reader, arguments) (rows [][]string) {
	descriptions := [...]string{
		ast.ColumnWord: "unreserved (cannot be function or type name)", ast.FunctionWord: "reserved (can be function or type name)", ast.Reserved: "reserved",
	}
	for _, word := range ast.Keywords() {
		class, bare, label := ast.ClassOf(word), parse.IsBareLabel(word), "requires AS"
		if bare {
			label = "can be bare label"
		}
		rows = append(rows, []string{word, "UCTR"[class : class+1], strconv.FormatBool(bare), descriptions[class], label})
	}
	return rows
}

// elements returns those of the first argument, an array of strings, that are not NULL.
func (a arguments) elements() (texts []string) {
	v := vec.New(a.Args[0].Type.Elem())
	for i := range v.AppendElements(a.Args[0].Bytes(a.row)) {
		if !v.IsNull(i) {
			texts = append(texts, string(v.Bytes(i)))
		}
	}
	return texts
}

func options(_ *Reader, a arguments) (rows [][]string) {
	for _, option := range a.elements() {
		name, value, given := strings.Cut(option, "=")
		if !given {
			value = null
		}
		rows = append(rows, []string{name, value})
	}
	return rows
}

func explodeACL(r *Reader, a arguments) (rows [][]string) {
	oids := map[string]string{"": "0"}
	for _, u := range r.catalog.Access().Users {
		oids[aclName(u.Name)] = strconv.Itoa(int(u.ID))
	}
	for _, item := range a.elements() {
		grantee, rest := cutACLName(item, '=')
		letters, grantor, _ := strings.Cut(rest, "/")
		for privilege := catalog.Insert; privilege <= catalog.Create; privilege <<= 1 {
			if strings.Contains(letters, privilege.Letters()) {
				rows = append(rows, []string{oids[grantor], oids[grantee], privilege.Names()[0], "f"})
			}
		}
	}
	return rows
}

// cutACLName cuts at the first separator outside quotes.
func cutACLName(item string, separator byte) (name, rest string) {
	quoted := false
	for i := range len(item) {
		if quoted = quoted != (item[i] == '"'); !quoted && item[i] == separator {
			return item[:i], item[i+1:]
		}
	}
	return item, ""
}

func defaultACL(r *Reader, a arguments) error {
	owner := catalog.UserID(a.oid(1))
	if all := map[int64]catalog.Privileges{'r': catalog.RelationPrivileges, 'n': catalog.SchemaPrivileges}[a.int(0)]; all != 0 {
		a.Out.AppendBytes(system.TextArray(r.acl(catalog.Rights{Owner: owner, Grants: []catalog.Grant{{To: owner, Privileges: all}}})))
	}
	return nil
}
