package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
)

// cte is an entry of WITH. It is bound where it is defined, so that an unused
// one reports its errors too. If it is costly, all uses share that tree.
// Otherwise it is bound again for each use after the first, so that each use
// can push its own filters into it.
type cte struct {
	ast.CTE
	outer               *scope
	unused              logical.Node // the first binding, until a use takes it
	shared              *logical.Shared
	binding             *recursion // set while its own query is being bound, if that can name it
	recursive, volatile bool
}

// with returns outer extended by a WITH clause.
func (b *Binder) with(outer *scope, with ast.With) (*scope, error) {
	for i, definition := range with.CTEs {
		name := definition.Name
		if slices.ContainsFunc(with.CTEs[:i], func(c ast.CTE) bool { return c.Name.Name == name.Name }) {
			return nil, sql.Errorf(sql.DuplicateAlias, name.Pos, "WITH query name %q specified more than once", name.Name)
		}
		c := &cte{CTE: definition, outer: outer, recursive: with.Recursive}
		outer = &scope{parent: outer, ctes: []*cte{c}}
		if with.Recursive {
			c.outer = outer
		}
		volatileBefore := b.volatileCalls
		node, err := b.cteQuery(c, name.Pos)
		if err != nil {
			return nil, err
		}
		if have := len(node.Columns()); len(c.Columns) > have {
			return nil, sql.Errorf(sql.InvalidColumnReference, name.Pos, "WITH query %q has %d columns available but %d columns specified",
				name.Name, have, len(c.Columns))
		}
		c.unused, c.volatile = node, b.volatileCalls > volatileBefore
		if (c.volatile || logical.Contains(node, costly)) && len(logical.Outer(node)) == 0 && !outer.recursing(node) {
			c.shared = logical.Share(node)
		}
	}
	return outer, nil
}

// costly reports whether a node does more than look at one row at a time.
func costly(n logical.Node) bool {
	switch n.(type) {
	case *logical.Scan, *logical.Values, *logical.Filter, *logical.Project, *logical.Union, *logical.Windows:
		return slices.ContainsFunc(n.Exprs(), func(e **expr.Expr) bool {
			return expr.Contains(*e, func(e *expr.Expr) bool { return e.Op == logical.OpSubquery })
		})
	}
	return true
}

// cte returns the entry of WITH that name refers to, or nil.
func (s *scope) cte(name ast.Name) *cte {
	for ; s != nil && name.Schema == ""; s = s.parent {
		for _, c := range s.ctes {
			if c.Name.Name == name.Name {
				return c
			}
		}
	}
	return nil
}

func (b *Binder) useCTE(c *cte, pos sql.Pos) (logical.Node, *table, error) {
	node := c.unused
	c.unused = nil
	if c.volatile {
		b.volatileCalls++
	}
	if c.shared != nil {
		node = b.arena.Again(c.shared)
	}
	if c.binding != nil {
		var err error
		if node, err = b.working(c, pos); err != nil {
			return nil, nil, err
		}
	}
	if node == nil {
		if c.volatile {
			return nil, nil, Unsupported(pos, "a second use of a correlated WITH query that calls a volatile function", "Insert its rows into a table first.")
		}
		var err error
		if node, err = b.cteQuery(c, pos); err != nil {
			return nil, nil, err
		}
	}
	t := newTable(c.Name.Name, node.Columns())
	return node, t, t.rename(ast.Alias{Name: c.Name.Name, Columns: c.Columns})
}
