package ast

// Set is SET [SESSION | LOCAL] Name { TO | = } Values. SET TIME ZONE, SET NAMES
// and SET SCHEMA arrive as timezone, client_encoding and search_path.
type Set struct {
	Source
	Local bool
	Name  Ident // in lower case, even if quoted; dotted names are joined
	// Values has the text of each string, number or word, and is nil for
	// DEFAULT. SET TIME ZONE INTERVAL '+02:00' has "INTERVAL '+02:00'".
	Values []string
}

// Reset is RESET Name or RESET ALL. Names arrive as in Show.
type Reset struct {
	Source
	All  bool
	Name Ident
}

// Show is SHOW Name or SHOW ALL. Names are in lower case; TIME ZONE,
// TRANSACTION ISOLATION LEVEL and SESSION AUTHORIZATION arrive as timezone,
// transaction_isolation and session_authorization.
type Show struct {
	Source
	All  bool
	Name Ident
}

// Isolation is an isolation level.
type Isolation uint8

// The isolation levels; DefaultIsolation means that none was named.
const (
	DefaultIsolation Isolation = iota
	ReadUncommitted
	ReadCommitted
	RepeatableRead
	Serializable
)

// String returns the level as the setting transaction_isolation spells it.
func (i Isolation) String() string {
	return [...]string{"default", "read uncommitted", "read committed", "repeatable read", "serializable"}[i]
}

// Access says whether a transaction may write.
type Access uint8

// The access modes; DefaultAccess means that none was named.
const (
	DefaultAccess Access = iota
	ReadWrite
	ReadOnly
)

// TransactionModes are the characteristics of a transaction. Readers never
// fail to serialize, so [NOT] DEFERRABLE leaves no trace.
type TransactionModes struct {
	Isolation Isolation
	Access    Access
}

// Begin is BEGIN or, with Start, START TRANSACTION.
type Begin struct {
	Source
	Start bool
	Modes TransactionModes
}

// SetTransaction is SET TRANSACTION or, with Session, SET SESSION
// CHARACTERISTICS AS TRANSACTION.
type SetTransaction struct {
	Source
	Session bool
	Modes   TransactionModes
}

// Commit is COMMIT or END.
type Commit struct {
	Source
	Chain bool
}

// Rollback is ROLLBACK or ABORT.
type Rollback struct {
	Source
	Chain bool
}

// Savepoint is SAVEPOINT Name.
type Savepoint struct {
	Source
	Name Ident
}

// Release is RELEASE [SAVEPOINT] Name.
type Release struct {
	Source
	Name Ident
}

// RollbackTo is ROLLBACK TO [SAVEPOINT] Name.
type RollbackTo struct {
	Source
	Name Ident
}

// Declare is DECLARE Name CURSOR FOR Query. SCROLL is refused.
type Declare struct {
	Source
	Name   Ident
	Binary bool
	Hold   bool      // WITH HOLD
	Query  Statement // a *QueryStmt or a *Subscribe
}

// Fetch is FETCH or MOVE, forwards; other directions are refused.
type Fetch struct {
	Source
	Move    bool
	Cursor  Ident
	All     bool
	Count   int64 // not negative; 1 if none was given, 0 with All
	Options []Option
}

// Close is CLOSE Cursor or CLOSE ALL.
type Close struct {
	Source
	All    bool
	Cursor Ident
}

// Prepare is PREPARE Name [(Types)] AS Statement.
type Prepare struct {
	Source
	Name      Ident
	Types     []TypeName
	Statement Statement // a *QueryStmt, *Insert, *Update or *Delete
}

// Execute is EXECUTE Name [(Args)].
type Execute struct {
	Source
	Name Ident
	Args []Expr
}

// Deallocate is DEALLOCATE Name or DEALLOCATE ALL.
type Deallocate struct {
	Source
	All  bool
	Name Ident
}

// Discard is DISCARD.
type Discard struct {
	Source
	What string // "ALL", "PLANS", "SEQUENCES" or "TEMP", as in the command tag
}

// Unlisten is UNLISTEN Channel, or UNLISTEN * if Channel is absent.
type Unlisten struct {
	Source
	Channel Ident
}
