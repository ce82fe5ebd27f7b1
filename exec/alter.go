package exec

import (
	"cmp"
	"slices"

	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

func (e *Engine) alter(s *plan.Alter) error {
	e.naming.Lock()
	defer e.naming.Unlock()
	return e.submit(&request{alone: true, run: func(d *draft) error {
		if d.base.Catalog != s.Catalog {
			return ErrStalePlan
		}
		for _, r := range s.Relations {
			if err := checkName(d.base, r); err != nil {
				return err
			}
		}
		for _, r := range d.base.Relations {
			if r.Born == 0 && disturbs(s, r) {
				return sql.Errorf(sql.ObjectInUse, sql.NoPos, "%s is still being created", describe(r)).
					WithHint("Wait for its CREATE to return, or cancel that.")
			}
		}
		d.record.Altered, d.record.Schemas, d.record.Access = s.Relations, s.Schemas, s.Access
		d.record.Notes = s.Notes
		return nil
	}})
}

// disturbs reports whether s bears on a relation that its planner could not see.
func disturbs(s *plan.Alter, unborn *machine.Relation) bool {
	return s.Schemas != nil && !slices.Contains(s.Schemas, unborn.Schema) ||
		s.Access != nil && unborn.NeedsMoreThan(s.Access) ||
		slices.ContainsFunc(s.Relations, func(r *catalog.Relation) bool { return r.Kind == catalog.View && unborn.Reads(r.ID) })
}

// addColumns rewrites no row, so it needs an empty table unless one value of each
// new column is right for all rows.
func (e *Engine) addColumns(s *plan.AddColumns, env *fn.Env) error {
	table := s.New.Clone()
	unlessEmpty := fillMissing(table, s.Old, env)
	if unlessEmpty != nil {
		table.MinWidth = len(table.Columns)
	}
	return e.submit(&request{alone: true, run: func(d *draft) error {
		if d.base.Catalog.Relation(table.ID) != s.Old {
			return ErrStalePlan
		}
		if unlessEmpty != nil && d.base.Relation(table.ID).Rows > 0 {
			return unlessEmpty
		}
		d.record.Altered = []*catalog.Relation{table}
		return nil
	}})
}

// fillMissing sets the Missing values of the columns that old lacks, and returns
// why they will not do for existing rows, if they will not.
func fillMissing(table, old *catalog.Relation, env *fn.Env) (unlessEmpty error) {
	row := make([]*expr.Expr, len(table.Columns))
	for i := len(old.Columns); i < len(row); i++ {
		value, err := missingValue(table, table.Columns[i], env)
		row[i], table.Columns[i].Missing, unlessEmpty = value, value.Value, cmp.Or(unlessEmpty, err)
	}
	for _, check := range table.Checks[len(old.Checks):] {
		if slices.ContainsFunc(expr.Columns(check.Condition), func(c int) bool { return row[c] == nil }) {
			return cmp.Or(unlessEmpty, needsRewrite("a check of other columns"))
		}
		holds, err := expr.Eval(expr.Substitute(check.Condition, row), env)
		if err == nil && !holds.IsNull(0) && holds.Ints[0] == 0 {
			err = sql.Errorf(sql.CheckViolation, sql.NoPos, "check constraint %q of relation %q is violated by some row", check.Name, table.Name)
		}
		unlessEmpty = cmp.Or(unlessEmpty, err)
	}
	return unlessEmpty
}

// missingValue returns a constant, which is NULL if there is an error.
func missingValue(table *catalog.Relation, c catalog.Column, env *fn.Env) (*expr.Expr, error) {
	value := expr.Null(c.Type)
	switch {
	case c.Generated != nil:
		return value, needsRewrite("a generation expression")
	case c.Default != nil && expr.Volatility(c.Default) == fn.Volatile:
		return value, needsRewrite("a default that differs from row to row")
	case c.Default != nil:
		v, err := expr.Eval(c.Default, env)
		if err != nil {
			return value, err
		}
		value = expr.Constant(v, 0)
	}
	if c.NotNull && value.IsNull() {
		return value, sql.Errorf(sql.NotNullViolation, sql.NoPos, "column %q of relation %q contains null values", c.Name, table.Name).
			WithHint("Give it a DEFAULT.")
	}
	return value, nil
}

func needsRewrite(what string) error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "adding a column with %s to a table that has rows is not supported", what).
		WithHint("Add a plain column and fill it with UPDATE, or create a new table and INSERT the rows into it.")
}
