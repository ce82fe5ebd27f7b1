package bind

import (
	"cmp"
	"fmt"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/parse"
	"freshet/sql/types"
)

// fromItem binds an item of FROM that is not a join.
func (b *Binder) fromItem(outer *scope, item ast.TableExpr) (node logical.Node, t *table, err error) {
	var alias ast.Alias
	switch item := item.(type) {
	case *ast.TableRef:
		if node, t, err = b.tableRef(outer, item); err == nil && t.relation != nil {
			b.noteOrigins(t)
		}
		alias = item.Alias
	case *ast.DerivedTable:
		if node, err = b.query(outer, item.Query); err == nil {
			t = newTable("", node.Columns())
		}
		alias = item.Alias
	case *ast.TableFunc:
		node, t, err = b.tableFunc(outer, item)
		alias = item.Alias
	case *ast.WindowTable:
		node, t, err = b.windowTable(outer, item)
		alias = item.Alias
	case *ast.Changes:
		node, t, err = b.changes(item)
		alias = item.Alias
	}
	if err != nil {
		return nil, nil, err
	}
	return node, t, t.rename(alias)
}

func (b *Binder) tableRef(outer *scope, ref *ast.TableRef) (logical.Node, *table, error) {
	if ref.AsOf != nil {
		return nil, nil, refuseSystemTime(ast.Start(ref.AsOf), "Only the right side of a join can be read as of a time.", systemTimeHint)
	}
	if c := outer.cte(ref.Name); c != nil {
		return b.useCTE(c, ref.Name.Pos)
	}
	r, err := b.Relation(ref.Name)
	if err == nil {
		err = cmp.Or(b.checkLookupUse(r, ref), b.checkReadable(r, ref.Name.Pos))
	}
	if err != nil {
		return nil, nil, err
	}
	if r.Kind == catalog.View {
		return b.plainView(r, ref.Name.Pos)
	}
	scan := b.confine(b.scan(r, nil))
	return scan, relationTable(r, scan.Columns()), nil
}

func relationTable(r *catalog.Relation, columns []logical.Column) *table {
	t := newTable(r.Name, columns)
	t.relation = r
	return t
}

// scan reads the leading columns and then all of r's.
func (b *Binder) scan(r *catalog.Relation, leading []logical.Column) *logical.Scan {
	scan := &logical.Scan{Relation: b.catalog.Relation(r.ID), Indexes: b.catalog.Indexes(r.ID), Output: leading}
	for _, c := range r.Columns {
		scan.Output = append(scan.Output, b.newColumn(c.Name, c.Type))
	}
	for i := range scan.Output {
		scan.Ordinals = append(scan.Ordinals, i)
	}
	b.noteRead(r, scan.Output, false)
	return scan
}

func (b *Binder) checkReadable(r *catalog.Relation, pos sql.Pos) error {
	switch {
	case r.Kind == catalog.Sink:
		return sql.Errorf(sql.WrongObjectType, pos, "cannot read sink %q", r.DisplayName()).
			WithHint("A sink stores no rows. Read its target, or the relation that feeds it.")
	case r.Kind == catalog.Source && b.mode == OneOff:
		return sql.Errorf(sql.FeatureNotSupported, pos, "cannot read source %q outside a materialized view or sink", r.DisplayName()).
			WithHint("A source stores no rows. Create a materialized view over it, or use CREATE TABLE with the same connector.")
	case r.Kind == catalog.System && b.mode == Streaming:
		return checkChangelog(r, pos)
	}
	return nil
}

// Changelog finds a relation whose changes can be followed.
func (b *Binder) Changelog(name ast.Name) (*catalog.Relation, error) {
	r, err := b.Relation(name)
	if err != nil {
		return nil, err
	}
	return r, checkChangelog(r, name.Pos)
}

func checkChangelog(r *catalog.Relation, pos sql.Pos) error {
	switch {
	case r.Kind == catalog.Table, r.Kind == catalog.MaterializedView, r.Kind == catalog.System && r.Retention != 0:
		return nil
	case r.Kind == catalog.System:
		return sql.Errorf(sql.FeatureNotSupported, pos, "%s %q has no changelog", r.Kind, r.DisplayName()).
			WithHint("Read it with a plain SELECT.")
	}
	return sql.Errorf(sql.WrongObjectType, pos, "%s %q has no changelog", r.Kind, r.DisplayName()).
		WithHint("Only tables and materialized views store their changes.")
}

func (b *Binder) changes(item *ast.Changes) (logical.Node, *table, error) {
	if b.mode == Streaming {
		return nil, nil, Unsupported(item.Pos, "changes() in a materialized view or sink", "Read the relation itself: the view then follows its changes.")
	}
	r, err := b.Changelog(item.Relation)
	if err != nil {
		return nil, nil, err
	}
	bigint := types.Of(types.Int8)
	scan := b.scan(r, []logical.Column{b.newColumn("epoch", bigint), b.newColumn("diff", bigint)})
	scan.Changes = true
	if item.After != nil {
		scan.After, err = clause{b: b, scope: &scope{detached: true}, name: "functions in FROM"}.argument(item.After, "changes", bigint, fn.Assignment)
	}
	node := b.confine(scan)
	return node, newTable("changes", node.Columns()), err
}

// plainView binds the query of a view in place of its name. Its literals are
// read in the zone in which it was created.
func (b *Binder) plainView(r *catalog.Relation, pos sql.Pos) (logical.Node, *table, error) {
	b.noteRead(r, nil, false)
	node, err := b.storedQuery(r)
	if err != nil {
		inView := sql.AsError(err)
		inView.Pos, inView.Where = pos, fmt.Sprintf("view %q", r.DisplayName())
		return nil, nil, inView
	}
	t := relationTable(r, node.Columns()[:len(r.Columns)])
	for i, c := range r.Columns {
		t.fields[i].Name = c.Name
	}
	return node, t, nil
}

func (b *Binder) storedQuery(r *catalog.Relation) (logical.Node, error) {
	q, err := parse.Query(r.Query)
	if err != nil {
		return nil, err
	}
	zone, err := types.LoadZone(r.Zone)
	if err != nil {
		return nil, err
	}
	defer func(env *fn.Env, view *catalog.Relation) { b.env, b.expanding = env, view }(b.env, b.expanding)
	b.env, b.expanding = &fn.Env{Zone: zone, Canceled: b.env.Canceled}, r
	return b.expand(nil, q, sql.NoPos)
}
