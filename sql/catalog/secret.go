package catalog

import (
	"maps"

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
