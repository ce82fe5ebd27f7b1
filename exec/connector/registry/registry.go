// Package registry finds a relation's connector by name and checks its options.
package registry

import (
	"freshet/exec/connector"
	"freshet/sql/catalog"
)

// CheckSource checks the connector of a source or table that is being created.
func CheckSource(env connector.Env, r *catalog.Relation) error { panic("pending") }
