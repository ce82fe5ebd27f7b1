package planner

import (
	"slices"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// maxCommentBytes bounds what every checkpoint of a definition carries along.
const maxCommentBytes = 1 << 20

func (p *planner) comment(s *ast.Comment) (plan.Statement, error) {
	if len(s.Comment) > maxCommentBytes {
		return nil, sql.Errorf(sql.ProgramLimitExceeded, s.Pos, "a comment can take at most %d bytes", maxCommentBytes)
	}
	if s.Target == ast.OnDatabase || s.Target == ast.OnRole || s.Target == ast.OnObject && s.Kind == ast.SchemaObject {
		notes, err := p.noteComment(s)
		return &plan.Alter{Catalog: p.Catalog, Notes: notes}, err
	}
	r, err := p.commented(s)
	return &plan.Alter{Catalog: p.Catalog, Relations: []*catalog.Relation{r}}, err
}

func (p *planner) noteComment(s *ast.Comment) (*catalog.Notes, error) {
	notes, name := p.Catalog.Notes().Clone(), s.Name.Name
	switch s.Target {
	case ast.OnDatabase:
		if notes.Database = s.Comment; name != p.Database {
			return nil, sql.Errorf(sql.InvalidCatalogName, s.Name.Pos, "database %q does not exist", name)
		}
	case ast.OnRole:
		user := p.Catalog.Access().UserNamed(name)
		if user == nil {
			return nil, sql.Errorf(sql.UndefinedObject, s.Name.Pos, "role %q does not exist", name)
		}
		notes.Users[user.ID] = s.Comment
	default:
		if _, err := p.schema(s.Name, false); err != nil {
			return nil, err
		}
		notes.Schemas[name] = catalog.SchemaNote{OID: notes.Schemas[name].OID, Comment: s.Comment}
	}
	return notes, nil
}

// commented returns the relation that holds a comment, with that comment.
func (p *planner) commented(s *ast.Comment) (*catalog.Relation, error) {
	if table := p.keyedBy(s); table != nil {
		r, err := p.object(ast.TableObject, ast.Name{Pos: s.Name.Pos, Schema: table.Schema, Name: table.Name}, false)
		if err == nil {
			r = r.Clone()
			r.KeyIndexComment = s.Comment
		}
		return r, err
	}
	find := p.objectOfKind
	if s.Target != ast.OnObject {
		find = p.object
	}
	r, err := find(s.Kind, s.Name, false)
	if err != nil {
		return nil, err
	}
	switch r = r.Clone(); s.Target {
	case ast.OnColumn:
		i, err := bind.ColumnIndex(r, s.Part)
		if err != nil {
			return nil, err
		}
		r.Columns[i].Comment = s.Comment
	case ast.OnConstraint:
		return p.commentOnConstraint(r, s)
	default:
		r.Comment = s.Comment
	}
	return r, nil
}

// keyedBy returns the table whose primary key COMMENT ON INDEX names, if it names
// one. That index is no relation of its own.
func (p *planner) keyedBy(s *ast.Comment) *catalog.Relation {
	if _, err := p.binder.Object(s.Name); err == nil || s.Target != ast.OnObject || s.Kind != ast.IndexObject {
		return nil
	}
	for _, r := range p.Catalog.Relations() {
		if r.KeyName == s.Name.Name && (r.Schema == s.Name.Schema || s.Name.Schema == "" && slices.Contains(p.SearchPath, r.Schema)) {
			return r
		}
	}
	return nil
}

func (p *planner) commentOnConstraint(table *catalog.Relation, s *ast.Comment) (*catalog.Relation, error) {
	if table.KeyName == s.Part.Name {
		table.KeyComment = s.Comment
		return table, nil
	}
	for i, check := range table.Checks {
		if check.Name == s.Part.Name {
			table.Checks[i].Comment = s.Comment
			return table, nil
		}
	}
	for _, index := range p.Catalog.Indexes(table.ID) {
		if index.Index.Constraint && index.Name == s.Part.Name {
			index = index.Clone()
			index.KeyComment = s.Comment
			return index, nil
		}
	}
	return nil, sql.Errorf(sql.UndefinedObject, s.Part.Pos, "constraint %q for table %q does not exist", s.Part.Name, table.Name)
}

// keepComments gives a view's new definition the comments of the old one.
func keepComments(old, r *catalog.Relation) {
	r.Comment = old.Comment
	for i := range min(len(old.Columns), len(r.Columns)) {
		r.Columns[i].Comment = old.Columns[i].Comment
	}
}
