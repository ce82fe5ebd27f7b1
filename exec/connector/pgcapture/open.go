package pgcapture

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/exec/connector/postgres"
	"freshet/sql"
)

// controlSettings keep a mark from waiting for standbys, and DDL from holding up the stream.
const controlSettings = "SET synchronous_commit = local; SET lock_timeout = '2s'; SET default_transaction_read_only = off; SET idle_session_timeout = 0"

// open connects and starts the stream. It ends the sessions of former leaders first,
// which may be frozen with the slot in use, or with a table locked for a load.
func (s *session) open(ctx context.Context) error {
	server, err := s.connect(ctx)
	if err != nil {
		return err
	}
	if err := s.conn.TakeOver(ctx, s.reign, s.work()); err != nil {
		return err
	}
	return whileInUse(ctx, func() error {
		replication, system, err := identify(ctx, server)
		if err != nil {
			return err
		}
		if err = replication.Enlist(ctx, s.reign, s.work()); err == nil {
			err = s.findStart(ctx, replication, system)
		}
		if err == nil {
			err = s.verifyAll(ctx)
		}
		if err == nil {
			s.stream, err = startStream(ctx, replication, s.capture, s.lsn, s.reign, s.durable)
		}
		if err != nil {
			replication.Close()
		}
		return err
	})
}

// work is the name under which the sessions of a capture enlist.
func (c capture) work() string { return "slot " + c.Slot }

// connect tries the options of each table, the newest first.
func (s *session) connect(ctx context.Context) (server postgres.Server, err error) {
	var tried []postgres.Server
	for _, t := range slices.Backward(s.tables) {
		if slices.Contains(tried, t.server) {
			continue
		}
		tried = append(tried, t.server)
		if s.conn, err = t.server.Connect(ctx); err == nil {
			return t.server, s.conn.Run(ctx, controlSettings)
		}
	}
	return server, err
}

// findStart makes sure that the slot holds all that the tables lack. While no
// table depends on it, it can be created.
func (s *session) findStart(ctx context.Context, replication postgres.Conn, system pglogrepl.IdentifySystemResult) error {
	if system.SystemID != s.System || system.DBName != s.Database {
		return gap("the connection leads to another database than the one that was captured")
	}
	var least, most pglogrepl.LSN
	for _, t := range s.tables {
		if t.started() && t.Failure == "" {
			least, most = earliest(least, t.LSN), max(most, t.LSN)
		}
	}
	slot, err := readSlot(ctx, s.conn, s.Slot)
	if err == nil && slot == nil && s.OwnSlot && !slices.ContainsFunc(s.tables, func(t *follower) bool { return t.started() }) {
		slot, err = s.createSlot(ctx, replication)
	}
	switch {
	case err != nil:
		return err
	case slot == nil || !slot.Fits:
		return gap("replication slot %q does not exist any more", s.Slot)
	case slot.Lost:
		return gap("replication slot %q was invalidated, and the log that it held is gone", s.Slot)
	case slot.Confirmed == 0:
		return sql.Errorf(sql.ObjectInUse, sql.NoPos, "replication slot %q is waiting for open transactions to end", s.Slot)
	case least != 0 && slot.Confirmed > least:
		return gap("replication slot %q is at %s, past the %s that this server holds: it was made anew or read by another, or the data directory is an older copy", s.Slot, slot.Confirmed, least)
	case most > system.XLogPos:
		return gap("PostgreSQL's log ends at %s, before the %s that this server holds, so it is an older copy", system.XLogPos, most)
	}
	s.lsn = max(least, slot.Confirmed)
	return nil
}

// earliest takes 0 for none.
func earliest(a, b pglogrepl.LSN) pglogrepl.LSN {
	if a == 0 {
		return b
	}
	return min(a, b)
}

func gap(format string, args ...any) error {
	return unfit(format, args...).WithHint("Changes may have been missed. Drop the captured tables here and create them again.")
}

// createSlot waits for the transactions that are open. The publication comes
// first, since the slot sees the catalog as it was at each change.
func (s *session) createSlot(ctx context.Context, replication postgres.Conn) (*slotState, error) {
	if s.OwnPublication {
		if err := s.conn.Run(ctx, "CREATE PUBLICATION "+postgres.Quote(s.Publication)); err != nil && !postgres.Is(err, sql.DuplicateObject) {
			return nil, err
		}
	}
	if err := replication.Run(ctx, "SET lock_timeout = 0"); err != nil {
		return nil, err
	}
	if err := replication.Run(ctx, "CREATE_REPLICATION_SLOT "+postgres.Quote(s.Slot)+" LOGICAL pgoutput NOEXPORT_SNAPSHOT"); err != nil {
		return nil, err
	}
	return readSlot(ctx, s.conn, s.Slot)
}

// durable returns how far the slot may move, or 0. Tables that have stopped for
// good do not make the upstream keep its log.
func (s *session) durable() (least pglogrepl.LSN) {
	alive := false
	for _, stored := range s.outlet.Durable() {
		p, err := decodePosition(stored)
		if err != nil {
			return 0
		}
		if alive = alive || p.Failure == ""; p.Failure == "" && p.started() {
			least = earliest(least, p.LSN)
		}
	}
	if !alive {
		return pglogrepl.LSN(s.published.Load())
	}
	return least
}

func (s *session) verifyAll(ctx context.Context) error {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	now, err := postgres.Row[struct {
		snapshot
		End pglogrepl.LSN
	}](limited, s.conn, "SELECT pg_current_wal_flush_lsn() - '0/0' AS end, "+snapshotColumns)
	if err != nil {
		return err
	}
	s.end = now.End
	s.observe(now.snapshot)
	for _, t := range s.tables {
		if err := s.verify(ctx, t); err != nil {
			return err
		}
	}
	s.verifyAt = time.Now().Add(max(verifyInterval, min(verifyShare*time.Since(began), time.Minute)))
	return nil
}

// observe takes a newer snapshot.
func (s *session) observe(newer snapshot) {
	s.snapshot = newer
	for _, t := range s.tables {
		t.unseen = slices.DeleteFunc(t.unseen, newer.sees)
	}
}

// verify compares a table with the catalog, and fails it or loads it again if the
// stream cannot account for the difference.
func (s *session) verify(ctx context.Context, t *follower) error {
	if t.Failure != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	u, misfit, err := t.inspect(ctx, s.conn, s.Publication)
	if err != nil {
		return err
	}
	if misfit == nil && (!s.OwnPublication || t.Shape.Entry != "" || u.Listing == nil) {
		misfit = u.checkListing(s.Publication)
	}
	if misfit != nil {
		t.fail(misfit)
		return nil
	}
	old := t.Shape
	if t.Shape, t.partitioned = u.shape(t.Table, old), u.Partitioned(); old.Entry == "" {
		return nil
	}
	reload, misfit := t.compare(old, t.Shape)
	if misfit != nil {
		t.fail(misfit)
		return nil
	}
	var added []string
	for oid, leaf := range t.Shape.Leaves {
		if old.Leaves[oid] != leaf {
			added = append(added, fmt.Sprint(oid))
		}
	}
	if added != nil && !reload {
		// A partition may have been attached with its rows.
		size, err := s.conn.Value(ctx, "SELECT max(pg_relation_size(leaf)) FROM unnest($1::oid[]) leaf", "{"+strings.Join(added, ",")+"}")
		if err != nil && !postgres.Is(err, lockNotAvailable) {
			t.Shape = old
			return err
		}
		reload, t.prepared, t.writers = string(size) != "0", false, nil
	}
	if reload || t.Loading && !slices.Equal(old.Order, t.Shape.Order) {
		t.reload()
	}
	t.dirty = t.dirty || t.started() && (added != nil || old.Files != t.Shape.Files || !slices.Equal(old.Columns, t.Shape.Columns))
	return nil
}
