//go:build integration

package clients

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox"
	"freshet/sql/pgtest"
)

const commonSchema = `
CREATE SCHEMA app;
CREATE TABLE t (id int PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'x', amount numeric(12,2) DEFAULT 0, at timestamptz(3) DEFAULT now(),
  tags text[], c char(3), ok bool DEFAULT 't', twice int GENERATED ALWAYS AS (id * 2) STORED, u uuid UNIQUE, span interval, f real, d date);
CREATE TABLE app."Two words" (a bigserial, b text, PRIMARY KEY (b, a), CONSTRAINT positive CHECK (a > 0));
CREATE INDEX by_name ON t (name, at);
CREATE VIEW v AS SELECT id, name FROM t;
CREATE MATERIALIZED VIEW m AS SELECT name, count(*) FROM v GROUP BY name;
COMMENT ON TABLE t IS 'table'; COMMENT ON COLUMN t.name IS 'column';
CREATE USER ann; GRANT SELECT, UPDATE ON t TO ann`

const (
	ours     = ` (SELECT * FROM pg_class WHERE relnamespace::regnamespace::text IN ('public', 'app') AND relkind <> 'S') c `
	ourNames = ` WHERE table_schema IN ('public', 'app') `
)

// sameAnswers are queries in the manner of tools. The order of their rows does not count.
var sameAnswers = []string{
	`SELECT oid::regclass, relkind, relnatts, relchecks, relhasindex, relhasrules, relpersistence, relreplident, relam, reltype::regtype,
	   pg_get_userbyid(relowner), pg_table_is_visible(oid), obj_description(oid, 'pg_class'), pg_relation_is_updatable(oid, false) > 0 OR relkind = 'v' FROM` + ours,
	`SELECT relname, attname, attnum, format_type(atttypid, atttypmod), atttypmod, attlen, attbyval, attnotnull, attgenerated, attcollation, attndims,
	   pg_get_expr(adbin, adrelid), col_description(c.oid, attnum)
	 FROM` + ours + `JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)`,
	`SELECT pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 0, true), pg_get_indexdef(indexrelid, 2, true), indkey, indoption, indcollation, indisprimary, indisunique
	 FROM pg_index JOIN` + ours + `ON c.oid = indrelid`,
	`SELECT relname, array_agg(attname ORDER BY place), bool_and(opcdefault)
	 FROM (SELECT indexrelid, indrelid, unnest(indkey) AS attnum, unnest(indclass) AS class, generate_subscripts(indkey, 1) AS place FROM pg_index) i
	 JOIN` + ours + `ON c.oid = indexrelid JOIN pg_attribute a ON (attrelid, a.attnum) = (indrelid, i.attnum) JOIN pg_opclass o ON o.oid = class GROUP BY 1`,
	`SELECT conname, contype, conkey, conindid::regclass, pg_get_constraintdef(k.oid), pg_get_constraintdef(k.oid, true) FROM pg_constraint k JOIN` + ours + `ON c.oid = conrelid`,
	`SELECT DISTINCT relname, used.refobjid::regclass FROM` + ours + `JOIN pg_depend own ON own.refobjid = c.oid AND own.classid = 'pg_rewrite'::regclass AND own.deptype = 'i'
	 JOIN pg_depend used ON (used.classid, used.objid) = (own.classid, own.objid) AND used.refobjid <> c.oid`,
	`SELECT t.oid, t.oid::regtype, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typinput, typsend, proname, typalign, typstorage, typcollation
	 FROM pg_type t JOIN pg_proc p ON p.oid = typreceive
	 WHERE typname ~ '^_?(bool|bytea|char|name|int[248]|reg.*|text|oid|xid|jsonb?|float.|bpchar|varchar|date|time|timestamp(tz)?|interval|numeric|uuid|void)$'`,
	`SELECT schemaname, tablename, tableowner, hasindexes, indexname, indexdef FROM pg_tables JOIN pg_indexes USING (schemaname, tablename) WHERE schemaname IN ('public', 'app')`,
	`SELECT to_jsonb(x) - 'table_catalog' - 'is_insertable_into' FROM information_schema.tables x` + ourNames,
	`SELECT to_jsonb(x) - 'table_catalog' - 'udt_catalog' - 'is_updatable' FROM information_schema.columns x` + ourNames,
	`SELECT table_name, constraint_type, nulls_distinct, column_name, ordinal_position
	 FROM information_schema.table_constraints LEFT JOIN information_schema.key_column_usage USING (constraint_name, table_schema, table_name)` + ourNames,
	`SELECT table_name, grantor, privilege_type, is_grantable FROM information_schema.table_privileges WHERE grantee = 'ann'`,
	`SELECT grantor, privilege_type FROM` + ours + `, aclexplode(relacl) WHERE grantee = 'ann'::regrole`,
	`SELECT relname, has_table_privilege('ann', oid, 'insert, select'), has_table_privilege('ann', oid, 'delete'), has_table_privilege(oid, 'delete'),
	   has_column_privilege('ann', oid, 1::int2, 'update'), has_schema_privilege('ann', relnamespace, 'usage') FROM` + ours + `WHERE relkind <> 'i'`,
	`SELECT has_table_privilege('t', 'fly')`,
	`SELECT has_table_privilege('nobody', 't', 'select')`,
	`SELECT pg_size_pretty(n), pg_size_pretty(n + 0.5), pg_size_bytes(pg_size_pretty(n)) FROM unnest('{0,10239,10240,10485247,10485248,-10752,123456789012345}'::int8[]) n`,
	`SELECT format_type(t, m) FROM (VALUES (1700, 786438), (1042, -1), (1042, NULL), (1015, 14), (1186, 2147418115), (1, 1), (0, 0), (18, -1)) v (t, m)`,
	`SELECT parse_ident(' A . "b""C".é$1 '), parse_ident('f.g(x)', false)`,
	`SELECT parse_ident('a.')`,
	`SELECT word, catcode, barelabel, catdesc FROM pg_get_keywords() WHERE catcode <> 'U'`,
}

// answer returns the sorted rows of a query, or else its SQLSTATE.
func answer(t *testing.T, conn *pgconn.PgConn, query string) (rows []string) {
	results, err := conn.Exec(t.Context(), query).ReadAll()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return []string{"error " + failure.Code}
	}
	check(t, err)
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, fmt.Sprintf("%q", row))
	}
	slices.Sort(rows)
	return rows
}

func TestCatalogAgreesWithPostgres(t *testing.T) {
	postgres, freshet := pgtest.Start(t).Connect(t), blackbox.Start(t).Connect()
	freshet.Must(commonSchema)
	_, err := postgres.Exec(t.Context(), commonSchema).ReadAll()
	check(t, err)

	queries := slices.Clone(sameAnswers)
	for _, relation := range freshet.Must("SELECT oid::regclass FROM pg_class WHERE relnamespace::regnamespace IN ('pg_catalog', 'information_schema')").Rows {
		freshet.Must("TABLE " + relation)
		queries = append(queries, "SELECT attnum, attname, attnotnull FROM pg_attribute WHERE attnum > 0 AND attrelid = '"+relation+"'::regclass")
	}
	for _, query := range queries {
		got, want := answer(t, freshet.PgConn, query), answer(t, postgres, query)
		if len(want) == 0 || !slices.Equal(got, want) {
			only := func(a, b []string) string {
				return strings.Join(slices.DeleteFunc(slices.Clone(a), func(row string) bool { return slices.Contains(b, row) }), "\n")
			}
			t.Errorf("%s\nonly Freshet:\n%s\nonly PostgreSQL:\n%s", query, only(got, want), only(want, got))
		}
	}
}

// BenchmarkCatalog runs whole commands of psql, and queries, among 1,000 tables of ten columns.
func BenchmarkCatalog(b *testing.B) {
	server := blackbox.Start(b)
	conn := server.Connect()
	for i := range 1000 {
		conn.Must(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, a text DEFAULT 'a', b int, c int, d date, e numeric, f text, g text, h bool, i jsonb)", i))
	}
	for _, c := range [][2]string{{"list", `\dt`}, {"sizes", `\dt+`}, {"describe", `\d+ t500`}} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				if output, err := exec.Command("psql", "--no-psqlrc", server.URL(), "--command", c[1]).CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, output)
				}
			}
		})
	}
	for _, c := range [][2]string{
		{"columns", "SELECT * FROM information_schema.columns WHERE table_name = 't500'"},
		{"attributes", sameAnswers[1]},
		{"keys", sameAnswers[10]},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				conn.Must(c[1])
			}
		})
	}
}
