package session

import (
	"context"
	"time"

	"freshet/exec"
	"freshet/pgwire/setting"
	"freshet/sql"
	"freshet/sql/ast"
)

// Status is the state of a session between messages, as ReadyForQuery spells it.
type Status byte

// The states.
const (
	Idle    Status = 'I'
	InBlock Status = 'T'
	Failed  Status = 'E'
)

// transaction is open from its first statement. Unless BEGIN makes a block of
// it, it is implicit, and ends at the next Sync.
type transaction struct {
	open, block, failed bool
	several             bool // it is a message of several statements

	start     time.Time
	isolation string
	readOnly  bool

	engine  *exec.Txn // nil until a statement reads or writes
	writes  int       // statements whose changes wait in engine
	defined int       // statements of DDL

	savepoints    []savepoint
	savepointsSet int // released ones included

	// The settings that each way of ending leaves in force. SET LOCAL is in neither.
	onCommit, onRollback *setting.Values
}

// Status returns the state of the transaction.
func (s *Session) Status() Status {
	switch {
	case s.txn.failed:
		return Failed
	case s.txn.block:
		return InBlock
	}
	return Idle
}

// Sync commits the implicit transaction, if there is one.
func (s *Session) Sync(ctx context.Context) error {
	if s.txn.block {
		return nil
	}
	return s.commit(ctx)
}

// Abort follows any error. It rolls an implicit transaction back, and leaves a
// block failed until the client ends it.
func (s *Session) Abort() {
	if n := len(s.txn.savepoints); n > 0 {
		s.rollbackTo(n - 1)
		s.txn.failed = true
		return
	}
	aborted := s.txn
	if !aborted.block {
		s.warnOfDDL(0)
	}
	s.rollback()
	if aborted.block {
		s.beginLike(aborted)
		s.txn.failed, s.txn.defined = true, aborted.defined
	}
}

func (s *Session) begin() {
	if !s.txn.open {
		s.txn = transaction{
			open: true, start: time.Now(),
			isolation: s.settings.DefaultIsolation, readOnly: s.settings.DefaultReadOnly,
			onCommit: s.settings, onRollback: s.settings,
		}
	}
}

// beginLike begins a block with the characteristics of an earlier one.
func (s *Session) beginLike(earlier transaction) {
	s.begin()
	s.txn.block, s.txn.isolation, s.txn.readOnly = true, earlier.isolation, earlier.readOnly
}

func (s *Session) engineTxn() *exec.Txn {
	if s.txn.engine == nil {
		s.txn.engine = s.engine.Begin()
		if s.txn.isolation == setting.RepeatableRead {
			s.txn.engine.RepeatReads()
		}
	}
	return s.txn.engine
}

// unconstrained reports whether nothing that the transaction has done so far
// bears on a write, so that the write can commit by itself.
func (t *transaction) unconstrained() bool {
	return !t.block && t.writes == 0 && (t.engine == nil || t.isolation != setting.RepeatableRead)
}

// commitWrites ends the engine's part of the transaction.
func (s *Session) commitWrites(ctx context.Context) (rejected int64, err error) {
	txn := s.txn.engine
	if txn == nil {
		return 0, nil
	}
	defer txn.Rollback()
	s.txn.engine, s.txn.writes = nil, 0
	return txn.Commit(ctx, s.notice)
}

func (s *Session) commit(ctx context.Context) error {
	s.closePortals(func(p *Portal) bool { return !p.hold })
	if _, err := s.commitWrites(ctx); err != nil {
		s.rollback()
		return err
	}
	for _, p := range s.portals {
		p.committed = true
	}
	if s.txn.open {
		s.settings, s.txn = s.txn.onCommit, transaction{}
	}
	return nil
}

func (s *Session) rollback() {
	s.closePortals(func(p *Portal) bool { return !p.committed })
	if s.txn.engine != nil {
		s.txn.engine.Rollback()
	}
	if s.txn.open {
		s.settings, s.txn = s.txn.onRollback, transaction{}
	}
}

var errAborted = sql.Errorf(sql.InFailedSQLTransaction, sql.NoPos,
	"current transaction is aborted, commands ignored until end of transaction block")

// admit refuses all that a failed block cannot run.
func (s *Session) admit(statement ast.Statement) error {
	switch statement.(type) {
	case nil, *ast.Commit, *ast.Rollback, *ast.RollbackTo:
		return nil
	}
	if s.txn.failed {
		return errAborted
	}
	return nil
}

func (s *Session) requireWritable(command string) error {
	if s.txn.readOnly {
		return sql.Errorf(sql.ReadOnlySQLTransaction, sql.NoPos, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}

// inBlock reports whether another statement may follow in this transaction.
func (s *Session) inBlock() bool { return s.txn.block || s.txn.several }

func onlyInBlock(command string) *sql.Error {
	return sql.Errorf(sql.NoActiveSQLTransaction, sql.NoPos, "%s can only be used in transaction blocks", command)
}

func (s *Session) beginBlock(b *ast.Begin) (Tag, error) {
	if s.txn.block {
		s.warn(sql.ActiveSQLTransaction, "there is already a transaction in progress")
	}
	if err := assignModes(b.Modes, "", s.setTransactionMode); err != nil {
		return Tag{}, err
	}
	s.txn.block = true
	if b.Start {
		return Tag{Command: "START TRANSACTION"}, nil
	}
	return Tag{Command: "BEGIN"}, nil
}

// endBlock runs COMMIT or ROLLBACK.
func (s *Session) endBlock(ctx context.Context, command string, chain bool) (Tag, error) {
	ended := s.txn
	if !ended.block {
		if chain {
			return Tag{}, onlyInBlock(command + " AND CHAIN")
		}
		s.warn(sql.NoActiveSQLTransaction, "there is no transaction in progress")
	}
	if command == "ROLLBACK" || ended.failed {
		command = "ROLLBACK"
		s.warnOfDDL(0)
		s.rollback()
	} else if err := s.commit(ctx); err != nil {
		return Tag{}, err
	}
	if chain {
		s.beginLike(ended)
	}
	return Tag{Command: command}, nil
}

func (s *Session) setTransaction(st *ast.SetTransaction) error {
	if st.Session {
		return assignModes(st.Modes, "default_", func(name, text string) error { return s.assign(name, text, false) })
	}
	if !s.inBlock() {
		s.warn(sql.NoActiveSQLTransaction, onlyInBlock("SET TRANSACTION").Message)
	}
	return assignModes(st.Modes, "", s.setTransactionMode)
}

// assignModes spells each mode that was named as a setting.
func assignModes(modes ast.TransactionModes, prefix string, assign func(name, text string) error) error {
	if modes.Isolation != ast.DefaultIsolation {
		if err := assign(prefix+setting.TransactionIsolation, modes.Isolation.String()); err != nil {
			return err
		}
	}
	if modes.Access != ast.DefaultAccess {
		return assign(prefix+setting.TransactionReadOnly, setting.OnOff(modes.Access == ast.ReadOnly))
	}
	return nil
}

func (s *Session) setTransactionMode(name, text string) error {
	checked, err := s.settings.With(name, text)
	if err != nil {
		return err
	}
	text, _ = checked.Get(name)
	used := s.txn.engine != nil
	if name == setting.TransactionIsolation {
		if used && text != s.txn.isolation {
			return sql.Errorf(sql.ActiveSQLTransaction, sql.NoPos, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
		}
		if len(s.txn.savepoints) > 0 && text != s.txn.isolation {
			return sql.Errorf(sql.ActiveSQLTransaction, sql.NoPos, "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction")
		}
		s.txn.isolation = text
		return nil
	}
	readOnly := text == setting.OnOff(true)
	if (used || len(s.txn.savepoints) > 0) && s.txn.readOnly && !readOnly {
		return sql.Errorf(sql.ActiveSQLTransaction, sql.NoPos, "transaction read-write mode must be set before any query")
	}
	s.txn.readOnly = readOnly
	return nil
}
