// Package pgsink keeps a PostgreSQL table equal to a view, exactly once.
//
// Whole epochs are written in one transaction, together with the sink's row in
// the table freshet_sinks beside the target. That row holds the last epoch, and
// a number that each Open raises. A writer commits only if the number is still
// its own, so an older one is fenced. A cluster's new leader also ends the sessions
// of earlier ones, which may be frozen with rows locked.
//
// Changes are netted in memory and sent in bulk: new rows by COPY, and updates
// and deletes as one statement over arrays.
package pgsink

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/postgres"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

const (
	// commitInterval lets epochs that follow each other closely share a transaction.
	commitInterval = 50 * time.Millisecond

	// sendBytes is how much is netted before it is sent, and bounds one statement.
	sendBytes = 4 << 20

	progressTable = "freshet_sinks"
)

// sessionSettings keep a writer that has vanished from holding its locks for
// long, and show one that waits for a lock as failing. The log is trimmed once a
// commit returns, so that must be durable.
const sessionSettings = `SET idle_in_transaction_session_timeout = '1min'; SET lock_timeout = '30s';
	SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'`

// Sink is a connector.RemoteSink.
type Sink struct {
	relation *catalog.Relation
	server   postgres.Server
	name     postgres.Name
	token    string
	now      func() time.Time
	reign    *connector.Reign

	primaryKey   []string // nil if it was not given
	createTable  bool
	existingRows string // keep, delete, or empty if it was not given

	ctx         context.Context
	conn        postgres.Conn
	writer      *writer
	sending     sync.WaitGroup // has the connection
	sendErr     error
	fence       string
	pending     pending
	held, ended uint64 // the last epochs that were committed and written
	retracted   bool   // by the epoch being written
	committed   time.Time
}

// New reads the options of a sink.
func New(env connector.Env, r *catalog.Relation, token string, options *option.Reader) (*Sink, error) {
	s := &Sink{
		relation: r, token: token, now: env.Now, reign: env.Reign,
		createTable:  options.Bool(options.Spelling("create_table", "create_table_if_not_exists"), true),
		existingRows: options.Choice("existing_rows", "", "keep", "delete"),
	}
	kind := options.Choice("type", "upsert", "upsert", "append-only")
	key, keyGiven := options.Lookup("primary_key")
	var err error
	s.server, s.name, err = postgres.Read(options)
	if err = cmp.Or(options.Finish("connector"), err); err != nil {
		return nil, err
	}
	if r.Connector.Format+r.Connector.Encode != "" {
		return nil, postgres.Invalid("a PostgreSQL sink takes no FORMAT or ENCODE").WithHint("Remove the clause: rows are written as rows.")
	}
	if kind == "append-only" && !r.AppendOnly {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "type = 'append-only' needs append-only input, but these rows can be updated or deleted").
			WithHint("Remove the option.")
	}
	s.primaryKey = postgres.SplitNames(key, ",")
	if keyGiven && (s.primaryKey == nil || !postgres.Covers(r.ColumnNames(), s.primaryKey)) {
		return nil, postgres.Invalid(`invalid value %q for option "primary_key"`, key).
			WithHint("List some of %s, separated by commas.", postgres.List("", r.ColumnNames()))
	}
	return s, nil
}

func (s *Sink) progress() string {
	return postgres.Name{Schema: s.name.Schema, Table: progressTable}.SQL()
}

func (s *Sink) connect() error {
	conn, err := s.server.Connect(s.ctx)
	if err != nil {
		return err
	}
	s.conn = conn
	if err := conn.Run(s.ctx, sessionSettings); err != nil {
		return err
	}
	return conn.TakeOver(s.ctx, s.reign, "sink "+s.token)
}

// Open takes the target over from any earlier writer. It waits for one whose
// commit is under way, and so learns how that ended.
func (s *Sink) Open(ctx context.Context) (delivered uint64, err error) {
	s.ctx = ctx
	if err := s.connect(); err != nil {
		return 0, err
	}
	table, err := s.conn.Describe(ctx, s.name)
	if err != nil {
		return 0, err
	}
	target, err := s.fit(table)
	if err != nil {
		return 0, err
	}
	claim, err := s.conn.Value(ctx, `INSERT INTO `+s.progress()+` AS p (token, target, sink) VALUES ($1, $2::oid, $3)
		ON CONFLICT (token, target) DO UPDATE SET writer = p.writer + 1, sink = $3 RETURNING writer || ' ' || epoch`,
		s.token, fmt.Sprint(table.OID), s.relation.DisplayName())
	if err != nil {
		return 0, err
	}
	fence, epoch, _ := strings.Cut(string(claim), " ")
	if delivered, err = strconv.ParseUint(epoch, 10, 64); err != nil {
		return 0, fmt.Errorf("the sink's row in %s is damaged: %w", s.progress(), err)
	}
	s.fence, s.held, s.pending = fence, delivered, pending{key: target.key}
	s.writer, err = newWriter(&s.conn, target)
	return delivered, err
}

// Write sends nothing in the midst of an epoch with retractions, where an update
// would become a delete and an insert.
func (s *Sink) Write(_ uint64, changes *vec.Batch) error {
	s.retracted = s.pending.add(changes) || s.retracted
	return s.sendIfFull()
}

// EndEpoch notes that the next Commit includes an epoch.
func (s *Sink) EndEpoch(epoch uint64) error {
	s.ended, s.retracted = epoch, false
	return s.sendIfFull()
}

func (s *Sink) sendIfFull() error {
	if s.retracted || s.pending.bytes < sendBytes {
		return nil
	}
	return s.send()
}

// send starts sending the pending changes, so that the next gather meanwhile.
func (s *Sink) send() error {
	if err := s.settle(); err != nil {
		return err
	}
	if s.conn.TxStatus() == 'I' {
		if err := s.begin(); err != nil {
			return err
		}
	}
	changes := s.pending
	s.pending = pending{key: changes.key}
	s.sending.Go(func() { s.sendErr = s.writer.write(s.ctx, changes.net()) })
	return nil
}

// settle waits until the connection is free again.
func (s *Sink) settle() error {
	s.sending.Wait()
	return s.sendErr
}

// begin replaces a connection that was lost while it was idle, which is no
// failure. Commit finds out whether the target is still as it was left.
func (s *Sink) begin() error {
	err := s.conn.Run(s.ctx, "BEGIN")
	if s.conn.IsClosed() {
		if err = s.connect(); err == nil {
			err = s.conn.Run(s.ctx, "BEGIN")
		}
	}
	if err == nil && s.held == 0 && s.existingRows == "delete" {
		err = s.conn.Run(s.ctx, "DELETE FROM "+s.name.SQL())
	}
	return err
}

// Due is at once after a quiet time.
func (s *Sink) Due() time.Time { return s.committed.Add(commitInterval) }

// Commit also makes sure that the name still means the table that Open found.
func (s *Sink) Commit() error {
	if err := cmp.Or(s.send(), s.settle()); err != nil {
		return err
	}
	own, err := s.conn.Value(s.ctx, `UPDATE `+s.progress()+` SET epoch = $1, delivered_at = now()
		WHERE token = $2 AND writer = $3 AND target = $4::regclass AND target = $5::oid AND epoch = $6 RETURNING true`,
		fmt.Sprint(s.ended), s.token, s.fence, s.name.SQL(), fmt.Sprint(s.writer.OID), fmt.Sprint(s.held))
	if err != nil {
		return err
	}
	if own == nil {
		return sql.Errorf(sql.ObjectInUse, sql.NoPos, "table %s was replaced, or another writer has taken over this sink's row in %s", s.name, progressTable).
			WithHint("Make sure that no other server runs a copy of this data directory.")
	}
	if err := s.reign.Check(); err != nil {
		return err
	}
	err = s.conn.Run(s.ctx, "COMMIT")
	s.held, s.committed = s.ended, s.now()
	return err
}

// Close rolls back what is not committed.
func (s *Sink) Close() {
	s.sending.Wait()
	s.conn.Close()
}
