package lower

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/catalog"
)

// scannedColumns returns the columns that all scans of each relation read
// together. Giving each scan all of them makes the scans equal, so that a view
// reads and journals a relation once.
func scannedColumns(root logical.Node) map[catalog.ID][]int {
	scanned := map[catalog.ID][]int{}
	logical.Walk(root, func(n logical.Node) {
		if scan, ok := n.(*logical.Scan); ok {
			all := slices.Concat(scanned[scan.Relation.ID], scan.Ordinals)
			slices.Sort(all)
			scanned[scan.Relation.ID] = slices.Compact(all)
		}
	})
	return scanned
}

func (l *lowering) scan(n *logical.Scan) stream {
	node, at := l.scanNode(n)
	o := l.add(node)
	o.sticks = n.Relation.TTL.Forgets
	return stream{o, at}
}

// scanNode returns the node of a scan, and where its columns are.
func (l *lowering) scanNode(n *logical.Scan) (*plan.Node, map[logical.ID]int) {
	r := n.Relation
	scan := &plan.Scan{Relation: r.ID, Columns: n.Ordinals, Filter: n.Filter, Seek: n.Seek, Precedence: l.precedence}
	node := &plan.Node{Scan: scan, Columns: planColumns(n.Output), AppendOnly: r.AppendOnly}
	if l.Streaming {
		scan.Columns, node.Columns = l.scanned[r.ID], node.Columns[:0]
		for i, ordinal := range scan.Columns {
			c := r.Columns[ordinal]
			node.Columns = append(node.Columns, plan.Column{Name: c.Name, Type: c.Type})
			if c.Watermarked {
				node.Marks = append(node.Marks, plan.Mark{Column: i})
			}
		}
	}
	if n.Changes {
		scan.Changes = &plan.Changes{After: n.After}
	} else if r.PromisesKey() {
		node.Key, node.Keyed = translate(r.Key, func(ordinal int) int { return slices.Index(scan.Columns, ordinal) })
	}
	at := map[logical.ID]int{}
	for i, c := range n.Output {
		at[c.ID] = slices.Index(scan.Columns, n.Ordinals[i])
	}
	return node, at
}
