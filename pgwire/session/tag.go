package session

import (
	"strconv"

	"freshet/planner"
	"freshet/planner/plan"
	"freshet/sql/ast"
)

// Tag says what a statement did.
type Tag struct {
	Command string
	Rows    int64 // of the commands that count them
}

// String returns PostgreSQL's command tag.
func (t Tag) String() string {
	switch t.Command {
	case "INSERT":
		return "INSERT 0 " + strconv.FormatInt(t.Rows, 10)
	case "SELECT", "UPDATE", "DELETE", "COPY", "FETCH", "MOVE":
		return t.Command + " " + strconv.FormatInt(t.Rows, 10)
	}
	return t.Command
}

// tagOf returns the tag of a statement that goes through the planner.
func tagOf(statement ast.Statement, planned *planner.Planned, rows int64) Tag {
	if _, filled := planned.Statement.(*plan.CreateAs); filled {
		return Tag{"SELECT", rows}
	}
	return Tag{commandOf(statement), rows}
}

// commandOf names a statement that goes through the planner.
func commandOf(statement ast.Statement) string {
	switch s := statement.(type) {
	case *ast.Insert:
		return "INSERT"
	case *ast.Update:
		return "UPDATE"
	case *ast.Delete:
		return "DELETE"
	case *ast.Truncate:
		return "TRUNCATE TABLE"
	case *ast.Copy:
		return "COPY"
	case *ast.Explain:
		return "EXPLAIN"
	case *ast.ShowCreate, *ast.ShowObjects, *ast.ShowColumns:
		return "SHOW"
	case *ast.CreateTable:
		return "CREATE " + s.Kind.String()
	case *ast.CreateTableAs:
		return "CREATE TABLE AS"
	case *ast.CreateView:
		if s.Materialized {
			return "CREATE MATERIALIZED VIEW"
		}
		return "CREATE VIEW"
	case *ast.CreateSink:
		return "CREATE SINK"
	case *ast.CreateIndex:
		return "CREATE INDEX"
	case *ast.CreateSchema:
		return "CREATE SCHEMA"
	case *ast.Comment:
		return "COMMENT"
	case ast.AccessStatement:
		return s.Command()
	case *ast.Drop:
		return "DROP " + s.Kind.String()
	case *ast.Alter:
		return "ALTER " + s.Kind.String()
	}
	return "SELECT"
}
