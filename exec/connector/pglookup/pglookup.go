// Package pglookup looks rows up in a table or view of PostgreSQL, with one query
// for a batch of keys. Each column of the keys travels as an array parameter.
package pglookup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/exec/connector"
	"freshet/exec/connector/postgres"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

type table struct {
	relation *catalog.Relation
	server   postgres.Server
	name     postgres.Name
	limits   connector.LookupLimits
	timeout  time.Duration
	idle     chan *session
}

// session is a connection on which the table has been checked, with the query as
// it was described then.
type session struct {
	postgres.Conn
	query *pgconn.StatementDescription
}

// New reads the options of a lookup table, and returns it unconnected.
func New(r *catalog.Relation, options *option.Reader) (connector.Lookup, error) {
	t := &table{
		relation: r, timeout: options.Duration("timeout", 10*time.Second),
		limits: connector.ReadLookupLimits(options, connector.LookupLimits{BatchKeys: 1000, InFlight: 4}),
	}
	t.idle = make(chan *session, t.limits.InFlight)
	var err error
	if t.server, t.name, err = postgres.Read(options); err == nil && r.Connector.Format+r.Connector.Encode != "" {
		err = postgres.Invalid(`connector "postgres" takes no FORMAT or ENCODE`).WithHint("Remove the clause.")
	}
	return t, err
}

func (t *table) Limits() connector.LookupLimits { return t.limits }

// Check asks for no keys, which still needs the rights.
func (t *table) Check(ctx context.Context) error {
	_, err := t.Fetch(ctx, vec.NewBatch(t.relation.KeyTypes()))
	return err
}

func (t *table) Close() {
	for len(t.idle) > 0 {
		(<-t.idle).Close()
	}
}

func (t *table) Fetch(ctx context.Context, keys *vec.Batch) (answers []connector.Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	s := new(session)
	select {
	case s = <-t.idle:
	default:
		err = t.connect(ctx, s)
	}
	if err == nil {
		answers, err = t.ask(ctx, s, keys)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	t.idle <- s
	return answers, nil
}

func (t *table) connect(ctx context.Context, s *session) (err error) {
	if s.Conn, err = t.server.Connect(ctx); err != nil {
		return err
	}
	// A query that waits for a lock would outlive its connection.
	if err := s.Run(ctx, fmt.Sprintf("SET statement_timeout = %d", min(max(t.timeout.Milliseconds(), 1), 1<<31-1))); err != nil {
		return err
	}
	remote, err := s.Describe(ctx, t.name)
	if err != nil {
		return err
	}
	query, parameters, err := t.query(remote)
	if err != nil {
		return err
	}
	s.query, err = s.Prepare(ctx, "", query, parameters)
	return postgres.Translate(err)
}

// query returns the statement that gives the number of each key that has a row,
// followed by the row, and the types of its parameters.
func (t *table) query(remote *postgres.Table) (text string, parameters []uint32, err error) {
	var arrays, names, equalities []string
	for _, own := range t.relation.Columns {
		c, err := remote.Column(own.Name)
		if err != nil {
			return "", nil, err
		}
		if !c.ReadsAs(own.Type) {
			return "", nil, t.mismatch(c, own, "Declare it with the same type, or as text.")
		}
	}
	for i, ordinal := range t.relation.Key {
		own := t.relation.Columns[ordinal]
		c, _ := remote.Column(own.Name)
		column, wide := "t."+postgres.Quote(own.Name), own.Type.Unsized()
		switch from, known := c.Local(); {
		case !known: // such as an enum, as which not every text can be read
			column += "::pg_catalog.text"
		case !postgres.Exact(from, own.Type):
			return "", nil, t.mismatch(c, own, "Declare a key with the same type, so that PostgreSQL can use its index.")
		}
		if postgres.IsInteger(wide) { // a key that is out of range has no row, and is no error
			wide = types.Of(types.Int8)
		}
		wide.Array, names = true, append(names, "k"+strconv.Itoa(i))
		parameters, arrays = append(parameters, wide.OID()), append(arrays, fmt.Sprintf("pg_catalog.unnest($%d)", i+1))
		equalities = append(equalities, column+" = k."+names[i])
	}
	return fmt.Sprintf("SELECT k.n, %s FROM ROWS FROM (%s) WITH ORDINALITY k (%s, n) JOIN %s t ON %s", postgres.List("t.", t.relation.ColumnNames()),
		strings.Join(arrays, ", "), strings.Join(names, ", "), t.name.SQL(), strings.Join(equalities, " AND ")), parameters, nil
}

func (t *table) mismatch(c postgres.Column, own catalog.Column, hint string) error {
	return sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "column %q is %s in %s, but is declared as %s", own.Name, c.Type, t.name, own.Type).WithHint("%s", hint)
}

func (t *table) ask(ctx context.Context, s *session, keys *vec.Batch) ([]connector.Answer, error) {
	arrays := make([][]byte, len(keys.Cols))
	for i, v := range keys.Cols {
		arrays[i] = arrayOf(v)
	}
	answers, row := make([]connector.Answer, keys.Len()), vec.NewBatch(t.relation.Types())
	result := s.ExecParams(ctx, s.query.SQL, arrays, s.query.ParamOIDs, nil, nil)
	for result.NextRow() {
		values := result.Values()
		n, _ := strconv.Atoi(string(values[0]))
		if n < 1 || n > len(answers) || !slices.EqualFunc(result.FieldDescriptions(), s.query.Fields, sameType) {
			return nil, sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "the columns of %s have changed", t.name)
		}
		a := &answers[n-1]
		row.Reset()
		switch err := t.parse(row, values[1:]); {
		case a.Row != nil || a.Bad != nil:
			*a = badAnswer(values[1:], connector.SeveralRows)
		case err != nil:
			*a = badAnswer(values[1:], err.Error())
		default:
			a.Row = vec.AppendRow(nil, row.Cols, 0)
		}
	}
	_, err := result.Close()
	return answers, postgres.Translate(err)
}

func sameType(a, b pgconn.FieldDescription) bool {
	return a.DataTypeOID == b.DataTypeOID && a.TypeModifier == b.TypeModifier
}

func (t *table) parse(row *vec.Batch, values [][]byte) error {
	for i, v := range row.Cols {
		if values[i] == nil {
			v.AppendNull()
		} else if err := form.ParseText(v, values[i], time.UTC); err != nil {
			return fmt.Errorf("column %q: %w", t.relation.Columns[i].Name, err)
		}
	}
	return nil
}

func badAnswer(values [][]byte, detail string) connector.Answer {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return connector.Answer{Bad: &connector.BadRow{Detail: detail, Data: "(" + strings.Join(texts, ",") + ")"}}
}

// arrayOf returns the text of an array of all values of v, none of which is NULL.
func arrayOf(v *vec.Vector) []byte {
	array, text := []byte{'{'}, []byte(nil)
	for i := range v.Len() {
		if i > 0 {
			array = append(array, ',')
		}
		array, text = append(array, '"'), form.AppendText(text[:0], v, i, time.UTC)
		for _, b := range text {
			if b == '"' || b == '\\' {
				array = append(array, '\\')
			}
			array = append(array, b)
		}
		array = append(array, '"')
	}
	return append(array, '}')
}
