package pgcapture

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pglogrepl"

	"freshet/exec/connector"
	"freshet/sql"
)

// maxMissed bounds the keys that a position lists for loading. Past it, another pass is cheaper.
const maxMissed = 256

// binding leads from a relation of the stream to a table that takes its rows.
type binding struct {
	table  *follower
	leaf   uint32
	places []int // of the table's columns in a tuple
	misfit error // why its rows cannot be read
}

// change is a message of the stream for one table: tuples, or else a TRUNCATE.
type change struct {
	*binding
	tuples    []byte
	truncated []uint32
}

// handle takes one payload of CopyData.
func (s *session) handle(ctx context.Context, payload []byte) error {
	if len(payload) > 0 && payload[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(payload[1:])
		if s.transaction == nil {
			s.lsn = max(s.lsn, keepalive.ServerWALEnd)
		}
		return err
	}
	if len(payload) < dataHeader+5 || payload[0] != pglogrepl.XLogDataByteID {
		return errBadMessage
	}
	data := payload[dataHeader:]
	switch pglogrepl.MessageType(data[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		for _, b := range s.bindings[binary.BigEndian.Uint32(data[1:])] {
			if err := s.route(change{binding: b, tuples: data[5:]}); err != nil {
				return err
			}
		}
		return nil
	case pglogrepl.MessageTypeMessage, pglogrepl.MessageTypeOrigin, pglogrepl.MessageTypeType:
		return nil
	}
	message, err := pglogrepl.Parse(data)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.transaction = m
	case *pglogrepl.CommitMessage:
		s.transaction, s.lsn = nil, max(s.lsn, m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		return s.bind(ctx, m)
	case *pglogrepl.TruncateMessage:
		for _, t := range s.tables {
			if err == nil && slices.ContainsFunc(m.RelationIDs, func(oid uint32) bool { return t.Shape.Leaves[oid] != nil }) {
				err = s.route(change{binding: &binding{table: t}, truncated: m.RelationIDs})
			}
		}
	}
	return err
}

// bind takes the description that precedes a relation's first change, and the
// first after any DDL. One that is unknown may be a new partition.
func (s *session) bind(ctx context.Context, m *pglogrepl.RelationMessage) error {
	s.bindings[m.RelationID] = nil
	known := slices.ContainsFunc(s.tables, func(t *follower) bool { return t.Shape.Leaves[m.RelationID] != nil })
	for _, t := range s.tables {
		if t.Shape.Leaves[m.RelationID] != nil || !known && t.partitioned {
			if err := s.verify(ctx, t); err != nil {
				return err
			}
		}
		// Whether it belongs to the table is asked for each change, since that can change.
		if t.partitioned || t.Shape.OID == m.RelationID {
			s.bindings[m.RelationID] = append(s.bindings[m.RelationID], t.bind(m))
		}
	}
	return nil
}

func (t *follower) bind(m *pglogrepl.RelationMessage) *binding {
	b := &binding{table: t, leaf: m.RelationID}
	for i, name := range t.names {
		place := slices.IndexFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
		if b.places = append(b.places, place); place < 0 {
			b.misfit = unfit("a change of %s lacks column %q, which was dropped, renamed or not published", t.name, name)
		} else if m.Columns[place].Flags&1 == 0 && slices.Contains(t.key, i) {
			b.misfit = t.wrongIdentity(t.name.String())
		}
	}
	return b
}

// route applies a change now, after the slice that does not include it, or never.
func (s *session) route(c change) error {
	if s.transaction == nil {
		return errBadMessage
	}
	t, xid := c.table, s.transaction.Xid
	if t.Failure != "" || s.transaction.FinalLSN < t.LSN || c.truncated == nil && t.Shape.Leaves[c.leaf] == nil {
		return nil
	}
	if last := len(t.unseen) - 1; (last < 0 || t.unseen[last] != xid) && !s.snapshot.sees(xid) {
		t.unseen = append(t.unseen, xid)
	}
	var err error
	switch before := t.rows.bytes; {
	case s.slice != nil && s.slice.table == t && !s.slice.snapshot.sees(xid):
		s.slice.later, s.bytes = append(s.slice.later, c), s.bytes+len(c.tuples)
	case t.started():
		err = t.apply(c)
		s.bytes += t.rows.bytes - before
	}
	if s.bytes > s.maxBytes {
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "an upstream transaction changes more than the %d MiB that one epoch may take", s.maxBytes>>20).
			WithHint("Restart the server with more --memory, or drop the captured tables and create them again.")
	}
	return err
}

func (t *follower) apply(c change) error {
	leaf := t.Shape.Leaves[c.leaf]
	switch {
	case t.Failure != "":
	case c.truncated != nil:
		t.truncate(c.truncated)
	case leaf == nil:
	case c.misfit != nil:
		t.fail(c.misfit)
	default:
		if err := t.change.parse(c.tuples, c.places, &t.scratch); err != nil {
			return err
		}
		leaf.Used = true
		t.applyRow(t.change.old, t.change.new)
		t.rows.endChange()
	}
	return nil
}

func (t *follower) applyRow(old, row []value) {
	moved := false
	if len(old) > 0 && len(row) > 0 {
		for i, v := range row {
			if v.kind == pglogrepl.TupleDataTypeToast && old[i].kind == pglogrepl.TupleDataTypeText {
				row[i] = old[i]
			}
		}
		moved = slices.ContainsFunc(t.key, func(c int) bool { return !bytes.Equal(old[c].text, row[c].text) })
	}
	if len(old) > 0 && (moved || len(row) == 0) {
		t.rows.remove(old)
	}
	if len(row) == 0 || !t.rows.put(row, connector.Note{Moved: moved, Optional: t.Loading}) || !moved || !t.Loading {
		return
	}
	// The row may have moved from ahead of the cursor to behind it.
	if len(t.Missed) < maxMissed {
		t.Missed = append(t.Missed, t.keyOf(row))
	} else {
		t.Again = true
	}
}

func (t *follower) keyOf(row []value) []string {
	key := make([]string, len(t.key))
	for i, c := range t.key {
		key[i] = string(row[c].text)
	}
	return key
}

// truncate cannot tell the rows of one partition from those of another.
func (t *follower) truncate(oids []uint32) {
	gone, kept := false, false
	for oid, leaf := range t.Shape.Leaves {
		hit := slices.Contains(oids, oid)
		gone, kept = gone || leaf.Used && hit, kept || leaf.Used && !hit
	}
	if gone && kept {
		t.fail(unfit("a partition of %s was truncated, and PostgreSQL does not tell which rows it held", t.name))
	} else if gone {
		t.rows.truncate()
		for _, leaf := range t.Shape.Leaves {
			leaf.Used = false
		}
	}
}
