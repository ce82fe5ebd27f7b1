package restate

import (
	"strings"

	"freshet/sql/ast"
	"freshet/sql/parse"
)

// WithTTL returns the CREATE statement of a view with the TTL clause that ends an
// ALTER statement, or with none if ttl is nil.
func WithTTL(definition string, alter *ast.Alter, ttl *ast.TTL) (string, error) {
	statements, err := parse.Statements(definition)
	if err != nil {
		return "", err
	}
	t := newText(definition)
	end := len(t.tokens) - 1
	if old := statements[0].(*ast.CreateView).TTL; old != nil {
		end = t.at(old.Pos)
	}
	if definition = definition[:t.tokens[end-1].End]; ttl == nil {
		return definition, nil
	}
	from := newText(alter.Text)
	return definition + " " + strings.TrimSpace(alter.Text[from.tokens[from.at(ttl.Pos-alter.Pos+1)].Start:]), nil
}
