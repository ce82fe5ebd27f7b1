package planner

import (
	"cmp"
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql/ast"
)

// guardKey plans a sink again, with plan.KeyCountColumn, if its format writes by a
// primary_key that two rows could share. A PostgreSQL target checks that itself.
func (p *planner) guardKey(s *ast.CreateSink, query *ast.Query, create *plan.Create) (err error) {
	r := create.Relation
	names, given := r.Connector.Options["primary_key"]
	format := cmp.Or(r.Connector.Format, strings.ToLower(r.Connector.Options["type"]))
	if !given || format != "upsert" && format != "debezium" || r.Connector.Name == "postgres" {
		return nil
	}
	key, err := plan.SinkKey(r, names)
	if err != nil {
		return err
	}
	keyed := r
	if s.Query == nil && len(r.Inputs) == 1 {
		// Where a key comes again after its row was forgotten, it replaces that row.
		if input := p.Catalog.Relation(r.Inputs[0]); input.TTL.Forgets && slices.Equal(input.ColumnNames(), r.ColumnNames()) {
			keyed = input
		}
	}
	switch {
	case keyed.Keyed && !slices.ContainsFunc(keyed.Key, func(column int) bool { return !slices.Contains(key, column) }):
		return nil
	case s.EmitOnWindowClose || s.TTL != nil:
		return bind.Unsupported(s.Pos, "a primary_key that may not be unique, together with EMIT ON WINDOW CLOSE or TTL,",
			"Include all of the query's key in primary_key, or create a materialized view and sink that.")
	}
	window := &ast.Window{Pos: s.Pos}
	for _, column := range key {
		window.PartitionBy = append(window.PartitionBy, &ast.ColumnRef{Pos: s.Pos, Names: []string{r.Columns[column].Name}})
	}
	counted := &ast.Query{Body: &ast.Select{
		Targets: []ast.Target{{Expr: &ast.Star{}}, {Expr: &ast.Call{Pos: s.Pos, Name: "count", Star: true, Over: window}, Alias: plan.KeyCountColumn}},
		From:    []ast.TableExpr{&ast.DerivedTable{Query: query}},
	}}
	r.Columns, p.notices = nil, nil
	create.Plan, err = p.define(r, definition{start: s.Pos, query: counted})
	return err
}
