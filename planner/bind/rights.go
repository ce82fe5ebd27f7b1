package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// rights is what the binder has learnt of the privileges that a statement needs.
// Every scan and every use of a plain view is noted, so no query can read
// without CheckReads knowing.
type rights struct {
	user      catalog.UserID
	reads     []read
	mentioned []logical.ID // the columns that the text has named
	audited   map[catalog.UserID][]catalog.ID
}

type read struct {
	by       catalog.UserID
	relation *catalog.Relation

	// A write needs SELECT on its own table only if it names one of its columns.
	written bool
	columns []logical.Column
}

// reader returns whose rights apply to what is being bound.
func (b *Binder) reader() catalog.UserID {
	if b.expanding != nil {
		return b.catalog.RightsOf(b.expanding).Owner
	}
	return b.user
}

func (b *Binder) noteRead(r *catalog.Relation, columns []logical.Column, written bool) {
	b.reads = append(b.reads, read{b.reader(), b.catalog.Relation(r.ID), written, columns})
}

// CheckReads returns why the statement may not read all that has been bound, or nil.
func (b *Binder) CheckReads() error {
	for _, r := range b.reads {
		err := b.catalog.Check(r.by, catalog.Select, r.relation)
		if err != nil && (!r.written || slices.ContainsFunc(r.columns, func(c logical.Column) bool { return slices.Contains(b.mentioned, c.ID) })) {
			return err
		}
	}
	return nil
}

// Audited returns the relations to which rejected rows have been confined for
// each reader, or nil if they have not.
func (b *Binder) Audited() map[catalog.UserID][]catalog.ID { return b.audited }

func (b *Binder) checkUsage(schema string, pos sql.Pos) error {
	if err := b.catalog.CheckSchema(b.user, catalog.Usage, schema); err != nil {
		return err.At(pos)
	}
	return nil
}

// confine hides the rejected rows of relations that the reader may not read. It
// blanks them too: a condition of the query may be evaluated before this one,
// and would quote their values in its errors.
func (b *Binder) confine(scan *logical.Scan) logical.Node {
	if scan.Relation.Schema != catalog.SystemSchema || b.catalog.Access().IsAdmin(b.reader()) {
		return scan
	}
	if scan.Relation.ID != catalog.RejectedRowsID {
		return b.withoutCauses(scan)
	}
	readable := b.catalog.Readable(b.reader())
	if b.audited == nil {
		b.audited = map[catalog.UserID][]catalog.ID{}
	}
	b.audited[b.reader()] = readable
	owner := scan.Output[len(scan.Output)-1].Ref()
	visible := isAmong(owner, readable)
	out := &logical.Project{Input: &logical.Filter{Input: scan, Condition: visible}}
	for _, c := range scan.Output {
		out.Add(b.newColumn(c.Name, c.Type), &expr.Expr{Op: expr.OpCase, Type: c.Type, Args: []*expr.Expr{visible, c.Ref(), expr.Null(c.Type)}})
	}
	return out
}

// withoutCauses hides why something is failing, since that may quote its data.
func (b *Binder) withoutCauses(scan *logical.Scan) logical.Node {
	out := &logical.Project{Input: scan}
	for _, c := range scan.Output {
		if c.Name != "error" {
			out.Pass(c)
			continue
		}
		given, _ := expr.Call("=", c.Ref(), c.Ref()) // text has it
		hidden := []*expr.Expr{given, expr.String(catalog.HiddenCause, c.Type), expr.Null(c.Type)}
		out.Add(b.newColumn(c.Name, c.Type), &expr.Expr{Op: expr.OpCase, Type: c.Type, Args: hidden})
	}
	return out
}

func isAmong(id *expr.Expr, ids []catalog.ID) *expr.Expr {
	terms := make([]*expr.Expr, len(ids))
	for i, one := range ids {
		terms[i], _ = expr.Call("=", id, expr.Int(int64(one), id.Type)) // every integer type has it
	}
	return expr.Or(terms...)
}
