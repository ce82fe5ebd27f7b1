package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"freshet/exec"
	"freshet/exec/format"
	"freshet/planner"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// load puts the records of a body into a transaction. It plans them as COPY, so
// rights, defaults and constraints are those of SQL.
type load struct {
	engine   *exec.Engine
	user     catalog.UserID
	name     ast.Name
	encoding string
	options  option.Set
	body     []byte
	now      time.Time

	// Set by open.
	catalog *catalog.Catalog
	table   *catalog.Relation
	columns []int                   // of the table, that a record can give
	plans   map[string]*plan.CopyIn // by the columns that are left to their defaults
}

// maxPlans bounds the plans of a body whose records all leave out other columns.
const maxPlans = 64

func (l *load) plan(columns []ast.Ident) (*plan.CopyIn, error) {
	planned, err := planner.Plan(planner.Context{Catalog: l.catalog, User: l.user}, &ast.Copy{From: true, Table: l.name, Columns: columns})
	if err != nil {
		return nil, err
	}
	return planned.Statement.(*plan.CopyIn), nil
}

// open finds the table in the newest catalog, and returns a decoder for it.
func (l *load) open() (format.Decoder, error) {
	l.catalog, l.table, l.columns = l.engine.Catalog(), nil, nil
	whole, err := l.plan(nil)
	if err != nil {
		return nil, err
	}
	l.table, l.plans = whole.Table, map[string]*plan.CopyIn{"": whole}
	for i, c := range l.table.Columns {
		if c.Generated == nil {
			l.columns = append(l.columns, i)
		}
	}
	described, options := l.table.Clone(), option.Read(l.options)
	described.Connector = &catalog.Connector{Encode: l.encoding}
	input, err := format.NewInput(described, options, time.UTC)
	if err == nil {
		err = options.Finish()
	}
	if err != nil {
		return nil, err
	}
	return input.NewDecoder(l.columns, nil)
}

// run returns a transaction that has the rows, unless there is an error.
func (l *load) run(ctx context.Context) (*exec.Txn, int64, error) {
	for suspect := (format.Extent{}); ; {
		p := &pass{load: l, txn: l.engine.Begin(), suspect: suspect}
		err := p.decode(ctx)
		code := sql.Code("")
		if err != nil {
			code = sql.AsError(err).Code[:2]
		}
		switch {
		case errors.Is(err, exec.ErrStalePlan) && ctx.Err() == nil:
		case (code == "22" || code == "23") && p.failed != suspect && suspect == format.Extent{}:
			suspect = p.failed
		default:
			return p.txn, p.rows, err
		}
		p.txn.Rollback()
	}
}

// pass is one attempt at a load. Rows go in by the batch, and an error does not
// say which row caused it. So a second pass takes that batch row by row.
type pass struct {
	*load
	txn             *exec.Txn
	rows            int64
	suspect, failed format.Extent // of the body
}

func (p *pass) decode(ctx context.Context) error {
	decoder, err := p.open()
	if err != nil {
		return err
	}
	out := &format.Decoded{Rows: vec.NewBatch((&plan.Node{Columns: p.plans[""].Columns}).Types())}
	for at := 0; at < len(p.body); {
		out.Reset()
		used, err := decoder.Decode(p.body[at:], true, out)
		if err != nil {
			return p.locate(err, at)
		}
		if len(out.Malformed) > 0 {
			return p.malformed(at+out.Malformed[0].Start, out.Malformed[0].Detail)
		}
		if used == 0 {
			return p.malformed(at, "the record is unfinished")
		}
		for i := range out.Records {
			out.Records[i].Start += at
			out.Records[i].End += at
		}
		if err := p.insert(ctx, out); err != nil {
			return err
		}
		at += used
	}
	// A file's last array may be still growing, so the decoder does not mind this.
	if text := bytes.Trim(p.body, " \t\r\n\ufeff"); p.encoding == "json" && bytes.HasPrefix(text, []byte("[")) && !bytes.HasSuffix(text, []byte("]")) {
		return p.malformed(len(p.body), "the array is not closed")
	}
	return nil
}

func (l *load) locate(err error, offset int) error {
	return &problem{cause: err, line: 1 + bytes.Count(l.body[:offset], []byte("\n"))}
}

func (l *load) malformed(offset int, detail string) error {
	code := sql.BadCopyFileFormat
	if strings.HasPrefix(detail, "column ") {
		code = sql.InvalidTextRepresentation
	}
	return l.locate(sql.Errorf(code, sql.NoPos, "%s", detail), offset)
}

// insert takes each run of rows that leave the same columns to their defaults.
func (p *pass) insert(ctx context.Context, in *format.Decoded) error {
	var defaulted []int // places among the columns
	for place, i := range p.columns {
		if p.table.Columns[i].Default != nil && in.Rows.Cols[place].Nulls.Any() {
			defaulted = append(defaulted, place)
		}
	}
	var run, next []rune
	for from, i := 0, 0; i <= len(in.Records); i++ {
		last := i == len(in.Records)
		if !last {
			next = p.omitted(next[:0], in, i, defaulted)
		}
		if i > from && (last || !slices.Equal(run, next) || p.suspect.Start <= in.Records[from].Start && in.Records[from].Start < p.suspect.End) {
			if err := p.copy(ctx, in.Rows, from, i, run); err != nil && i-from == 1 {
				return p.locate(err, in.Records[from].Start)
			} else if err != nil {
				p.failed = format.Extent{Start: in.Records[from].Start, End: in.Records[i-1].End}
				return err
			}
			from = i
		}
		run, next = next, run
	}
	return nil
}

// omitted appends the places of the defaulted columns for which a record has no
// value. Only JSON can tell that from a NULL that is meant.
func (l *load) omitted(places []rune, in *format.Decoded, row int, defaulted []int) []rune {
	var fields map[string]json.RawMessage
	for _, place := range defaulted {
		if !in.Rows.Cols[place].IsNull(row) {
			continue
		}
		if text := l.body[in.Records[row].Start:in.Records[row].End]; fields == nil && l.encoding == "json" && bytes.Contains(text, []byte("null")) {
			_ = json.Unmarshal(text, &fields) // the decoder has accepted it
		}
		given := false
		for name := range fields {
			given = given || strings.EqualFold(name, l.table.Columns[l.columns[place]].Name)
		}
		if !given {
			places = append(places, rune(place))
		}
	}
	return places
}

func (p *pass) copy(ctx context.Context, all *vec.Batch, from, to int, omitted []rune) (err error) {
	rows, names := &vec.Batch{Weights: all.Weights}, []ast.Ident(nil)
	for place, i := range p.columns {
		if !slices.Contains(omitted, rune(place)) {
			rows.Cols, names = append(rows.Cols, all.Cols[place]), append(names, ast.Ident{Name: p.table.Columns[i].Name})
		}
	}
	if names == nil {
		return sql.Errorf(sql.BadCopyFileFormat, sql.NoPos, "the record has no value")
	}
	if to-from < all.Len() {
		part := vec.NewBatch(rows.Types())
		part.AppendRange(rows, from, to)
		rows = part
	}
	statement := p.plans[string(omitted)]
	if statement == nil {
		if statement, err = p.plan(names); err != nil {
			return err
		}
		if len(p.plans) < maxPlans {
			p.plans[string(omitted)] = statement
		}
	}
	call := exec.Call{Env: fn.Env{Zone: time.UTC, Now: p.now, StatementStart: p.now, Setting: p.setting}, Notice: func(sql.Notice) {}}
	added, err := p.txn.Copy(ctx, statement, call, func(emit func(*vec.Batch) error) error { return emit(rows) })
	p.rows += added
	return err
}

// setting answers a default that asks about the session.
func (l *load) setting(name string) (string, bool) {
	return l.catalog.Access().User(l.user).Name, name == "current_user"
}
