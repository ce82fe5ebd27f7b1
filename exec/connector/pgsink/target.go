package pgsink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/exec/connector/postgres"
	"freshet/sql"
	"freshet/sql/types"
)

// target is a table as it fits a sink. Each index below is into the sink's columns.
type target struct {
	*postgres.Table
	names   []string
	columns []postgres.Column

	copyFormat string // binary if every column has the sink's own type

	// key has a unique index in the table, and is unique in the view too. Rows
	// without one, or with a NULL in it, are found by all of their values, and
	// locator is then the columns of the index that helps with that.
	key, locator []int
}

// Check creates the tables that a new sink lacks, unless something else is wrong.
func (s *Sink) Check(ctx context.Context) error {
	conn, err := s.server.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// IF NOT EXISTS would fail if two sinks were created at once. The timeout is for
	// a server that freezes with the lock.
	if err := conn.Run(ctx, "BEGIN READ WRITE; SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT pg_advisory_xact_lock(hashtext('"+progressTable+"'))"); err != nil {
		return err
	}
	table, err := conn.Describe(ctx, s.name)
	if postgres.Is(err, sql.UndefinedTable) && s.createTable && s.isNew() {
		if err := conn.Run(ctx, s.definition()); err != nil {
			return fmt.Errorf("could not create table %s: %w", s.name, err)
		}
		table, err = conn.Describe(ctx, s.name)
	}
	if err != nil {
		return err
	}
	t, err := s.fit(table)
	if err != nil {
		return err
	}
	if err := s.checkUse(ctx, conn, t); err != nil {
		return err
	}
	if err := s.prepareProgress(ctx, conn); err != nil {
		return fmt.Errorf("could not keep the sink's progress in %s: %w", s.progress(), err)
	}
	return conn.Run(ctx, "COMMIT")
}

// isNew is false when a sink that exists is checked with other credentials.
func (s *Sink) isNew() bool { return s.relation.ID == 0 }

func (s *Sink) prepareProgress(ctx context.Context, conn postgres.Conn) error {
	_, err := conn.Describe(ctx, postgres.Name{Schema: s.name.Schema, Table: progressTable})
	if postgres.Is(err, sql.UndefinedTable) {
		// A regclass follows its table through a dump, and not into a replacement.
		err = conn.Run(ctx, `CREATE TABLE `+s.progress()+` (token text, target regclass, sink text,
			epoch bigint NOT NULL DEFAULT 0, writer bigint NOT NULL DEFAULT 1, delivered_at timestamptz, PRIMARY KEY (token, target))`)
	}
	if err != nil {
		return err
	}
	return conn.Run(ctx, `EXPLAIN INSERT INTO `+s.progress()+` AS p (token, target, sink) VALUES ('', 0, '')
		ON CONFLICT (token, target) DO UPDATE SET writer = p.writer, epoch = p.epoch, delivered_at = now()`)
}

// checkUse has the server plan the sink's statements, which checks the rights.
func (s *Sink) checkUse(ctx context.Context, conn postgres.Conn, t *target) error {
	var statements []statement
	if t.key != nil {
		statements = append(statements, t.upsert())
	} else {
		statements = append(statements, t.insert())
	}
	if !s.relation.AppendOnly || s.existingRows == "delete" {
		statements = append(statements, t.deleteCopies(false))
	}
	for _, st := range statements {
		if _, err := conn.Value(ctx, "EXPLAIN "+st.text, slices.Repeat([]string{"{}"}, len(st.columns))...); err != nil {
			return fmt.Errorf("could not write to table %s: %w", s.name, err)
		}
	}
	if t.key != nil || s.existingRows != "" || !s.isNew() {
		return nil
	}
	row, err := conn.Value(ctx, "SELECT true FROM "+s.name.SQL()+" LIMIT 1")
	if row != nil {
		return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "table %s has rows already, and no key by which the sink could replace them", s.name).
			WithHint("Add existing_rows = 'delete' or 'keep'.")
	}
	return err
}

// ownKey returns the names of the view's key.
func (s *Sink) ownKey() (names []string) {
	for _, c := range s.relation.Key {
		names = append(names, s.relation.Columns[c].Name)
	}
	return names
}

// definition returns the statements that create the target.
func (s *Sink) definition() string {
	var parts, narrow, hashable []string
	nullable := false
	for i, c := range s.relation.Columns {
		part := postgres.Quote(c.Name) + " " + typeName(c.Type)
		parts, nullable = append(parts, part), nullable || !c.NotNull && slices.Contains(s.relation.Key, i)
		if c.Type.Kind() != types.KindBytes || c.Type.Is(types.UUID) {
			narrow = append(narrow, c.Name)
		} else if c.Type.ID != types.JSON {
			hashable = append(hashable, c.Name)
		}
	}
	index := ""
	switch key := s.ownKey(); {
	case s.primaryKey != nil:
		parts = append(parts, "PRIMARY KEY ("+postgres.List("", s.primaryKey)+")")
	case key != nil && nullable:
		parts = append(parts, "UNIQUE ("+postgres.List("", key)+")")
	case key != nil:
		parts = append(parts, "PRIMARY KEY ("+postgres.List("", key)+")")
	case s.relation.AppendOnly || s.relation.Keyed: // nothing to find, or only one row
	case narrow != nil:
		index = "(" + postgres.List("", narrow[:min(len(narrow), 4)]) + ")"
	case hashable != nil: // a B-tree refuses long values
		index = "USING hash (" + postgres.Quote(hashable[0]) + ")"
	}
	definition := "CREATE TABLE " + s.name.SQL() + " (" + strings.Join(parts, ", ") + ")"
	if index != "" {
		definition += "; CREATE INDEX ON " + s.name.SQL() + " " + index
	}
	return definition
}

// typeName avoids "character", which without a length means one.
func typeName(t types.Type) string {
	if t.ID == types.Char && !t.Sized {
		return strings.Replace(t.String(), "character", "bpchar", 1)
	}
	return t.String()
}

// fit checks that a table can hold the sink's rows, and chooses how to find them.
func (s *Sink) fit(table *postgres.Table) (*target, error) {
	t := &target{Table: table, names: s.relation.ColumnNames(), copyFormat: "binary"}
	if table.Kind != "r" && !table.Partitioned() || !table.Logged || table.Inherited {
		return nil, sql.Errorf(sql.WrongObjectType, sql.NoPos, "%s is not an ordinary or partitioned table that survives a crash", s.name).
			WithHint("Write to one that is no view, foreign table, unlogged table or parent by INHERITS.")
	}
	var exact []string
	for _, own := range s.relation.Columns {
		c, err := table.Column(own.Name)
		if err != nil {
			return nil, err
		}
		if !accepts(c, own.Type) {
			return nil, sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "column %q is %s in table %s, but the sink's is %s", c.Name, c.Type, s.name, own.Type).
				WithHint("Cast it in the sink's query.")
		}
		if to, known := c.Local(); known && postgres.Exact(own.Type, to) {
			exact = append(exact, c.Name)
		}
		if c.OID != own.Type.OID() {
			t.copyFormat = "text"
		}
		t.columns = append(t.columns, c)
	}
	for _, c := range table.Columns {
		if c.NotNull && !c.Filled && !slices.Contains(t.names, c.Name) {
			return nil, sql.Errorf(sql.NotNullViolation, sql.NoPos, "column %q of table %s is NOT NULL and has no default, but the sink does not fill it", c.Name, s.name)
		}
	}
	found := s.primaryKey == nil
	for _, index := range table.Indexes {
		if !postgres.Covers(t.names, index.Columns) {
			continue
		}
		found = found || index.Unique && postgres.Covers(index.Columns, s.primaryKey) && postgres.Covers(s.primaryKey, index.Columns)
		columns := make([]int, len(index.Columns))
		for i, name := range index.Columns {
			columns[i] = slices.Index(t.names, name)
		}
		if t.key == nil && index.Unique && s.relation.Keyed && postgres.Covers(index.Columns, s.ownKey()) && postgres.Covers(exact, index.Columns) {
			t.key, t.locator = columns, columns
		} else if t.locator == nil {
			t.locator = columns
		}
	}
	if !found {
		return nil, sql.Errorf(sql.InvalidColumnReference, sql.NoPos, "table %s has no primary key or unique index on (%s)", s.name, strings.Join(s.primaryKey, ", ")).
			WithHint("Add one, or remove the option primary_key.")
	}
	return t, nil
}

// accepts reports whether a column takes the text of a type. It may round, as an
// assignment would. Text also fills the types that Freshet lacks, such as enums.
func accepts(c postgres.Column, from types.Type) bool {
	to, known := c.Local()
	fraction := func(t types.Type) bool { return t.ID == types.Numeric || t.ID == types.Float4 || t.ID == types.Float8 }
	text := func(t types.Type) bool { return postgres.IsText(t) || t.ID == types.Char }
	json := func(t types.Type) bool { return t.ID == types.JSON || t.ID == types.JSONB }
	if !known {
		return text(from) && from.Array == c.Array
	}
	return text(to) && !to.Array || from.Array == to.Array && (from.ID == to.ID || text(to) || json(from) && json(to) ||
		postgres.IsInteger(from) && (postgres.IsInteger(to) || fraction(to)) || fraction(from) && fraction(to))
}
