package skeleton

import (
	"testing"

	"freshet/sql/ast"
)

// Package parse tests the trees. This tests that whatever TiDB makes of text
// that a Builder would not write is an error, and never dropped.
func TestBuildRejectsTheUnforeseen(t *testing.T) {
	const sound = "SELECT p0 FROM p0 LEFT JOIN p1 ON p0"
	for _, text := range []string{
		sound,
		sound + " LIMIT 1",
		sound + " FOR UPDATE",
		sound + " WHERE p0",
		sound + " + 1",
		sound + " UNION SELECT p1",
		"SELECT DISTINCT p0 FROM p0 LEFT JOIN p1 ON p0",
		"SELECT p0, p0 FROM p0 LEFT JOIN p1 ON p0",
		"SELECT p0 FROM p1 LEFT JOIN p0 ON p0",
		"SELECT p0 FROM p0 RIGHT JOIN p1 ON p0",
		"SELECT p0 FROM p0 AS x LEFT JOIN p1 ON p0",
		"SELECT p0 FROM p0 USE INDEX (i) LEFT JOIN p1 ON p0",
		"SELECT p0 FROM p0, p1",
		"SELECT p0 FROM p0 LEFT JOIN p1",
		"COMMIT",
	} {
		var b Builder
		b.Select(&ast.Select{})
		b.Table(&ast.TableRef{})
		b.Table(&ast.TableRef{})
		b.On(&ast.Join{})
		b.text = []byte(text)
		if _, err := b.Build(); (err == nil) != (text == sound) {
			t.Errorf("%s: error is %v", text, err)
		}
	}
}
