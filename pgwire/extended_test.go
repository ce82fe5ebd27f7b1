package pgwire

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

var (
	syncMessage  = &pgproto3.Sync{}
	flushMessage = &pgproto3.Flush{}
	executeAll   = &pgproto3.Execute{}
)

func query(text string) *pgproto3.Query { return &pgproto3.Query{String: text} }
func parse(text string) *pgproto3.Parse { return &pgproto3.Parse{Query: text} }

func bind(params ...string) *pgproto3.Bind {
	m := &pgproto3.Bind{}
	for _, p := range params {
		m.Parameters = append(m.Parameters, []byte(p))
	}
	return m
}

func TestEmptyQueries(t *testing.T) {
	p := logIn(t, start(t))
	p.exchange("EmptyQueryResponse, ready I", query(" ; -- nothing"))
	p.exchange("ParseComplete, BindComplete, NoData, EmptyQueryResponse, ready I",
		parse(""), bind(), &pgproto3.Describe{ObjectType: 'P'}, executeAll, syncMessage)
	p.exchange("columns, [], SELECT 1, ready I", query("SELECT"))
}

func TestDescribeAndFormats(t *testing.T) {
	p := logIn(t, start(t), "CREATE TABLE t (id int, name text)")
	p.exchange("ParseComplete, params [20 25], NoData, ready I",
		&pgproto3.Parse{Name: "put", Query: "INSERT INTO t VALUES ($1, $2)", ParameterOIDs: []uint32{20}},
		&pgproto3.Describe{ObjectType: 'S', Name: "put"}, syncMessage)
	p.exchange("ERROR 42P05, ready I", &pgproto3.Parse{Name: "put", Query: "SELECT 1"}, syncMessage)
	p.exchange("CloseComplete, ERROR 26000, ready I",
		&pgproto3.Close{ObjectType: 'S', Name: "put"}, &pgproto3.Bind{PreparedStatement: "put"}, syncMessage)

	p.exchange(`ParseComplete, BindComplete, columns a:21/0 b:21/1 c:25/0 d:25/0, ["258" "\x00\x03" "" ""], SELECT 1, ready I`,
		parse("SELECT $1::int2 AS a, $2::int2 AS b, $3::text AS c, coalesce($4, '') AS d"),
		&pgproto3.Bind{
			Parameters:           [][]byte{{1, 2}, []byte("3"), {}, nil},
			ParameterFormatCodes: []int16{1, 0, 0, 0}, ResultFormatCodes: []int16{0, 1, 0, 0},
		},
		&pgproto3.Describe{ObjectType: 'P'}, executeAll, syncMessage)
	p.exchange("ERROR 08P01, ready I", bind("1"), syncMessage)
	p.exchange("ERROR 22P02, ready I", bind("one", "2", "", ""), syncMessage)
	p.exchange("ERROR 22021, ready I", bind("1", "2", "\xff\x00", ""), syncMessage)
	p.exchange("ERROR 22021, ready I", query("SELECT '\xff'"))
	p.exchange("ERROR 42601, ready I", parse("SELECT 1; SELECT 2"), syncMessage)
	p.exchange(`BEGIN, DECLARE CURSOR, columns n:23/1, ["\x00\x00\x00\x01"], FETCH 1, ready T`,
		query("BEGIN; DECLARE c BINARY CURSOR FOR SELECT 1 AS n; FETCH c"))
}

func TestPipelineIsOneTransaction(t *testing.T) {
	address := start(t)
	other := connect(t, address, "CREATE TABLE t (n int PRIMARY KEY)")
	p := logIn(t, address)
	p.exchange("ParseComplete, BindComplete, INSERT 0 1, BindComplete, ERROR 23505, ready I",
		parse("INSERT INTO t VALUES ($1)"), bind("1"), executeAll, bind("1"), executeAll, bind("2"), executeAll, query("SELECT 1"), syncMessage)
	wantValue(t, other, 0, "SELECT count(*) FROM t")

	p.exchange("BindComplete, INSERT 0 1", bind("1"), executeAll, flushMessage)
	wantValue(t, other, 0, "SELECT count(*) FROM t")
	p.exchange("ready I, BindComplete, INSERT 0 1, ready I", syncMessage, bind("2"), executeAll, syncMessage)
	wantValue(t, other, 2, "SELECT count(*) FROM t")

	p.exchange("BEGIN, ready T", query("BEGIN"))
	p.exchange("ERROR 42P01, ready E", parse("SELECT * FROM missing"), syncMessage)
	p.exchange("ERROR 25P02, ready E", parse("SELECT 1"), syncMessage)
	p.exchange("ParseComplete, BindComplete, ROLLBACK, ready I", parse("COMMIT"), bind(), executeAll, syncMessage)
}

func TestRowLimits(t *testing.T) {
	p := logIn(t, start(t), "CREATE TABLE t (n int)")
	two := &pgproto3.Execute{Portal: "p", MaxRows: 2}
	named := &pgproto3.Bind{DestinationPortal: "p"}

	p.exchange(`ParseComplete, BindComplete, ["1"], ["2"], PortalSuspended, ready I`,
		parse("INSERT INTO t VALUES (1), (2), (3) RETURNING n"), named, two, syncMessage)
	p.exchange("ERROR 34000, ready I", two, syncMessage)

	p.exchange("BEGIN, ready T", query("BEGIN"))
	p.exchange(`ParseComplete, BindComplete, ["1"], ["2"], PortalSuspended, ready T`,
		parse("SELECT n FROM t ORDER BY n"), named, two, syncMessage)
	p.exchange("ParseComplete, BindComplete, DELETE 3, ready T",
		parse("DELETE FROM t"), bind(), &pgproto3.Execute{MaxRows: 1}, syncMessage)
	p.exchange(`["3"], SELECT 1, SELECT 0, ready T`, two, two, syncMessage)
	p.exchange("ERROR 55000, ready E", executeAll, syncMessage)
}

func TestPreparedStatementFollowsItsSession(t *testing.T) {
	p := logIn(t, start(t), "CREATE TABLE t (n int)")
	p.exchange("ParseComplete, ready I", &pgproto3.Parse{Name: "s", Query: "SELECT * FROM t"}, syncMessage)
	p.exchange("DROP TABLE, CREATE TABLE, ready I", query("DROP TABLE t; CREATE TABLE t (n text)"))
	p.exchange("ERROR 0A000, ready I", &pgproto3.Bind{PreparedStatement: "s"}, syncMessage)

	zoned := &pgproto3.Bind{PreparedStatement: "z"}
	p.exchange(`ParseComplete, BindComplete, ["1970-01-01 00:00:00+00"], SELECT 1, ready I`,
		&pgproto3.Parse{Name: "z", Query: "SELECT timestamp '1970-01-01'::timestamptz"}, zoned, executeAll, syncMessage)
	p.exchange("SET, TimeZone=Asia/Tokyo, ready I", query("SET TIME ZONE 'Asia/Tokyo'"))
	p.exchange(`BindComplete, ["1970-01-01 00:00:00+09"], SELECT 1, ready I`, zoned, executeAll, syncMessage)
}

func TestCopyMessages(t *testing.T) {
	p := logIn(t, start(t), "CREATE TABLE t (n int)")
	data := func(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }
	done := &pgproto3.CopyDone{}

	p.exchange("ParseComplete, BindComplete, CopyInResponse", parse("COPY t FROM STDIN"), bind(), executeAll, syncMessage)
	p.exchange("COPY 2, ready I", data("1"), data(""), flushMessage, data("0\n20"), done, syncMessage)

	p.exchange("CopyInResponse, ERROR 57014, ready I", query("COPY t FROM STDIN"), data("3\n"), &pgproto3.CopyFail{Message: "no"})
	p.exchange("CopyInResponse, ERROR 22P02, ready I", query("COPY t FROM STDIN"), data("x\n"), data("4\n"), done)
	p.exchange(`CopyOutResponse, "n\n", "10\n", "20\n", CopyDone, COPY 2, ready I`,
		query("COPY (SELECT * FROM t ORDER BY n) TO STDOUT CSV HEADER"))
}

func TestTagLeavesOutLateRows(t *testing.T) {
	p := logIn(t, start(t),
		"CREATE TABLE e (ts timestamp, WATERMARK FOR ts AS ts - INTERVAL '1 second') APPEND ONLY", "INSERT INTO e VALUES ('2020-01-02')")
	p.exchange("ParseComplete, BindComplete, WARNING, INSERT 0 1, ready I",
		parse("INSERT INTO e VALUES ($1), ($2)"), bind("2020-01-01", "2020-01-03"), executeAll, syncMessage)
}
