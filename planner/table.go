package planner

import (
	"fmt"
	"slices"
	"time"

	"freshet/planner/bind"
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/types"
)

func (p *planner) createTable(s *ast.CreateTable) (plan.Statement, error) {
	if s.Kind == ast.LookupTableObject {
		return nil, bind.Unsupported(s.Pos, "CREATE LOOKUP TABLE", "Load the rows into a table.")
	}
	r, err := p.newRelation(relationKinds[s.Kind], s.Name, s)
	if err != nil {
		return nil, err
	}
	for _, step := range []func(*catalog.Relation, *ast.CreateTable) error{
		p.defineColumns, p.defineGenerated, p.defineConstraints, p.defineWatermark, defineStream,
	} {
		if err := step(r, s); err != nil {
			return nil, err
		}
	}
	return &plan.Create{Relation: r, IfNotExists: s.IfNotExists}, nil
}

func (p *planner) defineColumns(r *catalog.Relation, s *ast.CreateTable) error {
	for _, def := range s.Columns {
		c, err := p.defineColumn(def)
		if err == nil {
			err = addColumn(r, c, def.Name.Pos)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) defineColumn(def ast.ColumnDef) (c catalog.Column, err error) {
	c = catalog.Column{Name: def.Name.Name, NotNull: def.NotNull}
	if def.Type != nil {
		c.Type, err = bind.Type(*def.Type)
	}
	if err == nil && def.Collation != nil {
		err = bind.CheckCollation(*def.Collation, c.Type)
	}
	if err == nil && def.Default != nil {
		c.Default, err = p.binder.Default(c, def.Default.Expr)
	}
	return c, err
}

func (p *planner) defineGenerated(r *catalog.Relation, s *ast.CreateTable) error {
	for i, def := range s.Columns {
		if def.Generated == nil {
			continue
		}
		value, err := p.binder.Generated(r, r.Columns[i], def.Generated.Expr)
		if err != nil {
			return err
		}
		for _, used := range expr.Columns(value) {
			if other := s.Columns[used]; other.Generated != nil {
				return sql.Errorf(sql.InvalidObjectDefinition, ast.Start(def.Generated.Expr), "cannot use generated column %q in column generation expression", other.Name.Name).
					WithHint("Repeat its expression.")
			}
		}
		if r.Columns[i].Generated = value; def.Type == nil {
			r.Columns[i].Type = value.Type
		}
	}
	return nil
}

func (p *planner) defineConstraints(r *catalog.Relation, s *ast.CreateTable) error {
	for _, c := range s.Constraints {
		var err error
		switch {
		case c.Name != "" && hasConstraint(r, c.Name):
			err = sql.Errorf(sql.DuplicateObject, c.Pos, "constraint %q for relation %q already exists", c.Name, r.Name)
		case c.Kind == ast.PrimaryKey:
			err = definePrimaryKey(r, c)
		case c.Kind == ast.Check:
			err = p.defineCheck(r, c)
		default:
			err = bind.Unsupported(c.Pos, "a UNIQUE constraint", "Use a PRIMARY KEY.")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasConstraint(r *catalog.Relation, name string) bool {
	return r.KeyName == name || slices.ContainsFunc(r.Checks, func(c catalog.Check) bool { return c.Name == name })
}

// constraintName returns the name that was given, or else an unused one that
// starts with stem.
func constraintName(r *catalog.Relation, given, stem string) string {
	if given != "" {
		return given
	}
	name := stem
	for n := 1; hasConstraint(r, name); n++ {
		name = fmt.Sprintf("%s%d", stem, n)
	}
	return name
}

func definePrimaryKey(r *catalog.Relation, c ast.Constraint) error {
	if r.Kind == catalog.Source {
		return bind.Unsupported(c.Pos, "a primary key on a source", "A source stores nothing to enforce it with. Use CREATE TABLE with the same connector.")
	}
	if r.Keyed {
		return sql.Errorf(sql.InvalidTableDefinition, c.Pos, "multiple primary keys for table %q are not allowed", r.Name)
	}
	key, err := bind.ColumnIndexes(r, c.Columns)
	if err != nil {
		return err
	}
	for _, i := range key {
		if r.Columns[i].Type.ID == types.JSON {
			return sql.Errorf(sql.UndefinedObject, c.Pos, "data type json cannot be part of a key").WithHint("Use jsonb.")
		}
		r.Columns[i].NotNull = true
	}
	r.Keyed, r.Key, r.KeyName = true, key, constraintName(r, c.Name, r.Name+"_pkey")
	return nil
}

func (p *planner) defineCheck(r *catalog.Relation, c ast.Constraint) error {
	condition, err := p.binder.Check(r, c.Check.Expr)
	if err != nil {
		return err
	}
	stem := r.Name
	if used := expr.Columns(condition); len(used) == 1 {
		stem += "_" + r.Columns[used[0]].Name
	}
	r.Checks = append(r.Checks, catalog.Check{Name: constraintName(r, c.Name, stem+"_check"), Condition: condition})
	return nil
}

func (p *planner) defineWatermark(r *catalog.Relation, s *ast.CreateTable) error {
	w := s.Watermark
	if w == nil {
		return nil
	}
	column, err := bind.ColumnIndex(r, w.Column)
	if err != nil {
		return err
	}
	if t := r.Columns[column].Type; !logical.IsTimestamp(t) {
		return sql.Errorf(sql.DatatypeMismatch, w.Column.Pos, "watermark column %q must be a timestamp or timestamptz, not %s", w.Column.Name, t).
			WithHint("Declare it on a generated column, such as ts timestamptz AS to_timestamp(ms / 1000.0).")
	}
	micros, err := p.binder.WatermarkDelay(r, column, w.Expr.Expr)
	r.Watermark = &catalog.Watermark{Column: column, Delay: time.Duration(micros) * time.Microsecond}
	return err
}

// defineStream settles where the rows come from and how they change.
func defineStream(r *catalog.Relation, s *ast.CreateTable) error {
	if err := refuseTTL(s.TTL); err != nil {
		return err
	}
	if err := applyOptions(r, s.Options, s.Format); err != nil {
		return err
	}
	for _, def := range s.Columns {
		if r.Connector != nil && def.Default != nil {
			return bind.Unsupported(ast.Start(def.Default.Expr), "DEFAULT on a column that a connector fills", "A missing field is NULL. Replace it with coalesce in a generated column.")
		}
	}
	r.AppendOnly = s.AppendOnly || r.Connector != nil && !r.Keyed

	// An update or a delete can touch an old row, so it would break the promise.
	if r.Watermark != nil && r.AppendOnly {
		r.Columns[r.Watermark.Column].Watermarked = true
	}
	return nil
}
