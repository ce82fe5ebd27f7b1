// Package rewrite improves logical trees. Each rewrite has a file, and obeys one
// law: it keeps the result, and it makes no row fail that did not fail before.
// It may spare a row an error, by not computing a value that nobody reads.
//
// Joins are the exception, as they are in PostgreSQL: a condition on one side, or
// an operand of a comparison between the sides, is computed for all rows of that
// side, and a subquery that is not correlated is computed whether or not a row
// asks for it.
package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql/fn"
)

// rewriter holds what the rewrites of one tree share.
type rewriter struct {
	*logical.Arena
	env       *fn.Env
	streaming bool
	joins     int   // that subqueries became
	err       error // the first
}

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Optimize rewrites a tree in place, and returns its root, whose columns stay
// the same. Streaming says that it is the tree of a view or sink.
func Optimize(root logical.Node, arena *logical.Arena, env *fn.Env, streaming bool) (logical.Node, error) {
	r := &rewriter{Arena: arena, env: env, streaming: streaming}
	columns := slices.Clone(root.Columns())
	if len(arena.Subqueries) > 0 {
		if root = logical.Descend(root, r.joinSubqueries); r.err != nil {
			return nil, r.err
		}
	}
	if logical.Contains(root, func(n logical.Node) bool {
		return is[*logical.Join](n) || is[*logical.Shared](n) || is[*logical.Sort](n)
	}) {
		if root = r.restructure(root); r.err != nil {
			return nil, r.err
		}
	}
	root = logical.Transform(root, pushFilter)
	root = logical.Transform(root, mergeProjects)
	if logical.Walk(root, r.foldConstants); r.err != nil {
		return nil, r.err
	}
	root = logical.Transform(root, dropTrueFilter)
	if streaming {
		root = filterSources(logical.Transform(root, pushTemporalFilter))
	} else {
		logical.Walk(root, findSeek)
	}
	// Window functions that nobody reads must not stand in the way of a TopN.
	pruneTree(root, columns)
	root = logical.Transform(root, findTopN)
	pruneTree(root, columns)
	if logical.Walk(root, r.checkArrival); r.err != nil {
		return nil, r.err
	}
	if !slices.Equal(root.Columns(), columns) {
		root = logical.Passing(root, columns)
	}
	return root, nil
}

// restructure leaves only ordinary joins, in a good order, and only the cuts
// that a Sort can make. Filters go first, so that domains are small.
func (r *rewriter) restructure(root logical.Node) logical.Node {
	root = inlineCommons(root)
	logical.Walk(root, r.foldConstants)
	logical.Walk(root, requireTime)
	root = logical.Transform(root, r.numberCuts)
	root = orderJoins(logical.Transform(root, pushFilter))
	return inlineCommons(logical.Descend(root, r.unnest))
}
