package planner

import (
	"slices"

	"freshet/planner/bind"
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
	if s.OrReplace && p.Catalog.Lookup(r.Schema, r.Name) != nil {
		return nil, bind.Unsupported(s.Pos, "replacing a view", "Drop it and create it again.")
	}
	if err := applyOptions(r, s.Options, nil); err != nil {
		return nil, err
	}
	create := &plan.Create{Relation: r, IfNotExists: s.IfNotExists}
	if !s.Materialized {
		r.Query = s.QueryText
	}
	create.Plan, err = p.define(r, definition{s.Query, s.Columns, s.EmitOnWindowClose, s.EmitPos, s.TTL})
	return create, err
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
	compiled, err := p.define(r, definition{query: query, onClose: s.EmitOnWindowClose, emitPos: s.EmitPos, ttl: s.TTL})
	if err != nil {
		return nil, err
	}
	return &plan.Create{Relation: r, Plan: compiled, IfNotExists: s.IfNotExists}, applyOptions(r, s.Options, s.Format)
}

// definition is the query of a view or sink, with its clauses.
type definition struct {
	query   *ast.Query
	columns []ast.Ident
	onClose bool
	emitPos sql.Pos
	ttl     *ast.TTL
}

// define gives r the columns, inputs and stream properties of its query, and
// returns its plan. A plain view has none.
func (p *planner) define(r *catalog.Relation, d definition) (*plan.Plan, error) {
	if err := refuseTTL(d.ttl); err != nil {
		return nil, err
	}
	root, err := p.binder.Query(d.query)
	if err != nil {
		return nil, err
	}
	columns := root.Columns()
	if len(d.columns) > len(columns) {
		return nil, sql.Errorf(sql.SyntaxError, d.columns[len(columns)].Pos, "too many column names were specified")
	}
	for i, c := range columns {
		if i < len(d.columns) {
			c.Name = d.columns[i].Name
		}
		if err := addColumn(r, catalog.Column{Name: c.Name, Type: c.Type}, sql.NoPos); err != nil {
			return nil, err
		}
	}
	r.Inputs = p.binder.Inputs()
	if r.Kind == catalog.View {
		return nil, nil
	}
	compiled, err := p.compile(root, d.onClose)
	if err != nil {
		return nil, err
	}
	adoptRoot(r, compiled.Root())
	if d.onClose {
		if err := p.checkFinal(compiled, d.emitPos); err != nil {
			return nil, err
		}
	}
	return compiled, p.adviseOnState(r, compiled)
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
			updating = updating || !r.AppendOnly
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
		return refusal.WithDetail("An aggregation has no watermarked column among its group keys, so its results can always change.").
			WithHint("Group by window_start or window_end of a TUMBLE or HOP over the watermarked column.")
	}
	return nil
}
