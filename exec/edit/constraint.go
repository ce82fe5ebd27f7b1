package edit

import (
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/vec"
)

// Constraints checks rows against a table's NOT NULL and CHECK constraints.
type Constraints struct {
	table  *catalog.Relation
	env    *fn.Env
	checks *expr.Program
}

// NewConstraints prepares the constraints of a table.
func NewConstraints(table *catalog.Relation, env *fn.Env) (*Constraints, error) {
	conditions := make([]*expr.Expr, len(table.Checks))
	for i, check := range table.Checks {
		conditions[i] = check.Condition
	}
	checks, err := expr.Compile(conditions, env)
	return &Constraints{table, env, checks}, err
}

// Check returns the violation of some row of b, if there is any.
func (c *Constraints) Check(b *vec.Batch) error {
	for j, column := range c.table.Columns {
		if !column.NotNull {
			continue
		}
		for i := range b.Cols[j].Nulls.All() {
			return c.violation(b, i, sql.Errorf(sql.NotNullViolation, sql.NoPos,
				"null value in column %q of relation %q violates not-null constraint", column.Name, c.table.Name))
		}
	}
	results, failures := c.checks.Run(b)
	if len(failures) > 0 {
		return failures[0].Err
	}
	for j, result := range results {
		for i, holds := range result.Ints {
			if holds == 0 && !result.IsNull(i) {
				return c.violation(b, i, sql.Errorf(sql.CheckViolation, sql.NoPos,
					"new row for relation %q violates check constraint %q", c.table.Name, c.table.Checks[j].Name))
			}
		}
	}
	return nil
}

func (c *Constraints) violation(b *vec.Batch, i int, err *sql.Error) error {
	return err.WithDetail("Failing row contains %s.", form.AppendRecord(nil, b.Cols[:len(c.table.Columns)], i, c.env.Zone))
}
