package planner

import (
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/option"
	"freshet/sql/types"
)

func (p *planner) subscribe(s *ast.Subscribe) (plan.Statement, error) {
	r, err := p.binder.Changelog(s.Relation)
	if err != nil {
		return nil, err
	}
	set, err := optionSet(s.Options)
	if err != nil {
		return nil, err
	}
	options := option.Read(set)
	sub := &plan.Subscribe{Relation: r, Snapshot: options.Bool("snapshot", s.After == nil), Progress: options.Bool("progress", false)}
	if err := options.Finish(); err != nil {
		return nil, err
	}
	bigint := types.Of(types.Int8)
	if s.After != nil {
		if sub.Snapshot {
			return nil, sql.Errorf(sql.InvalidParameterValue, ast.Start(s.After), "cannot subscribe AFTER an epoch with snapshot = true").
				WithHint("Leave out AFTER to start with the contents.")
		}
		if sub.After, err = p.binder.Scalar(s.After, "AFTER", bigint); err != nil {
			return nil, err
		}
	}
	sub.Columns = []plan.Column{{Name: "epoch", Type: bigint}, {Name: "diff", Type: bigint}}
	if sub.Progress {
		sub.Columns = append(sub.Columns, plan.Column{Name: "watermark", Type: types.Of(types.TimestampTZ)})
	}
	for _, c := range r.Columns {
		sub.Columns = append(sub.Columns, plan.Column{Name: c.Name, Type: c.Type})
	}
	return sub, nil
}
