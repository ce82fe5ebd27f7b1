package pgcapture

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/exec/connector/postgres"
	"freshet/sql"
)

// upstream is what the catalog says of a table now.
type upstream struct {
	*postgres.Table
	Leaves   []leaf // the partitions, or else the table itself
	Readable bool
	Listing  *listing // nil if the publication does not exist

	order []int // the key, as its index has it
}

type leaf struct {
	OID, File uint32
	Attached  uint32 // the transaction that made it a partition
	Name      string
	Logged    bool
	Full      bool     // REPLICA IDENTITY FULL
	Identity  []string // otherwise
}

// listing is how a publication includes a table.
type listing struct {
	Entry   string // changes if it is taken out and put back; empty if it is not in
	Partial bool   // some rows or kinds of change are left out
	ByRoot  bool
}

const inspectQuery = `
WITH RECURSIVE tree(oid, attached) AS (
	SELECT $1::oid, '0' UNION SELECT inhrelid, i.xmin::text FROM pg_inherits i JOIN tree ON inhparent = tree.oid)
SELECT has_table_privilege($1::oid, 'SELECT') AS readable,
	(SELECT json_agg(x) FROM (
		SELECT oid::int8, relfilenode::int8 AS file, attached::int8, oid::regclass::text AS name,
			relkind = 'r' AND relpersistence = 'p' AS logged, relreplident = 'f' AS full, ARRAY(
				SELECT attname FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) n
				JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n]
				WHERE indrelid = c.oid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) AS identity
		FROM tree JOIN pg_class c USING (oid) WHERE relkind <> 'p') x) AS leaves,
	(SELECT to_json(x) FROM (
		SELECT CASE WHEN puballtables THEN p.oid ELSE r.oid END::text AS entry,
			NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate) OR to_json(r) ->> 'prqual' IS NOT NULL AS partial,
			pubviaroot AND (SELECT relkind = 'p' OR relispartition FROM pg_class WHERE oid = $1::oid) AS byroot
		FROM pg_publication p LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = $1::oid WHERE pubname = $2) x) AS listing`

// inspect reads the catalog. It returns why the table cannot be captured as it is
// declared, or else why the catalog could not be read.
func (t *Table) inspect(ctx context.Context, conn postgres.Conn, publication string) (u *upstream, misfit, err error) {
	table, err := conn.Describe(ctx, t.name)
	if postgres.Is(err, sql.UndefinedTable) {
		return nil, err, nil
	} else if err != nil {
		return nil, nil, err
	}
	if u, err = postgres.Row[upstream](ctx, conn, inspectQuery, fmt.Sprint(table.OID), publication); err != nil {
		return nil, nil, err
	}
	u.Table = table
	for _, check := range []func(*upstream) error{t.checkKind, t.checkColumns, t.checkKey} {
		if misfit := check(u); misfit != nil {
			return nil, misfit, nil
		}
	}
	return u, nil, nil
}

func (t *Table) checkKind(u *upstream) error {
	switch {
	case u.Kind != "r" && !u.Partitioned():
		return sql.Errorf(sql.WrongObjectType, sql.NoPos, "%s is not a table in PostgreSQL", t.name).
			WithHint("Capture the tables that it reads, and define the view here.")
	case u.Inherited:
		return unsupported("capturing %s is not supported, since other tables inherit from it", t.name).WithHint("Capture each of those.")
	}
	for _, l := range u.Leaves {
		if !l.Logged {
			return unfit("table %s is unlogged or foreign, so its changes are in no log", l.Name).WithHint("Use ALTER TABLE ... SET LOGGED upstream.")
		}
	}
	return nil
}

func (t *Table) checkColumns(u *upstream) error {
	for i, name := range t.names {
		c, err := u.Column(name)
		if err != nil {
			return err
		}
		if c.Generated {
			return unsupported("column %q of %s is generated, and PostgreSQL does not publish it", name, t.name).
				WithHint("Declare it with the same expression here.")
		}
		own := t.types[i]
		if !c.ReadsAs(own) {
			return sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "column %q is %s in %s, but is declared as %s", name, c.Type, t.name, own).
				WithHint("Declare it with the same type, or as text.")
		}
	}
	return nil
}

func (t *Table) checkKey(u *upstream) error {
	key := t.keyNames()
	i := slices.IndexFunc(u.Indexes, func(index postgres.Index) bool {
		return index.Unique && len(index.Columns) == len(key) && postgres.Covers(index.Columns, key)
	})
	if i < 0 || slices.ContainsFunc(u.Columns, func(c postgres.Column) bool { return !c.NotNull && slices.Contains(key, c.Name) }) {
		err := sql.Errorf(sql.InvalidTableDefinition, sql.NoPos, "(%s) is not the primary key of %s", strings.Join(key, ", "), t.name)
		if len(u.Indexes) > 0 && u.Indexes[0].Primary && u.Indexes[0].Unique {
			return err.WithHint("Declare PRIMARY KEY (%s).", strings.Join(u.Indexes[0].Columns, ", "))
		}
		return err.WithHint("Give the upstream table a primary key that is not deferrable, or a unique index over NOT NULL columns.")
	}
	for _, name := range u.Indexes[i].Columns {
		u.order = append(u.order, slices.Index(t.names, name))
	}
	for _, l := range u.Leaves {
		if !l.Full && !postgres.Covers(l.Identity, key) {
			return t.wrongIdentity(l.Name)
		}
	}
	return nil
}

func (t *Table) wrongIdentity(table string) error {
	return unfit("the replica identity of %s does not include the key (%s)", table, strings.Join(t.keyNames(), ", ")).
		WithHint("Run ALTER TABLE %s REPLICA IDENTITY DEFAULT, USING INDEX or FULL upstream.", table)
}

// checkListing checks that a publication has all changes of the table.
func (u *upstream) checkListing(publication string) error {
	switch l := u.Listing; {
	case l == nil:
		return unfit("publication %q does not exist", publication)
	case l.Entry == "":
		return unfit("table %s is not in publication %q", u.Name, publication).
			WithHint("Run ALTER PUBLICATION %s ADD TABLE %s upstream.", postgres.Quote(publication), u.Name.SQL())
	case l.Partial:
		return unfit("publication %q leaves out some rows or changes of %s", publication, u.Name).
			WithHint("Use one that publishes insert, update, delete and truncate, and has no WHERE.")
	case l.ByRoot:
		return unfit("publication %q has publish_via_partition_root, which hides the TRUNCATE of a partition", publication).
			WithHint("Use one without it.")
	}
	return nil
}

// shape is what must stay as it is for the stream to tell the whole story.
type shape struct {
	OID     uint32
	Entry   string // as in listing
	Files   uint32 // changes with any rewrite
	Order   []int
	Columns []columnShape
	Leaves  map[uint32]*leafShape
}

// columnShape is the number, the type and the version of a postgres.Column.
type columnShape [3]uint32

type leafShape struct {
	Attached uint32 `json:",omitzero"`
	Used     bool   `json:",omitzero"` // the table here may have rows of it
}

// shape keeps the leaves of an earlier one, so far as they are the same.
func (u *upstream) shape(t *Table, earlier shape) shape {
	s := shape{OID: u.OID, Entry: u.Listing.Entry, Order: u.order, Leaves: map[uint32]*leafShape{}}
	for _, name := range t.names {
		c, _ := u.Column(name) // inspect has found it
		s.Columns = append(s.Columns, columnShape{uint32(c.Number), c.OID, c.Version})
	}
	for _, l := range u.Leaves {
		s.Files += l.File
		if s.Leaves[l.OID] = earlier.Leaves[l.OID]; s.Leaves[l.OID] == nil || s.Leaves[l.OID].Attached != l.Attached {
			s.Leaves[l.OID] = &leafShape{Attached: l.Attached}
		}
	}
	return s
}

// compare says whether rows may have changed without a word in the stream. Loading
// them again repairs that, unless keys have gone, which is an error.
func (t *Table) compare(old, now shape) (reload bool, err error) {
	switch {
	case old.OID != now.OID:
		return false, unfit("table %s was dropped or renamed, and another has its name", t.name)
	case old.Entry != now.Entry:
		return false, unfit("table %s was out of the publication for a time", t.name)
	}
	for oid, l := range old.Leaves {
		if l.Used && now.Leaves[oid] != l {
			return false, t.partitionGone()
		}
	}
	for i, was := range old.Columns {
		if is := now.Columns[i]; was[0] != is[0] || was[1] != is[1] || was[2] != is[2] && old.Files != now.Files {
			if slices.Contains(t.key, i) {
				return false, unfit("key column %q of %s was rewritten", t.names[i], t.name)
			}
			reload = true
		}
	}
	return reload, nil
}

func (t *Table) partitionGone() error {
	return unfit("a partition of %s was detached or dropped, and PostgreSQL does not tell which rows went with it", t.name)
}
