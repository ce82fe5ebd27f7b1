package planner

import (
	"encoding/json"
	"slices"
	"testing"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
)

// checkStatement checks what the engine relies on in every plan.
func checkStatement(t testing.TB, statement plan.Statement) {
	switch s := statement.(type) {
	case *plan.Query:
		checkPlan(t, s.Plan)
	case *plan.Write:
		checkPlan(t, s.Rows)
		want := s.Table.Types()
		if s.Kind == plan.Update {
			want = slices.Concat(want, want)
		}
		if got := s.Rows.Root().Types(); len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
			t.Errorf("%s yields %v, want %v", s.Kind, got, want)
		}
	case *plan.Create:
		checkRoundTrip(t, s.Relation)
		if s.Plan != nil {
			checkPlan(t, s.Plan)
			if got := s.Plan.Root().Types(); !slices.Equal(got, s.Relation.Types()) {
				t.Errorf("plan yields %v for a relation of %v", got, s.Relation.Types())
			}
		}
	}
}

func checkRoundTrip[T any](t testing.TB, value *T) {
	stored, decoded := encode(t, value), new(T)
	if err := json.Unmarshal([]byte(stored), decoded); err != nil {
		t.Fatal(err)
	}
	if again := encode(t, decoded); again != stored {
		t.Errorf("stored as %s\nread back as %s", stored, again)
	}
}

func checkPlan(t testing.TB, p *plan.Plan) {
	checkRoundTrip(t, p)
	read := make([]bool, len(p.Nodes))
	for i, n := range p.Nodes {
		var in []types.Type
		for _, input := range n.Inputs {
			if input >= i {
				t.Fatalf("node %d reads node %d", i, input)
			}
			read[input], in = true, p.Nodes[input].Types()
			if n.Union != nil && !slices.Equal(in, n.Types()) {
				t.Errorf("union of %v reads %v", n.Types(), in)
			}
		}
		if n.Join != nil {
			left := p.Nodes[n.Inputs[0]].Types()
			checkJoinKeys(t, n.Join, left, in)
			in = slices.Concat(left, in)
		}
		for _, e := range exprsOf(n) {
			checkExpr(t, e, in)
		}
		for _, mark := range n.Marks {
			for _, term := range mark.Terms {
				if !slices.ContainsFunc(p.Nodes[n.Inputs[term.Input]].Marks, func(m plan.Mark) bool { return m.Column == term.Column }) {
					t.Errorf("node %d follows a column without a watermark", i)
				}
			}
		}
	}
	if unread := slices.Index(read, false); unread != len(p.Nodes)-1 {
		t.Errorf("nothing reads node %d", unread)
	}
}

func checkJoinKeys(t testing.TB, j *plan.Join, left, right []types.Type) {
	for i, column := range j.LeftKey {
		if a, b := left[column], right[j.RightKey[i]]; a.Kind() != types.KindFloat && logical.KeyFamily(a) != logical.KeyFamily(b) {
			t.Errorf("a join matches keys of %s with keys of %s", a, b)
		}
	}
}

func exprsOf(n *plan.Node) []*expr.Expr {
	switch {
	case n.Filter != nil:
		return []*expr.Expr{n.Filter.Condition}
	case n.Join != nil:
		return []*expr.Expr{n.Join.Condition}
	case n.Project != nil:
		return n.Project.Exprs
	case n.Series != nil:
		var args []*expr.Expr
		for _, call := range n.Series.Calls {
			args = append(args, call.Args...)
		}
		return args
	case n.Values != nil:
		return slices.Concat(n.Values.Rows...)
	}
	return nil
}

func checkExpr(t testing.TB, e *expr.Expr, in []types.Type) {
	expr.Walk(e, func(part *expr.Expr) bool {
		if part.Op == expr.OpColumn && (part.Index >= len(in) || in[part.Index] != part.Type) {
			t.Errorf("%s reads column %d as %s from %v", e, part.Index, part.Type, in)
		}
		if part.Op == expr.OpParam && part.Type.Is(types.Unknown) {
			t.Errorf("%s has an untyped parameter", e)
		}
		return true
	})
}
