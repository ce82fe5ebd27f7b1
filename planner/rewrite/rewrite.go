// Package rewrite improves logical trees. Each rewrite has a file, and obeys one
// law: it keeps the result, and it makes no row fail that did not fail before.
// It may spare a row an error, by not computing a value that nobody reads.
package rewrite

import (
	"freshet/planner/logical"
	"freshet/sql/fn"
)

// Optimize rewrites a tree in place, and returns its root, whose columns stay
// the same. Streaming says that it is the tree of a view or sink.
func Optimize(root logical.Node, env *fn.Env, streaming bool) (logical.Node, error) {
	root = logical.Transform(root, pushFilter)
	root = logical.Transform(root, mergeProjects)
	if err := foldConstants(root, env); err != nil {
		return nil, err
	}
	root = logical.Transform(root, dropTrueFilter)
	if streaming {
		root = filterSources(root)
	} else {
		logical.Walk(root, findKeyPrefix)
	}
	prune(root, logical.SetOf(root.Columns()...))
	return root, nil
}
