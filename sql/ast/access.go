package ast

import "freshet/sql"

// AccessStatement is a statement about users, privileges or secrets. Its text
// may hold a password, and must be neither stored nor logged.
type AccessStatement interface {
	Statement
	// Command returns the command tag.
	Command() string
}

// UserRef names a user. CURRENT_USER and its synonyms have no Name.
type UserRef = Ident

// UserOptions are the attributes that a statement sets. Nil leaves one alone.
type UserOptions struct {
	Admin, Login *bool
	Password     *string // empty for none
}

// CreateUser is CREATE USER or CREATE ROLE. Only the first implies LOGIN.
type CreateUser struct {
	Source
	Name Ident
	UserOptions
}

// AlterUser is ALTER USER, with options or else RENAME TO.
type AlterUser struct {
	Source
	User     UserRef
	RenameTo Ident
	UserOptions
}

// DropUser is DROP USER.
type DropUser struct {
	Source
	IfExists bool
	Names    []Ident
}

// Grant is GRANT or REVOKE. It has Relations or else Schemas.
type Grant struct {
	Source
	Revoke     bool
	Privileges []Ident // nil for ALL
	Relations  []Name
	Schemas    []Ident
	AllTables  bool // of the Schemas
	Users      []UserRef
}

// SetSecret is CREATE SECRET or ALTER SECRET.
type SetSecret struct {
	Source
	Create, IfNotExists bool
	Name                Ident
	Options             []Option
	Value               string
}

// DropSecret is DROP SECRET.
type DropSecret struct {
	Source
	IfExists bool
	Names    []Ident
}

// OwnerTo is the action OWNER TO User.
type OwnerTo struct{ User UserRef }

// SetOptions is the action SET (Options).
type SetOptions struct {
	Pos     sql.Pos
	Options []Option
}

func (*OwnerTo) alterAction()    {}
func (*SetOptions) alterAction() {}

// Command implements AccessStatement.
func (*CreateUser) Command() string { return "CREATE ROLE" }

// Command implements AccessStatement.
func (*AlterUser) Command() string { return "ALTER ROLE" }

// Command implements AccessStatement.
func (*DropUser) Command() string { return "DROP ROLE" }

// Command implements AccessStatement.
func (*DropSecret) Command() string { return "DROP SECRET" }

// Command implements AccessStatement.
func (s *Grant) Command() string {
	if s.Revoke {
		return "REVOKE"
	}
	return "GRANT"
}

// Command implements AccessStatement.
func (s *SetSecret) Command() string {
	if s.Create {
		return "CREATE SECRET"
	}
	return "ALTER SECRET"
}
