package planner

import (
	"fmt"
	"slices"
	"time"

	"freshet/planner/bind"
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/planner/restate"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

func (p *planner) createTable(s *ast.CreateTable) (plan.Statement, error) {
	if s.Kind == ast.LookupTableObject {
		return p.createLookupTable(s)
	}
	r, err := p.newRelation(relationKinds[s.Kind], s.Name, s)
	if err != nil {
		return nil, err
	}
	if err := p.defineColumnsAndIncludes(r, s); err != nil {
		return nil, err
	}
	if err := p.defineConstraints(r, s.Constraints); err != nil {
		return nil, err
	}
	if err := p.defineWatermark(r, s); err != nil {
		return nil, err
	}
	if err := defineStream(r, s); err != nil {
		return nil, err
	}
	if err := p.defineTableTTL(r, s.TTL); err != nil {
		return nil, err
	}
	indexes, err := p.uniqueIndexes(r, s.Constraints)
	return &plan.Create{Relation: r, Indexes: indexes, IfNotExists: s.IfNotExists}, err
}

func (p *planner) createTableAs(s *ast.CreateTableAs) (plan.Statement, error) {
	r, err := p.newRelation(catalog.Table, s.Name, s)
	if err != nil {
		return nil, err
	}
	root, err := p.defineResult(r, s.Query, s.Columns)
	if err != nil {
		return nil, err
	}
	if err := applyOptions(r, s.Options, nil); err != nil {
		return nil, err
	}
	if r.Connector != nil {
		return nil, bind.Unsupported(s.Pos, "CREATE TABLE AS with a connector", "Use CREATE SINK to send a query's rows out.")
	}
	r.Definition = restate.Table(r, s.Options)
	create := plan.Create{Relation: r, IfNotExists: s.IfNotExists}
	if s.NoData || s.IfNotExists && p.Catalog.Lookup(r.Schema, r.Name) != nil {
		return &create, nil
	}
	rows, err := p.compile(root, false)
	return &plan.CreateAs{Create: create, Rows: rows}, err
}

// defineColumns appends columns to those that r has.
func (p *planner) defineColumns(r *catalog.Relation, defs []ast.ColumnDef) error {
	for _, def := range defs {
		c, err := p.defineColumn(def, len(r.Columns))
		if err == nil {
			err = addColumn(r, c, def.Name.Pos)
		}
		if err != nil {
			return err
		}
	}
	return p.defineGenerated(r, defs)
}

// serialTypes has the type that each serial type stands for.
var serialTypes = map[string]types.ID{
	"smallserial": types.Int2, "serial2": types.Int2, "serial": types.Int4, "serial4": types.Int4, "bigserial": types.Int8, "serial8": types.Int8,
}

func (p *planner) defineColumn(def ast.ColumnDef, place int) (c catalog.Column, err error) {
	c = catalog.Column{Name: def.Name.Name, NotNull: def.NotNull}
	if t := def.Type; t != nil {
		if id, ok := serialTypes[t.Name]; ok && !t.Array && t.Schema == "" && len(t.Modifiers) == 0 {
			c, err = serialColumn(def, types.Of(id), place)
		} else {
			c.Type, err = bind.Type(*t)
		}
	}
	if err == nil && def.Collation != nil {
		err = bind.CheckCollation(*def.Collation, c.Type)
	}
	if err == nil && def.Default != nil {
		c.Default, err = p.binder.Default(c, def.Default.Expr)
	}
	return c, err
}

func serialColumn(def ast.ColumnDef, t types.Type, place int) (catalog.Column, error) {
	c := catalog.Column{Name: def.Name.Name, Type: t, NotNull: true, Serial: true}
	if def.Default != nil || def.Generated != nil {
		return c, sql.Errorf(sql.SyntaxError, def.Name.Pos, "multiple default values specified for column %q", c.Name)
	}
	next, err := expr.Call(fn.NextSerialName, expr.Int(int64(place), types.Of(types.Int4)))
	if err == nil {
		c.Default, err = expr.Cast(next, t, fn.Assignment)
	}
	return c, err
}

// defineGenerated takes the definitions of r's last columns.
func (p *planner) defineGenerated(r *catalog.Relation, defs []ast.ColumnDef) error {
	first := len(r.Columns) - len(defs)
	for i, def := range defs {
		if def.Generated == nil {
			continue
		}
		c := &r.Columns[first+i]
		value, err := p.binder.Generated(r, *c, def.Generated.Expr)
		if err != nil {
			return err
		}
		for _, used := range expr.Columns(value) {
			if other := r.Columns[used]; other.Generated != nil || used >= first && defs[used-first].Generated != nil {
				return sql.Errorf(sql.InvalidObjectDefinition, ast.Start(def.Generated.Expr), "cannot use generated column %q in column generation expression", other.Name).
					WithHint("Repeat its expression.")
			}
		}
		if c.Generated = value; def.Type == nil {
			c.Type = value.Type
		}
	}
	return nil
}

// defineConstraints leaves UNIQUE to uniqueIndexes.
func (p *planner) defineConstraints(r *catalog.Relation, constraints []ast.Constraint) error {
	for _, c := range constraints {
		var err error
		switch {
		case c.Name != "" && hasConstraint(r, c.Name):
			err = sql.Errorf(sql.DuplicateObject, c.Pos, "constraint %q for relation %q already exists", c.Name, r.Name)
		case c.Kind == ast.PrimaryKey:
			err = definePrimaryKey(r, c)
		case c.Kind == ast.Check:
			err = p.defineCheck(r, c)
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
	key, err := keyColumns(r, c.Columns)
	if err != nil {
		return err
	}
	for _, i := range key {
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
	if err := applyOptions(r, s.Options, s.Format); err != nil {
		return err
	}
	if len(s.Includes) > 0 && (r.Connector == nil || r.Connector.Name != "kafka") {
		return bind.Unsupported(s.Includes[0].Kind.Pos, "INCLUDE without connector 'kafka'", "Only Kafka's records have metadata. Leave the clause out.")
	}
	for i, def := range s.Columns {
		if r.Connector != nil && r.Columns[i].Default != nil {
			return bind.Unsupported(def.Name.Pos, "DEFAULT on a column that a connector fills", "A missing field is NULL. Replace it with coalesce in a generated column.")
		}
	}
	r.AppendOnly = s.AppendOnly || r.Connector != nil && !r.Keyed && !r.Connector.Retracts()

	// An update or a delete can touch an old row, so it would break the promise.
	if r.Watermark != nil && r.AppendOnly {
		r.Columns[r.Watermark.Column].Watermarked = true
	}
	return nil
}
