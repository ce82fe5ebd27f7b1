package planner

import (
	"slices"
	"strings"
	"time"

	"freshet/planner/bind"
	"freshet/planner/restate"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

const (
	maxColumns       = 1600 // as in PostgreSQL
	defaultRetention = time.Hour
	defaultMaxFuture = 24 * time.Hour
)

// newRelation starts the description of what a CREATE statement makes.
func (p *planner) newRelation(kind catalog.Kind, name ast.Name, statement ast.Statement) (*catalog.Relation, error) {
	schema, err := p.binder.Schema(name)
	switch {
	case err != nil:
		return nil, err
	case catalog.BelongsToServer(schema):
		return nil, sql.Errorf(sql.InsufficientPrivilege, name.Pos, "permission denied to create %q", name).
			WithHint("Schema %s belongs to the server. Use schema %s.", schema, catalog.PublicSchema)
	}
	r := &catalog.Relation{Schema: schema, Name: name.Name, Kind: kind, Definition: statement.SQL(), Zone: p.Zone.String()}
	if kind != catalog.View {
		r.Retention = defaultRetention
	}
	return r, p.claim(r, statement, name.Pos)
}

func addColumn(r *catalog.Relation, c catalog.Column, pos sql.Pos) error {
	if len(r.Columns) == maxColumns {
		return sql.Errorf(sql.TooManyColumns, pos, "a %s can have at most %d columns", r.Kind, maxColumns)
	}
	if slices.ContainsFunc(r.Columns, func(other catalog.Column) bool { return other.Name == c.Name }) {
		return sql.Errorf(sql.DuplicateColumn, pos, "column %q specified more than once", c.Name)
	}
	r.Columns = append(r.Columns, c)
	return bind.CheckStorable(r.Kind, c, pos)
}

func optionSet(options []ast.Option) (option.Set, error) {
	set := make(option.Set, len(options))
	for _, o := range options {
		name := strings.ToLower(o.Name)
		if _, repeated := set[name]; repeated {
			return nil, sql.Errorf(sql.InvalidParameterValue, o.Pos, "option %q specified more than once", name)
		}
		if o.Secret {
			return nil, misplacedSecret(o)
		}
		if o.List != nil {
			return nil, sql.Errorf(sql.InvalidParameterValue, o.Pos, "option %q takes one value, not a list", name).
				WithHint("Write the value as one string.")
		}
		set[name] = o.Value
	}
	return set, nil
}

// applyOptions reads the options that describe r, and leaves the others to its
// connector. Without a connector there are no others.
func applyOptions(r *catalog.Relation, options []ast.Option, format *ast.Format) error {
	set, secrets, err := splitSecrets(options)
	if err != nil {
		return err
	}
	reader := option.Read(set)
	if r.Kind == catalog.Table || r.Kind == catalog.MaterializedView {
		r.Retention = reader.Duration("changelog_retention", defaultRetention)
	}
	if r.Kind == catalog.MaterializedView {
		reader.Bool(partialHistoryOption, false) // see replaceView
	}
	if w := r.Watermark; w != nil {
		w.MaxFuture = reader.Duration("max_future", defaultMaxFuture)
		w.IdleTimeout = reader.Duration("idle_timeout", 0)
	}
	connector := ""
	if _, given := set["connector"]; r.Kind.External() || r.Kind == catalog.Sink || r.Kind == catalog.Table && (given || format != nil) {
		connector = strings.ToLower(reader.Required("connector"))
	} else if r.Kind == catalog.Table {
		reader.Lookup("connector") // so that a misspelling suggests it
	}
	rest, _ := reader.Rest()
	if err := checkMisplaced(r, rest); err != nil {
		return err
	}
	if connector == "" {
		return finishWithoutConnector(r, reader, rest)
	}
	r.Connector, r.Definition = &catalog.Connector{Name: connector, Secrets: secrets}, restate.Concealed(r.Definition, options)
	if format != nil {
		r.Connector.Format, r.Connector.Encode = format.Format.Name, format.Encode.Name
	}
	r.Connector.Options, err = reader.Rest()
	return err
}

// finishWithoutConnector reports unknown options. Where a connector is required,
// they are probably its own, unless one is a misspelling of the word.
func finishWithoutConnector(r *catalog.Relation, reader *option.Reader, rest option.Set) error {
	if r.Kind.External() || r.Kind == catalog.Sink {
		for name := range rest {
			if sql.Nearest(name, []string{"connector"}) == "" {
				reader.Lookup(name)
			}
		}
	}
	return reader.Finish()
}

// optionPlaces says where each of catalog.RelationOptions applies.
var optionPlaces = map[string]string{
	"connector":           "a table, source or sink",
	"idle_timeout":        "a table or source that has a WATERMARK",
	"max_future":          "a table or source that has a WATERMARK",
	"changelog_retention": "a table or materialized view",
	"primary_key":         "a sink",
}

func checkMisplaced(r *catalog.Relation, unread option.Set) error {
	for _, name := range catalog.RelationOptions {
		if _, given := unread[name]; given && (name != "primary_key" || r.Kind != catalog.Sink) {
			return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "option %q does not apply to %s %q", name, r.Kind, r.Name).
				WithHint("It is an option of %s.", optionPlaces[name])
		}
	}
	return nil
}
