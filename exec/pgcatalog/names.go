package pgcatalog

import (
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/parse"
	"freshet/sql/types"
)

func errorf(code sql.Code, format string, args ...any) error {
	return sql.Errorf(code, sql.NoPos, format, args...)
}

// NameOf returns the name under which Find finds an object, or "" if there is none.
func (r *Reader) NameOf(kind types.ID, oid uint32) string {
	switch r.open(); kind {
	case types.RegClass:
		if c := r.classByOID[oid]; c != nil {
			return r.className(c)
		}
	case types.RegType:
		if c := r.rowType(oid); c != nil {
			return r.className(c)
		} else if typeByOID[oid] != nil {
			return formatType(oid, -1, false)
		}
	case types.RegNamespace:
		return quoteUnlessEmpty(r.schemaByOID[oid])
	case types.RegRole:
		return quoteUnlessEmpty(r.userName(catalog.UserID(oid)))
	case types.RegCollation:
		if i := slices.IndexFunc(collations, func(c collation) bool { return c.oid == oid }); i >= 0 {
			return ast.QuoteIdent(collations[i].name)
		}
	case types.RegProc, types.RegProcedure, types.RegOper, types.RegOperator:
		if p := routineByOID(oid); p != nil && (p.kind == 'o') == isOperatorKind(kind) {
			return routineName(p, kind)
		}
	}
	return ""
}

func quoteUnlessEmpty(name string) string {
	if name == "" {
		return ""
	}
	return ast.QuoteIdent(name)
}

func isOperatorKind(kind types.ID) bool { return kind == types.RegOper || kind == types.RegOperator }

func takesArguments(kind types.ID) bool {
	return kind == types.RegProcedure || kind == types.RegOperator
}

func routineName(p *routine, kind types.ID) string {
	switch {
	case p.kind == 'o' && len(p.args) == 1 && takesArguments(kind):
		return p.name + "(NONE," + p.argumentNames()[0] + ")"
	case takesArguments(kind):
		return p.spelling() + "(" + strings.Join(p.argumentNames(), ",") + ")"
	case len(routines().byName[p.name]) > 1:
		return catalog.BuiltinSchema + "." + p.spelling()
	}
	return p.spelling()
}

func (r *Reader) className(c *class) string {
	if r.visible(c) {
		return spell("", c.Name)
	}
	return spell(c.Schema, c.Name)
}

func (r *Reader) visible(c *class) bool { return r.onPath(c.Name) == c }

// onPath returns the class that an unqualified name means.
func (r *Reader) onPath(name string) *class {
	if found := r.catalog.Find(r.Env.Schemas, name); found != nil {
		return r.classByOID[uint32(found.ID)]
	}
	for _, schema := range r.Env.Schemas {
		if c := r.lookup(schema, name); c != nil {
			return c
		}
	}
	return nil
}

// Find returns the object that text names.
func (r *Reader) Find(kind types.ID, text string) (uint32, error) {
	switch r.open(); kind {
	case types.RegType:
		oid, err := findType(text)
		if err == nil {
			return oid, nil
		}
		if class, _ := r.Find(types.RegClass, text); r.rowType(rowTypeOIDs+class) != nil {
			return rowTypeOIDs + class, nil
		}
		return 0, err
	case types.RegProc, types.RegProcedure, types.RegOper, types.RegOperator:
		return findRoutine(kind, text)
	}
	name, err := parse.Name(text)
	if err != nil && kind == types.RegClass && text != "" && !strings.ContainsAny(text, `". `) {
		name, err = ast.Name{Name: strings.ToLower(text)}, nil // as in 'my-table'::regclass
	}
	if err != nil || name.Schema != "" && (kind == types.RegNamespace || kind == types.RegRole) {
		return 0, errorf(sql.InvalidName, "invalid name syntax")
	}
	switch kind {
	case types.RegClass:
		return r.findClass(name)
	case types.RegNamespace:
		return r.findSchema(name.Name)
	case types.RegRole:
		return r.findUser(name.Name)
	case types.RegCollation:
		if i := slices.IndexFunc(collations, func(c collation) bool { return c.name == name.Name }); i >= 0 && isBuiltin(name.Schema) {
			return collations[i].oid, nil
		}
		return 0, errorf(sql.UndefinedObject, "collation %q does not exist", name)
	}
	return 0, errorf(sql.UndefinedObject, "text search object %q does not exist", name)
}

func isBuiltin(schema string) bool { return schema == "" || schema == catalog.BuiltinSchema }

func (r *Reader) findClass(name ast.Name) (uint32, error) {
	c := r.lookup(name.Schema, name.Name)
	switch {
	case name.Database != "" && name.Database != r.database():
		return 0, errorf(sql.FeatureNotSupported, "cross-database references are not implemented: %q", name)
	case name.Schema == "":
		c = r.onPath(name.Name)
	case !r.catalog.HasSchema(name.Schema):
		return r.findSchema(name.Schema)
	}
	if c == nil {
		return 0, errorf(sql.UndefinedTable, "relation %q does not exist", name)
	}
	return c.oid, nil
}

func (r *Reader) findSchema(name string) (uint32, error) {
	if !r.catalog.HasSchema(name) {
		return 0, errorf(sql.InvalidSchemaName, "schema %q does not exist", name)
	}
	return r.schemaOID(name), nil
}

func (r *Reader) findUser(name string) (uint32, error) {
	if u := r.catalog.Access().UserNamed(name); u != nil {
		return uint32(u.ID), nil
	}
	if name == r.Session.Backend().User { // who has logged in as the administrator
		return uint32(r.user()), nil
	}
	return 0, errorf(sql.UndefinedObject, "role %q does not exist", name)
}

func findType(text string) (uint32, error) {
	name, err := parse.Type(text)
	if err != nil {
		return 0, errorf(sql.SyntaxError, "invalid type name %.200q", text)
	}
	if t, err := bind.Type(name); err == nil {
		return t.OID(), nil
	}
	if i := slices.IndexFunc(pgTypes, func(t *pgType) bool { return t.name == name.Name }); i >= 0 && !name.Array && isBuiltin(name.Schema) {
		return pgTypes[i].oid, nil
	}
	return 0, errorf(sql.UndefinedObject, "type %.200q does not exist", text)
}

func findRoutine(kind types.ID, text string) (uint32, error) {
	noun, name, args := "function", text, []*pgType(nil)
	if takesArguments(kind) {
		var err error
		if name, args, err = cutArguments(text); err != nil {
			return 0, err
		}
	}
	if isOperatorKind(kind) {
		noun, name = "operator", strings.TrimPrefix(strings.TrimSpace(name), catalog.BuiltinSchema+".")
	} else if parsed, err := parse.Name(name); err == nil && isBuiltin(parsed.Schema) {
		name = parsed.Name
	}
	found := slices.DeleteFunc(slices.Clone(routines().byName[name]), func(p *routine) bool {
		return (p.kind == 'o') != isOperatorKind(kind) || takesArguments(kind) && !slices.Equal(p.args, args)
	})
	switch {
	case len(found) == 0:
		return 0, errorf(sql.UndefinedFunction, "%s %.200q does not exist", noun, text)
	case len(found) > 1 && !takesArguments(kind):
		return 0, errorf(sql.AmbiguousFunction, "more than one %s named %q", noun, text)
	}
	return found[0].oid, nil
}

// cutArguments takes "name(type, ...)" apart.
func cutArguments(text string) (name string, args []*pgType, err error) {
	name, list, opened := strings.Cut(text, "(")
	list, closed := strings.CutSuffix(strings.TrimSpace(list), ")")
	if !opened || !closed {
		return "", nil, errorf(sql.InvalidTextRepresentation, "expected a list of arguments in parentheses")
	}
	for arg := range strings.SplitSeq(list, ",") {
		if arg = strings.TrimSpace(arg); arg == "" || strings.EqualFold(arg, "none") {
			continue
		}
		oid, err := findType(arg)
		if err != nil {
			return "", nil, err
		}
		args = append(args, typeByOID[oid])
	}
	return name, args, nil
}
