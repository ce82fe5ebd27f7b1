package pgcapture

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/exec/connector"
	"freshet/exec/connector/postgres"
	"freshet/sql"
)

const (
	// recordInterval paces the positions of tables that have no changes. Each costs
	// an epoch, and only then can the slot move on.
	recordInterval = time.Second

	// verifyInterval paces the looks at the catalog, unless they would take more than
	// one part in verifyShare of the time.
	verifyInterval = 2 * time.Second
	verifyShare    = 50

	// queryTimeout is also how long a server that has fallen silent goes unnoticed.
	queryTimeout = 2 * time.Minute
)

// session is one connected attempt at a capture. It belongs to one goroutine.
type session struct {
	capture
	reign    *connector.Reign
	outlet   connector.Outlet
	tables   []*follower
	maxBytes int

	conn     postgres.Conn
	stream   *stream
	bindings map[uint32][]*binding

	lsn, end    pglogrepl.LSN           // all commits before lsn are handled; the log is known to reach end
	transaction *pglogrepl.BeginMessage // nil between two
	bytes       int                     // since the last cut
	snapshot    snapshot                // the newest
	slice       *slice

	published          atomic.Uint64 // the lsn of the last cut, for the stream to read
	tickets            []uint64
	recordAt, verifyAt time.Time
}

// follower is a table within a session.
type follower struct {
	*Table
	position
	partitioned bool
	dirty       bool // the position has changed in more than its LSN

	rows    *builder
	change  rowChange
	scratch []value
	unseen  []uint32 // transactions that have changed it, and that the newest snapshot does not see

	// The ticket is reached at the goal.
	ticket, reached uint64
	goal            pglogrepl.LSN

	prepared  bool
	writers   []string // nil until prepare has looked
	sliceRows int
	restUntil time.Time
	err       error  // of the last slice
	tried     uint64 // the last ticket before it
}

// Run captures the tables of one token until something fails or ctx ends. One
// transaction may change up to maxBytes of them.
func Run(ctx context.Context, members []Member, outlet connector.Outlet, maxBytes int) (err error) {
	s := &session{reign: members[0].reign, outlet: outlet, maxBytes: maxBytes, bindings: map[uint32][]*binding{}, tickets: make([]uint64, len(members))}
	if s.capture, err = decodeToken(members[0].Token); err != nil {
		return err
	}
	for _, m := range members {
		t := &follower{Table: m.Table, rows: newBuilder(m.Table), sliceRows: firstSliceRows}
		if t.position, err = decodePosition(m.Position); err != nil {
			return err
		}
		s.tables = append(s.tables, t)
	}
	defer s.close()
	if err := s.open(ctx); err != nil {
		return err
	}
	return s.follow(ctx)
}

func (s *session) close() {
	if s.conn.Close(); s.stream != nil {
		s.stream.close()
	}
}

func (s *session) follow(ctx context.Context) error {
	for {
		batches, rested := s.stream.batches, (<-chan time.Time)(nil)
		if s.transaction == nil {
			room, err := s.between(ctx)
			if err != nil {
				return err
			}
			if !room {
				// An upstream that shuts down waits for its readers, until they notice and leave.
				batches, rested = nil, time.After(verifyInterval)
			} else if s.slice == nil && slices.ContainsFunc(s.tables, (*follower).loads) {
				rested = time.After(writerPause)
			}
		}
		select {
		case batch := <-batches:
			for _, payload := range batch {
				if err := s.handle(ctx, payload); err != nil {
					return err
				}
			}
		case <-rested:
		case <-s.outlet.Nudged():
		case err := <-s.stream.failed:
			if s.verifyAll(ctx) == nil && s.transaction == nil && s.slice == nil {
				s.cut() // the catalog may know the cause
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *follower) loads() bool { return t.Loading && t.Failure == "" }

// between does all that must not fall into a transaction.
func (s *session) between(ctx context.Context) (room bool, err error) {
	if s.slice != nil && s.lsn >= s.slice.goal {
		if err := s.land(); err != nil {
			return false, err
		}
	}
	if s.slice != nil && len(s.slice.later) > 0 {
		return true, nil // the table lacks a transaction that others have
	}
	if !time.Now().Before(s.verifyAt) {
		if err := s.verifyAll(ctx); err != nil {
			return false, err
		}
	}
	s.cut()
	room = s.outlet.Demand(s.tickets)
	if err = s.takeTickets(ctx); err == nil && room && s.slice == nil {
		err = s.load(ctx)
	}
	return room, err
}

// takeTickets gives a goal to each table that has a new ticket and has reached its last.
func (s *session) takeTickets(ctx context.Context) (err error) {
	var goal pglogrepl.LSN
	for i, t := range s.tables {
		if t.reached < t.ticket || t.ticket == s.tickets[i] || t.Failure != "" {
			continue
		}
		if goal == 0 {
			goal, err = s.mark(ctx)
		}
		if t.ticket, t.goal = s.tickets[i], goal; err == nil {
			err = s.verify(ctx, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mark returns a position that follows every visible commit, asynchronous ones
// included. A message there has the log flushed, and the stream say when it arrives.
func (s *session) mark(ctx context.Context) (pglogrepl.LSN, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	text, err := s.conn.Value(ctx, "SELECT pg_logical_emit_message(true, 'freshet', ''::text)")
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(string(text))
}

// cut publishes all that has been read.
func (s *session) cut() {
	now := time.Now()
	due := !now.Before(s.recordAt)
	reports := make([]connector.Report, len(s.tables))
	for i, t := range s.tables {
		r, moved := &reports[i], t.started() && t.Failure == "" && t.LSN < s.lsn
		if moved && due {
			s.recordAt = now.Add(recordInterval)
		}
		if moved && due || t.dirty || !t.rows.empty() {
			if moved {
				t.LSN = s.lsn
			}
			r.Changes, t.dirty = t.rows.take(), false
			r.Changes.Name, r.Changes.Position, r.Changes.Offset = t.name.String(), encode(t.position), int64(t.LSN)
		}
		if s.lsn >= t.goal && !t.Loading && t.Failure == "" {
			t.reached = t.ticket
		}
		r.Reached, r.Loading, r.Lag = t.reached, t.Loading, int64(max(s.end, s.lsn)-s.lsn)
		if t.Failure != "" {
			r.Err, r.Failed = t.failure(), math.MaxUint64
		} else if t.err != nil {
			r.Err, r.Failed = t.err, t.tried
		}
	}
	s.bytes = 0
	s.published.Store(uint64(s.lsn))
	s.outlet.Publish(reports)
}

// fail stops a table for good, as it was at the last cut.
func (t *follower) fail(cause error) {
	t.Failure, t.dirty, t.rows = cause.Error(), true, newBuilder(t.Table)
}

func (p *position) failure() error {
	if p.Failure == "" {
		return nil
	}
	return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "its capture has stopped: %s", p.Failure).
		WithHint("Drop the table here and create it again.")
}

// Failure returns why a table at a position has stopped for good, or nil.
func Failure(stored []byte) error {
	p, err := decodePosition(stored)
	return cmp.Or(err, p.failure())
}
