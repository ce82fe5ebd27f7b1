package bind

import (
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// Origin returns the column of a relation that a column of a query repeats.
func (b *Binder) Origin(c logical.Column) plan.Origin { return b.origins[c.ID] }

// noteOrigins follows the binding of a relation in FROM.
func (b *Binder) noteOrigins(t *table) {
	for i, f := range t.fields[:len(t.relation.Columns)] {
		b.setOrigin(f.ID, plan.Origin{Relation: t.relation.ID, Number: uint16(i + 1)})
	}
}

// passOrigin follows the binding of an entry of a select list.
func (b *Binder) passOrigin(c logical.Column, value *expr.Expr) {
	if origin, ok := b.origins[logical.ID(value.Index)]; ok && value.Op == expr.OpColumn {
		b.setOrigin(c.ID, origin)
	}
}

func (b *Binder) setOrigin(id logical.ID, origin plan.Origin) {
	if b.origins == nil {
		b.origins = map[logical.ID]plan.Origin{}
	}
	b.origins[id] = origin
}
