// Package registry finds a relation's connector by name and checks its options.
package registry

import (
	"context"
	"strings"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/filesource"
	"freshet/exec/connector/generator"
	"freshet/exec/connector/kafka"
	"freshet/exec/connector/pgcapture"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
)

var sourceNames = []string{"file", "s3", "generator", "datagen", "kafka", pgcapture.Name}

// NewSource checks the connector and options of a source or table, and returns
// it without having touched the outside.
func NewSource(env connector.Env, r *catalog.Relation) (connector.Source, error) {
	zone, err := types.LoadZone(r.Zone)
	if err != nil {
		return nil, err
	}
	options := option.Read(plainOptions(env, r))
	var source connector.Source
	switch name := strings.ToLower(r.Connector.Name); name {
	case "file", "s3", "s3_v2":
		source, err = filesource.New(env, r, options, zone)
	case "generator", "datagen":
		source, err = generator.New(env, r, options, zone)
	case "kafka":
		source, err = kafka.NewSource(env, r, options, zone)
	default:
		err = unknownSource(name)
	}
	if err != nil {
		return nil, err
	}
	if err := options.Finish(catalog.RelationOptions...); err != nil {
		return nil, err
	}
	return source, nil
}

func unknownSource(name string) error {
	if near := sql.Nearest(name, sourceNames); near != "" {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "unknown connector %q", name).WithHint("Did you mean %q?", near)
	}
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "reading from connector %q is not supported", name).
		WithHint("The connectors for sources are %s.", strings.Join(sourceNames, ", "))
}

// checkTimeout bounds how long CREATE waits for a server that does not answer.
const checkTimeout = 15 * time.Second

// Check checks the options of a relation that is being created, and that the far
// end can be reached and fits it.
func Check(ctx context.Context, env connector.Env, r *catalog.Relation) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if r.Kind == catalog.LookupTable {
		return checkLookup(ctx, env, r)
	}
	if pgcapture.Captures(r) {
		return checkCaptured(ctx, env, r)
	}
	if r.Kind == catalog.Sink {
		sink, err := NewSink(env, r, "")
		if remote, ok := sink.(connector.RemoteSink); ok {
			return remote.Check(ctx)
		}
		return err
	}
	source, err := NewSource(env, r)
	if err != nil {
		return err
	}
	return source.Check(ctx)
}
