//go:build integration

package pgwire

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/sql/pgtest"
)

type messages = []pgproto3.FrontendMessage

// The servers may find an error at different steps, since PostgreSQL folds more when it plans.
var preliminary = regexp.MustCompile(`^(ParseComplete|BindComplete|NoData|columns)`)

// replies sends messages, and returns all that comes back for them.
func (p peer) replies(sent messages) (got []string) {
	for _, m := range append(slices.Clip(sent), syncMessage, query("SELECT 'end'")) {
		p.Send(m)
	}
	if err := p.Flush(); err != nil {
		p.t.Fatal(err)
	}
	for !slices.Contains(got, `["end"]`) && !slices.Contains(got, "closed") && !slices.Contains(got, "silence") {
		reply := p.next()
		for strings.HasPrefix(reply, "ERROR") && len(got) > 0 && preliminary.MatchString(got[len(got)-1]) {
			got = got[:len(got)-1]
		}
		got = append(got, reply)
	}
	p.exchange("SELECT 1, ready I")
	return got
}

func (p peer) agrees(postgres peer, sent messages) {
	if got, want := p.replies(sent), postgres.replies(sent); !slices.Equal(got, want) {
		p.t.Errorf("%+v:\n got %s\nwant %s", sent[0], strings.Join(got, ", "), strings.Join(want, ", "))
	}
}

func bothServers(t *testing.T) (freshet, postgres peer) {
	freshet, postgres = logIn(t, start(t)), newPeer(t, pgtest.Start(t).Connect(t).Conn())
	freshet.agrees(postgres, messages{query("CREATE TABLE t (id int PRIMARY KEY, s varchar(5), at timestamptz, tags text[], n numeric(5, 2))")})
	return freshet, postgres
}

var describeStatement, describePortal = &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Describe{ObjectType: 'P'}

func TestAgreesWithPostgres(t *testing.T) {
	freshet, postgres := bothServers(t)
	for text := range strings.SplitSeq(inferred, "\n") {
		freshet.agrees(postgres, messages{parse(text), describeStatement})
	}
	for line := range strings.SplitSeq(conversations, "\n") {
		var simple, extended messages
		for text := range strings.SplitSeq(line+" | ROLLBACK", " | ") {
			simple, extended = append(simple, query(text)), append(extended, parse(text), bind(), describePortal, executeAll, syncMessage)
		}
		freshet.agrees(postgres, simple)
		freshet.agrees(postgres, extended)
	}
	for _, sent := range exchanges() {
		freshet.agrees(postgres, sent)
	}
	for line := range strings.SplitSeq(values, "\n") {
		name, text, _ := strings.Cut(line, " ")
		checkForms(freshet, postgres, name, text)
	}
}

// checkForms sends a value as text and in PostgreSQL's binary form, and asks for both forms back.
func checkForms(freshet, postgres peer, name, text string) {
	var binary []byte
	reply := postgres.replies(messages{parse("SELECT $1::" + name), &pgproto3.Bind{Parameters: [][]byte{[]byte(text)}, ResultFormatCodes: []int16{1}}, executeAll})[2]
	if _, err := fmt.Sscanf(reply, "[%q]", &binary); err != nil {
		postgres.t.Fatalf("%s %s: %s", name, text, reply)
	}
	for format, data := range [][]byte{[]byte(text), binary} {
		freshet.agrees(postgres, messages{
			parse(fmt.Sprintf("SELECT $1::%s AS a, $1 AS b, ARRAY[$1, NULL] AS c, ARRAY[$1] AS d", name)), describeStatement,
			&pgproto3.Bind{Parameters: [][]byte{data}, ParameterFormatCodes: []int16{int16(format)}, ResultFormatCodes: []int16{0, 1, 0, 1}}, executeAll,
		})
	}
}

func exchanges() []messages {
	rows, two := parse("SELECT generate_series(1, 4)"), &pgproto3.Execute{MaxRows: 2}
	data := func(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }
	done, clean := &pgproto3.CopyDone{}, query("DELETE FROM t RETURNING *")
	return []messages{
		{rows, bind(), two, two, two, two},
		{rows, bind(), two, syncMessage, two},
		{query("BEGIN"), rows, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 1}, syncMessage, query("FETCH 1 p"), query("SAVEPOINT a; SELECT 1 / 0"),
			&pgproto3.Execute{Portal: "p"}, syncMessage, query("ROLLBACK TO a"), &pgproto3.Execute{Portal: "p"}, syncMessage, query("END")},
		{parse("INSERT INTO t VALUES (1), (2), (3) RETURNING id"), bind(), two, syncMessage, clean},
		{parse("INSERT INTO t VALUES ($1)"), bind("1"), executeAll, bind("1"), executeAll, bind("2"), executeAll, syncMessage, clean},
		{parse("SELECT $1::int"), bind("x"), executeAll, syncMessage, bind(), syncMessage, bind("1", "2")},
		{parse("SELECT $1::int"), &pgproto3.Bind{Parameters: [][]byte{{1, 2, 3, 4, 5}}, ParameterFormatCodes: []int16{1}}},
		{parse("SELECT $1"), bind("\xff")},
		{&pgproto3.Parse{Query: "SELECT $1 + 1, $2", ParameterOIDs: []uint32{20, 705, 23}}, describeStatement},
		{&pgproto3.Parse{Name: "a"}, &pgproto3.Parse{Name: "a"}, syncMessage, &pgproto3.Close{ObjectType: 'S', Name: "a"}, &pgproto3.Close{ObjectType: 'P', Name: "b"}, &pgproto3.Bind{PreparedStatement: "a"}},
		{query("COPY t (id, s) FROM STDIN"), data("1\ta\\"), data("tb\n2\t\\N\n\\.\n"), done, query("COPY t TO STDOUT (FORMAT binary)"), clean},
		{query("COPY t (id, s) FROM STDIN (FORMAT csv, HEADER match, FORCE_NULL (s))"), data("id,s\r\n1,\"\"\r\n2,\"a\nb\""), done, query("COPY t TO STDOUT CSV HEADER FORCE QUOTE *"), clean},
		{query("COPY t (id) FROM STDIN WITH (FREEZE off, ENCODING 'UTF8')"), data("1\nx\n"), done, clean},
		{parse("COPY t (id) FROM STDIN"), bind(), executeAll, syncMessage, data("1\n"), &pgproto3.CopyFail{Message: "no"}, syncMessage, clean},
	}
}

const inferred = `SELECT $1
SELECT $2::int
SELECT $1 + 1, $2 || 'a', $3 = $4, -$5::float4, $6 AND true
SELECT $1 + $2
SELECT * FROM t WHERE id = $1 AND s = $2 AND at > $3 AND tags @> $4 AND n < $5 LIMIT $6 OFFSET $7
SELECT * FROM t WHERE id = ANY ($1) AND s IN ($2, $3) AND $4 = ANY (tags) AND s LIKE $5 AND id BETWEEN $6 AND $7
SELECT * FROM t WHERE $1::int IS NULL OR id = $1
SELECT * FROM t WHERE id = $1 OR $1 IS NULL
SELECT $1 IS NULL
SELECT coalesce($1, id), nullif($2, 1), greatest($3, n), CASE WHEN $4 THEN $5 ELSE at END, tags[$6] FROM t
SELECT at + $1, at - $2, date_trunc($3, at), round(n, $4), substr(s, $5), lower($6), abs($7) FROM t
SELECT '{}'::jsonb -> $1, '{}'::jsonb @> $2, '{}'::jsonb #> $3, $4::jsonb ? $5
SELECT sum($1::int), count(*) FILTER (WHERE $2), string_agg(s, $3), max($4) FROM t
SELECT lag(id, 1, $1) OVER (ORDER BY id ROWS $2 PRECEDING) FROM t
SELECT id FROM t UNION SELECT $1
SELECT * FROM generate_series($1, 10), unnest($2::int[]), (VALUES ($3), (1)) v
SELECT * FROM t WHERE (id, s) > ($1, $2) AND $3 IN (SELECT n FROM t)
INSERT INTO t VALUES ($1, $2, $3, $4, $5), ($6, $7, $8, $9, $10) RETURNING id, $11
INSERT INTO t SELECT $1, $2 ON CONFLICT (id) DO UPDATE SET n = t.n + $3 WHERE t.at < $4
UPDATE t SET s = $1, (n, at) = ($2, $3) WHERE id = $4
DELETE FROM t WHERE at < now() - $1::interval * $2
WITH RECURSIVE r (n) AS (SELECT $1::int UNION ALL SELECT n + $2 FROM r WHERE n < $3) TABLE r
DECLARE c CURSOR FOR SELECT $1::int
EXPLAIN SELECT $1::int
SHOW timezone`

const conversations = `BEGIN | DECLARE c CURSOR FOR VALUES (1), (2), (3) | FETCH c | MOVE 1 c | FETCH ALL c | FETCH c | CLOSE c | CLOSE c
BEGIN | DECLARE c CURSOR WITH HOLD FOR VALUES (1), (2) | COMMIT | FETCH 5 c | CLOSE ALL
BEGIN | DECLARE c BINARY NO SCROLL CURSOR FOR VALUES (1) | FETCH c | DECLARE c CURSOR FOR VALUES (1)
DECLARE c CURSOR FOR VALUES (1) | FETCH c
PREPARE p (int, text) AS SELECT $1, $2, $3::date | EXECUTE p (1.5, 2, '2020-01-01') | EXECUTE p | PREPARE p AS SELECT | DEALLOCATE p | EXECUTE p
PREPARE p AS INSERT INTO t VALUES ($1) | BEGIN | EXECUTE p (1) | EXECUTE p (1) | ROLLBACK | DEALLOCATE ALL
BEGIN | BEGIN | COMMIT AND CHAIN | SELECT 1 / 0 | SHOW timezone | COMMIT | COMMIT
BEGIN READ ONLY | SHOW transaction_read_only | DELETE FROM t
SAVEPOINT a | RELEASE a | ROLLBACK TO a
BEGIN | SET timezone = 'Asia/Tokyo' | SAVEPOINT a | SET LOCAL timezone = 'UTC' | SELEC | SAVEPOINT b | ROLLBACK TO a | RELEASE a | RELEASE a
BEGIN | SAVEPOINT a | SET TRANSACTION READ ONLY | SAVEPOINT b | SET TRANSACTION READ WRITE | ROLLBACK TO b | RELEASE a | DELETE FROM t
SET LOCAL timezone = 'Asia/Tokyo' | SET TIME ZONE -7 | SELECT '2020-01-01Z'::timestamptz | RESET ALL
SET application_name TO 'x' | SELECT set_config('application_name', 'y', false) | DISCARD ALL
SET a.b = 1 | SHOW a.b | RESET a.b | SHOW a.b | SHOW a.c | SET nothing = 1 | SET statement_timeout = 'x'
SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ | SHOW TRANSACTION ISOLATION LEVEL | RESET default_transaction_isolation
SET statement_timeout = '200ms' | SELECT pg_sleep(5) IS NULL | SET statement_timeout TO DEFAULT
ANALYZE t | VACUUM FULL FREEZE ANALYZE t (id) | VACUUM (nothing) | ANALYZE t (nothing) | BEGIN | SET CONSTRAINTS ALL DEFERRED | VACUUM
COPY (VALUES (1, 'a,b', NULL)) TO STDOUT WITH DELIMITER AS ',' NULL AS 'x' | COPY t TO STDOUT (HEADER) | COPY t TO STDOUT (FORMAT x)
SELECT | ; | UNLISTEN * | TRUNCATE t | DROP TABLE IF EXISTS u`

const values = `bool yes
int2 -32768
int4 7
int8 9223372036854775807
float4 1.1
float8 -0
float8 -Infinity
numeric -10000.000100
numeric NaN
text a "b"
varchar é
bpchar ab
name ab
"char" a
oid 4294967295
bytea \x00ff
date 0044-03-15 BC
time 24:00
timestamp -infinity
timestamptz 1999-12-31 23:59:59.999999+05:30
interval -1 year 2 days -00:00:00.5
uuid a0eebc999c0b4ef8bb6d6bb9bd380a11
json {"a":  1}
jsonb {"b":1,"a":[1.0]}
regtype integer`
