package ast

// CommentTarget is the sort of thing that a Comment describes.
type CommentTarget uint8

// The targets.
const (
	OnObject     CommentTarget = iota // of some Kind
	OnColumn                          // Part of a relation
	OnConstraint                      // Part of a table
	OnDatabase
	OnRole
)

// Comment is COMMENT ON. An empty Comment removes the present one.
type Comment struct {
	Source
	Target  CommentTarget
	Kind    ObjectKind
	Name    Name
	Part    Ident
	Comment string
}
