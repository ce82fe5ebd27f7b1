// Package lower turns a logical tree into a physical plan. It works from the
// scans up: each operator's properties are derived as it is added, and choose
// the operators above it.
package lower

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// Config says how a plan will run.
type Config struct {
	Streaming bool // as a view or sink, and not once
	OnClose   bool // EMIT ON WINDOW CLOSE
	FixedDays bool // every day of its time zone has 24 hours

	TTL      TTL
	Updating bool // the result must not be append-only
}

// Plan lowers a tree. The root's columns are the tree's, in order.
func Plan(root logical.Node, c Config) *plan.Plan {
	l := &lowering{
		Config:      c,
		plan:        &plan.Plan{Version: plan.Version},
		lowered:     map[logical.Node]stream{},
		bySignature: map[string]*operator{},
	}
	if c.Streaming {
		l.scanned = scannedColumns(root)
	}
	columns := root.Columns()
	out := l.exactly(l.lower(root), columns)
	if c.Streaming {
		out = l.placeRoot(out)
	}
	if c.Updating {
		out = l.asUpdating(out)
	}
	if out.Columns = planColumns(columns); c.TTL.Micros > 0 {
		l.applyTTL(out)
	}
	return l.plan
}

type lowering struct {
	Config
	plan        *plan.Plan
	lowered     map[logical.Node]stream
	bySignature map[string]*operator
	scanned     map[catalog.ID][]int // the columns that a view reads of each relation
	precedence  int                  // of the scans that are being lowered
	step        *step                // set if the plan is the step of a recursive query
}

// operator is a node of the plan, with the properties that only lowering needs.
type operator struct {
	*plan.Node
	index     int
	signature string

	keys [][]int // all known keys; the node has the first

	// If placed, rows that agree on the columns of placement are on one worker.
	// Unless shifted, it is the worker that an Exchange on them would choose.
	placed, shifted bool
	placement       []int

	finite bool // its output has a bounded number of rows, whatever the data
	sticks bool // some of its rows come from a relation that forgets them, so nothing retracts them
}

// stream is an operator, and where logical columns are in its output. Renaming
// and dropping columns need no operator, so it may have others too.
type stream struct {
	*operator
	at map[logical.ID]int
}

func streamOf(o *operator, columns []logical.Column) stream {
	s := stream{o, make(map[logical.ID]int, len(columns))}
	for i, c := range columns {
		s.at[c.ID] = i
	}
	return s
}

func (s stream) index(id logical.ID) int {
	i, ok := s.at[id]
	if !ok {
		panic(fmt.Sprintf("lower: column %d is not in its input", id))
	}
	return i
}

func (s stream) indexes(columns []logical.Column) []int {
	var indexes []int
	for _, c := range columns {
		indexes = append(indexes, s.index(c.ID))
	}
	return indexes
}

// expr restates e over the operator's columns.
func (s stream) expr(e *expr.Expr) *expr.Expr {
	return expr.Remap(e, func(id int) int { return s.index(logical.ID(id)) })
}

func (s stream) exprs(list []*expr.Expr) []*expr.Expr {
	restated := make([]*expr.Expr, len(list))
	for i, e := range list {
		restated[i] = s.expr(e)
	}
	return restated
}

// add appends a node that has its operator and columns, and derives the rest.
// In a view, a node that equals an earlier one is that one.
func (l *lowering) add(node *plan.Node, inputs ...*operator) *operator {
	o := &operator{Node: node, index: len(l.plan.Nodes)}
	if l.Streaming {
		o.signature = signature(*node, inputs)
		if same := l.bySignature[o.signature]; same != nil {
			return same
		}
		l.bySignature[o.signature] = o
	}
	for _, input := range inputs {
		node.Inputs = append(node.Inputs, input.index)
	}
	l.derive(o, inputs)
	for i, s := range o.State {
		if s.Retention == plan.ByInput && o.sticks && len(inputs) == 1 {
			o.State[i].Retention = plan.Unbounded
		}
	}
	l.plan.Nodes = append(l.plan.Nodes, node)
	return o
}

// signature identifies what a subplan computes, whatever its columns are called.
func signature(node plan.Node, inputs []*operator) string {
	hash := sha256.New()
	node.Columns = nil
	if err := json.NewEncoder(hash).Encode(node); err != nil {
		panic(err)
	}
	for _, input := range inputs {
		hash.Write([]byte(input.signature))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (l *lowering) lower(n logical.Node) stream {
	s, done := l.lowered[n]
	if !done && l.step != nil {
		s, done = l.feed(n)
	}
	if done {
		return s
	}
	switch n := n.(type) {
	case *logical.Scan:
		s = l.scan(n)
	case *logical.Values:
		s = streamOf(l.add(&plan.Node{Columns: planColumns(n.Output), Values: &plan.Values{Rows: n.Rows}}), n.Output)
	case *logical.Filter:
		s = l.filter(l.lower(n.Input), n.Condition)
	case *logical.Project:
		s = l.project(l.lower(n.Input), n.Output, n.Values)
	case *logical.Union:
		s = l.union(n)
	case *logical.Windows:
		s = l.windows(n)
	case *logical.Sessions:
		s = l.sessions(n)
	case *logical.Aggregate:
		s = l.aggregate(n)
	case *logical.Sort:
		s = l.sort(n)
	case *logical.Series:
		s = l.series(l.lower(n.Input), n)
	case *logical.Join:
		s = l.join(n)
	case *logical.SystemTimeJoin:
		s = l.systemTimeJoin(n)
	case *logical.Versions:
		s = l.versions(n)
	case *logical.TemporalFilter:
		s = l.temporalFilter(n)
	case *logical.TopN:
		s = l.topN(n)
	case *logical.Over:
		s = l.over(n)
	case *logical.Recursive:
		s = l.recursive(n)
	case *logical.Shared:
		s = l.shared(n)
	default:
		panic(fmt.Sprintf("lower: unknown node %T", n))
	}
	l.lowered[n] = s
	return s
}

// placeRoot brings the changes of each row of an updating result to one worker.
func (l *lowering) placeRoot(root *operator) *operator {
	key := root.Key
	if !root.Keyed {
		key = firstColumns(len(root.Columns))
	}
	together := root.placed && subset(root.placement, key)
	if root.AppendOnly || together {
		return root
	}
	return l.exchange(root, key)
}

func planColumns(columns []logical.Column) []plan.Column {
	result := make([]plan.Column, len(columns))
	for i, c := range columns {
		result[i] = plan.Column{Name: c.Name, Type: c.Type}
	}
	return result
}

// firstColumns returns 0 to n-1, or nil if there are none.
func firstColumns(n int) []int {
	var columns []int
	for i := range n {
		columns = append(columns, i)
	}
	return columns
}
