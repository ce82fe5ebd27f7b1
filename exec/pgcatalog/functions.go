package pgcatalog

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/types"
)

func init() {
	defineDefinitions()
	defineComments()
	defineLookups()
	defineAbsent()
	defineServer()
}

func defineDefinitions() {
	format := function("format_type", "oid int4 text", "Names a type, with a modifier.", nil)
	format.New, format.SeesNulls = rowwise(reading(formatTypeCall), false), true
	register(format, fn.Stable)
	define("pg_get_expr", "pg_node_tree oid text, pg_node_tree oid bool text", "Returns a default or a check as SQL.",
		func(_ *Reader, a arguments) error { return a.returnText(a.text(0)) })
	define("pg_get_viewdef", "oid text, oid bool text, oid int4 text, text text, text bool text", "Returns the query of a view or sink.", viewDefinition)
	define("pg_get_ruledef", "oid text, oid bool text", "Returns the rule that defines a view.", func(r *Reader, a arguments) error {
		if c := r.classByOID[a.oid(0)]; c != nil && c.hasQuery() {
			return a.returnText(`CREATE RULE "_RETURN" AS ON SELECT TO ` + r.className(c) + " DO INSTEAD" + c.viewDefinition())
		}
		return nil
	})
	define("pg_get_indexdef", "oid text, oid int4 bool text", "Returns the statement of an index, or with a number the name of that column.", indexDefinition)
	define("pg_get_constraintdef", "oid text, oid bool text", "Returns a constraint as SQL.", func(r *Reader, a arguments) error {
		if c := r.constraintByOID[a.oid(0)]; c != nil {
			return a.returnText(c.definition(a.flag(1)))
		}
		return nil
	})
	ofRoutine := func(name, doc string, describe func(*routine) string) {
		define(name, "oid text", doc, func(_ *Reader, a arguments) error {
			if p := routineByOID(a.oid(0)); p != nil {
				a.Out.AppendString(describe(p))
			}
			return nil
		})
	}
	ofRoutine("pg_get_function_arguments", "Lists the arguments of a function.", (*routine).arguments)
	ofRoutine("pg_get_function_identity_arguments", "Lists the arguments of a function.", (*routine).arguments)
	ofRoutine("pg_get_function_result", "Names the result of a function.", (*routine).resultName)
	ofRoutine("pg_get_functiondef", "Declares a function.", func(p *routine) string {
		return "CREATE OR REPLACE FUNCTION pg_catalog." + p.spelling() + "(" + p.arguments() + ")\n RETURNS " + p.resultName() +
			"\n LANGUAGE internal\nAS $function$" + p.name + "$function$\n"
	})
}

func formatTypeCall(r *Reader, a arguments) error {
	switch {
	case a.isNull(0):
		return nil
	case r.rowType(a.oid(0)) != nil:
		return a.returnText(r.NameOf(types.RegType, a.oid(0)))
	case a.isNull(1):
		return a.returnText(formatType(a.oid(0), -1, false))
	}
	return a.returnText(formatType(a.oid(0), int32(a.int(1)), true))
}

func viewDefinition(r *Reader, a arguments) error {
	oid, err := a.object(0, func(name string) (uint32, error) { return r.Find(types.RegClass, name) })
	if c := r.classByOID[oid]; c != nil && c.viewDefinition() != "" {
		return a.returnText(c.viewDefinition())
	}
	return err
}

func indexDefinition(r *Reader, a arguments) error {
	switch c := r.classByOID[a.oid(0)]; {
	case c == nil || c.kind != indexKind:
	case !a.flag(1):
		return a.returnText(r.indexDefinition(c, a.flag(2)))
	case a.int(1) < 0 || a.int(1) > int64(len(c.Index.Columns)):
		a.Out.AppendString("")
	default:
		return a.returnText(ast.QuoteIdent(c.columns()[a.int(1)-1].Name))
	}
	return nil
}

func defineComments() {
	define("obj_description", "oid name text, oid text", "Returns the comment on an object of a catalog, such as 'pg_class'.", func(r *Reader, a arguments) error {
		if len(a.Args) == 1 {
			return a.returnText(r.anyComment(a.oid(0)))
		}
		return a.returnText(r.comment(ownRelations[a.text(1)].oid, a.oid(0), 0))
	})
	define("col_description", "oid int4 text", "Returns the comment on a column.", func(r *Reader, a arguments) error {
		return a.returnText(r.comment(classOID, a.oid(0), int(a.int(1))))
	})
	define("shobj_description", "oid name text", "Returns the comment on a role or the database.", func(r *Reader, a arguments) error {
		return a.returnText(r.sharedComment(ownRelations[a.text(1)].oid, a.oid(0)))
	})
}

func defineLookups() {
	for kind := types.RegClass; kind <= types.RegCollation; kind++ {
		name := types.Of(kind).InternalName()
		define("to_"+name, "text "+name, "Is the cast to "+name+", with NULL for a name that nothing has.", func(r *Reader, a arguments) error {
			oid, err := r.Find(kind, a.text(0))
			if err == nil {
				a.Out.AppendBytes(types.AppendReg(nil, oid, r.NameOf(kind, oid)))
			} else if slices.Contains([]sql.Code{sql.InvalidName, sql.SyntaxError, sql.InvalidTextRepresentation, sql.FeatureNotSupported}, sql.AsError(err).Code) {
				return err
			}
			return nil
		})
	}
	const visibleDoc = "Tells whether the search path finds an object by its bare name."
	define("pg_table_is_visible", "oid bool", visibleDoc, func(r *Reader, a arguments) error {
		if c := r.classByOID[a.oid(0)]; c != nil {
			return a.returnBool(r.visible(c))
		}
		return nil
	})
	for name, kind := range map[string]types.ID{
		"type": types.RegType, "function": types.RegProc, "operator": types.RegOper, "collation": types.RegCollation, "opclass": types.RegType,
	} {
		define("pg_"+name+"_is_visible", "oid bool", visibleDoc, func(r *Reader, a arguments) error {
			if r.NameOf(kind, a.oid(0)) == "" {
				return nil
			}
			return a.returnBool(kind != types.RegType || r.rowType(a.oid(0)) == nil || r.visible(r.rowType(a.oid(0))))
		})
	}
	define("pg_get_userbyid", "oid name", "Names a user.", func(r *Reader, a arguments) error {
		if name := r.userName(catalog.UserID(a.oid(0))); name != "" {
			return a.returnText(name)
		}
		return a.returnText("unknown (OID=" + strconv.Itoa(int(a.oid(0))) + ")")
	})
	define("pg_relation_is_publishable", "regclass bool", "Is false: there are no publications.", answer(false))
	define("pg_relation_is_updatable", "regclass bool int4", "Returns 28 for a table that SQL can change, 8 if it is append-only, and else 0.", updatable)
	define("pg_index_column_has_property", "regclass int4 text bool", "Describes a column of an index, all of which count as ascending.",
		func(r *Reader, a arguments) error {
			if c := r.classByOID[a.oid(0)]; c == nil || c.kind != indexKind || a.int(1) < 1 || a.int(1) > int64(len(c.Index.Columns)) {
				return nil
			}
			return a.returnBool(slices.Contains([]string{"asc", "nulls_last", "orderable", "returnable"}, strings.ToLower(a.text(2))))
		})
}

func answer(b bool) func(*Reader, arguments) error {
	return func(_ *Reader, a arguments) error { return a.returnBool(b) }
}

func updatable(r *Reader, a arguments) error {
	const update, insert, remove = 4, 8, 16
	switch c := r.classByOID[a.oid(0)]; {
	case c == nil || !c.writable():
		return a.returnInt(0)
	case c.AppendOnly:
		return a.returnInt(insert)
	}
	return a.returnInt(update | insert | remove)
}

// defineAbsent adds the functions about what Freshet lacks. PostgreSQL too answers
// NULL for an object that does not exist.
func defineAbsent() {
	absent := func(what, signatures string, names ...string) {
		for _, name := range names {
			define(name, signatures, "Is NULL: there are no "+what+".", func(*Reader, arguments) error { return nil })
		}
	}
	absent("counts of scans", "oid int8", "pg_stat_get_numscans")
	absent("sequences", "text text text", "pg_get_serial_sequence")
	absent("triggers", "oid text, oid bool text", "pg_get_triggerdef")
	absent("partitions", "oid text", "pg_get_partkeydef", "pg_get_partition_constraintdef")
	absent("partitions", "regclass regclass", "pg_partition_root")
	absent("statistics objects", "oid text", "pg_get_statisticsobjdef", "pg_get_statisticsobjdef_columns")
	absent("functions in SQL", "oid text", "pg_get_function_sqlbody")
	absent("such objects", "oid bool", "pg_statistics_obj_is_visible", "pg_conversion_is_visible", "pg_opfamily_is_visible",
		"pg_ts_config_is_visible", "pg_ts_dict_is_visible", "pg_ts_parser_is_visible", "pg_ts_template_is_visible")
}

var started = time.Now()

func defineServer() {
	for _, name := range []string{"pg_client_encoding", "getdatabaseencoding"} {
		define(name, "name", "Returns UTF8.", func(_ *Reader, a arguments) error { return a.returnText("UTF8") })
	}
	define("pg_tablespace_location", "oid text", "Is empty: all is in the data directory.", returnEmpty)
	define("pg_is_in_recovery", "bool", "Is false: a server takes connections once it has recovered.", answer(false))
	define("pg_is_other_temp_schema", "oid bool", "Is false: there are no temporary schemas.", answer(false))
	define("pg_my_temp_schema", "oid", "Is 0: there are no temporary schemas.", func(_ *Reader, a arguments) error { return a.returnInt(0) })
	define("pg_postmaster_start_time", "timestamptz", "Returns when the server started.", func(_ *Reader, a arguments) error { return a.returnInt(started.UnixMicro()) })
	define("pg_advisory_unlock_all", "void", "Does nothing: there are no advisory locks.", returnEmpty)
	register(function("pg_cancel_backend", "int4 bool", "Cancels the statement of a session.", reading(signal(false))), fn.Volatile)
	register(function("pg_terminate_backend", "int4 bool", "Ends a session.", reading(signal(true))), fn.Volatile)
}

func returnEmpty(_ *Reader, a arguments) error {
	a.Out.AppendString("")
	return nil
}
