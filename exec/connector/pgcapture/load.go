package pgcapture

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/exec/connector"
	"freshet/exec/connector/postgres"
	"freshet/sql"
)

const (
	// A slice aims at sliceBytes of text, and keeps no more than twice that.
	sliceBytes     = 4 << 20
	firstSliceRows = 256
	maxSliceRows   = 64 << 10

	// A load rests for writerPause while it waits for others, and failurePause after an error.
	writerPause  = 20 * time.Millisecond
	failurePause = time.Second

	lockNotAvailable sql.Code = "55P03"
)

// snapshot tells which transactions a query has seen.
type snapshot struct {
	Next    uint64
	Running []uint64
}

const snapshotColumns = `pg_snapshot_xmax(pg_current_snapshot())::text::int8 AS next,
	ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::text::int8) AS running`

// sees takes a committed transaction, by the 32 bits that the stream has of it.
func (s *snapshot) sees(xid uint32) bool {
	return int32(xid-uint32(s.Next)) < 0 && !slices.ContainsFunc(s.Running, func(x uint64) bool { return uint32(x) == xid })
}

// slice holds rows that wait for the stream to pass all that their snapshot saw.
type slice struct {
	table    *follower
	snapshot snapshot
	goal     pglogrepl.LSN
	later    []change // of the table, by transactions that the snapshot did not see

	rows   *builder
	leaves map[uint32]bool
	cursor []string
	ended  bool // no row follows the cursor
	missed int  // how many of the table's it covers
}

// load reads the next slice of one table. An error of that table's own is shown
// for it, and the stream goes on.
func (s *session) load(ctx context.Context) error {
	i := slices.IndexFunc(s.tables, func(t *follower) bool { return t.loads() && !time.Now().Before(t.restUntil) })
	if i < 0 {
		return nil
	}
	t := s.tables[i]
	t.tried = s.tickets[i]
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	ready, err := s.prepare(ctx, t)
	if ready && err == nil {
		s.slice, err = s.readSlice(ctx, t)
	}
	switch t.err = nil; {
	case s.conn.IsClosed():
		return err
	case s.conn.TxStatus() != 'I':
		if err := s.conn.Run(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
	switch {
	case s.slice != nil:
		for oid := range s.slice.leaves {
			if t.Shape.Leaves[oid] == nil { // a new partition
				s.slice = nil
				return s.verify(ctx, t)
			}
		}
		s.slice.goal, err = s.mark(ctx)
		return err
	case err == nil:
		t.restUntil = time.Now().Add(writerPause)
	case postgres.Is(err, lockNotAvailable):
		t.restUntil = time.Now().Add(failurePause)
	default:
		t.restUntil, t.err = time.Now().Add(failurePause), fmt.Errorf("could not load %s: %w", t.name, err)
	}
	return nil
}

// prepare publishes a table, and once in a session waits out those who are then
// writing to it. Their changes may be in neither the stream nor a slice: made
// before the table was published, or streamed earlier and still not visible.
func (s *session) prepare(ctx context.Context, t *follower) (ready bool, err error) {
	if t.prepared {
		return true, nil
	}
	alter := "ALTER PUBLICATION " + postgres.Quote(s.Publication)
	if t.Shape.Entry == "" {
		if err := s.verify(ctx, t); err != nil || t.Failure != "" {
			return false, err
		}
	}
	if t.Shape.Entry == "" {
		if err := s.conn.Run(ctx, alter+" ADD TABLE ONLY "+t.name.SQL()); err != nil {
			return false, err
		}
		return false, s.verify(ctx, t)
	}
	var oids []string
	for oid := range t.Shape.Leaves {
		oids = append(oids, fmt.Sprint(oid))
	}
	now, err := postgres.Row[struct{ Writers []string }](ctx, s.conn, `SELECT ARRAY(
		SELECT CASE WHEN pid IS NULL THEN '' ELSE virtualtransaction END FROM pg_locks
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND relation = ANY($1::oid[]) AND mode = 'RowExclusiveLock' AND granted) AS writers`, "{"+strings.Join(oids, ",")+"}")
	if err != nil {
		return false, err
	}
	if t.writers != nil { // a prepared transaction has no name, and may be any of them
		now.Writers = slices.DeleteFunc(now.Writers, func(w string) bool { return w != "" && !slices.Contains(t.writers, w) })
	}
	if t.writers = now.Writers; len(t.writers) > 0 {
		return false, nil
	}
	if s.OwnPublication && !t.started() {
		// Before 15.13, such a writer could leave the sender believing that the table
		// is not published. Any ALTER makes it look again.
		err = s.conn.Run(ctx, alter+" SET (publish_via_partition_root = false)")
	}
	t.prepared = err == nil
	return t.prepared, err
}

// readSlice returns nil if a transaction that the stream has passed on is not yet
// visible. The lock precedes the snapshot, which a rewrite would else leave with
// an empty table. The caller ends the transaction.
func (s *session) readSlice(ctx context.Context, t *follower) (*slice, error) {
	if err := s.conn.Run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK "+t.name.SQL()+" IN ACCESS SHARE MODE NOWAIT"); err != nil {
		return nil, err
	}
	seen, err := postgres.Row[snapshot](ctx, s.conn, "SELECT "+snapshotColumns+" WHERE $1::regclass = $2::oid", t.name.SQL(), fmt.Sprint(t.Shape.OID))
	if seen == nil {
		return nil, err
	}
	if s.observe(*seen); len(t.unseen) > 0 {
		return nil, nil
	}
	sl := &slice{table: t, snapshot: *seen, rows: newBuilder(t.Table), leaves: map[uint32]bool{}}
	var order, params []string
	for _, c := range t.Shape.Order {
		order, params = append(order, t.names[c]), append(params, fmt.Sprintf("$%d", slices.Index(t.key, c)+1))
	}
	query := "SELECT " + postgres.List("t.", t.names) + ", t.tableoid FROM " + t.name.SQL() + " t "
	where := func(relation string) string {
		return fmt.Sprintf("WHERE (%s) %s (%s) ", postgres.List("t.", order), relation, strings.Join(params, ", "))
	}
	for ; sl.missed < len(t.Missed) && sl.rows.bytes < sliceBytes; sl.missed++ {
		if _, _, err := sl.fetch(ctx, s.conn, query+where("="), t.Missed[sl.missed]); err != nil {
			return nil, err
		}
	}
	if t.Cursor != nil {
		query += where(">")
	}
	rows, size, err := sl.fetch(ctx, s.conn, fmt.Sprintf("%sORDER BY %s LIMIT %d", query, postgres.List("t.", order), t.sliceRows), t.Cursor)
	if err != nil {
		return nil, err
	}
	sl.ended = rows < t.sliceRows && size < 2*sliceBytes
	if rows == 0 {
		sl.cursor = t.Cursor
	} else {
		t.sliceRows = min(rows*sliceBytes/max(size, 1)+1, 16*rows, maxSliceRows)
	}
	return sl, nil
}

// fetch adds the first rows of a query, and moves the cursor to the last of them.
func (sl *slice) fetch(ctx context.Context, conn postgres.Conn, query string, key []string) (rows, size int, err error) {
	t := sl.table
	row, last := make([]value, len(t.names)), make([]value, len(t.names))
	var leaf []byte
	result := conn.ExecParams(ctx, query, postgres.Params(key), nil, nil, nil)
	for ; size < 2*sliceBytes && result.NextRow(); rows++ {
		texts := result.Values()
		for i := range row {
			if row[i], size = (value{pglogrepl.TupleDataTypeText, texts[i]}), size+len(texts[i]); texts[i] == nil {
				row[i].kind = pglogrepl.TupleDataTypeNull
			}
		}
		sl.rows.put(row, connector.Note{})
		sl.rows.endChange()
		for _, c := range t.key {
			last[c].text = append(last[c].text[:0], texts[c]...)
		}
		if text := texts[len(row)]; string(text) != string(leaf) {
			leaf = append(leaf[:0], text...)
			oid, _ := strconv.ParseUint(string(leaf), 10, 32) // 0 is no known leaf
			sl.leaves[uint32(oid)] = true
		}
	}
	sl.cursor = t.keyOf(last)
	_, err = result.Close()
	return rows, size, postgres.Translate(err)
}

// land puts the slice into the stream, followed by the changes that it lacks.
func (s *session) land() error {
	sl, t := s.slice, s.slice.table
	if s.slice = nil; t.Failure != "" {
		return nil
	}
	t.rows.addLoaded(sl.rows)
	for oid := range sl.leaves {
		if leaf := t.Shape.Leaves[oid]; leaf != nil {
			leaf.Used = true
		} else {
			t.fail(t.partitionGone())
			return nil
		}
	}
	t.LSN, t.Missed, t.dirty = max(t.LSN, 1), t.Missed[sl.missed:], true
	switch t.Cursor = sl.cursor; {
	case !sl.ended:
	case t.Again:
		t.Cursor, t.Again = nil, false
	case len(t.Missed) == 0:
		t.Cursor, t.Missed, t.Loading = nil, nil, false
	}
	for _, c := range sl.later {
		if err := t.apply(c); err != nil {
			return err
		}
	}
	return nil
}

// reload has all rows read again. Those that the table holds stay meanwhile.
func (t *follower) reload() {
	t.Again, t.Loading, t.dirty = t.Loading, true, t.started()
}
