package registry

import (
	"cmp"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/exec/connector"
	"freshet/exec/connector/blackhole"
	"freshet/exec/connector/filesink"
	"freshet/exec/connector/kafka"
	"freshet/exec/connector/pgsink"
	"freshet/exec/connector/webhook"
	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
)

var sinkNames = []string{"file", "s3", "blackhole", "kafka", "postgres", "webhook"}

// NewSink checks a sink's connector and options, and returns it unopened. The
// token identifies the sink at its target for its whole life, across servers.
func NewSink(env connector.Env, r *catalog.Relation, token string) (connector.Sink, error) {
	zone, err := types.LoadZone(r.Zone)
	if err != nil {
		return nil, err
	}
	options := option.Read(plainOptions(env, r))
	var sink connector.Sink
	switch name := strings.ToLower(r.Connector.Name); name {
	case "file", "s3":
		sink, err = filesink.New(env, cmp.Or(env.FS, vfs.Default), r, token, options, zone)
	case "kafka":
		sink, err = kafka.NewSink(env, r, token, options, zone)
	case "postgres":
		sink, err = pgsink.New(env, r, token, options)
	case "webhook":
		sink, err = webhook.New(env, r, token, options, zone)
	case "blackhole":
		sink = blackhole.Sink{}
		_, err = format.NewOutput(r, options, zone) // it takes what a real sink would
	default:
		err = unknownSink(name)
	}
	if err != nil {
		return nil, err
	}
	if err := options.Finish("connector"); err != nil {
		return nil, err
	}
	return sink, nil
}

func unknownSink(name string) error {
	if near := sql.Nearest(name, sinkNames); near != "" {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "unknown connector %q", name).WithHint("Did you mean %q?", near)
	}
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "writing to connector %q is not supported", name).
		WithHint("The connectors for sinks are %s.", strings.Join(sinkNames, ", "))
}

// CheckTarget checks that a sink that is being created can take its target: it
// can be reached, holds no other sink's output, and does not lead back to the
// sink. Others are the existing sinks, and the relations that the new one reads.
func CheckTarget(env connector.Env, r *catalog.Relation, token string, others []*catalog.Relation) error {
	sink, err := NewSink(env, r, token)
	files, ok := sink.(*filesink.Sink)
	if !ok {
		return err
	}
	sinks := map[string]*filesink.Sink{}
	for _, other := range others {
		switch {
		case other.Connector == nil:
		case other.Kind != catalog.Sink:
			source, _ := NewSource(env, other) // what is no source reads no files
			if source, ok := source.(connector.FileSource); ok {
				if err := files.CheckInput(other.DisplayName(), source); err != nil {
					return err
				}
			}
		default:
			sink, _ := NewSink(env, other, "")
			if sink, ok := sink.(*filesink.Sink); ok && sink != nil {
				sinks[other.DisplayName()] = sink
			}
		}
	}
	return files.CheckAmong(sinks)
}
