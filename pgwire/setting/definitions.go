package setting

import (
	"slices"
	"strings"
)

// The isolation levels, as settings spell them.
const (
	ReadUncommitted = "read uncommitted"
	ReadCommitted   = "read committed"
	RepeatableRead  = "repeatable read"
)

// The settings that describe the open transaction. The session answers for
// them; Values only checks what is assigned.
const (
	TransactionIsolation = "transaction_isolation"
	TransactionReadOnly  = "transaction_read_only"
)

// SearchPath is the setting whose values are names.
const SearchPath = "search_path"

// Definition describes one setting.
type Definition struct {
	Name     string // as SHOW heads its column
	Doc      string
	Reported bool // clients are told its value at login, and of each change
	List     bool // SET takes several values

	initial string
	assign  assigner // nil if it cannot be changed
}

// Fixed reports whether the setting cannot be changed.
func (d Definition) Fixed() bool { return d.assign == nil }

// Definitions lists the settings by name, ignoring case.
var Definitions = slices.SortedFunc(slices.Values(append(compatibility(), definitions...)), func(a, b Definition) int {
	return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
})

var definitions = []Definition{
	{Name: "application_name", Reported: true, assign: anyText,
		Doc: "A name that the client gives itself."},
	{Name: "bytea_output", initial: "hex", assign: only("hex"),
		Doc: "The text form of bytea."},
	{Name: "client_encoding", Reported: true, initial: "UTF8", assign: clientEncoding,
		Doc: "The client's character set."},
	{Name: "client_min_messages", initial: "notice", assign: clientMinMessages,
		Doc: "The least severe messages that the client is sent."},
	{Name: "DateStyle", Reported: true, List: true, initial: isoDateStyle, assign: dateStyle,
		Doc: "The text form of dates and timestamps."},
	{Name: "default_transaction_isolation", initial: ReadCommitted, assign: defaultIsolation,
		Doc: "The isolation level of each new transaction."},
	{Name: "default_transaction_read_only", Reported: true, initial: "off", assign: defaultReadOnly,
		Doc: "Whether each new transaction is read-only."},
	{Name: "extra_float_digits", initial: "1", assign: only("1", "2", "3"),
		Doc: "Floats print in the shortest form that reads back exactly."},
	{Name: "idle_in_transaction_session_timeout", initial: "0", assign: idleTransactionTimeout,
		Doc: "How long a connection may be idle in a transaction; 0 means no limit."},
	{Name: "idle_session_timeout", initial: "0", assign: idleSessionTimeout,
		Doc: "How long a connection may be idle outside a transaction; 0 means no limit."},
	{Name: "in_hot_standby", Reported: true, initial: "off",
		Doc: "Whether the server is a standby."},
	{Name: "integer_datetimes", Reported: true, initial: "on",
		Doc: "Whether times are integers in the binary form."},
	{Name: "IntervalStyle", Reported: true, initial: "postgres", assign: only("postgres"),
		Doc: "The text form of intervals."},
	{Name: "is_superuser", Reported: true, initial: "on",
		Doc: "Whether the user has every right."},
	{Name: "jit", initial: "off", assign: boolean,
		Doc: "Queries are never compiled to machine code."},
	{Name: "lc_collate", initial: "C",
		Doc: "The order of text."},
	{Name: "lock_timeout", initial: "0", assign: lockTimeout,
		Doc: "No statement waits for a lock, so any limit holds."},
	{Name: "max_identifier_length", initial: "63",
		Doc: "The length of the longest name, in bytes."},
	{Name: "password_encryption", initial: "scram-sha-256", assign: only("scram-sha-256"),
		Doc: "How passwords are stored."},
	{Name: SearchPath, List: true, initial: `"$user", public`, assign: searchPath,
		Doc: "The schemas in which unqualified names are found."},
	{Name: "server_encoding", Reported: true, initial: "UTF8",
		Doc: "The server's character set."},
	{Name: "server_version", Reported: true, initial: "15.0 (Freshet)",
		Doc: "The version of PostgreSQL that the server behaves like."},
	{Name: "server_version_num", initial: "150000",
		Doc: "The same version, as a number."},
	{Name: "session_authorization", Reported: true,
		Doc: "The user who logged in."},
	{Name: "standard_conforming_strings", Reported: true, initial: "on", assign: onlyBool(true),
		Doc: "Whether a backslash in '...' is an ordinary character."},
	{Name: "statement_timeout", initial: "0", assign: statementTimeout,
		Doc: "How long a statement may run; 0 means no limit."},
	{Name: "synchronous_commit", initial: "on", assign: synchronousCommit,
		Doc: "A commit waits for the disk, whatever this allows."},
	{Name: "TimeZone", Reported: true, initial: "UTC", assign: timeZone,
		Doc: "The zone in which timestamps are read and printed."},
	{Name: TransactionIsolation, initial: ReadCommitted, assign: isolation,
		Doc: "The isolation level of this transaction."},
	{Name: TransactionReadOnly, initial: "off", assign: boolean,
		Doc: "Whether this transaction is read-only."},
	{Name: "unbounded_state", initial: "warn", assign: unboundedState,
		Doc: "Whether a view with unbounded state draws a warning (warn) or is refused (error)."},
}

var byName = func() map[string]Definition {
	index := make(map[string]Definition, len(Definitions))
	for _, d := range Definitions {
		index[strings.ToLower(d.Name)] = d
	}
	return index
}()
