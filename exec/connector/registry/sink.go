package registry

import (
	"freshet/exec/connector"
	"freshet/sql/catalog"
)

// NewSink checks a sink's connector and options, and returns it unopened. The
// token identifies the sink at its target for its whole life, across servers.
func NewSink(env connector.Env, r *catalog.Relation, token string) (connector.Sink, error) {
	panic("pending")
}

// CheckTarget checks that a sink that is being created can take its target: it
// can be reached, and holds no other sink's output. Others are the existing sinks.
func CheckTarget(env connector.Env, r *catalog.Relation, others []*catalog.Relation) error {
	panic("pending")
}
