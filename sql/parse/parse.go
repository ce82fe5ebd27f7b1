// Package parse turns PostgreSQL text, with Freshet's streaming clauses, into
// the trees of package ast.
package parse

import "freshet/sql/ast"

// Statements parses a whole message. Empty statements are left out, so the
// result may be empty. An error is a *sql.Error.
func Statements(text string) ([]ast.Statement, error) { panic("pending") }

// Expression parses text that is exactly one expression.
func Expression(text string) (ast.Expr, error) { panic("pending") }

// Query parses text that is exactly one query, such as a view's QueryText.
func Query(text string) (*ast.Query, error) { panic("pending") }

// Type parses text that is exactly one type name, such as "double precision[]".
func Type(text string) (ast.TypeName, error) { panic("pending") }

// Name parses text that is exactly one name, perhaps qualified or quoted.
func Name(text string) (ast.Name, error) { panic("pending") }
