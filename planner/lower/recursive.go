package lower

import (
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// step is what the lowering of the step of a recursive query adds.
type step struct {
	name   logical.ID
	around *lowering
	spec   *plan.Recursive
	inputs []*operator // in the plan around
}

func (l *lowering) recursive(n *logical.Recursive) stream {
	s := &step{name: n.Name, around: l, spec: &plan.Recursive{Distinct: n.Distinct, Step: &plan.Plan{Version: plan.Version}}}
	s.inputs = []*operator{l.exactly(l.lower(n.Seed), referenced(n.SeedValues, n.Output))}
	// The right side of a join is the one that is kept, so it should be the one that stays.
	logical.Walk(n.Step, func(node logical.Node) {
		if j, ok := node.(*logical.Join); ok && j.Kind == plan.InnerJoin && j.Nearest == nil && logical.Recurs(j.Right, n.Name) {
			j.Left, j.Right = j.Right, j.Left
		}
	})
	inner := &lowering{Config: l.Config, plan: s.spec.Step, lowered: map[logical.Node]stream{}, step: s}
	inner.exactly(inner.lower(n.Step), referenced(n.StepValues, n.Output))
	return streamOf(l.add(&plan.Node{Columns: planColumns(n.Output), Recursive: s.spec}, s.inputs...), n.Output)
}

func referenced(refs []*expr.Expr, like []logical.Column) []logical.Column {
	columns := make([]logical.Column, len(refs))
	for i, ref := range refs {
		columns[i] = logical.Column{ID: logical.ID(ref.Index), Name: like[i].Name, Type: like[i].Type}
	}
	return columns
}

// feed lowers n if it is a leaf of a step: the rows that were emitted last, or a
// tree that does not read them, which the plan around computes once.
func (l *lowering) feed(n logical.Node) (s stream, isLeaf bool) {
	input, columns := 0, n.Columns()
	if !logical.Recurs(n, l.step.name) {
		input = len(l.step.inputs)
		l.step.inputs = append(l.step.inputs, l.step.around.exactly(l.step.around.lower(n), columns))
	} else if _, isLeaf = n.(*logical.Working); !isLeaf {
		return s, false
	}
	l.step.spec.Feeds = append(l.step.spec.Feeds, input)
	return streamOf(l.add(&plan.Node{Columns: planColumns(columns), Scan: &plan.Scan{}}), columns), true
}
