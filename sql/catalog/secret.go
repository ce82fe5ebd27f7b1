package catalog

import (
	"maps"
	"slices"

	"freshet/sql/option"
)

// Resolved returns the options with the values of their secrets. Like the plain
// passwords among Options, they must not be shown: see option.Conceal.
func (c *Connector) Resolved(a *Access) option.Set {
	options := make(option.Set, len(c.Options)+len(c.Secrets))
	maps.Copy(options, c.Options)
	for name, secret := range c.Secrets {
		options[name] = a.Secrets[secret]
	}
	return options
}

// UsersOfSecret returns the relations whose connectors use a secret.
func (c *Catalog) UsersOfSecret(name string) []*Relation {
	return slices.DeleteFunc(c.Relations(), func(r *Relation) bool {
		return r.Connector == nil || !slices.Contains(slices.Collect(maps.Values(r.Connector.Secrets)), name)
	})
}
