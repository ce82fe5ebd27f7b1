package registry

import (
	"context"
	"strconv"
	"strings"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/httplookup"
	"freshet/exec/connector/pglookup"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
)

// Lookup is the connector of a lookup table, and the bounds of its cache.
type Lookup struct {
	connector.Lookup
	CacheTTL  time.Duration
	CacheKeys int
}

var lookupNames = []string{"postgres", "http"}

// NewLookup is NewSource for a lookup table.
func NewLookup(env connector.Env, r *catalog.Relation) (Lookup, error) {
	zone, err := types.LoadZone(r.Zone)
	if err != nil {
		return Lookup{}, err
	}
	options := option.Read(plainOptions(env, r))
	var l Lookup
	if l.CacheKeys = int(options.Int("cache_keys", 100_000, 0, 100_000_000)); !isZero(options.String("cache_ttl", "")) {
		l.CacheTTL = options.Duration("cache_ttl", time.Minute)
	}
	switch name := r.Connector.Name; name {
	case "postgres":
		l.Lookup, err = pglookup.New(r, options)
	case "http":
		l.Lookup, err = httplookup.New(env, r, options, zone)
	default:
		return l, unknownLookup(name)
	}
	if unread := options.Finish(); unread != nil && (err == nil || sql.AsError(err).Code == sql.InvalidParameterValue) {
		err = unread // a misspelt option explains a missing one
	}
	return l, err
}

// isZero recognises 0 with any unit.
func isZero(duration string) bool {
	n, err := strconv.ParseFloat(strings.TrimRight(duration, " abcdefghijklmnopqrstuvwxyz"), 64)
	return err == nil && n == 0
}

func unknownLookup(name string) error {
	if near := sql.Nearest(name, lookupNames); near != "" {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "unknown connector %q", name).WithHint("Did you mean %q?", near)
	}
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "looking up with connector %q is not supported", name).
		WithHint("The connectors for lookup tables are %s.", strings.Join(lookupNames, " and "))
}

func checkLookup(ctx context.Context, env connector.Env, r *catalog.Relation) error {
	l, err := NewLookup(env, r)
	if err != nil {
		return err
	}
	defer l.Close()
	return l.Check(ctx)
}
