package registry

import (
	"context"

	"freshet/exec/connector"
	"freshet/exec/connector/pgcapture"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// NewCaptured is NewSource for a table that pgcapture.Captures.
func NewCaptured(env connector.Env, r *catalog.Relation) (*pgcapture.Table, error) {
	return pgcapture.New(env, r, option.Read(plainOptions(env, r)))
}

func checkCaptured(ctx context.Context, env connector.Env, r *catalog.Relation) error {
	table, err := NewCaptured(env, r)
	if err != nil {
		return err
	}
	return table.Check(ctx)
}
