package planner

import (
	"slices"

	"freshet/planner/bind"
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/planner/restate"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/types"
)

var text = types.Of(types.Text)

// listing is a result whose columns are all text.
type listing struct{ *logical.Values }

func newListing(columns ...string) listing {
	l := listing{&logical.Values{}}
	for i, name := range columns {
		l.Output = append(l.Output, logical.Column{ID: logical.ID(i), Name: name, Type: text})
	}
	return l
}

func (l listing) add(values ...string) {
	row := make([]*expr.Expr, len(values))
	for i, value := range values {
		row[i] = expr.String(value, text)
	}
	l.Rows = append(l.Rows, row)
}

func (p *planner) showCreate(s *ast.ShowCreate) (plan.Statement, error) {
	r, err := p.objectOfKind(s.Kind, s.Name, false)
	if err != nil {
		return nil, err
	}
	l := newListing("name", "create_sql")
	l.add(r.DisplayName(), restate.Definition(p.Catalog, r))
	return p.query(l.Values, nil)
}

func (p *planner) showObjects(s *ast.ShowObjects) (plan.Statement, error) {
	names, err := p.objectNames(s)
	if err != nil {
		return nil, err
	}
	l := newListing("name")
	for _, name := range slices.Sorted(slices.Values(names)) {
		l.add(name)
	}
	if s.Like == nil {
		return p.query(l.Values, nil)
	}
	matches, err := expr.Call("~~", l.Output[0].Ref(), expr.String(s.Like.Text, text))
	return p.query(&logical.Filter{Input: l.Values, Condition: matches}, err)
}

func (p *planner) objectNames(s *ast.ShowObjects) (names []string, err error) {
	var relations []*catalog.Relation
	switch {
	case s.Kind == ast.SchemaObject && s.From.Name == "":
		return p.Catalog.Schemas(), nil
	case relationKinds[s.Kind] == "":
		return nil, bind.Unsupported(s.Pos, "this listing", "Use SHOW TABLES, SOURCES, VIEWS, MATERIALIZED VIEWS, SINKS, INDEXES or SCHEMAS.")
	case s.Kind == ast.IndexObject && s.From.Name != "":
		r, err := p.binder.Relation(s.From)
		if err != nil {
			return nil, err
		}
		relations = p.Catalog.Indexes(r.ID)
	default:
		schema, err := p.binder.Schema(ast.Name{Pos: s.From.Pos, Schema: s.From.String()})
		if err != nil {
			return nil, err
		}
		relations = slices.DeleteFunc(p.Catalog.Relations(), func(r *catalog.Relation) bool { return r.Schema != schema })
	}
	for _, r := range relations {
		if r.Kind == relationKinds[s.Kind] || r.Kind == catalog.System && s.Kind == ast.TableObject {
			names = append(names, r.Name)
		}
	}
	return names, nil
}

func (p *planner) showColumns(s *ast.ShowColumns) (plan.Statement, error) {
	r, err := p.binder.Relation(s.Relation)
	if err != nil {
		return nil, err
	}
	answer := map[bool]string{true: "yes", false: "no"}
	l := newListing("name", "type", "nullable", "key", "watermark")
	for i, c := range r.Columns {
		watermark := c.Watermarked || r.Watermark != nil && r.Watermark.Column == i
		l.add(c.Name, c.Type.String(), answer[!c.NotNull], answer[slices.Contains(r.Key, i)], answer[watermark])
	}
	return p.query(l.Values, nil)
}
