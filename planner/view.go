package planner

import (
	"cmp"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

func (p *planner) createView(s *ast.CreateView) (plan.Statement, error) {
	kind := catalog.View
	if s.Materialized {
		kind = catalog.MaterializedView
	}
	r, err := p.newRelation(kind, s.Name, s)
	if err != nil {
		return nil, err
	}
	old := p.Catalog.Lookup(r.Schema, r.Name)
	switch {
	case !s.OrReplace:
		old = nil
	case old != nil && old.Kind != kind:
		return nil, sql.Errorf(sql.WrongObjectType, s.Name.Pos, "%q is not a %s", old.DisplayName(), kind)
	}
	if err := applyOptions(r, s.Options, nil); err != nil {
		return nil, err
	}
	if old != nil && s.Materialized {
		return p.replaceView(s, old, r)
	}
	create := &plan.Create{Relation: r, IfNotExists: s.IfNotExists, Catalog: p.Catalog}
	if !s.Materialized {
		r.Query = s.QueryText
	}
	create.Plan, err = p.define(r, definition{s.Pos, s.Query, s.Columns, s.EmitOnWindowClose, s.EmitPos, s.TTL})
	if err != nil || old == nil {
		return create, err
	}
	r.ID = old.ID
	keepComments(old, r)
	return &plan.Alter{Catalog: p.Catalog, Relations: []*catalog.Relation{r}}, cmp.Or(checkSameColumns(old, r), p.checkReplaceable(old))
}

// checkSameColumns checks that a new definition only adds columns at the end.
func checkSameColumns(old, r *catalog.Relation) error {
	if len(r.Columns) < len(old.Columns) {
		return sql.Errorf(sql.InvalidTableDefinition, sql.NoPos, "cannot drop columns from view")
	}
	for i, was := range old.Columns {
		switch c := r.Columns[i]; {
		case c.Name != was.Name:
			return sql.Errorf(sql.InvalidTableDefinition, sql.NoPos, "cannot change name of view column %q to %q", was.Name, c.Name).
				WithHint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead.")
		case c.Type != was.Type:
			return sql.Errorf(sql.InvalidTableDefinition, sql.NoPos, "cannot change data type of view column %q from %s to %s", c.Name, was.Type, c.Type)
		}
	}
	return nil
}

// checkReplaceable checks that the query just bound can become that of a plain view.
func (p *planner) checkReplaceable(view *catalog.Relation) error {
	if slices.Contains(p.binder.Inputs(), view.ID) {
		return sql.Errorf(sql.InvalidObjectDefinition, sql.NoPos, "view %q would depend on itself", view.DisplayName())
	}
	for _, r := range p.Catalog.Relations() {
		if r.Kind != catalog.View && slices.Contains(r.Inputs, view.ID) {
			return sql.Errorf(sql.DependentObjectsStillExist, sql.NoPos, "cannot replace view %s because %s %s depends on it", view.DisplayName(), r.Kind, r.DisplayName()).
				WithDetail("Its rows were computed from the present query.").
				WithHint("Drop %s first, and create it again afterwards.", r.DisplayName())
		}
	}
	return nil
}

func (p *planner) createSink(s *ast.CreateSink) (plan.Statement, error) {
	r, err := p.newRelation(catalog.Sink, s.Name, s)
	if err != nil {
		return nil, err
	}
	query := s.Query
	if query == nil {
		query = selectFrom(s.From, ast.Target{Expr: &ast.Star{}})
	}
	compiled, err := p.define(r, definition{start: s.Pos, query: query, onClose: s.EmitOnWindowClose, emitPos: s.EmitPos, ttl: s.TTL})
	if err != nil {
		return nil, err
	}
	create := &plan.Create{Relation: r, Plan: compiled, IfNotExists: s.IfNotExists, Catalog: p.Catalog}
	if err := applyOptions(r, s.Options, s.Format); err != nil {
		return nil, err
	}
	return create, p.guardKey(s, query, create)
}

// definition is the query of a view or sink, with its clauses.
type definition struct {
	start   sql.Pos // of the statement
	query   *ast.Query
	columns []ast.Ident
	onClose bool
	emitPos sql.Pos
	ttl     *ast.TTL
}

// define gives r the columns, inputs and stream properties of its query, and
// returns its plan. A plain view has none.
func (p *planner) define(r *catalog.Relation, d definition) (*plan.Plan, error) {
	root, err := p.defineResult(r, d.query, d.columns)
	if err != nil {
		return nil, err
	}
	if r.References = p.binder.References(d.start); r.Kind == catalog.View {
		for _, ref := range r.References {
			r.Inputs = append(r.Inputs, ref.Relation)
		}
		r.Inputs = slices.Compact(slices.Sorted(slices.Values(r.Inputs)))
		return nil, nil
	}
	r.Inputs = p.binder.Inputs()
	p.ttl.Stores = r.Kind != catalog.Sink
	if p.ttl.Micros, err = p.ttlLength(d.ttl); err != nil {
		return nil, err
	}
	compiled, err := p.compile(root, d.onClose)
	if err != nil {
		return nil, err
	}
	if err := checkLookups(compiled); err != nil {
		return nil, err
	}
	adoptRoot(r, compiled.Root())
	if d.onClose && !p.updating {
		if err := p.checkFinal(compiled, d.emitPos); err != nil {
			return nil, err
		}
	}
	if err := p.defineViewTTL(r, compiled, d.ttl); err != nil {
		return nil, err
	}
	return compiled, p.adviseOnState(r, compiled)
}

// defineResult binds a query, and gives r its columns, the first under other names.
func (p *planner) defineResult(r *catalog.Relation, query *ast.Query, names []ast.Ident) (logical.Node, error) {
	root, err := p.binder.Query(query)
	if err != nil {
		return nil, err
	}
	columns := root.Columns()
	if len(names) > len(columns) {
		return nil, sql.Errorf(sql.SyntaxError, names[len(columns)].Pos, "too many column names were specified")
	}
	for i, c := range columns {
		if i < len(names) {
			c.Name = names[i].Name
		}
		if err := addColumn(r, catalog.Column{Name: c.Name, Type: c.Type}, sql.NoPos); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func adoptRoot(r *catalog.Relation, root *plan.Node) {
	r.AppendOnly, r.Keyed, r.Key = root.AppendOnly, root.Keyed, root.Key
	for _, mark := range root.Marks {
		r.Columns[mark.Column].Watermarked = true
	}
	for i, c := range r.Columns {
		root.Columns[i].Name = c.Name
	}
}

// checkFinal refuses EMIT ON WINDOW CLOSE unless a watermark finalises each row.
func (p *planner) checkFinal(compiled *plan.Plan, pos sql.Pos) error {
	var watermarked, updating bool
	for _, n := range compiled.Nodes {
		if n.Scan != nil {
			r := p.Catalog.Relation(n.Scan.Relation)
			watermarked = watermarked || slices.ContainsFunc(r.Columns, func(c catalog.Column) bool { return c.Watermarked })
			updating = updating || !r.AppendOnly && n.Scan.Precedence == 0
		}
	}
	refusal := sql.Errorf(sql.FeatureNotSupported, pos, "EMIT ON WINDOW CLOSE needs a query that a watermark can finalise")
	switch {
	case updating:
		return refusal.WithDetail("An input is not append-only, so its windows never close.").
			WithHint("Declare the table APPEND ONLY, or the view that feeds this one EMIT ON WINDOW CLOSE.")
	case !watermarked:
		return refusal.WithDetail("No input has a watermark.").
			WithHint("Declare one, as in WATERMARK FOR ts AS ts - INTERVAL '5 seconds'.")
	case !compiled.Root().AppendOnly:
		return refusal.WithDetail("An aggregation, ranking, window function or join has results that no watermark keeps from changing.").
			WithHint("Group or partition by window_end of a window over the watermarked column, or order by that column, ascending, with frames that end.")
	}
	return nil
}
