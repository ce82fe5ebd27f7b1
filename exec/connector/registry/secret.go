package registry

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// plainOptions returns a connector's options with the values of their secrets.
func plainOptions(env connector.Env, r *catalog.Relation) option.Set {
	if len(r.Connector.Secrets) == 0 {
		return r.Connector.Options
	}
	return r.Connector.Resolved(env.Access())
}

// Conceal takes the secrets and passwords of a relation's connector out of an
// error that came from it. One that holds none is returned as it is.
func Conceal(env connector.Env, r *catalog.Relation, err error) error {
	if err == nil || r.Connector == nil {
		return err
	}
	var hidden []string
	for name, value := range plainOptions(env, r) {
		_, parts := option.Conceal(name, value)
		if _, secret := r.Connector.Secrets[name]; secret {
			parts = append(parts, value)
		}
		for _, part := range parts {
			if quoted := strconv.Quote(part); part != "" {
				hidden = append(hidden, part, quoted[1:len(quoted)-1])
			}
		}
	}
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range hidden {
		pairs = append(pairs, text, option.Mask)
	}
	replacer, original := strings.NewReplacer(pairs...), sql.AsError(err)
	shown := *original
	for _, text := range []*string{&shown.Message, &shown.Detail, &shown.Hint, &shown.Where} {
		*text = replacer.Replace(*text)
	}
	if shown == *original {
		return err
	}
	if _, gap := errors.AsType[connector.Gap](err); gap {
		return connector.NewGap(&shown)
	}
	return &shown
}
