package rewrite

import "freshet/planner/logical"

// inlineCommons puts a common tree with one reader in the place of that reader,
// where other rewrites can see into it.
func inlineCommons(root logical.Node) logical.Node {
	readers := map[*logical.Common]int{}
	logical.Walk(root, func(n logical.Node) {
		if shared, ok := n.(*logical.Shared); ok {
			readers[shared.Common]++
		}
	})
	return logical.Descend(root, func(n logical.Node) logical.Node {
		shared, ok := n.(*logical.Shared)
		if !ok || readers[shared.Common] > 1 {
			return n
		}
		p := &logical.Project{Input: shared.Common.Root}
		for i, c := range shared.Output {
			p.Add(c, shared.Sources[i].Ref())
		}
		return p
	})
}
