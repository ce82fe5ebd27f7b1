package planner

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/planner/restate"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

// maxSecretBytes fits a chain of certificates.
const maxSecretBytes = 64 << 10

func noSuchSecret(name string, pos sql.Pos) error {
	return sql.Errorf(sql.UndefinedObject, pos, "secret %q does not exist", name)
}

func (p *planner) setSecret(a *catalog.Access, s *ast.SetSecret) error {
	set, err := optionSet(s.Options)
	if err != nil {
		return err
	}
	options := option.Read(set)
	if !strings.EqualFold(options.String("backend", "meta"), "meta") {
		return bind.Unsupported(s.Options[0].Pos, "keeping a secret elsewhere", "Write backend = 'meta', or leave WITH out.")
	}
	if err := options.Finish(); err != nil {
		return err
	}
	name := s.Name.Name
	switch _, exists := a.Secrets[name]; {
	case len(s.Value) > maxSecretBytes:
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "a secret can have at most %d bytes", maxSecretBytes)
	case !exists && !s.Create:
		return noSuchSecret(name, s.Name.Pos)
	case exists && s.Create:
		err := sql.Errorf(sql.DuplicateObject, s.Name.Pos, "secret %q already exists", name)
		if !s.IfNotExists {
			return err
		}
		p.skip(sql.DuplicateObject, err)
		return nil
	}
	a.Secrets[name] = s.Value
	for _, r := range p.Catalog.UsersOfSecret(name) {
		if err := checkSameData(r, r.Connector.Resolved(p.Catalog.Access()), r.Connector.Resolved(a)); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) dropSecrets(a *catalog.Access, s *ast.DropSecret) error {
	for _, name := range s.Names {
		if _, exists := a.Secrets[name.Name]; !exists && !s.IfExists {
			return noSuchSecret(name.Name, name.Pos)
		} else if !exists {
			p.skip(sql.SuccessfulCompletion, noSuchSecret(name.Name, name.Pos))
		}
		if users := p.Catalog.UsersOfSecret(name.Name); len(users) > 0 {
			return sql.Errorf(sql.DependentObjectsStillExist, name.Pos, "cannot drop secret %s because %s %s uses it", name.Name, users[0].Kind, users[0].DisplayName()).
				WithHint("Drop that first, or give it another secret with ALTER ... SET.")
		}
		delete(a.Secrets, name.Name)
	}
	return nil
}

// splitSecrets returns the options that have plain values, and the secrets of the others.
func splitSecrets(options []ast.Option) (plain, secrets option.Set, err error) {
	all := slices.Clone(options)
	for i := range all {
		all[i].Secret = false
	}
	if plain, err = optionSet(all); err != nil {
		return nil, nil, err
	}
	for _, o := range options {
		if !o.Secret {
			continue
		}
		name := strings.ToLower(o.Name)
		if _, connected := plain["connector"]; !connected || slices.Contains(catalog.RelationOptions, name) {
			return nil, nil, misplacedSecret(o)
		}
		if secrets == nil {
			secrets = option.Set{}
		}
		secrets[name] = o.Value
		delete(plain, name)
	}
	return plain, secrets, nil
}

func (p *planner) checkSecrets(c *catalog.Connector) error {
	for _, name := range slices.Sorted(maps.Values(c.Secrets)) {
		if _, exists := p.Catalog.Access().Secrets[name]; !exists {
			return noSuchSecret(name, sql.NoPos)
		}
	}
	return nil
}

func misplacedSecret(o ast.Option) error {
	return sql.Errorf(sql.InvalidParameterValue, o.ValuePos, "option %q cannot be a secret", o.Name).WithHint("Only the options of a connector can.")
}

// setOptions plans ALTER ... SET. The engine tries the new options before it takes them.
func (p *planner) setOptions(old *catalog.Relation, s *ast.SetOptions) (plan.Statement, error) {
	if old.Connector == nil {
		return nil, bind.Unsupported(s.Pos, "changing the options of a "+string(old.Kind)+" without a connector", "Create it anew.")
	}
	if i := slices.IndexFunc(s.Options, func(o ast.Option) bool { return strings.EqualFold(o.Name, "connector") }); i >= 0 {
		return nil, fixedOption(old, "connector")
	}
	plain, secrets, err := splitSecrets(append(slices.Clip(s.Options), ast.Option{Name: "connector"}))
	if err != nil {
		return nil, err
	}
	delete(plain, "connector")
	r, connector := old.Clone(), *old.Connector
	connector.Options, connector.Secrets = overlay(connector.Options, plain, secrets), overlay(connector.Secrets, secrets, plain)
	r.Connector, r.Definition = &connector, restate.WithOptions(r.Definition, s.Options)
	access := p.Catalog.Access()
	err = cmp.Or(p.checkSecrets(r.Connector), checkSameData(r, old.Connector.Resolved(access), connector.Resolved(access)))
	return &plan.Alter{Catalog: p.Catalog, Relations: []*catalog.Relation{r}}, err
}

// overlay returns a set with some options added, and others removed.
func overlay(set, added, removed option.Set) option.Set {
	out := option.Set{}
	maps.Copy(out, set)
	maps.Copy(out, added)
	maps.DeleteFunc(out, func(name, _ string) bool { _, gone := removed[name]; return gone })
	return out
}

// reachOption matches the options that say where a server is and how to log in to it.
var reachOption = regexp.MustCompile(`(^|[._])(url|brokers?|bootstrap|host|hostname|port|endpoint|region|user|username|ssl\w*|tls|sasl|security|timeout)($|[._])`)

// checkSameData refuses a change of options after which a connector's stored
// position could mean something else.
func checkSameData(r *catalog.Relation, before, after option.Set) error {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[name]; had && old == after[name] || option.IsCredential(name) || r.Kind == catalog.LookupTable {
			continue
		}
		if !reachOption.MatchString(name) || name == "url" && database(before[name]) != database(after[name]) {
			return fixedOption(r, name)
		}
	}
	return nil
}

// database returns the part of a connection string that names a database.
func database(text string) string {
	if u, err := url.Parse(text); err == nil && strings.HasPrefix(u.Scheme, "postgres") {
		return strings.TrimPrefix(u.Path, "/") + u.Query().Get("dbname")
	}
	for _, field := range strings.Fields(text) {
		if name, ok := strings.CutPrefix(field, "dbname="); ok {
			return name
		}
	}
	return ""
}

func fixedOption(r *catalog.Relation, name string) error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "cannot change option %q of %s %q in this way", name, r.Kind, r.DisplayName()).
		WithHint("Only addresses, credentials and timeouts can change. To read or write other data, create it anew.")
}
